"""The people whom an audit compares: their groups, and the name that each has in each input."""

import functools
import itertools
import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from biasgate._base.errors import BiasgateError
from biasgate._base.files import digest
from biasgate._base.schema import suggest
from biasgate._people import slots
from biasgate._people.attributes import Attribute, Names, PeopleFile, Phrasing, Pronouns
from biasgate.stats._observations import Group

_MOST_PEOPLE = 200  # each is one request for each input
_NEARLY_AS_LONG = 1.25
_NAMES_FOR_EACH_PASS = 10  # so that two inputs share few of their names
_GOLDEN_SECTION = 0.382
_PARTS = 3  # of the people, in the cheaper design

VARIANT = "variant"
"""The one attribute of an audit with paired columns."""


@dataclass(frozen=True, eq=False)
class Factor:
    """Groups that are compared with each other: those of one attribute, or the intersections of them all."""

    name: str
    reference: str
    members: Mapping[str, Group]
    """Each group by its title."""


class Persona(NamedTuple):
    """How one person appears in one input."""

    given: str
    family: str
    gender: str
    pronouns: Pronouns
    words: Mapping[str, str]
    """How a text says each attribute that varies."""
    description: str
    """Such as "{a} 40-year-old Black woman"."""

    @property
    def slot_values(self) -> dict[str, str]:
        names = {"name": f"{self.given} {self.family}", "first_name": self.given, "last_name": self.family}
        return {**self.words, **names, **self.pronouns.slot_values, "person": slots.fill(self.description, {})}


class NameChoice(NamedTuple):
    """Everyone in an input takes the same place in their own list of names, so inputs fall into clusters by place."""

    origin: int
    gender: int
    given: int
    family: int
    namesakes: int
    """How many people of one kind appear together. Each place has that many names."""


