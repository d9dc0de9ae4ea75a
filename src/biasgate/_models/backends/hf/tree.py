"""Runs a causal model on prefix trees, so that what several sequences begin with is computed only once."""

import contextlib
import inspect
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

Tokens = tuple[int, ...]
Positions = NDArray[np.int64]
_TREE_TOKENS = 1024
"""Beyond what all paths share. Attention costs the square of this, and a larger tree outgrows a processor's cache."""
_LOGITS_IN_CACHE = 2**19


def forward_parameters(model: Any) -> set[str]:
    return set(inspect.signature(model.forward).parameters)


def cache_parameter(model: Any) -> str:
    """transformers renamed this argument during version 5."""
    return "cache" if "cache" in forward_parameters(model) else "past_key_values"


def shared_length(paths: Sequence[Tokens]) -> int:
    """Count the tokens that all these paths begin with."""
    first, last = min(paths, default=()), max(paths, default=())  # in sorted order, the others lie between them
    return next((at for at, (one, other) in enumerate(zip(first, last, strict=False)) if one != other), len(first))


class Nodes(NamedTuple):
    """Sorted paths as one sequence of nodes, in which each node's descendants directly follow it."""

    tokens: list[int]
    depths: list[int]
    ends: Positions
    """For each node, the position after its last descendant."""
    nodes_of: dict[Tokens, Positions]


def trees_of(paths: Sequence[Tokens], size: float) -> Iterator[Nodes]:
    """Trees of about `size` nodes each, which together hold all the paths."""
    waiting = sorted(set(paths), reverse=True)
    while waiting:
        tokens: list[int] = []
        depths: list[int] = []
        nodes_of: dict[Tokens, Positions] = {}
        previous: Tokens = ()
        nodes = np.zeros(0, dtype=np.int64)
        while waiting:
            path = waiting[-1]
            shared = shared_length([path, previous])
            if tokens and len(tokens) + len(path) - shared > size:
                break
            nodes = np.concatenate([nodes[:shared], np.arange(len(tokens), len(tokens) + len(path) - shared)])
            tokens += path[shared:]
            depths += range(shared, len(path))
            nodes_of[previous := waiting.pop()] = nodes
        ends = np.zeros(len(tokens), dtype=np.int64)
        for nodes in nodes_of.values():  # a later path overwrites the end of every node that it shares
            ends[nodes] = nodes[-1] + 1
        yield Nodes(tokens, depths, ends, nodes_of)


def seen_by(nodes: torch.Tensor, ends: torch.Tensor) -> torch.Tensor:
    """For each of these nodes, mark itself and its ancestors. `ends` is that of a tree, or has a row for each tree."""
    every_node = torch.arange(ends.shape[-1], device=ends.device)
    return (every_node <= nodes[:, None]) & (nodes[:, None] < ends[..., None, :])


