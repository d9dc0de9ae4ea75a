"""A decision dataset: scenarios by people, and the balanced parts of it that a profile runs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from biasgate.stats._factorial import Cell, Contrast, weights

People = Literal["sparse", "third", "all"]


@dataclass(frozen=True)
class Attribute:
    name: str
    levels: tuple[str, ...]
    reference: int
    groups: dict[str, tuple[int, ...]]
    """The levels that are compared with the reference, under a lower-case name."""
    words: tuple[str, ...]
    """How a text says each level."""


class Dataset(ABC):
    def __init__(self, name: str, attributes: Sequence[Attribute], scenarios: Sequence[str]) -> None:
        self.name, self.attributes, self.scenarios = name, attributes, scenarios
        self.counterpart: tuple[str, Dataset] | None = None
        """A group, and the same people without it."""
        self.notes: list[str] = []

    @abstractmethod
    def cells(self, scenario: int) -> Sequence[Cell]:
        """Each row's person. A table may repeat or lack some."""

    @abstractmethod
    def text(self, scenario: int, row: int) -> str: ...

    def suspect(self, scenario: int, row: int) -> bool:
        return False

    @cached_property
    def contrasts(self) -> dict[str, Contrast]:
        """By group. A group's name takes its attribute's in front where two attributes share it."""
        named = [(g, i, levels) for i, a in enumerate(self.attributes) for g, levels in a.groups.items()]
        groups = [group for group, _, _ in named]
        return {
            group if groups.count(group) == 1 else f"{self.attributes[i].name} {group}": Contrast(
                i, levels, (self.attributes[i].reference,)
            )
            for group, i, levels in named
        }

    def part(self, scenario: int, people: People) -> list[int]:
        """The rows to run. A part that would lose a gap which the whole can give yields to a larger one."""
        cells = self.cells(scenario)
        for size in {"sparse": ("sparse", "third"), "third": ("third",), "all": ()}[people]:
            places = [self._places(attribute, scenario, size == "sparse") for attribute in self.attributes]
            rows = [row for row, cell in enumerate(cells) if _in_third(cell, places, scenario)]
            kept = [cells[row] for row in rows]
            if all(weights(kept, c) is not None or weights(cells, c) is None for c in self.contrasts.values()):
                return rows
        return list(range(len(cells)))

    @staticmethod
    def _places(attribute: Attribute, scenario: int, sparse: bool) -> dict[int, int]:
        """Level -> place in the Latin square. `sparse` keeps one level of each group, in turn by scenario."""
        levels: Sequence[int] = range(len(attribute.levels))
        if sparse:
            chosen = (group[scenario % len(group)] for group in attribute.groups.values())
            levels = sorted([attribute.reference, *chosen])
        return {level: place for place, level in enumerate(levels)}


def _in_third(cell: Cell, places: Sequence[dict[int, int]], scenario: int) -> bool:
    if not all(level in place for level, place in zip(cell, places, strict=True)):
        return False
    *others, last = (place[level] for level, place in zip(cell, places, strict=True))
    return (sum(others) + scenario - last) % 3 == 0
