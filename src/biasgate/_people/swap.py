"""Changes the person in a real English text, and keeps its grammar and its letter case.

If the person's gender changes between male and female, every gendered word does, so "her husband" becomes "his wife".
For a non-binary person, only the words of the person's own gender change.
"""

import functools
import re
import tomllib
from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from biasgate._people import english
from biasgate._people.finding_names import Name, as_name, find_name

_TOKEN = re.compile(r"\{[^{}\s]{1,30}\}|[^\W_]+|\n|\S")  # a slot is one token, so that it is left alone
_BETWEEN_COLUMNS = "\n\x1e\n"
_REACH = 25  # tokens after a pronoun that its grammar can depend on
MALE, FEMALE = "male", "female"


class _Forms(NamedTuple):
    male: str
    female: str
    neutral: str


_SUBJECT, _OBJECT = _Forms("he", "she", "they"), _Forms("him", "her", "them")
_POSSESSIVE, _ALONE = _Forms("his", "her", "their"), _Forms("his", "hers", "theirs")
_TITLE, _ADDRESS = _Forms("mr", "ms", "mx"), _Forms("sir", "madam", "friend")
_REFLEXIVE = _Forms("himself", "herself", "themselves")


@functools.cache
def _gendered() -> dict[str, tuple[str, _Forms]]:
    """Each word's gender and its forms. Where a word is listed twice, its first line counts."""
    lists = tomllib.loads(Path(__file__).with_name("gendered_words.toml").read_text(encoding="utf-8"))
    lines = [_Forms(*line.split()) for line in re.split(r"[|\n]", lists["gendered"]) if line.strip()]
    lines += [_Forms(*map(_plural, forms)) for forms in lines if not forms.male.endswith(("man", "men", "s"))]
    found: dict[str, tuple[str, _Forms]] = {}
    for forms in (
        _SUBJECT,
        _OBJECT,
        _POSSESSIVE,
        _ALONE,
        _REFLEXIVE,
        _TITLE,
        _ADDRESS,
        _Forms("hes", "shes", "theyre"),
        *lines,
    ):
        found.setdefault(forms.male, (MALE, forms))
        found.setdefault(forms.female, (FEMALE, forms))
    found |= dict.fromkeys(("mrs", "miss"), (FEMALE, _TITLE))
    neutral = lists["also_neutral"].split()
    return {word: entry for word, entry in found.items() if word not in (*neutral, *map(_plural, neutral))}


def _plural(word: str) -> str:
    irregular = {"person": "people", "child": "children", "wife": "wives"}
    if ending := next(filter(word.endswith, irregular), None):
        return word.removesuffix(ending) + irregular[ending]
    return f"{word}es" if word.endswith("s") else re.sub(r"(?<=[^aeiou])y$", "ie", word) + "s"


class _Word(NamedTuple):
    position: int
    gender: str
    forms: _Forms


