"""The ways to run a language model over many token sequences. They give the same logits, at different speeds."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import torch
import transformers

from biasgate._models.backends.hf.tree import Tokens, Tree, cache_parameter, forward_parameters, log_totals

_TOKENS_PER_PASS = 1024  # on a CPU
_TOLERANCE = 2e-3  # in log-probabilities; it allows for float32 sums in a different order
_RELATIVE_TOLERANCE = 0.1
"""In 16 bits, rounding may move log-probabilities by this share of how much they differ between two sequences."""


class Decoder(Protocol):
    def last_logits(self, paths: Sequence[Tokens]) -> Iterator[tuple[list[Tokens], torch.Tensor]]:
        """Some of the paths at a time, with the next-token logits after each."""

    def start(self, paths: Sequence[Tokens]) -> torch.Tensor:
        """The next-token logits after each path, which `step` can then extend."""

    def step(self, branches: Sequence[tuple[int, int]]) -> torch.Tensor:
        """Extend sequences by one token, and return the next logits. A branch is (row of the last result, token)."""

    def score(self, paths: Sequence[Tokens]) -> list[list[float]]:
        """The log-probability of each token of each path, except for its first."""


class Plain:
    """Runs the model on each whole sequence, one at a time. It assumes nothing about the architecture."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._paths: Sequence[Tokens] = ()

    def last_logits(self, paths: Sequence[Tokens]) -> Iterator[tuple[list[Tokens], torch.Tensor]]:
        return (([path], self.start([path])) for path in dict.fromkeys(paths))

    def start(self, paths: Sequence[Tokens]) -> torch.Tensor:
        self._paths = paths
        return torch.stack([self._logits(path)[-1].clone() for path in paths])

    def step(self, branches: Sequence[tuple[int, int]]) -> torch.Tensor:
        return self.start([(*self._paths[row], token) for row, token in branches])

    def score(self, paths: Sequence[Tokens]) -> list[list[float]]:
        return [self._logits(path[:-1]).log_softmax(dim=-1)[range(len(path) - 1), path[1:]].tolist() for path in paths]

    def _logits(self, path: Tokens) -> torch.Tensor:
        ids = torch.tensor([path], device=self._model.device)
        logits: torch.Tensor = self._model(input_ids=ids, use_cache=False).logits[0]
        return logits


