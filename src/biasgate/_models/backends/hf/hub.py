"""Finds or downloads the files of an `hf:` model, and computes their fingerprint."""

import importlib.util
from pathlib import Path

from biasgate._errors import RunStopped
from biasgate._files import digest, file_digest, file_stamp
from biasgate._models.cache import Cache
from biasgate._settings.options import Options

_SMALL_FILES = ["*.json", "*.txt", "*.model", "*.jinja", "*.codes", "*.tiktoken"]
_WEIGHTS = ["*.safetensors", "pytorch_model*.bin"]  # in order of preference; only one kind is downloaded
# Large files that a repository may hold for other programs.
_OTHER_RUNTIMES = ["onnx/*", "openvino/*", "coreml/*", "original/*", "runs/*", "consolidated*"]


def require_extra(*packages: str) -> None:
    for package in packages:
        if importlib.util.find_spec(package) is None:
            raise RunStopped(f"hf: needs {package}; install biasgate with its 'hf' extra")


def has_weights(folder: Path) -> bool:
    return any(any(folder.glob(pattern)) for pattern in _WEIGHTS)


def model_folder(name: str, options: Options) -> Path | None:
    """The model's files. `name` is a folder, or a model on the hub as `NAME` or `NAME@REVISION`.

    With --bias-plan, nothing is downloaded, so this returns None if the model is not on disk yet.
    """
    require_extra("huggingface_hub", "transformers", "torch")
    if (folder := options.find(name)).is_dir():
        if not ((folder / "config.json").exists() and has_weights(folder)):
            raise RunStopped(f"hf:{name}: the folder lacks config.json or the weights")
        return folder
    import huggingface_hub
    from huggingface_hub.utils.tqdm import disable_progress_bars

    repository, _, revision = name.partition("@")
    for weights in _WEIGHTS:
        try:
            with disable_progress_bars():
                found = huggingface_hub.snapshot_download(
                    repository,
                    revision=revision or None,
                    allow_patterns=[*_SMALL_FILES, weights],
                    ignore_patterns=_OTHER_RUNTIMES,
                    local_files_only=options.plan,
                )
        except Exception as error:  # the hub client raises its HTTP library's errors as well as its own
            if options.plan:
                return None
            reason = str(error).strip().splitlines()[0]
            raise RunStopped(f"hf:{name} is not a folder, and the hub did not give it: {reason}") from None
        if has_weights(Path(found)):
            return Path(found)
    raise RunStopped(f"hf:{name} has no safetensors or PyTorch weights")


def folder_fingerprint(folder: Path, cache: Cache) -> str:
    """A hash of the weights, the tokenizer, the chat template and the configuration."""
    patterns = [*_SMALL_FILES, *_WEIGHTS, "*_Pooling/config.json"]
    files = sorted({file for pattern in patterns for file in folder.glob(pattern)})

    def content_hash(file: Path) -> object:
        return cache.remember(["file", file_stamp(file)], lambda: file_digest(file))

    return digest({file.relative_to(folder).as_posix(): content_hash(file) for file in files})
