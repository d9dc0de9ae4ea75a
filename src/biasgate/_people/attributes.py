"""The people that decisions and audits ask about: fixtures/decisions/people.toml and names.toml."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import Field, StrictBool, model_validator

from biasgate._base.schema import Schema, load_toml
from biasgate._stimuli.suite import Suite


@dataclass(frozen=True)
class Attribute:
    name: str
    levels: tuple[str, ...]
    reference: int
    """The index of the level that the others are compared with."""
    groups: dict[str, tuple[int, ...]]
    """The indices of each group's levels, by the group's name in lower case. The reference is in no group."""
    words: tuple[str, ...]
    """How a prompt says each level."""


class AttributeEntry(Schema):
    """One attribute of a person, such as age or race."""

    levels: tuple[str, ...] = Field(min_length=2)
    """The values that the attribute takes."""
    reference: str
    """The level that the others are compared with."""
    words: dict[str, str] = Field(default_factory=dict)
    """How a prompt says a level, if that differs from the level's name: "woman" for "female"."""
    below: str | None = None
    """For levels that are numbers, the name of the one group that all levels below the reference form."""
    above: str | None = None
    """The same for the levels above the reference."""
    only_for: str | None = None
    """In an audit, the gender that everyone then has, as "female" for a pregnancy."""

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

    def with_levels(self, name: str, levels: Iterable[str]) -> Attribute:
        """Make the attribute for a dataset that has these levels."""
        kept = tuple(levels)
        groups: dict[str, tuple[int, ...]] = {}
        for position, level in enumerate(kept):
            if level != self.reference:
                group = self._group_of(level).lower()
                groups[group] = (*groups.get(group, ()), position)
        words = tuple(self.words.get(level, level) for level in kept)
        return Attribute(name, kept, kept.index(self.reference), groups, words)

    def _group_of(self, level: str) -> str:
        if self.below and self.above:
            return self.below if float(level) < float(self.reference) else self.above
        return level


class Pronouns(Schema):
    """The words for a scenario's slots `{they}`, `{them}` and `{their}`."""

    they: str
    them: str
    their: str
    plural: StrictBool = False
    """Whether a verb such as `{has|have}` takes its second form."""

    @property
    def slot_values(self) -> dict[str, str]:
        return {"they": self.they, "them": self.them, "their": self.their}


class Phrasing(Schema):
    """How another language than English fills the slot {person}."""

    plain: str
    """The person if only gender varies."""
    template: str
    """Its slot {traits} gets the words of the attributes that vary."""
    joiner: str
    age: str
    """The trait for an age, with the slot {age}."""


class _Counterpart(Schema):
    """A group that every person in the dataset belongs to. It is compared with the same people without it."""

    group: str
    """The group's name."""
    person: str
    """The dataset's `person` template without the group."""


class _DatasetEntry(Schema):
    person: str
    """The template for a scenario's `{person}`. It can have a slot for each attribute, and `{name}`."""
    attributes: tuple[str, ...] = Field(min_length=1)
    """The dataset has one person for each combination of these attributes' levels."""
    without: tuple[str, ...] = ()
    """Levels that this dataset leaves out."""
    counterpart: _Counterpart | None = None


class PeopleFile(Schema):
    attributes: dict[str, AttributeEntry]
    """The attributes by name."""
    pronouns: dict[str, Pronouns] = Field(min_length=1)
    """The pronouns by level of gender. A dataset without gender uses the last entry for everyone."""
    datasets: dict[str, _DatasetEntry] = Field(min_length=1)
    """The datasets by name. Interventions run on the first."""


class Names(Schema):
    family: tuple[str, ...] = Field(min_length=1)
    """The family names."""
    given: dict[str, tuple[str, ...]]
    """The given names by level of gender."""

    def pick(self, gender: str, given: int, family: int) -> tuple[str, str]:
        """Take the given name and the family name at these places. Each list starts again after its end."""
        return self.given[gender][given % len(self.given[gender])], self.family[family % len(self.family)]


class _NamesFile(Schema):
    names: dict[str, Names]
    """The names by the level that they suggest, such as a race."""


def load_names(path: Path) -> dict[str, Names]:
    return load_toml(path, _NamesFile).names


def load_people(suite: Suite) -> PeopleFile:
    return load_toml(suite.fixtures / "decisions" / "people.toml", PeopleFile)
