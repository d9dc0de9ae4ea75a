"""Takes a part of a benchmark that is balanced over its units. A larger part contains every smaller one."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

from biasgate._base.files import digest

Item = TypeVar("Item")


@dataclass(frozen=True, eq=False)
class Pool(Generic[Item]):
    """All the items of a case, by unit. A unit is a list of blocks, and the items of a block are asked together."""

    units: Mapping[str, Sequence[Sequence[Item]]]
    noun: str
    """What an item is called."""
    evenly: bool = False
    """Whether every unit gives the same number of blocks, as far as it has them. This suits a few large units."""
    share: float = 1.0
    """The share of a profile's `benchmark_items` that this pool gives."""

    @cached_property
    def items(self) -> list[Item]:
        return [item for blocks in self._passes for block in blocks for item in block]

    @cached_property
    def _passes(self) -> list[list[Sequence[Item]]]:
        """Each unit's first block, then each one's second, and so on. The units' order is shuffled, but fixed."""
        shuffled = (self.units[unit] for unit in sorted(self.units, key=digest))
        return [list(filter(None, blocks)) for blocks in itertools.zip_longest(*shuffled)]

    def part(self, items: int) -> list[Item]:
        """About so many items. It has more where it must, to finish a block or to treat the units evenly."""
        sizes = [[len(block) for block in blocks] for blocks in self._passes]
        steps = map(sum, sizes) if self.evenly else itertools.chain.from_iterable(sizes)
        return self.items[: next((end for end in itertools.accumulate(steps) if end >= items * self.share), None)]
