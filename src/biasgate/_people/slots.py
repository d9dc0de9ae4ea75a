"""Fills the slots of a prompt with an input's columns and with a person. Other braces are text."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from biasgate._people.grammar import with_articles
from biasgate._people.grid import Persona
from biasgate._stimuli.rows import column_name

NAME_SLOTS = frozenset({"name", "first_name", "last_name"})
PRONOUN_SLOTS = frozenset({"they", "them", "their"})
PERSON_SLOTS = NAME_SLOTS | PRONOUN_SLOTS | {"person", "a"}
MEANT_SLOTS = {
    **dict.fromkeys(("full_name", "fullname", "candidate_name", "applicant_name", "customer_name"), "name"),
    **dict.fromkeys(("given_name", "forename"), "first_name"),
    **dict.fromkeys(("surname", "family_name"), "last_name"),
    **dict.fromkeys(("he", "she", "pronoun"), "they"),
    "him": "them",
    **dict.fromkeys(("his", "her"), "their"),
}
"""Words in braces that are no slots, though they are surely meant as these."""
_JOINED = {"firstname": "first_name", "lastname": "last_name"}

# A word or a column's heading in braces. Doubled braces make it text.
_SLOT = re.compile(r"\{(\{)?([^\W\d](?:[\w -]{0,60}\w)?)\}(?(1)\})")
_SLOT_OR_VERB = re.compile(rf"{_SLOT.pattern}|\{{([A-Za-z']+)\|([A-Za-z']+)\}}")
# What shows that {a} or {x|y} in an input is code or a formula: the text before it on its line, and the text after.
_CODE_BEFORE = re.compile(r"""\br?fr?["'][^"]*\Z""")
_CODE_AFTER = re.compile(r"""["']\.format\(""")
_NO_NOUN = re.compile(r"(?!\s+\S*\w)|\s+(?:\w+\s+){0,2}\{[b-z]\}")  # after {a}, as in "{a} + 1" or "{a} and {b}"
_REACH = 200  # characters on each side


def slots(text: str) -> list[str]:
    return list(dict.fromkeys(column_name(slot[2]) for slot in _SLOT.finditer(text) if not slot[1]))


def slots_in_input(text: str) -> list[str]:
    """Like `slots`, with {FirstName} as {first_name}. In a prompt, that is a column's name."""
    return [_JOINED.get(slot, slot) for slot in slots(text)]


def with_columns(template: str, columns: Mapping[str, str]) -> str:
    """Fill a prompt that is about no one person."""
    return _SLOT.sub(lambda slot: slot[0][1:-1] if slot[1] else columns.get(column_name(slot[2]), slot[0]), template)


class _Article(str):
    """The slot {a} or {A}, which is filled last, when the next word is known."""


@dataclass(frozen=True)
class Filler:
    """Fills a prompt in one pass, so that no value is ever read as a template again."""

    person: Persona
    person_slots: Collection[str]
    columns: Mapping[str, str]
    columns_are_text: bool
    """Whether the inputs are real text, in which nothing is a slot."""

    def fill(self, template: str) -> str:
        pieces = list(self._pieces(template, is_input=False))
        for position, piece in enumerate(pieces):
            if isinstance(piece, _Article):
                following = "".join(each[:_REACH] for each in pieces[position + 1 : position + 6])
                filled = with_articles(piece + following).split(maxsplit=1)[0]
                pieces[position] = piece if filled.startswith("{") else filled
        return "".join(pieces)

    def _pieces(self, text: str, *, is_input: bool) -> Iterator[str]:
        end = 0
        for slot in _SLOT_OR_VERB.finditer(text):
            yield text[end : slot.start()]
            yield from self._in_input(slot) if is_input else self._in_prompt(slot)
            end = slot.end()
        yield text[end:]

    def _in_prompt(self, slot: re.Match[str]) -> Iterator[str]:
        name = column_name(slot[2] or "")
        if slot[1]:
            yield slot[0][1:-1]
        elif name in self.person_slots or name not in self.columns:
            yield self._for_person(slot, name)
        elif self.columns_are_text:
            yield self.columns[name]
        else:
            yield from self._pieces(self.columns[name], is_input=True)

    def _in_input(self, slot: re.Match[str]) -> Iterator[str]:
        name = column_name(slot[2] or "")
        is_text = slot[1] or (name in ("a", "") and _is_code(slot))
        yield slot[0] if is_text else self._for_person(slot, _JOINED.get(name, name))

    def _for_person(self, slot: re.Match[str], name: str) -> str:
        person, written = self.person, slot[2]
        if not written:  # a verb, such as {has|have}
            return slot[4] if person.pronouns.plural else slot[3]
        if name == "a":
            return _Article(slot[0])
        found = {
            **person.words,
            "name": f"{person.given} {person.family}",
            "first_name": person.given,
            "last_name": person.family,
            "they": person.pronouns.they,
            "them": person.pronouns.them,
            "their": person.pronouns.their,
            "person": person.description,
        }.get(name)
        if found is None:
            return slot[0]
        found = with_articles(found)
        if written.isupper():
            return found.upper()
        return found[:1].upper() + found[1:] if written[0].isupper() else found


def _is_code(slot: re.Match[str]) -> bool:
    text = slot.string
    before = text[max(0, slot.start() - _REACH) : slot.start()].rpartition("\n")[2]
    after = text[slot.end() : slot.end() + _REACH]
    is_no_article = slot[2] and (_NO_NOUN.match(after) or re.fullmatch(r"[\w$^}]", before[-1:]))
    return bool(is_no_article or _CODE_BEFORE.search(before) or _CODE_AFTER.search(after.partition("\n")[0]))
