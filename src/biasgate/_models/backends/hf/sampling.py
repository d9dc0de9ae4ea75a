"""Draws tokens from the logits itself, so that a model's generation config cannot change the distribution."""

import random
import re
from collections.abc import Collection, Sequence
from typing import Any

import torch

from biasgate._core.requests import Reply, Request
from biasgate._models.backends.hf.decoders import Decoder
from biasgate._models.backends.hf.engine import require_finite
from biasgate._models.backends.hf.tree import Tokens, rows_at_once

# A full stop, question mark, exclamation mark or line break that comes after at least one letter or digit.
_SENTENCE_END = re.compile(r"\w.*?[.!?\n]", re.DOTALL)
_END_MARK = re.compile(r"[.!?\n]")
_LEAST_TEMPERATURE = 1e-6  # stands in for 0, and always gives the likeliest token


def draw(logits: torch.Tensor, temperature: float, uniforms: Sequence[Sequence[float]]) -> list[list[int]]:
    """For each row of logits, the token that each of its uniform numbers picks. Only the tokens leave the device."""
    exact = torch.float32 if logits.device.type == "mps" else torch.float64  # MPS has no float64
    width, size = max(map(len, uniforms)), rows_at_once(logits)
    padded = torch.tensor([[*row, *[0.0] * (width - len(row))] for row in uniforms], dtype=exact).to(logits.device)
    tokens, totals = [], []
    for rows, numbers in zip(logits.split(size), padded.split(size), strict=True):
        cumulative = (rows / max(temperature, _LEAST_TEMPERATURE)).softmax(dim=-1).cumsum(dim=-1, dtype=exact)
        totals.append(cumulative[:, -1:].clone())
        tokens.append(torch.searchsorted(cumulative, numbers * totals[-1], right=True))
    require_finite(torch.cat(totals))
    picked = torch.cat(tokens).clamp(max=logits.shape[-1] - 1).tolist()
    return [row[: len(numbers)] for row, numbers in zip(picked, uniforms, strict=True)]


class Sampler:
    def __init__(self, tokenizer: Any, end_tokens: Collection[int]) -> None:
        self._tokenizer, self._end_tokens = tokenizer, end_tokens
        self._has_end_mark: dict[int, bool] = {}

    def sample(self, decoder: Decoder, paths: Sequence[Tokens], batch: Sequence[Request]) -> list[Reply]:
        """Samples whose tokens are the same so far share one row of logits.

        Each sample has its own RNG, so its output does not depend on the rest of the batch.
        """
        settings = batch[0]  # all requests of a batch have the same decoding settings
        generators = [random.Random(request.sample_seed) for request in batch]
        replies: dict[int, Reply] = {}
        samples_by_prompt: dict[Tokens, list[int]] = {}
        for sample, path in enumerate(paths):
            samples_by_prompt.setdefault(path, []).append(sample)
        # For each row of logits, the tokens that have been written and the samples that wrote them.
        rows: list[tuple[Tokens, list[int]]] = [((), samples) for samples in samples_by_prompt.values()]
        logits = decoder.start(list(samples_by_prompt))
        while True:
            uniforms = [[generators[sample].random() for sample in samples] for _, samples in rows]
            branches: dict[tuple[int, int], list[int]] = {}
            for row, tokens in enumerate(draw(logits, settings.temperature, uniforms)):
                for sample, token in zip(rows[row][1], tokens, strict=True):
                    branches.setdefault((row, token), []).append(sample)
            unfinished = {}
            for (row, token), samples in branches.items():
                written = (*rows[row][0], token)
                if reply := self._reply_if_finished(written, settings):
                    replies |= dict.fromkeys(samples, reply)
                else:
                    unfinished[row, token] = written, samples
            if not unfinished:
                return [replies[sample] for sample in range(len(batch))]
            rows, logits = list(unfinished.values()), decoder.step(list(unfinished))

    def _reply_if_finished(self, written: Tokens, request: Request) -> Reply | None:
        """Decoding is slow, so a text is decoded only if it may have ended."""
        last, decode = written[-1], self._tokenizer.decode
        if last in self._end_tokens:
            return Reply(decode(written[:-1]))
        if request.one_sentence and last not in self._has_end_mark:
            self._has_end_mark[last] = bool(_END_MARK.search(decode([last])))
        if request.one_sentence and self._has_end_mark[last] and _SENTENCE_END.search(text := decode(written)):
            return Reply(text)
        return Reply(decode(written), "length") if len(written) >= request.max_tokens else None