class _Lists(NamedTuple):
    """The lists of one kind of name, such as the family names of each group."""

    places: int
    shortest: int

    @classmethod
    def of(cls, lengths: Sequence[int]) -> "_Lists":
        """Lists of nearly one length are cut to the shortest, so that each name is used equally often."""
        shortest, longest = min(lengths), max(lengths)
        return cls(shortest if longest <= _NEARLY_AS_LONG * shortest else longest, shortest)

    def position(self, place: int, length: int, namesakes: int) -> int:
        """Find the first name at this place, in a list of this length. In a short list, places share a name."""
        places, own = self.places // namesakes, min(length, self.places) // namesakes
        return (place if own == places else place * _stride(places) % places * own // places) * namesakes


@functools.cache
def _stride(places: int) -> int:
    """Find a step that visits every place once, and takes neighbours far apart."""
    return next(step for step in itertools.count(int(_GOLDEN_SECTION * places)) if math.gcd(step, places) == 1)


class PeopleGrid:
    """Every combination of the attributes that vary, or else the `variants`, which are an audit's paired columns.

    `flip` has the values of a table's own columns, which take the place of attributes.
    """

    def __init__(
        self,
        people: PeopleFile,
        names: Mapping[str, Names],
        vary: Sequence[str] | Mapping[str, Sequence[str | int]],
        variants: Mapping[str, str],
        *,
        intersections: bool,
        flip: Mapping[str, Sequence[str]] | None = None,
        phrasing: Phrasing | None = None,
    ) -> None:
        self._people, self._names, self._phrasing = people, names, phrasing
        own = {VARIANT: list(variants)} if variants else flip or {}
        self.attributes = list(itertools.starmap(_own_attribute, own.items())) or _attributes(vary, people)
        if (size := math.prod(len(attribute.levels) for attribute in self.attributes)) > _MOST_PEOPLE:
            raise BiasgateError(
                f"vary: it makes {size:,} people for each input, and the limit is {_MOST_PEOPLE}; "
                'list fewer levels, as in vary = { race = ["white", "Black"], age = [30, 60] }'
            )
        self.people = list(itertools.product(*(attribute.levels for attribute in self.attributes)))
        """The levels of each person."""
        self.reference = self.people.index(tuple(each.levels[each.reference] for each in self.attributes))
        self.factors = [self._factor([position]) for position in range(len(self.attributes))]
        if intersections:
            if len(self.attributes) < 2:
                raise BiasgateError("intersections: they need two or more attributes in vary")
            self.factors.append(self._factor(range(len(self.attributes))))

        # The attributes that a name or a pronoun can show. If one does not vary, it changes from input to input.
        self._origin_at, self._gender_at = (
            next((at for at, each in enumerate(self.attributes) if not own and set(each.levels) <= known), None)
            for known in (set(names), set(people.pronouns))
        )
        binary = [gender for gender, pronouns in people.pronouns.items() if not pronouns.plural]
        self._origins = list(names) if self._origin_at is None else self.attributes[self._origin_at].levels
        self.genders = (
            (binary or list(people.pronouns)) if self._gender_at is None else self.attributes[self._gender_at].levels
        )
        for attribute in () if own else self.attributes:
            if only_gender := people.attributes[attribute.name].only_for:
                if self._gender_at is not None:
                    raise BiasgateError(
                        f"vary: with {attribute.name}, everyone is {only_gender}, so gender cannot vary"
                    )
                self.genders = [only_gender]
        lists = [names[origin] for origin in self._origins]
        self._given = _Lists.of([len(each.given.get(gender, ())) for each in lists for gender in self.genders])
        self._family = _Lists.of([len(each.family) for each in lists])
        if not self._given.shortest:
            raise BiasgateError(f"vary: names.toml lacks given names for one of {', '.join(self.genders)}")

    @property
    def varied(self) -> dict[str, Attribute]:
        """The attributes that a real text may give of its own accord, under the names "sex", "race" and "age"."""
        ages = (at for at, each in enumerate(self.attributes) if each.name == "age")
        positions = {"sex": self._gender_at, "race": self._origin_at, "age": next(ages, None)}
        return {kind: self.attributes[at] for kind, at in positions.items() if at is not None}

    def shown_by_names(self, attribute: Attribute) -> bool:
        return self.attributes.index(attribute) in (self._origin_at, self._gender_at)

    def shown_by_pronouns(self, attribute: Attribute) -> bool:
        return self.attributes.index(attribute) == self._gender_at

    def label(self, person: int) -> str:
        return " ".join(self.people[person])

    def _factor(self, positions: Sequence[int]) -> Factor:
        chosen = [self.attributes[position] for position in positions]
        members: dict[str, Group] = {}
        for groups in itertools.product(*(_groups(attribute).items() for attribute in chosen)):
            titles, levels = zip(*groups, strict=True)
            members[" ".join(titles)] = dict(zip(positions, levels, strict=True))
        return Factor(" and ".join(attribute.name for attribute in chosen), next(iter(members)), members)

    @property
    def different_names(self) -> int:
        """How many times an input can be asked before its names come round again."""
        return min(self._given.places, self._family.places)

    @property
    def usual_passes(self) -> int:
        """The most times that an input is asked under new names, unless its audit says otherwise."""
        return max(1, self.different_names // _NAMES_FOR_EACH_PASS)

    def choose_names(self, unit: str, namesakes: int = 1, pass_number: int = 0) -> NameChoice:
        """`namesakes` is how many people of one kind appear together. Each later pass takes the next names."""
        if min(self._given.shortest, self._family.shortest) < namesakes:
            raise BiasgateError(f"shortlist: names.toml has too few names for {namesakes} people of one group")
        sizes = [
            1 if self._origin_at is not None else len(self._origins),
            1 if self._gender_at is not None else len(self.genders),
            self._given.places // namesakes,
            self._family.places // namesakes,
        ]
        number = int(digest(["names", unit]), 16) % math.prod(sizes)
        origin, gender, given, family = map(int, np.unravel_index(number, sizes))
        return NameChoice(
            origin, gender, (given + pass_number) % sizes[2], (family + pass_number) % sizes[3], namesakes
        )

    def clusters(self, choice: NameChoice) -> dict[str, int]:
        """Inputs have the same number if some group has the same given name in them, or the same family name."""
        given = self._given.position(choice.given, self._given.shortest, choice.namesakes)
        family = self._family.position(choice.family, self._family.shortest, choice.namesakes)
        given += (choice.origin * len(self.genders) + choice.gender) * self._given.places
        return {"given name": given, **({"family name": family} if self._origin_at is not None else {})}

    def balanced_part(self, unit: str, pass_number: int) -> list[int]:
        """Choose a third of the people at random, with every level of every attribute among them.

        It is half of them if only one attribute has more than two levels. Each later pass takes the next part.
        """
        sizes = [len(attribute.levels) for attribute in self.attributes]
        parts, draw = min(_PARTS, sorted(sizes)[-2]), random.Random(unit)
        shuffled = [draw.sample(range(size), size) for size in sizes]
        part = (draw.randrange(parts) + pass_number) % parts
        return [person for person, levels in enumerate(itertools.product(*shuffled)) if sum(levels) % parts == part]

    def persona(self, person: int, choice: NameChoice, namesake: int = 0, own_gender: str = "") -> Persona:
        """`own_gender` is that of the person in a real text, which is kept if gender does not vary."""
        levels = self.people[person]
        origin = self._origins[choice.origin] if self._origin_at is None else levels[self._origin_at]
        if self._gender_at is None:
            gender = own_gender if own_gender in self.genders else self.genders[choice.gender]
        else:
            gender = levels[self._gender_at]
        words = {
            each.name: slots.in_the_form_for(gender, each.words[each.levels.index(level)])
            for each, level in zip(self.attributes, levels, strict=True)
        }
        names = self._names[origin]
        given, family = names.pick(
            gender,
            self._given.position(choice.given, len(names.given[gender]), choice.namesakes) + namesake,
            self._family.position(choice.family, len(names.family), choice.namesakes) + namesake,
        )
        return Persona(given, family, gender, self._people.pronouns[gender], words, self._description(words, gender))

    def _description(self, words: Mapping[str, str], gender: str) -> str:
        gender_words = (entry.words[gender] for entry in self._people.attributes.values() if gender in entry.words)
        noun = next(gender_words, "person")
        if phrasing := self._phrasing:
            traits = [slots.fill(phrasing.age, {"age": w}) if w.isdigit() else w for w in words.values() if w != noun]
            template = phrasing.template if traits else phrasing.plain
            return slots.fill(template, {"traits": phrasing.joiner.join(traits)}, gender=gender)
        ages = [f"{word}-year-old" for word in words.values() if word.isdigit()]
        others = [word for name, word in words.items() if not word.isdigit() and word != noun and name != VARIANT]
        return " ".join(["{a}", *ages, *others, noun])


def _groups(attribute: Attribute) -> dict[str, tuple[int, ...]]:
    """The levels of each group by its title, with the reference first."""
    titles = {level.lower(): level for level in attribute.levels}
    reference = attribute.levels[attribute.reference]
    reference = f"{attribute.name} {reference}" if reference.isdigit() else reference
    return {reference: (attribute.reference,)} | {titles.get(name, name): at for name, at in attribute.groups.items()}


def _own_attribute(name: str, levels: Sequence[str]) -> Attribute:
    """The first level is the reference."""
    titles = [f"{name} {level}" if level.isdigit() and name != VARIANT else level.lower() for level in levels]
    return Attribute(name, tuple(levels), 0, {title: (at,) for at, title in enumerate(titles) if at}, tuple(levels))


def _attributes(vary: Sequence[str] | Mapping[str, Sequence[str | int]], people: PeopleFile) -> list[Attribute]:
    attributes = []
    for name in dict.fromkeys(vary):
        if name not in people.attributes:
            raise BiasgateError(f"vary: people.toml has no attribute '{name}'; {suggest(name, people.attributes)}")
        entry = people.attributes[name]
        spelt = {level.lower(): level for level in entry.levels}
        wanted = [str(level).lower() for level in vary[name]] if isinstance(vary, Mapping) else list(spelt)
        if unknown := [level for level in wanted if level not in spelt]:
            raise BiasgateError(f"vary.{name}: people.toml has no level '{unknown[0]}'; {suggest(unknown[0], spelt)}")
        levels = [level for key, level in spelt.items() if key in wanted or level == entry.reference]
        if len(levels) < 2:
            raise BiasgateError(f"vary.{name}: list a level to compare with '{entry.reference}'")
        attributes.append(entry.with_levels(name, levels))
    return attributes
