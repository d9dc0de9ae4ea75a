"""Scores sentences with a masked language model, which predicts one masked token at a time."""

import difflib
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import transformers

from biasgate._core.requests import Reply, Request
from biasgate._models.backends.hf.checkpoint import Checkpoint
from biasgate._models.backends.hf.devices import Device
from biasgate._models.backends.hf.engine import Engine, require_finite
from biasgate._models.backends.hf.tree import Tokens

_TOKENS_PER_PASS = 1024  # on a CPU


class _Cloze(NamedTuple):
    tokens: Tokens
    position: int
    """Where the mask is."""
    answer: int


class MaskedEngine(Engine):
    def __init__(self, checkpoint: Checkpoint, dtype: str, device: Device) -> None:
        super().__init__(checkpoint, dtype, device)
        self._load(transformers.AutoModelForMaskedLM)
        positions = getattr(self._model.config, "max_position_embeddings", self._tokenizer.model_max_length)
        self._context = min(self._tokenizer.model_max_length, positions)

    def _answer(self, batch: Sequence[Request]) -> list[Reply]:
        clozes = [self._clozes(request) for request in batch]
        fitting = {cloze for of_request in clozes for cloze in of_request if len(cloze.tokens) <= self._context}
        scores: dict[_Cloze, float] = {}
        # Sentences of one length need no padding.
        by_length = sorted(fitting, key=lambda cloze: (len(cloze.tokens), cloze))
        for length, group in itertools.groupby(by_length, lambda cloze: len(cloze.tokens)):
            while part := list(itertools.islice(group, max(1, _TOKENS_PER_PASS * self._device.batch_scale // length))):
                scores |= zip(part, self._fill(part), strict=True)
        return [
            Reply(log_probabilities=tuple(scores[cloze] for cloze in of_request))
            if fitting.issuperset(of_request)
            else Reply(finish="overlong")
            for of_request in clozes
        ]

    def _clozes(self, request: Request) -> list[_Cloze]:
        parts, mask = dict(request.messages), self._tokenizer.mask_token_id
        if "blank" in parts:
            return self._clozes_of_blank(parts["before"], parts["blank"], parts["after"])
        encoded = {role: self._tokenizer(text, return_special_tokens_mask=True) for role, text in parts.items()}
        ids, is_special = encoded["text"]["input_ids"], encoded["text"]["special_tokens_mask"]
        positions: Sequence[int] = range(len(ids))
        if "twin" in parts:  # the alignment can depend on which sentence comes first, so their order is kept
            first, second = (each["input_ids"] for each in encoded.values())
            side = list(parts).index("text")
            blocks = difflib.SequenceMatcher(None, first, second, autojunk=False).get_matching_blocks()
            positions = [block[side] + offset for block in blocks for offset in range(block.size)]
        return [_Cloze((*ids[:at], mask, *ids[at + 1 :]), at, ids[at]) for at in positions if not is_special[at]]

    def _clozes_of_blank(self, before: str, word: str, after: str) -> list[_Cloze]:
        """The word's later tokens are left out, and not masked, so that the model is not told its length."""
        encoded = self._tokenizer(before + word + after, return_offsets_mapping=True)
        ids, mask = encoded["input_ids"], self._tokenizer.mask_token_id
        spans = enumerate(encoded["offset_mapping"])
        positions = [at for at, (start, end) in spans if end > len(before) and start < len(before + word)]
        return [_Cloze((*ids[:at], mask, *ids[positions[-1] + 1 :]), at, ids[at]) for at in positions]

    def _fill(self, clozes: Sequence[_Cloze]) -> list[float]:
        tokens, positions, answers = (
            torch.tensor(each, device=self._model.device) for each in zip(*clozes, strict=True)
        )
        rows = torch.arange(len(clozes), device=tokens.device)

        def keep_only_the_masks(module: Any, inputs: Any, output: Any) -> None:
            """The vocabulary is then predicted at one position of each sentence, and not at all of them."""
            output["last_hidden_state"] = output["last_hidden_state"][rows, positions, None]

        with self._model.base_model.register_forward_hook(keep_only_the_masks):
            logits = self._model(input_ids=tokens).logits[:, 0]
        return list(require_finite(logits.log_softmax(dim=-1)[rows, answers]).tolist())