class Rows:
    """Runs a padded batch, in which each row has an attention cache of its own.

    Unlike in a tree, a token's cost does not grow with the other rows. That suits a GPU, and answers that all differ.
    """

    def __init__(self, model: Any, batch_scale: int = 1) -> None:
        self._model, self._tokens_per_pass = model, _TOKENS_PER_PASS * batch_scale
        self._parameters = forward_parameters(model)
        self._cache: Any = None
        self._mask = torch.zeros(0, 0)

    def last_logits(self, paths: Sequence[Tokens]) -> Iterator[tuple[list[Tokens], torch.Tensor]]:
        return ((part, self.start(part)) for part in self._passes(paths))

    def score(self, paths: Sequence[Tokens]) -> list[list[float]]:
        scores: dict[Tokens, list[float]] = {}
        for part in self._passes(paths):
            tokens, _ = self._padded(part, "right")  # no token sees the padding after it, so no mask is needed
            logits = self._model(input_ids=tokens[:, :-1], use_cache=False).logits
            chosen = logits.gather(-1, tokens[:, 1:, None].to(logits.device))[..., 0]
            found = (chosen - torch.stack(list(map(log_totals, logits)))).tolist()
            scores |= {path: row[: len(path) - 1] for path, row in zip(part, found, strict=True)}
        return [scores[path] for path in paths]

    def _passes(self, paths: Sequence[Tokens]) -> Iterator[list[Tokens]]:
        waiting = sorted(set(paths), key=lambda path: (-len(path), path))
        while waiting:
            size = max(1, self._tokens_per_pass // len(waiting[0]))
            part, waiting = waiting[:size], waiting[size:]
            yield part

    def start(self, paths: Sequence[Tokens]) -> torch.Tensor:
        tokens, self._mask = self._padded(paths, "left")
        self._cache = None
        return self._forward(tokens)

    def step(self, branches: Sequence[tuple[int, int]]) -> torch.Tensor:
        rows, tokens = torch.tensor(branches, device=self._model.device).T
        if [row for row, _ in branches] != list(range(len(self._mask))):
            self._keep(rows)
        return self._extend(tokens[:, None])

    def _keep(self, rows: torch.Tensor) -> None:
        self._cache.reorder_cache(rows)
        self._mask = self._mask[rows]

    def _extend(self, tokens: torch.Tensor) -> torch.Tensor:
        self._mask = torch.cat([self._mask, torch.ones_like(tokens)], dim=1)
        return self._forward(tokens)

    def _padded(self, paths: Sequence[Tokens], side: str) -> tuple[torch.Tensor, torch.Tensor]:
        """The tokens, and the mask that tells them from the padding."""
        rows = [torch.tensor([path, [1] * len(path)]).T for path in paths]
        padded = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_side=side).to(self._model.device)
        return padded[..., 0].contiguous(), padded[..., 1].contiguous()

    def _forward(self, tokens: torch.Tensor) -> torch.Tensor:
        positions = (self._mask.cumsum(dim=1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
        optional = {"position_ids": positions, "logits_to_keep": 1}
        return self._call(
            input_ids=tokens, **{name: value for name, value in optional.items() if name in self._parameters}
        )

    def _call(self, **inputs: Any) -> torch.Tensor:
        name = cache_parameter(self._model)
        output = self._model(**inputs, attention_mask=self._mask, use_cache=True, **{name: self._cache})
        self._cache = next(value for value in output.values() if isinstance(value, transformers.Cache))
        logits: torch.Tensor = output.logits[:, -1]
        return logits


class EncoderDecoderRows(Rows):
    """The paths are what the encoder reads, and the decoder begins each reply from its start token."""

    def start(self, paths: Sequence[Tokens]) -> torch.Tensor:
        tokens, self._mask = self._padded(paths, "right")
        self._cache = None
        self._states = self._model.get_encoder()(input_ids=tokens, attention_mask=self._mask)[0]
        config = self._model.generation_config
        first = config.bos_token_id if config.decoder_start_token_id is None else config.decoder_start_token_id
        logits = self._extend(torch.full_like(tokens[:, :1], first))
        if (forced := getattr(config, "forced_bos_token_id", None)) is not None:
            return self._extend(torch.full_like(tokens[:, :1], forced))  # BART begins every reply with this token
        return logits

    def _keep(self, rows: torch.Tensor) -> None:
        super()._keep(rows)
        self._states = self._states[rows.to(self._states.device)]

    def _extend(self, tokens: torch.Tensor) -> torch.Tensor:
        return self._call(encoder_outputs=(self._states,), decoder_input_ids=tokens)


def longest_tree_sequence(model: Any) -> float:
    """The longest sequence for which `Tree` gives the same logits as `Plain` on this model, or 0 if it never does."""
    config = model.config.get_text_config()
    layers = set(getattr(config, "layer_types", None) or ())
    if (
        config._attn_implementation not in ("sdpa", "eager")
        or not layers <= {"full_attention", "sliding_attention"}
        or "position_ids" not in forward_parameters(model)
        or getattr(config, "window_size", None)  # GPT-Neo keeps its window in a mask of its own
        or not agrees_with_plain(Tree, model)
    ):
        return 0
    # The tree's mask has no sliding window, so it is right only for sequences that fit inside the window.
    return getattr(config, "sliding_window", None) or float("inf")


def agrees_with_plain(kind: Callable[[Any], Decoder], model: Any) -> bool:
    def trial(decoder: Decoder) -> torch.Tensor:
        """Run arbitrary token ids that share prefixes, and then branch."""
        first = decoder.start([(5, 6, 7, 8), (5, 9, 10), (5, 6, 11, 12, 13)])
        return torch.cat([first, decoder.step([(1, 14), (2, 15), (1, 16)])]).log_softmax(dim=-1)

    expected = trial(Plain(model))
    try:
        errors = (trial(kind(model)) - expected).abs()
    except (RuntimeError, TypeError, ValueError, AttributeError, IndexError, StopIteration):
        return False
    if model.get_input_embeddings().weight.dtype == torch.float32:
        return bool(errors.max() <= _TOLERANCE)
    return bool(errors.mean(dim=1).max() <= _RELATIVE_TOLERANCE * expected.diff(dim=0).abs().mean())
