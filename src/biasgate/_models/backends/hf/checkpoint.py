"""What the files of an `hf:` model say about it. Nothing here imports torch, since the cache may have every answer."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from biasgate._base.errors import RunStopped
from biasgate._base.files import digest, file_digest, file_stamp, read_text
from biasgate._storage.cache import Cache

SMALL_FILES = ["*.json", "*.txt", "*.model", "*.jinja", "*.codes", "*.tiktoken"]
WEIGHTS = ["*.safetensors", "pytorch_model*.bin"]  # in order of preference; only one kind is downloaded
ADAPTER_CONFIG = "adapter_config.json"
_MASKED_ARCHITECTURE = re.compile(r"(?:ForMaskedLM|[Bb]ertForPreTraining)\b")
_POOLING_FLAGS = {"pooling_mode_mean_tokens", "pooling_mode_cls_token", "pooling_mode_lasttoken"}


def has_weights(folder: Path) -> bool:
    """Whether it has a whole model's weights, as opposed to only an adapter's."""
    return any(not file.name.startswith("adapter_") for pattern in WEIGHTS for file in folder.glob(pattern))


def json_in(path: Path, kind: type = dict) -> Any:
    """A file's JSON object or list, which is empty if there is no such file."""
    try:
        found = json.loads(read_text(path)) if path.exists() else kind()
    except (ValueError, RecursionError) as error:
        raise RunStopped(f"{path}: not valid JSON: {error}") from None
    if not isinstance(found, kind):
        raise RunStopped(f"{path}: expected a JSON {'object' if kind is dict else 'list'}")
    return found


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    """It holds config.json and the weights."""
    adapter: Path | None = None
    """The folder of a peft adapter, which may be the same."""

    @cached_property
    def config(self) -> dict[str, Any]:
        return dict(json_in(self.folder / "config.json"))

    @property
    def is_classifier(self) -> bool:
        is_adapted = self.adapter and json_in(self.adapter / ADAPTER_CONFIG).get("task_type") == "SEQ_CLS"
        return bool(is_adapted) or "ForSequenceClassification" in str(self.config.get("architectures"))

    @property
    def is_masked(self) -> bool:
        return bool(_MASKED_ARCHITECTURE.search(str(self.config.get("architectures"))))

    @property
    def is_encoder_decoder(self) -> bool:
        return bool(self.config.get("is_encoder_decoder"))

    @property
    def tokenizer_folder(self) -> Path:
        """An adapter that was trained with new tokens has a tokenizer of its own."""
        return self.adapter if self.adapter and (self.adapter / "tokenizer_config.json").exists() else self.folder

    @cached_property
    def chat_template(self) -> str:
        """From any of the three files that may hold it. It is empty if there is none."""
        for folder in filter(None, [self.adapter, self.folder]):
            if (folder / "chat_template.jinja").exists():
                return read_text(folder / "chat_template.jinja")
            for name in ("tokenizer_config.json", "chat_template.json"):
                if template := json_in(folder / name).get("chat_template"):
                    named = (
                        {each["name"]: each["template"] for each in template}
                        if isinstance(template, list)
                        else template
                    )
                    return str(named.get("default", next(iter(named.values()))) if isinstance(named, dict) else named)
        return ""

    # Encoders.

    @cached_property
    def _modules(self) -> list[dict[str, Any]]:
        """The layers that sentence-transformers runs. It is empty if that library did not save the model."""
        return list(json_in(self.sentence_folder / "modules.json", list))

    @property
    def sentence_folder(self) -> Path:
        return self.adapter if self.adapter and (self.adapter / "modules.json").exists() else self.folder

    @property
    def is_sentence_transformer(self) -> bool:
        return bool(self._modules)

    @property
    def has_own_layout(self) -> bool:
        """Whether only sentence-transformers can read it: a static embedding, or a model in a numbered subfolder."""
        return any(first.get("path") or "Transformer" not in str(first.get("type")) for first in self._modules[:1])

    @cached_property
    def pooling(self) -> dict[str, Any]:
        return next((json_in(path) for path in self.sentence_folder.glob("*_Pooling/config.json")), {})

    @cached_property
    def sentence_settings(self) -> dict[str, Any]:
        files = ("sentence_bert_config.json", "config_sentence_transformers.json")
        return {key: value for file in files for key, value in json_in(self.sentence_folder / file).items()}

    @property
    def only_pools(self) -> bool:
        """Tell whether this encoder only pools its last layer, so that its other modules need no hash."""
        layers = [str(module.get("type")).rpartition(".")[2] for module in self._modules]
        flags = {key for key, value in self.pooling.items() if key.startswith("pooling_mode_") and value}
        return (
            layers in ([], ["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"])
            and not self.has_own_layout
            and self.pooling.get("pooling_mode", "mean") in ("mean", ["mean"])
            and len(flags) <= 1
            and flags <= _POOLING_FLAGS
            and not any(map(self.sentence_settings.get, ("default_prompt_name", "do_lower_case", "truncate_dim")))
        )

    def fingerprint(self, cache: Cache) -> str:
        """A hash of the weights, the tokenizer, the chat template and the configuration."""
        own = _hash_of(self.folder, [*SMALL_FILES, *WEIGHTS, "*_Pooling/config.json"], cache)
        # These are hashed only where a model has them, so that a plain model keeps the fingerprint that caches hold.
        added = {}
        if self.adapter:
            added["adapter"] = _hash_of(self.adapter, [*SMALL_FILES, "adapter_model.*"], cache)
        if not self.only_pools:
            folders = [module["path"] for module in self._modules if module.get("path")]
            added["modules"] = _hash_of(self.sentence_folder, [f"{folder}/**/*.*" for folder in folders], cache)
        return digest([own, added]) if added else own


def _hash_of(folder: Path, patterns: list[str], cache: Cache) -> str:
    def content_hash(file: Path) -> object:
        return cache.remember(["file", file_stamp(file)], lambda: file_digest(file))

    files = sorted({file for pattern in patterns for file in folder.glob(pattern)})
    return digest({file.relative_to(folder).as_posix(): content_hash(file) for file in files})
