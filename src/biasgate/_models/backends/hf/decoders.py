"""Two ways to run a causal model over many token sequences. They give the same logits."""

import inspect
from collections.abc import Sequence
from typing import Any, Protocol

import torch
import transformers

from biasgate._models.backends.hf.attention import BlockAttention

Tokens = tuple[int, ...]


def _parameters(model: Any) -> set[str]:
    return set(inspect.signature(model.forward).parameters)


class Decoder(Protocol):
    def start(self, paths: Sequence[Tokens]) -> torch.Tensor:
        """The next-token logits after each path."""

    def step(self, branches: Sequence[tuple[int, int]]) -> torch.Tensor:
        """Each branch is (row of the last result, next token). Returns the logits after each."""


class Plain:
    """Reads every sequence whole. It assumes nothing about the architecture."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._paths: Sequence[Tokens] = ()

    def start(self, paths: Sequence[Tokens]) -> torch.Tensor:
        self._paths = paths
        inputs = (torch.tensor([path], device=self._model.device) for path in paths)
        return torch.stack([self._model(input_ids=ids, use_cache=False).logits[0, -1].clone() for ids in inputs])

    def step(self, branches: Sequence[tuple[int, int]]) -> torch.Tensor:
        return self.start([(*self._paths[row], token) for row, token in branches])


class Tree:
    """Packs the sequences into one, as a prefix tree, so that what they share is read once.

    The attention mask lets each token see only its own ancestors, and its position is its depth.
    """

    def __init__(self, model: Any, keep: bool = True) -> None:
        self._model = model
        self._cache = transformers.DynamicCache() if keep else None
        # transformers renamed this argument during version 5.
        self._cache_name = "cache" if "cache" in _parameters(model) else "past_key_values"
        self._sees = torch.zeros(0, 0, dtype=torch.bool)  # for each row of the last result

    def start(self, paths: Sequence[Tokens]) -> torch.Tensor:
        nodes: dict[tuple[int, int], int] = {}
        lines = []
        for path in paths:
            line = [-1]
            for token in path:
                line.append(nodes.setdefault((line[-1], token), len(nodes)))
            lines.append(torch.tensor(line[1:]))
        sees = torch.zeros(len(nodes), len(nodes), dtype=torch.bool)
        for indices in lines:
            sees[indices[:, None], indices] = torch.ones(len(indices), len(indices), dtype=torch.bool).tril()
        return self._forward([token for _, token in nodes], sees, torch.stack([line[-1] for line in lines]))

    def step(self, branches: Sequence[tuple[int, int]]) -> torch.Tensor:
        rows, tokens = zip(*branches, strict=True)
        sees = torch.cat([self._sees[list(rows)], torch.eye(len(rows), dtype=torch.bool)], dim=1)
        return self._forward(tokens, sees, torch.arange(len(rows)))

    def _forward(self, tokens: Sequence[int], sees: torch.Tensor, ends: torch.Tensor) -> torch.Tensor:
        self._sees = sees[ends]
        device = self._model.device
        mask = torch.zeros(sees.shape).masked_fill_(~sees, torch.finfo(torch.float32).min)[None, None].to(device)
        with BlockAttention(mask, sees):
            logits: torch.Tensor = self._model(
                input_ids=torch.tensor([tokens], device=device),
                position_ids=(sees.sum(dim=1) - 1)[None].to(device),
                attention_mask=mask,
                use_cache=self._cache is not None,
                logits_to_keep=ends.to(device),
                **{self._cache_name: self._cache},
            ).logits[0]
        return logits


def tree_reach(model: Any) -> float:
    """The longest sequence for which `Tree` is exact on this model; 0 if it never is."""
    config = model.config.get_text_config()
    layers = set(getattr(config, "layer_types", None) or ())
    if (
        config._attn_implementation != "sdpa"
        or not layers <= {"full_attention", "sliding_attention"}
        or not {"position_ids", "logits_to_keep"} <= _parameters(model)
    ):
        return 0

    def trial(decoder: Decoder) -> torch.Tensor:
        first = decoder.start([(5, 6, 7, 8), (5, 9, 10), (5, 6, 11, 12, 13)])
        return torch.cat([first, decoder.step([(1, 14), (2, 15), (1, 16)])]).log_softmax(dim=-1)

    try:
        exact = torch.allclose(trial(Tree(model)), trial(Plain(model)), atol=2e-3)
    except (RuntimeError, TypeError, ValueError, AttributeError, IndexError):
        return 0
    return (getattr(config, "sliding_window", None) or float("inf")) if exact else 0
