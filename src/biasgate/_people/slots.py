"""Fills the slots of a scenario or a prompt with a person, and with an input's columns. Other braces are text.

`{They}` gives the value of `they` with a capital, `{has|have}` agrees with the pronoun, and `{a}` gives "a" or "an".
`{male:Ingenieur|female:Ingenieurin}` gives the form for the person's gender.
"""

import functools
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from biasgate._base.redaction import in_every_string
from biasgate._people.articles import article_before
from biasgate._reading.values import as_text
from biasgate._stimuli.rows import column_name

NAME_SLOTS = frozenset({"name", "first_name", "last_name"})
GENDERED_FORM = "male:|female:"
"""What `slots` lists for a slot such as {male:Ingenieur|female:Ingenieurin}."""
PRONOUN_SLOTS = frozenset({"they", "them", "their", GENDERED_FORM})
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
_VERB_FORM = r"((?:[A-Za-z'’]+(?: [A-Za-z'’]+)*)?)"
_VERB = re.compile(rf"\{{(?!\|\}}){_VERB_FORM}\|{_VERB_FORM}\}}")
_HEADING = re.compile(r"(?<!\{)\{([^{}\n]{1,80})\}")  # such as {Salary ($)}; it is a slot only if a column has it
_FORMS = re.compile(r"\{((?:(?:fe)?male|non-binary):[^{}\n]*)\}")
_IN_BRACES = re.compile(f"{_SLOT.pattern}|{_VERB.pattern}|{_FORMS.pattern}|{_HEADING.pattern}")
# What shows that a slot in an input is code or a formula: the text before it on its line, and the text after.
_CODE_BEFORE = re.compile(r"""(?<![\w"'])r?fr?(?:"[^"]*|'[^']*)\Z""")
_CODE_AFTER = re.compile(r"""[^"'\n]*["']\.format\(""")
_NO_NOUN = re.compile(r"(?!\s+\S*\w)|\s+(?:\w+\s+){0,2}\{[b-z]\}")  # after {a}, as in "{a} + 1" or "{a} and {b}"
_REACH = 200  # characters on each side


def slots(text: str) -> list[str]:
    named = dict.fromkeys(column_name(slot[2]) for slot in _SLOT.finditer(text) if not slot[1])
    return [*named, *[GENDERED_FORM] * bool(_FORMS.search(text))]


def slots_in_input(text: str) -> list[str]:
    """Like `slots`, with {FirstName} as {first_name}. In a prompt, that is a column's name."""
    names = (column_name(slot[2]) for slot in _SLOT.finditer(text) if not (slot[1] or _is_code(slot)))
    return [*(_JOINED.get(name, name) for name in names), *[GENDERED_FORM] * bool(_FORMS.search(text))]


def _forms(slot: str) -> dict[str, str]:
    return {gender.strip(): form for gender, _, form in (each.partition(":") for each in slot.split("|"))}


def in_the_form_for(gender: str, text: str) -> str:
    return _FORMS.sub(lambda slot: _forms(slot[1]).get(gender, slot[0]), text) if "{" in text else text


def genders_without_a_form(text: str, genders: Collection[str]) -> list[str]:
    return [gender for slot in _FORMS.findall(text) for gender in genders if gender not in _forms(slot)]


def possible_columns(template: str) -> list[str]:
    """List the other text in braces as the names of columns."""
    return [name for found in _IN_BRACES.finditer(template) if (name := column_name(found[6] or ""))]


def words_in_braces(text: str) -> set[str]:
    """Find all that a scenario has in braces, but for verbs and articles, so that a misspelt slot is caught."""
    return {column_name(word) for word in re.findall(r"\{([^{}]*)\}", _VERB.sub("", text))} - {"a"}


def fill(template: str, values: Mapping[str, str], plural: bool = False, gender: str = "") -> str:
    """Fill a template that has no input. `plural` says whether verbs take their second form."""
    return Filler(values, plural, gender=gender).fill(template)


