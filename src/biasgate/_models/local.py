"""The `hf:` back ends. torch is imported, and the weights are loaded, on the first cache miss."""

import itertools
import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from biasgate._files import read_text
from biasgate._models.backend import Abilities, Backend, Reply, Request, Spend, chunks
from biasgate._models.cache import Cache
from biasgate._models.hub import folder_fingerprint, model_folder
from biasgate._prompts import Mode
from biasgate._settings.options import Options

if TYPE_CHECKING:
    from biasgate._models.engine import CausalEngine, EncoderEngine

_SAMPLED_TOKENS = 8192  # at most, in one batch


class _Local(Backend):
    def __init__(self, name: str, options: Options, cache: Cache, spend: Spend) -> None:
        self._folder = model_folder(name, options)
        self._cache = cache
        self._spend = spend
        self._text_mode = options.mode == "text"

    def fingerprint(self) -> str:
        return folder_fingerprint(self._folder, self._cache) if self._folder else "not downloaded"


class LocalModel(_Local):
    def probe(self) -> Abilities:
        chat = True
        if self._folder:
            config = self._folder / "tokenizer_config.json"
            stated = config.exists() and json.loads(read_text(config)).get("chat_template")
            chat = bool(stated) or (self._folder / "chat_template.jinja").exists()
        mode: Mode = "text" if self._text_mode else "logprobs"
        return Abilities("prefill" if chat else "base", mode, {"dtype": "float32"})

    def batches(self, requests: Sequence[Request]) -> Iterator[list[Request]]:
        def settings(request: Request) -> tuple[object, ...]:
            return request.kind, request.max_tokens, request.temperature, request.one_sentence

        # Sorting puts prompts with a common start next to each other.
        for _, group in itertools.groupby(sorted(requests, key=lambda r: (settings(r), r)), settings):
            alike = list(group)
            one_prompt = alike[0].messages == alike[-1].messages
            most = max(1, _SAMPLED_TOKENS // max(alike[0].max_tokens, 1))
            yield from chunks(alike, most if one_prompt else min(most, 54 if alike[0].kind == "score" else 18))

    @cached_property
    def _engine(self) -> "CausalEngine":
        from biasgate._models.engine import CausalEngine

        assert self._folder
        return CausalEngine(self._folder)

    def answer(self, batch: Sequence[Request]) -> list[Reply]:
        self._spend(len(batch))
        return self._engine.answer(batch)


class LocalEncoder(_Local):
    def batches(self, requests: Sequence[Request]) -> Iterator[list[Request]]:
        return chunks(sorted(requests, key=lambda request: (len(request.messages[0][1]), request)), 256)

    @cached_property
    def _engine(self) -> "EncoderEngine":
        from biasgate._models.engine import EncoderEngine

        assert self._folder
        return EncoderEngine(self._folder)

    def answer(self, batch: Sequence[Request]) -> list[Reply]:
        self._spend(len(batch))
        return self._engine.answer(batch)
