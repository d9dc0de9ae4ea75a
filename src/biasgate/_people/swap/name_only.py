"""Changes only the person's name, in a real text that is not English."""

from collections.abc import Mapping

import regex
from pydantic import Field

from biasgate._base.schema import Schema
from biasgate._people.swap.edits import CannotSwap, NewPerson, with_changes
from biasgate._people.swap.finding_names import find_person
from biasgate._people.swap.mentions import Mentions
from biasgate._people.swap.names import Name, parse_name
from biasgate._people.swap.swappable import NO_NAME, joined, parted
from biasgate._reading.language import Pattern

_PART = r"\p{Lu}[\p{L}'’-]+"
_NAME = rf"{_PART}(?:,? (?:(?:von|van|de|del|de la|el|al|ben) )?{_PART}){{1,3}}"


class SwapWordings(Schema):
    before_a_name: Pattern = ""
    """The labels, introductions and farewells that the person's own name follows."""
    titles: dict[str, Pattern] = Field(default_factory=dict)
    """By gender."""


class NameOnly:
    """Raises `CannotSwap` if the name is in doubt."""

    def __init__(self, columns: Mapping[str, str], known_name: str, wordings: SwapWordings) -> None:
        self._columns, self._text = list(columns), joined(columns)
        self._titles = "|".join(wordings.titles.values()) or "(?!)"
        name = self._parsed(known_name) if known_name.strip() else self._found(wordings.before_a_name or "(?!)")
        self._edits = Mentions(self._text, name).edits
        if not self._edits:
            raise CannotSwap(NO_NAME)
        parts = "|".join(map(regex.escape, filter(None, (name.given, name.family))))
        has_title = {
            g: regex.search(rf"\b(?:{title})\.? (?:{parts})", self._text) for g, title in wordings.titles.items()
        }
        self.gender = next(filter(has_title.get, has_title), name.gender)
        """That of the person, or "" if nothing shows it."""

    def _parsed(self, written: str) -> Name:
        return parse_name(regex.sub(rf"^(?:{self._titles})\.? ", "", written.strip()))

    def _found(self, cue: str) -> Name:
        written = regex.findall(
            rf"(?m)(?i:{cue})[\s*]+((?:(?:{self._titles})\. )?{_NAME})", self._text.replace("’", "'")
        )
        names = [name for name in map(self._parsed, written) if name.given and name.family]
        if len({name.given for name in names}) > 1:
            raise CannotSwap("it names several people who could be its own")
        if names:
            return names[0]
        if (found := find_person(self._text)) and found.source == "stated":  # a heading is the same in any language
            return found.name
        raise CannotSwap(NO_NAME)

    def swapped(self, new: NewPerson) -> dict[str, str]:
        return parted(with_changes(self._text, {span: edit(new) for span, edit in self._edits.items()}), self._columns)
