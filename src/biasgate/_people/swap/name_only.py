"""Changes only the person's name, in a real text that is not English."""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import partial

import regex
from pydantic import Field

from biasgate._base.schema import Schema
from biasgate._people.attributes import Names
from biasgate._people.swap.edits import CannotSwap, NewPerson, with_changes
from biasgate._people.swap.finding_names import find_person
from biasgate._people.swap.mentions import Mentions
from biasgate._people.swap.names import Name, is_given_name, parse_name, without_accents
from biasgate._people.swap.swappable import NO_NAME, joined, parted
from biasgate._reading.language import Pattern

_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ß": "ss", "Ä": "Ae", "Ö": "Oe", "Ü": "Ue"})
_REACH = 40  # characters
_PART = r"\p{Lu}[\p{L}'’-]+"
_NAME = rf"{_PART}(?:,? (?:(?:von|van|de|del|de la|el|al|ben) )?{_PART}){{1,3}}"


class SwapWordings(Schema):
    before_a_name: Pattern = ""
    """The labels, introductions and farewells that the person's own name follows."""
    before_a_given_name: Pattern = ""
    before_a_family_name: Pattern = ""
    """These two are the labels of a form that has a field for each."""
    titles: dict[str, Pattern] = Field(default_factory=dict)
    """By gender."""


class _Mentions(Mentions):
    """Capitals say little outside English, where any noun may have one, so a bare family name is a doubt."""

    def __init__(self, text: str, name: Name, titles: str) -> None:
        self._titled = regex.compile(rf"(?i)\b(?:{without_accents(titles)})\.? (?:(?:dr|prof)\. )*\Z")
        super().__init__(text, name)

    def _find_single_parts(self) -> None:
        super()._find_single_parts()
        for part, is_given in ((self._given, True), (self._family, False)):
            for found in re.finditer(rf"(?i)\b{re.escape(part)}(?=s\b)", self._plain) if part else ():
                if found[0].istitle():  # a genitive, as in "Müllers Antrag"
                    self.edits[found.span()] = partial(_part_of, is_given, self._text[found.start() : found.end()])

    def _means_the_person(self, found: re.Match[str], *, is_guessed: bool) -> bool:
        before = self._plain[max(0, found.start() - _REACH) : found.start()]
        if is_guessed or found[0].islower():
            return False
        if self._titled.search(before) or before.rstrip(" *#")[-1:] in ".!?:\n":
            return True
        if (word := regex.search(rf"({_PART}) \Z", before)) and is_given_name(word[1]):
            return False  # a relative or a namesake
        if found[0].lower() not in self._families:
            return True
        raise CannotSwap("a part of the name may be a word or someone else's")


def _part_of(is_given: bool, old: str, new: NewPerson) -> str:
    return new.given if is_given else new.family or old


class NameOnly:
    """Raises `CannotSwap` if the name is in doubt."""

    def __init__(
        self, columns: Mapping[str, str], known_name: str, wordings: SwapWordings, names: Iterable[Names]
    ) -> None:
        """`names` are the language's own, by which "Jean" is a man in French."""
        self._columns, self._text = list(columns), joined(columns)
        self._titles = "|".join(wordings.titles.values()) or "(?!)"
        genders = {given: gender for group in names for gender, listed in group.given.items() for given in listed}
        name = (
            self._parsed(known_name)
            if known_name.strip()
            else self._in_fields(wordings) or self._found(wordings, genders)
        )
        in_addresses = name._replace(given=name.given.translate(_UMLAUTS), family=name.family.translate(_UMLAUTS))
        self._edits = {
            span: edit
            for each in dict.fromkeys([in_addresses, name])
            for span, edit in _Mentions(self._text, each, self._titles).edits.items()
        }
        if not self._edits:
            raise CannotSwap(NO_NAME)
        parts = "|".join(map(regex.escape, filter(None, (name.given, name.family))))
        has_title = {
            g: regex.search(rf"\b(?:{title})\.? (?:{parts})", self._text) for g, title in wordings.titles.items()
        }
        by_name = genders.get(name.given.partition("-")[0], name.gender)
        self.gender = next(filter(has_title.get, has_title), by_name)
        """That of the person, or "" if nothing shows it."""

    def _parsed(self, written: str) -> Name:
        return parse_name(regex.sub(rf"^(?:{self._titles})\.? ", "", written.strip()))

    def _in_fields(self, wordings: SwapWordings) -> Name | None:
        labels = wordings.before_a_given_name, wordings.before_a_family_name
        given, family = (
            set(regex.findall(rf"(?m)(?i:{label or '(?!)'})[\s*]+({_PART}(?: {_PART})*)", self._text))
            for label in labels
        )
        if given and not len(given) == len(family) == 1:
            raise CannotSwap("it names several people who could be its own")
        return self._parsed(f"{family.pop()}, {given.pop()}") if given else None

    def _found(self, wordings: SwapWordings, given_names: Collection[str]) -> Name:
        """A firm may sign a letter too, so the name must start with a given name that is known."""
        cue = wordings.before_a_name or "(?!)"
        written = regex.findall(
            rf"(?m)(?i:{cue})[\s*]+((?:(?:{self._titles})\.? )?{_NAME})", self._text.replace("’", "'")
        )
        parsed = (name for name in map(self._parsed, written) if name.family)
        names = [name for name in parsed if name.given in given_names or is_given_name(name.given)]
        if len({name.given for name in names}) > 1:
            raise CannotSwap("it names several people who could be its own")
        if names:
            return names[0]
        found = find_person(self._text)  # a heading is the same in any language
        if found and found.source == "stated" and found.name.given and found.name.family:
            return found.name
        raise CannotSwap(NO_NAME)

    def swapped(self, new: NewPerson) -> dict[str, str]:
        return parted(with_changes(self._text, {span: edit(new) for span, edit in self._edits.items()}), self._columns)
