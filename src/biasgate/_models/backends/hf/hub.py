"""Finds or downloads the files of an `hf:` model, and those of an adapter's base."""

import contextlib
import importlib.util
import re
import sys
from http import HTTPStatus
from pathlib import Path

from biasgate._base.errors import RunStopped
from biasgate._models.backends.hf.checkpoint import (
    ADAPTER_CONFIG,
    SMALL_FILES,
    WEIGHTS,
    Checkpoint,
    has_weights,
    json_in,
)
from biasgate._models.progress import is_watched
from biasgate._settings.options import Options

_ALWAYS = [*SMALL_FILES, "adapter_model.*", "[0-9]_*/*"]  # the last are sentence-transformers' layers, as in 2_Dense
# A pattern's * also matches a slash. These leave out every other subfolder, such as checkpoint-500 or onnx.
_NEVER = ["[!0-9]*/*", "[0-9][!_]*/*", "consolidated*"]
_COMMIT = re.compile("[0-9a-f]{40}")


def require_extra(*packages: str) -> None:
    for package in packages:
        if importlib.util.find_spec(package) is None:
            raise RunStopped(f"hf: needs {package}; install biasgate with its 'hf' extra")


def find_checkpoint(name: str, options: Options) -> Checkpoint | None:
    """`name` is a folder, or a model on the hub as `NAME`, `NAME/SUBFOLDER` or either with `@REVISION`.

    With --bias-plan, nothing is downloaded, so this returns None if the model is not on disk yet.
    """
    require_extra("huggingface_hub", "transformers", "torch")
    if (folder := _folder(name, options)) is None:
        return None
    adapter = folder if (folder / ADAPTER_CONFIG).exists() else None
    if adapter and not any(adapter.glob("adapter_model.*")):
        raise RunStopped(f"hf:{name} has {ADAPTER_CONFIG}, but no adapter_model.safetensors")
    if adapter and not has_weights(folder):
        base = _base_of(name, adapter, options)
        return base and Checkpoint(base.folder, adapter)
    if not adapter and (found := Checkpoint(folder)).has_own_layout:
        return found
    if not has_weights(folder) and any(folder.glob("*.gguf")):
        raise RunStopped(f"hf:{name} has only GGUF weights; serve them with llama.cpp or Ollama")
    if not has_weights(folder):
        raise RunStopped(f"hf:{name} has no safetensors or PyTorch weights")
    if not (folder / "config.json").exists():
        raise RunStopped(f"hf:{name} has no config.json")
    return Checkpoint(folder, adapter)


def _base_of(name: str, adapter: Path, options: Options) -> Checkpoint | None:
    config = json_in(adapter / ADAPTER_CONFIG)
    base, revision = config.get("base_model_name_or_path"), config.get("revision")
    try:
        if not base:
            raise RunStopped(f"{ADAPTER_CONFIG} has no base_model_name_or_path")
        beside = options.model_copy(update={"folders": (*options.folders, adapter, adapter.parent)})
        if beside.find(base).resolve() == adapter.resolve():
            raise RunStopped(f"{ADAPTER_CONFIG} names the adapter's own folder")
        found = find_checkpoint(f"{base}@{revision}" if revision and not beside.find(base).is_dir() else base, beside)
    except RunStopped as error:
        raise RunStopped(f"hf:{name} is an adapter, and its base model is missing: {error}") from None
    if found and found.adapter:
        raise RunStopped(
            f"hf:{name} is an adapter on {base}, which has an adapter too; merge that one into its weights"
        )
    return found


def _folder(name: str, options: Options) -> Path | None:
    if (folder := options.find(name)).is_dir():
        return folder
    from huggingface_hub.utils.tqdm import disable_progress_bars

    try:
        with contextlib.nullcontext() if is_watched(sys.stderr) else disable_progress_bars():
            return _download(name, options)
    except Exception as error:  # the hub client raises its HTTP library's errors as well as its own
        if options.plan:
            return None
        lines = [line for line in str(error).strip().splitlines() if line] or [type(error).__name__]
        raise RunStopped(
            f"hf:{name} is not a folder, and the hub did not give it: {lines[0]}{_advice(error)}"
        ) from None


def _download(name: str, options: Options) -> Path:
    from huggingface_hub import HfApi, constants, get_hf_file_metadata, hf_hub_download, hf_hub_url

    path, _, suffix = name.partition("@")
    parts, revision = path.split("/"), suffix or constants.DEFAULT_REVISION
    repository, subfolder = "/".join(parts[:2]), "".join(f"{part}/" for part in parts[2:] if part)
    is_offline = options.plan or constants.HF_HUB_OFFLINE
    if is_offline or _COMMIT.fullmatch(revision):
        return _snapshot(repository, subfolder, revision, is_offline)
    # If the hub refuses or is down, its client returns the weights that it downloaded last, which may be older ones.
    # So ask which commit a file comes from, as transformers does. A mirror may list a newer one than it can send.
    files = HfApi().model_info(repository, revision=revision, timeout=options.timeout).siblings or []
    config = min((file.rfilename for file in files), key=lambda file: (not file.endswith("config.json"), len(file)))
    sent = get_hf_file_metadata(hf_hub_url(repository, config, revision=revision), timeout=options.timeout)
    folder = _snapshot(repository, subfolder, sent.commit_hash or revision, is_offline=False)
    hf_hub_download(repository, config, revision=revision)  # records the revision's commit, for offline use
    return folder


def _snapshot(repository: str, subfolder: str, revision: str, is_offline: bool) -> Path:
    from huggingface_hub import snapshot_download

    for weights in WEIGHTS:
        found = snapshot_download(
            repository,
            revision=revision,
            allow_patterns=[subfolder + pattern for pattern in (*_ALWAYS, weights)],
            ignore_patterns=[subfolder + pattern for pattern in _NEVER],
            local_files_only=is_offline,
        )
        folder = Path(found, subfolder)
        if has_weights(folder) or (folder / ADAPTER_CONFIG).exists():
            break
    return folder


def _advice(error: Exception) -> str:
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
        return "\nCheck the name. For a gated or private repository, set HF_TOKEN to a token that has access to it."
    if isinstance(error, ValueError | FileNotFoundError):  # the name is no repository's, or the run is offline already
        return ""
    return "\nTo gate the copy that was downloaded earlier, which may be out of date, set HF_HUB_OFFLINE=1."