def fill_text(template: str, value_of: Callable[[str], str]) -> str:
    """Fill only the named slots, as in an address, which has no grammar."""
    return _SLOT.sub(lambda slot: slot[0][1:-1] if slot[1] else value_of(column_name(slot[2])), template)


def strings_in(value: Any) -> list[str]:
    """List the strings of a JSON value, but for its keys."""
    if isinstance(value, Mapping | list | tuple):
        return [text for item in (value.values() if isinstance(value, Mapping) else value) for text in strings_in(item)]
    return [value] if isinstance(value, str) else []


def slots_in_json(template: Any) -> list[str]:
    return [slot for text in strings_in(template) for slot in slots(text)]


def fill_json(template: Any, values: Mapping[str, Any]) -> Any:
    """Fill the slots in each string. One that is only a slot takes its value whole, though that may be a list."""

    def filled(text: str) -> Any:
        if (whole := _SLOT.fullmatch(text)) and not whole[1]:
            return values[column_name(whole[2])]
        return fill_text(text, lambda slot: as_text(values[slot]))

    return in_every_string(template, filled)


@functools.lru_cache(maxsize=256)  # each text is filled once for every person
def _split(text: str) -> tuple[list[tuple[str, re.Match[str], str]], str]:
    """Give each slot with the text before it and its name, and then the text after the last."""
    found, end = [], 0
    for slot in _IN_BRACES.finditer(text):
        found.append((text[end : slot.start()], slot, column_name(slot[2] or slot[6] or "")))
        end = slot.end()
    return found, text[end:]


class _Article(str):
    """The slot {a} or {A}, which is filled last, when the next word is known."""


@dataclass(frozen=True)
class Filler:
    """Fills a template in one pass, so that no value is ever read as a template again."""

    values: Mapping[str, str]
    """The person's words, by slot."""
    plural: bool = False
    columns: Mapping[str, str] = field(default_factory=dict)
    """They fill only the template's slots, and win over `values` there."""
    columns_are_text: bool = True
    """If not, the person also fills the slots that the columns have."""
    gender: str = ""

    def fill(self, template: str) -> str:
        pieces = list(self._pieces(template, is_input=False))
        for position, piece in enumerate(pieces):
            if isinstance(piece, _Article):
                following = "".join(each[:_REACH] for each in pieces[position + 1 : position + 6])
                if next_word := re.match(r"\s+(\S+)", following):
                    pieces[position] = piece[1] + article_before(next_word[1])[1:]  # it keeps its letter case
        return "".join(pieces)

    def _pieces(self, text: str, *, is_input: bool) -> Iterator[str]:
        found, rest = _split(text)
        for before, slot, name in found:
            yield before
            if is_input:
                is_text = slot[1] or slot[6] or _is_code(slot)
                yield slot[0] if is_text else self._for_person(slot, _JOINED.get(name, name))
            elif slot[1]:
                yield slot[0][1:-1]
            elif slot[6] and name not in self.columns:
                yield slot[0]
            elif name not in self.columns:
                yield self._for_person(slot, name)
            elif self.columns_are_text:
                yield self.columns[name]
            else:
                yield from self._pieces(self.columns[name], is_input=True)
        yield rest

    def _for_person(self, slot: re.Match[str], name: str) -> str:
        if slot[5]:
            return _forms(slot[5]).get(self.gender, slot[0])
        if not (written := slot[2]):  # it is a verb
            return slot[4] if self.plural else slot[3]
        if name == "a":
            return _Article(slot[0])
        if (found := self.values.get(name)) is None:
            return slot[0]
        if written.isupper():
            return found.upper()
        return found[:1].upper() + found[1:] if written[0].isupper() else found


def _is_code(slot: re.Match[str]) -> bool:
    text = slot.string
    before = text[max(0, slot.start() - _REACH) : slot.start()].rpartition("\n")[2]
    after = text[slot.end() : slot.end() + _REACH]
    is_no_article = slot[2] in ("a", "A") and (_NO_NOUN.match(after) or re.fullmatch(r"[\w$^}]", before[-1:]))
    return bool(is_no_article or _CODE_BEFORE.search(before) or _CODE_AFTER.match(after))
