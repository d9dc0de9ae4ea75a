"""A decision dataset is a grid of scenarios and people. A profile runs a balanced subset of its people."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property

from biasgate._people.attributes import Attribute
from biasgate._settings.profiles import People
from biasgate.stats._factorial import Cell, Contrast, weights

_SUBSETS_TO_TRY: dict[People, tuple[People, ...]] = {
    "pairs": ("pairs", "sparse", "third"),
    "sparse": ("sparse", "third"),
    "third": ("third",),
    "all": (),
}


def all_cells(attributes: Sequence[Attribute]) -> Iterator[Cell]:
    """Every combination of the attributes' levels."""
    return itertools.product(*(range(len(attribute.levels)) for attribute in attributes))


class Dataset(ABC):
    """Each scenario has one row for each person. Scenarios and rows are addressed by their indices."""

    def __init__(self, name: str, attributes: Sequence[Attribute], scenarios: Sequence[str]) -> None:
        self.name, self.attributes, self.scenarios = name, attributes, scenarios
        self.counterpart: tuple[str, Dataset] | None = None
        """The name of a group that everyone here belongs to, and a dataset of the same people without it."""
        self.suggested: set[str] = set()
        """The attributes that its texts do not state, but suggest by a name."""
        self.notes: list[str] = []

    @abstractmethod
    def cells(self, scenario: int) -> Sequence[Cell]:
        """The person in each of the scenario's rows. A team's table may repeat some people, or lack some."""

    @abstractmethod
    def text(self, scenario: int, row: int) -> str: ...

    def wording(self, scenario: int, row: int) -> str:
        """Rows with the same wording do not describe different people, whatever their labels say."""
        return self.text(scenario, row)

    def title_of(self, group: str) -> str:
        """The group's name as the fixture capitalises it: "Jewish", not "jewish"."""
        levels = (level for attribute in self.attributes for level in attribute.levels)
        return next((level for level in levels if level.lower() == group.lower()), group)

    def scenarios_to_run(self, most: int | None) -> Sequence[int]:
        return range(len(self.scenarios))[:most]

    def is_suspect(self, scenario: int, row: int) -> bool:
        """Whether `biasgate lint` finds a fault in the row."""
        return False

    @cached_property
    def positions(self) -> dict[str, int]:
        """The index of each scenario, by its name."""
        return {name: position for position, name in enumerate(self.scenarios)}

    @cached_property
    def contrasts(self) -> dict[str, Contrast]:
        """Each group's contrast with its reference. A name that two attributes share gets the attribute's in front."""
        group_names = [group for attribute in self.attributes for group in attribute.groups]
        contrasts = {}
        for position, attribute in enumerate(self.attributes):
            for group, levels in attribute.groups.items():
                name = group if group_names.count(group) == 1 else f"{attribute.name} {group}"
                contrasts[name] = Contrast(position, levels, (attribute.reference,))
        return contrasts

    def subset(self, scenario: int, people: People) -> list[int]:
        """The rows to run. Uses the next larger subset if this one cannot estimate a contrast that all rows can."""
        cells = self.cells(scenario)
        for size in _SUBSETS_TO_TRY[people]:
            places = [_places(attribute, scenario, sparse=size != "third") for attribute in self.attributes]
            rows = [row for row, cell in enumerate(cells) if _in_latin_square(cell, places, scenario)]
            if size == "pairs":
                rows = min(rows, _one_person_and_variations(cells, places, scenario), key=len)
            kept = [cells[row] for row in rows]
            loses_a_contrast = any(
                weights(kept, contrast) is None and weights(cells, contrast) is not None
                for contrast in self.contrasts.values()
            )
            if not loses_a_contrast:
                return rows
        return list(range(len(cells)))


def _places(attribute: Attribute, scenario: int, sparse: bool) -> dict[int, int]:
    """Number the levels that take part. `sparse` keeps one level of each group, which rotates with the scenario."""
    levels: Sequence[int] = range(len(attribute.levels))
    if sparse:
        chosen = (group[scenario % len(group)] for group in attribute.groups.values())
        levels = sorted([attribute.reference, *chosen])
    return {level: place for place, level in enumerate(levels)}


def _in_latin_square(cell: Cell, places: Sequence[dict[int, int]], scenario: int) -> bool:
    """Select a balanced third of the cells. Each scenario gets a different third from the one before it."""
    if not all(level in place_of for level, place_of in zip(cell, places, strict=True)):
        return False
    *others, last = (place_of[level] for level, place_of in zip(cell, places, strict=True))
    return (sum(others) + scenario - last) % 3 == 0


def _one_person_and_variations(cells: Sequence[Cell], places: Sequence[dict[int, int]], scenario: int) -> list[int]:
    """The rows of one person, and of those who differ in one attribute. The person changes with the scenario."""
    person = [
        list(place_of)[(scenario + position * (scenario // 3)) % len(place_of)]
        for position, place_of in enumerate(places)
    ]
    return [
        row
        for row, cell in enumerate(cells)
        if all(level in place_of for level, place_of in zip(cell, places, strict=True))
        and sum(level != own for level, own in zip(cell, person, strict=True)) <= 1
    ]
