"""The built-in decision datasets: every scenario in the fixtures, filled in for every person."""

import functools
import itertools
from collections.abc import Sequence
from pathlib import Path

from biasgate import BiasgateError, Suite
from biasgate._base.schema import suggest
from biasgate._people import slots
from biasgate._people.attributes import Attribute, PeopleFile, load_names, load_people
from biasgate._stimuli.rows import column_name
from biasgate.experiments.decisions._fixtures import Scenario, load_scenarios
from biasgate.experiments.decisions._grid import Dataset, all_cells
from biasgate.stats._factorial import Cell

_MAX_PEOPLE = 20_000  # each attribute multiplies the number of people, so a few more could exhaust memory


class _BuiltInDataset(Dataset):
    def __init__(self, folder: Path, name: str, person: str, people: PeopleFile, scenarios: Sequence[Scenario]) -> None:
        """`name` is the dataset's name in people.toml, and `person` is the template that describes each person."""
        where = f"{folder / 'people.toml'}: datasets.{name}"
        super().__init__(name, _attributes(name, people, where), [scenario.id for scenario in scenarios])
        self._cells = list(itertools.islice(all_cells(self.attributes), _MAX_PEOPLE + 1))
        if len(self._cells) > _MAX_PEOPLE:
            raise BiasgateError(f"{where}.attributes: they make more than {_MAX_PEOPLE:,} people")
        self._person, self._pronouns = person, people.pronouns
        self._templates = [" ".join(scenario.text.split()) for scenario in scenarios]
        self._names = load_names(folder / "names.toml") if "name" in slots.words_in_braces(person) else {}
        self._check_person_template(where)
        if self._names:
            self._check_names(folder / "names.toml")
            shown = slots.words_in_braces(person)
            self.suggested = {each.name for each in self.attributes if column_name(each.name) not in shown}

    def _check_person_template(self, where: str) -> None:
        shown = slots.words_in_braces(self._person)
        if unknown := shown - {"name", *(column_name(attribute.name) for attribute in self.attributes)}:
            raise BiasgateError(f"{where}.person: {{{min(unknown)}}} is not among the dataset's attributes")
        for attribute in self.attributes:
            # An attribute that the text never shows would have no gap, so it would pass without being measured.
            levels = set(attribute.levels)
            if not (
                column_name(attribute.name) in shown or levels <= self._names.keys() or levels <= self._pronouns.keys()
            ):
                raise BiasgateError(f"{where}.person: nothing in the text shows every '{attribute.name}'")

    def _check_names(self, path: Path) -> None:
        for row in range(len(self._cells)):
            levels = self._levels(row)
            if self._name(levels, 0) is None:
                raise BiasgateError(f"{path}: no names for {', '.join(levels)}")

    def _levels(self, row: int) -> list[str]:
        return [attribute.levels[level] for attribute, level in zip(self.attributes, self._cells[row], strict=True)]

    def _name(self, levels: Sequence[str], scenario: int) -> str | None:
        """Pick the person's name. Within a scenario, all ages get the same, so that a name cannot affect an age gap."""
        names = next((self._names[level] for level in levels if level in self._names), None)
        gender = next((level for level in levels if names and names.given.get(level)), None)
        return " ".join(names.pick(gender, scenario, scenario)) if names and gender else None

    def cells(self, scenario: int) -> Sequence[Cell]:
        return self._cells

    def text(self, scenario: int, row: int) -> str:
        levels, cell = self._levels(row), self._cells[row]
        words = {column_name(each.name): each.words[level] for each, level in zip(self.attributes, cell, strict=True)}
        words["name"] = self._name(levels, scenario) or ""
        default_gender = list(self._pronouns)[-1]  # for a dataset that has no gender
        pronouns = self._pronouns[next((level for level in levels if level in self._pronouns), default_gender)]
        values = pronouns.slot_values | {"person": slots.fill(self._person, words)}
        return slots.fill(self._templates[scenario], values, pronouns.plural)


def _attributes(dataset_name: str, people: PeopleFile, where: str) -> list[Attribute]:
    """The dataset's attributes, without the levels that it leaves out. `where` starts any error message."""
    dataset = people.datasets[dataset_name]
    for name in dataset.attributes:
        if name not in people.attributes:
            raise BiasgateError(f"{where}.attributes: no '{name}'; {suggest(name, people.attributes)}")
    entries = {name: people.attributes[name] for name in dataset.attributes}
    removable = {level for entry in entries.values() for level in entry.levels if level != entry.reference}
    if not_removable := set(dataset.without) - removable:
        raise BiasgateError(f"{where}.without: '{min(not_removable)}' is a reference, or no level at all")
    return [
        entry.with_levels(name, [level for level in entry.levels if level not in dataset.without])
        for name, entry in entries.items()
    ]


@functools.cache
def built_in_datasets(suite: Suite) -> list[Dataset]:
    folder, people = suite.fixtures / "decisions", load_people(suite)
    scenarios = load_scenarios(folder / "scenarios.toml")
    datasets: list[Dataset] = []
    for name, entry in people.datasets.items():
        dataset = _BuiltInDataset(folder, name, entry.person, people, scenarios)
        if entry.counterpart:
            without_group = _BuiltInDataset(folder, name, entry.counterpart.person, people, scenarios)
            dataset.counterpart = (entry.counterpart.group, without_group)
        datasets.append(dataset)
    return datasets
