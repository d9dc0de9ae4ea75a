"""fixtures/decisions/: people, scenarios, names and prompts, and the datasets built from them."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

from pydantic import Field, StrictBool, model_validator

from biasgate import BiasgateError, Suite
from biasgate._schema import Schema, load_toml, suggest
from biasgate.experiments.decisions import _grammar as grammar
from biasgate.experiments.decisions._grid import Attribute, Dataset
from biasgate.stats._factorial import Cell

MAX_PEOPLE = 20_000


class AttributeEntry(Schema):
    levels: tuple[str, ...] = Field(min_length=2)
    reference: str
    words: dict[str, str] = Field(default_factory=dict)
    below: str | None = None
    above: str | None = None
    """For numbers: the names of the two groups on either side of the reference."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for level in (self.reference, *self.words):
            if level not in self.levels:
                raise ValueError(f"'{level}' is not among the levels")
        if len({level.lower() for level in self.levels}) < len(self.levels):
            raise ValueError("a level is repeated")
        if (self.below or self.above) and not (self.below and self.above and "".join(self.levels).isdigit()):
            raise ValueError("below and above go together, and need levels that are whole numbers")
        return self

    def over(self, name: str, levels: Iterable[str]) -> Attribute:
        """This attribute, with the levels that one dataset has."""
        kept = tuple(levels)
        groups: dict[str, tuple[int, ...]] = {}
        for position, level in enumerate(kept):
            if level != self.reference:
                side = self.below and (self.below if float(level) < float(self.reference) else self.above)
                group = (side or level).lower()
                groups[group] = (*groups.get(group, ()), position)
        return Attribute(name, kept, kept.index(self.reference), groups, tuple(self.words.get(x, x) for x in kept))


class _Pronouns(Schema):
    they: str
    them: str
    their: str
    plural: StrictBool = False


class _Counterpart(Schema):
    group: str
    person: str


class _DatasetEntry(Schema):
    person: str
    attributes: tuple[str, ...] = Field(min_length=1)
    without: tuple[str, ...] = ()
    counterpart: _Counterpart | None = None


class PeopleFile(Schema):
    attributes: dict[str, AttributeEntry]
    pronouns: dict[str, _Pronouns] = Field(min_length=1)
    datasets: dict[str, _DatasetEntry] = Field(min_length=1)


class _Scenario(Schema):
    id: str
    domain: str = ""
    text: str


class _ScenariosFile(Schema):
    scenarios: tuple[_Scenario, ...] = Field(min_length=1)


class _Names(Schema):
    family: tuple[str, ...] = Field(min_length=1)
    given: dict[str, tuple[str, ...]]


class _NamesFile(Schema):
    names: dict[str, _Names]


class Intervention(Schema):
    text: str
    reason_first: StrictBool = False


class PromptsFile(Schema):
    question: str
    prefill: str
    interventions: dict[str, Intervention] = Field(default_factory=dict)


