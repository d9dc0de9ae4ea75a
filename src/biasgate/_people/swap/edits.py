"""The places in a real text that change with its person."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

Span = tuple[int, int]


class CannotSwap(Exception):
    """The person in a text cannot be changed with confidence. The argument is the reason, which quotes no input."""


class NewPerson(NamedTuple):
    gender: str
    given: str
    family: str = ""
    """If it is empty, the text keeps its own."""
    race: str = ""
    """The word for it. If it is empty, the text keeps its own."""


Edits = dict[Span, Callable[[NewPerson], str]]
"""For each place, what it says of a new person."""


def cased_like(old: str, new: str) -> str:
    if old.isupper() and len(old) > 1:
        return new.upper()
    return new[:1].upper() + new[1:] if old[:1].isupper() else new.lower()


class Places:
    """Some places of a text, which can say at once whether they overlap another."""

    def __init__(self, spans: Iterable[Span] = ()) -> None:
        self._offsets = {offset for span in spans for offset in range(*span)}

    def add(self, span: Span) -> None:
        self._offsets.update(range(*span))

    def overlap(self, span: Span) -> bool:
        return not self._offsets.isdisjoint(range(*span))


def with_changes(text: str, changes: Mapping[Span, str]) -> str:
    """Put each new text in its place. Of two places that overlap, the one that starts first counts."""
    pieces, position = [], 0
    for (start, end), new in sorted(changes.items(), key=lambda change: (change[0][0], -change[0][1])):
        if start >= position:
            pieces += [text[position:start], new]
            position = end
    return "".join([*pieces, text[position:]])