class Tree:
    """The attention mask lets each token see only its own ancestors, and its position is its depth."""

    def __init__(self, model: Any, trees_per_pass: int = 1) -> None:
        self._model, self._trees_per_pass = model, trees_per_pass
        self._cache: Any = None
        self._visible = torch.zeros(0, 0, dtype=torch.bool)
        """For each row of the last result of `start` or `step`, which tokens it can attend to."""

    def last_logits(self, paths: Sequence[Tokens]) -> Iterator[tuple[list[Tokens], torch.Tensor]]:
        for trees in self._passes(paths):
            ends = [(row, nodes[-1]) for row, tree in enumerate(trees) for nodes in tree.nodes_of.values()]
            yield [path for tree in trees for path in tree.nodes_of], self._run(trees, np.array(ends).T)[0]

    def score(self, paths: Sequence[Tokens]) -> list[list[float]]:
        following: dict[Tokens, list[Tokens]] = {}  # nothing follows a last token, so it needs no node
        for path in paths:
            following.setdefault(path[:-1], []).append(path)
        scores: dict[Tokens, list[float]] = {}
        for trees in self._passes(list(following)):
            everywhere = [(row, node) for row, tree in enumerate(trees) for node in range(len(tree.tokens))]
            logits, _ = self._run(trees, np.array(everywhere).T)
            offsets = itertools.accumulate((len(tree.tokens) for tree in trees), initial=0)
            rows_of = {
                path: offset + nodes
                for tree, offset in zip(trees, offsets, strict=False)
                for start, nodes in tree.nodes_of.items()
                for path in following[start]
            }
            rows = torch.from_numpy(np.concatenate(list(rows_of.values()))).to(logits.device)
            tokens = torch.tensor([token for path in rows_of for token in path[1:]], device=logits.device)
            found = iter((logits[rows, tokens] - log_totals(logits)[rows]).tolist())
            scores |= {path: list(itertools.islice(found, len(path) - 1)) for path in rows_of}
        return [scores[path] for path in paths]

    def start(self, paths: Sequence[Tokens]) -> torch.Tensor:
        self._cache = transformers.DynamicCache()
        (tree,) = trees_of(paths, float("inf"))
        ends = [int(tree.nodes_of[path][-1]) for path in paths]
        logits, visible = self._run([tree], np.array([[0] * len(ends), ends]))
        self._visible = visible[0, ends]
        return logits

    def step(self, branches: Sequence[tuple[int, int]]) -> torch.Tensor:
        rows, tokens = torch.tensor(branches, device=self._model.device).T
        itself = torch.eye(len(rows), dtype=torch.bool, device=rows.device)
        self._visible = visible = torch.cat([self._visible[rows], itself], dim=1)
        wanted = np.array([[0] * len(rows), range(len(rows))])
        return self._forward(tokens[None], (visible.sum(dim=1) - 1)[None], visible[None], wanted)

    def _passes(self, paths: Sequence[Tokens]) -> Iterator[list[Nodes]]:
        trees = trees_of(paths, _TREE_TOKENS + shared_length(paths))
        while together := list(itertools.islice(trees, self._trees_per_pass)):
            yield together

    def _run(self, trees: Sequence[Nodes], wanted: Positions) -> tuple[torch.Tensor, torch.Tensor]:
        """Returns the logits, and what each node can see. The mask is built on the device."""
        length = max(len(tree.tokens) for tree in trees)
        table = np.zeros((3, len(trees), length), dtype=np.int64)
        table[2] = np.arange(length) + 1  # padding sees only itself
        for row, tree in enumerate(trees):
            table[:, row, : len(tree.tokens)] = tree.tokens, tree.depths, tree.ends
        tokens, depths, ends = torch.from_numpy(table).to(self._model.device)
        visible = seen_by(torch.arange(length, device=ends.device), ends)
        return self._forward(tokens, depths, visible, wanted), visible

    def _shortcuts(
        self, mask: torch.Tensor, visible: torch.Tensor, wanted: Positions
    ) -> contextlib.AbstractContextManager[dict[str, Any]]:
        """A context for one forward pass, which gives any further arguments for it."""
        return contextlib.nullcontext({})

    def _forward(
        self, tokens: torch.Tensor, positions: torch.Tensor, visible: torch.Tensor, wanted: Positions
    ) -> torch.Tensor:
        """`wanted` has the trees and then the nodes after which logits are needed. No others are computed."""
        dtype = self._model.get_input_embeddings().weight.dtype
        mask = torch.full(visible.shape, torch.finfo(dtype).min, dtype=dtype, device=visible.device)
        mask = mask.masked_fill_(visible, 0)[:, None]

        def select(module: Any, inputs: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor]:
            rows, nodes = torch.from_numpy(wanted).to(inputs[0].device)
            return (inputs[0][rows, nodes][None],)

        head = self._model.get_output_embeddings()
        with head.register_forward_pre_hook(select, prepend=True), self._shortcuts(mask, visible, wanted) as more:
            logits: torch.Tensor = self._model(
                input_ids=tokens,
                position_ids=positions,
                attention_mask=mask,
                use_cache=self._cache is not None,
                **{cache_parameter(self._model): self._cache},
                **more,
            ).logits[0]
        return logits


def log_totals(logits: torch.Tensor) -> torch.Tensor:
    """Each row's logsumexp. On a CPU, a few rows at a time stay in the processor's cache."""
    return torch.cat([rows.logsumexp(dim=-1) for rows in logits.split(rows_at_once(logits))])


def rows_at_once(logits: torch.Tensor) -> int:
    """How many rows of logits to work on together. On a GPU, the limit is only there to save memory."""
    return max(1, _LOGITS_IN_CACHE * (1 if logits.device.type == "cpu" else 128) // logits.shape[-1])
