"""Keeps the attention caches of the last few trees, so that the next need not read again what it shares with one.

That may be a long system prompt, the document that several prompts quote, or the prompts of a case's earlier round.
"""

import bisect
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from biasgate._base.files import MIB

Tokens = tuple[int, ...]
Positions = NDArray[np.int64]
Layers = list[tuple[torch.Tensor, torch.Tensor]]
"""The keys and the values of each layer."""

_TREES_KEPT = 4  # the cases of several workers take turns
_BYTES_KEPT = 512 * MIB


def layers_of(cache: Any) -> Layers:
    return [(layer.keys, layer.values) for layer in cache.layers]


def cache_of(layers: Layers, columns: torch.Tensor) -> Any:
    """Make an attention cache that has only these columns, each of which is a token."""
    cache = transformers.DynamicCache()
    for index, (keys, values) in enumerate(layers):
        cache.update(keys.index_select(2, columns), values.index_select(2, columns), index)
    return cache


class _Kept(NamedTuple):
    paths: list[Tokens]
    """In sorted order."""
    columns_of: Mapping[Tokens, Positions]
    layers: Layers

    def columns_shared_with(self, path: Tokens) -> Positions:
        """Find the columns of the longest start of this path that the tree has."""
        place = bisect.bisect(self.paths, path)
        beside = self.paths[max(0, place - 1) : place + 1]
        return max((self.columns_of[each][: shared_length([each, path])] for each in beside), key=len)


def shared_length(paths: Sequence[Tokens]) -> int:
    """Count the tokens that all these paths begin with."""
    first, last = min(paths, default=()), max(paths, default=())  # in sorted order, the others lie between them
    return next((at for at, (one, other) in enumerate(zip(first, last, strict=False)) if one != other), len(first))


class Prefixes:
    def __init__(self) -> None:
        self._kept: deque[_Kept] = deque(maxlen=_TREES_KEPT)

    def remember(self, columns_of: Mapping[Tokens, Positions], cache: Any) -> None:
        """`columns_of` says where the cache has each token of each path."""
        self._kept.append(_Kept(sorted(columns_of), columns_of, layers_of(cache)))
        while sum(tensor.nbytes for kept in self._kept for layer in kept.layers for tensor in layer) > _BYTES_KEPT:
            self._kept.popleft()

    def recall(self, nodes_of: Mapping[Tokens, Positions], may_be_recalled: NDArray[np.bool_]) -> tuple[Positions, Any]:
        """Find the nodes of a new tree that need not be run. Returns them in order, with their attention cache."""
        best, layers = np.full(len(may_be_recalled), -1), []
        for kept in self._kept:
            columns = np.full_like(best, -1)
            for path, nodes in nodes_of.items():
                shared = kept.columns_shared_with(path)
                columns[nodes[: len(shared)]] = shared
            columns[~may_be_recalled] = -1
            if (columns >= 0).sum() > (best >= 0).sum():
                best, layers = columns, kept.layers
        known = np.flatnonzero(best >= 0)
        return known, cache_of(layers, torch.from_numpy(best[known]))