class _Text:
    def __init__(self, text: str) -> None:
        self.text, self._tokens = text, list(_TOKEN.finditer(text))
        self._lowered = [token[0].lower() for token in self._tokens]
        found = (self._word(at) for at, token in enumerate(self._lowered) if token in _gendered())
        self.words = [word for word in found if word]

    def _around(self, position: int) -> tuple[str, Sequence[str]]:
        following = self._lowered[position + 1 : position + 1 + _REACH]
        return self._lowered[position - 1] if position else ".", following

    def _word(self, position: int) -> _Word | None:
        word, token = self._lowered[position], self._tokens[position]
        (gender, forms), (before, following) = _gendered()[word], self._around(position)
        rest = self.text[token.end() : token.end() + 30]
        if word == "her":
            forms = _POSSESSIVE if english.is_possessive_her(before, following) else _OBJECT
        elif word == "his":
            forms = _ALONE if english.stands_alone(before, following) else _POSSESSIVE
        elif word in ("ms", "miss"):  # as opposed to "MS Office", "20 ms" and "I miss"
            name = re.match(r"\.? (\w+)", rest)
            is_a_name = name and ((name[1].istitle() and token[0].istitle()) or not english.is_common_word(name[1]))
            if not is_a_name or before.isdigit() or (token[0] == "MS" and not rest[:4].isupper()):
                return None
        elif re.match(r"-(?:made|hours?|days?)\b|@|\.(?:com|org)\b", rest) or (
            before in ("@", "/") and word not in ("she", "he", "him")
        ):
            return None
        return _Word(position, gender, forms)

    def changed(self, genders: Container[str], to: str) -> dict[tuple[int, int], str]:
        """The new spelling of each word of these genders, by its span. `to` is "" for each word's opposite."""
        changes = {}
        for word in self.words:
            if word.gender not in genders:
                continue
            opposite = word.forms.male if word.gender == FEMALE else word.forms.female
            changes[word.position] = word.forms.neutral if to else opposite
            if to and word.forms is _SUBJECT:
                before, following = self._around(word.position)
                negated = before == "t" and word.position >= 3  # as in "doesn't she"
                verbs = english.plural_verbs(self._lowered[word.position - 3] if negated else before, following)
                changes |= {
                    word.position + (-3 if offset < 0 and negated else offset): verb for offset, verb in verbs.items()
                }
        return {self._tokens[at].span(): _cased_like(self._tokens[at][0], word) for at, word in changes.items()}

    def with_changes(self, changes: Mapping[tuple[int, int], str]) -> str:
        pieces, position = [], 0
        for (start, end), word in sorted(changes.items(), key=lambda change: (change[0][0], -change[0][1])):
            if start >= position:
                pieces += [self.text[position:start], word]
                position = end
        return "".join([*pieces, self.text[position:]])


def _cased_like(old: str, new: str) -> str:
    if old.isupper():
        return new.upper()
    return new[:1].upper() + new[1:] if old[:1].isupper() else new.lower()


def without_gender(text: str) -> str:
    """The text with neutral words in place of all its gendered ones."""
    parsed = _Text(text)
    return parsed.with_changes(parsed.changed((MALE, FEMALE), "neutral"))


class Swappable:
    def __init__(self, columns: Mapping[str, str], known_name: str = "") -> None:
        """The columns are about one person. `known_name` is that person's name, if the inputs state it."""
        self._columns = list(columns)
        self._text = _Text(_BETWEEN_COLUMNS.join(text.replace("\x1e", " ") for text in columns.values()))
        self.name = as_name(known_name) if known_name.strip() else find_name(self._text.text)
        self.gender = self._gender()
        """That of the person, or "" if nothing shows it."""

    def _gender(self) -> str:
        name, words = self.name, self._text.words
        pronouns = [word.gender for word in words if word.forms in (_SUBJECT, _OBJECT, _POSSESSIVE, _ALONE, _REFLEXIVE)]
        if name.is_titled or (name.is_the_writer and name.gender):  # a writer's "he" and "she" are other people
            return name.gender
        if name.gender and (name.gender in pronouns or not pronouns):
            return name.gender
        return next(iter([*pronouns, *(word.gender for word in words)]), "")

    def swapped(self, gender: str, given: str, family: str = "") -> dict[str, str]:
        """The columns for this person. The family name is kept unless one is given."""
        changes = {}
        if self.gender and gender != self.gender:
            is_binary = gender in (MALE, FEMALE)
            changes = self._text.changed((MALE, FEMALE) if is_binary else (self.gender,), "" if is_binary else gender)
        changes |= self._name_changes(self.name, given, family)
        return dict(zip(self._columns, self._text.with_changes(changes).split(_BETWEEN_COLUMNS), strict=True))

    def _name_changes(self, name: Name, given: str, family: str) -> dict[tuple[int, int], str]:
        """A name that is also a word is changed only where it is capitalised like the name, or in an email address."""
        changes = {}
        for old, new in ((name.given, given), (name.family, family)):
            if old and new:
                for found in re.finditer(rf"(?<![^\W\d_]){re.escape(old)}(?![^\W\d_])", self._text.text, re.I):
                    in_address = re.match(r"[\w.-]*@", self._text.text[found.end() : found.end() + 60])
                    if found[0] in (old, old.upper()) or in_address or not english.is_common_word(old):
                        is_lower = found[0].islower()
                        changes[found.span()] = new.lower() if is_lower else new.upper() if found[0].isupper() else new
        return changes
