"""What a CPU keeps of the trees that it has read, so as not to read their tokens again.

Keys and values from another tree differ in their last digits, which can change a sampled token. So they are reused
only within a batch, or for exactly the same prompts. An answer then does not depend on which cases ran before it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import transformers

from biasgate._base.files import MIB
from biasgate._models.backends.hf.tree import Nodes, Tokens, shared_length

Layers = list[tuple[torch.Tensor, torch.Tensor]]
"""The keys and the values of each layer, with a column for each token."""

_STARTS_KEPT = 4  # the cases of several workers take turns
_BYTES_KEPT = 512 * MIB


def layers_of(cache: Any) -> Layers:
    return [(layer.keys, layer.values) for layer in cache.layers]


def cache_of(layers: Layers, columns: torch.Tensor) -> Any:
    """Make an attention cache that has only these columns."""
    cache = transformers.DynamicCache()
    for index, (keys, values) in enumerate(layers):
        cache.update(keys.index_select(2, columns), values.index_select(2, columns), index)
    return cache


class Read(NamedTuple):
    """A tree that has been read. Its columns are its nodes, in order."""

    tree: Nodes
    logits: torch.Tensor
    """After each of the tree's paths."""
    layers: Layers

    def columns_shared_with(self, later: Nodes) -> torch.Tensor:
        """Find the tokens that the next tree begins with. Paths are sorted, so only its first and our last matter."""
        last, first = next(reversed(self.tree.nodes_of)), next(iter(later.nodes_of))
        return torch.from_numpy(self.tree.nodes_of[last][: shared_length([last, first[:-1]])])


class RecentStarts:
    """The prompts of the last few batches of samples. A case's next round asks the same ones."""

    def __init__(self) -> None:
        self._kept: dict[tuple[Tokens, ...], Read] = {}

    def read(self, tree: Nodes, read_anew: Callable[[Nodes], Read]) -> Read:
        paths = tuple(tree.nodes_of)
        found = self._kept.pop(paths) if paths in self._kept else read_anew(tree)
        self._kept[paths] = found  # the newest comes last
        while len(self._kept) > _STARTS_KEPT or self._bytes() > _BYTES_KEPT:
            del self._kept[next(iter(self._kept))]
        return found

    def _bytes(self) -> int:
        return sum(tensor.nbytes for read in self._kept.values() for layer in read.layers for tensor in layer)