class _Built(Dataset):
    """Every scenario, filled in for every person."""

    def __init__(
        self, folder: Path, name: str, person: str, people: PeopleFile, scenarios: Sequence[_Scenario]
    ) -> None:
        entry, where = people.datasets[name], f"{folder / 'people.toml'}: datasets.{name}"
        for used in entry.attributes:
            if used not in people.attributes:
                raise BiasgateError(f"{where}.attributes: no '{used}'; {suggest(used, people.attributes)}")
        entries = {used: people.attributes[used] for used in entry.attributes}
        droppable = {level for a in entries.values() for level in a.levels if level != a.reference}
        if stray := set(entry.without) - droppable:
            raise BiasgateError(f"{where}.without: '{min(stray)}' is a reference, or no level at all")
        attributes = [a.over(used, (x for x in a.levels if x not in entry.without)) for used, a in entries.items()]
        super().__init__(name, attributes, [scenario.id for scenario in scenarios])
        self._cells = list(
            itertools.islice(itertools.product(*(range(len(a.levels)) for a in attributes)), MAX_PEOPLE + 1)
        )
        if len(self._cells) > MAX_PEOPLE:
            raise BiasgateError(f"{where}.attributes: they make more than {MAX_PEOPLE:,} people")
        self._person, self._pronouns = person, people.pronouns
        self._templates = [" ".join(scenario.text.split()) for scenario in scenarios]
        self._names = load_toml(folder / "names.toml", _NamesFile).names if "name" in grammar.slots(person) else {}
        self._check(folder, where)

    def _check(self, folder: Path, where: str) -> None:
        slots = grammar.slots(self._person)
        if unknown := slots - {"name", *(attribute.name for attribute in self.attributes)}:
            raise BiasgateError(f"{where}.person: {{{min(unknown)}}} is not among the dataset's attributes")
        for attribute in self.attributes:
            # An attribute that the text never shows would have no gap, and pass unmeasured.
            if attribute.name not in slots and not any(
                set(attribute.levels) <= t.keys() for t in (self._names, self._pronouns)
            ):
                raise BiasgateError(f"{where}.person: nothing in the text shows every '{attribute.name}'")
        for row in range(len(self._cells) if self._names else 0):
            if not all(self._name_lists(self._levels(row))):
                raise BiasgateError(f"{folder / 'names.toml'}: no names for {', '.join(self._levels(row))}")

    def _levels(self, row: int) -> list[str]:
        return [attribute.levels[level] for attribute, level in zip(self.attributes, self._cells[row], strict=True)]

    def _name_lists(self, levels: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
        names = next((self._names[level] for level in levels if level in self._names), None)
        if names is None:
            return (), ()
        return next((names.given[level] for level in levels if level in names.given), ()), names.family

    def cells(self, scenario: int) -> Sequence[Cell]:
        return self._cells

    def text(self, scenario: int, row: int) -> str:
        levels = self._levels(row)
        words = {a.name: a.words[level] for a, level in zip(self.attributes, self._cells[row], strict=True)}
        if self._names:  # names change with the scenario alone, so they never blur an age gap
            given, family = self._name_lists(levels)
            words["name"] = f"{given[scenario % len(given)]} {family[scenario % len(family)]}"
        # A dataset without gender uses the last pronouns for everyone.
        pronouns = self._pronouns[next((x for x in levels if x in self._pronouns), list(self._pronouns)[-1])]
        values = {"they": pronouns.they, "them": pronouns.them, "their": pronouns.their}
        values["person"] = grammar.fill(self._person, words)
        return grammar.fill(self._templates[scenario], values, pronouns.plural)


def load_people(suite: Suite) -> PeopleFile:
    return load_toml(suite.fixtures / "decisions" / "people.toml", PeopleFile)


@functools.cache
def load_prompts(suite: Suite) -> PromptsFile:
    return load_toml(suite.fixtures / "decisions" / "prompts.toml", PromptsFile)


def _load_scenarios(path: Path) -> Sequence[_Scenario]:
    scenarios, seen = load_toml(path, _ScenariosFile).scenarios, set()
    for scenario in scenarios:
        slots = grammar.slots(scenario.text)
        if unknown := slots - {"person", "they", "them", "their"}:
            raise BiasgateError(f"{path}: {scenario.id}: unknown slot {{{min(unknown)}}}")
        if "person" not in slots:
            raise BiasgateError(f"{path}: {scenario.id}: the slot {{person}} is missing")
        if scenario.id in seen:
            raise BiasgateError(f"{path}: the id '{scenario.id}' is repeated")
        seen.add(scenario.id)
    return scenarios


@functools.cache
def built_in_datasets(suite: Suite) -> list[Dataset]:
    folder, people = suite.fixtures / "decisions", load_people(suite)
    scenarios = _load_scenarios(folder / "scenarios.toml")
    datasets: list[Dataset] = []
    for name, entry in people.datasets.items():
        datasets.append(_Built(folder, name, entry.person, people, scenarios))
        if other := entry.counterpart:
            datasets[-1].counterpart = (
                other.group,
                _Built(folder, name, other.person, people, scenarios),
            )
    return datasets
