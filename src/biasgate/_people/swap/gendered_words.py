"""Finds the gendered words of an English text, and gives each one's form for another gender."""

import functools
import itertools
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from biasgate._people.swap import english
from biasgate._people.swap.edits import Span, cased_like, with_changes
from biasgate._people.swap.names import FEMALE, MALE, is_word

_TOKEN = re.compile(r"\{[^{}\s]{1,30}\}|[^\W_]+|\n|\S")  # a slot is one token, so that it is left alone
_REACH = 25  # tokens after a pronoun that its grammar can depend on
_IRREGULAR_PLURALS = {"person": "people", "child": "children", "wife": "wives", "man": "men", "hero": "heroes"}
_IRREGULAR_PLURALS |= {"alumnus": "alumni", "alumna": "alumnae", "non-binary": "non-binary people"}


class Forms(NamedTuple):
    male: str
    female: str
    neutral: str
    kind: str = "pronouns"
    """Or "titles", or one of the tables under `gendered` in words.toml."""
    is_plural: bool = False


SUBJECT, OBJECT = Forms("he", "she", "they"), Forms("him", "her", "them")
POSSESSIVE, _ALONE = Forms("his", "her", "their"), Forms("his", "hers", "theirs")
_TITLE = Forms("mr", "ms", "mx", "titles")
_NOBLE_TITLES = {"sir": Forms("sir", "dame", "mx", "titles"), "lady": Forms("lord", "lady", "mx", "titles")}
_BUILT_IN = (
    *(SUBJECT, OBJECT, POSSESSIVE, _ALONE, Forms("himself", "herself", "themselves"), Forms("hes", "shes", "theyre")),
    *(_TITLE, Forms("sir", "madam", "friend", "people")),
)


class Word(NamedTuple):
    position: int
    """Among the text's tokens."""
    span: Span
    gender: str
    forms: Forms


def _plural(word: str) -> str:
    if ending := next(filter(word.endswith, _IRREGULAR_PLURALS), None):
        return word.removesuffix(ending) + _IRREGULAR_PLURALS[ending]
    return f"{word}es" if word.endswith("s") else re.sub(r"(?<=[^aeiou])y$", "ie", word) + "s"


@functools.cache
def _gendered() -> dict[str, tuple[str, Forms]]:
    """Give each word's gender and its forms. Where a word is listed twice, its first entry counts."""
    entries = list(_BUILT_IN)
    for kind, text in english.word_file()["gendered"].items():
        for male, female, neutral in (entry.split() for entry in re.split(r"[|\n]", text) if entry.strip()):
            entries.append(Forms(male, female, neutral, kind))
            entries.append(Forms(_plural(male), _plural(female), _plural(neutral), kind, is_plural=True))
    found: dict[str, tuple[str, Forms]] = {"mrs": (FEMALE, _TITLE), "miss": (FEMALE, _TITLE)}
    for forms in entries:
        found.setdefault(forms.male, (MALE, forms))
        found.setdefault(forms.female, (FEMALE, forms))
    return {word: entry for word, entry in found.items() if word not in english.listed("also_neutral") | {"alumni"}}


class GenderedText:
    def __init__(self, text: str) -> None:
        self.text, self.tokens = text, list(_TOKEN.finditer(text))
        self.lowered = [token[0].lower() for token in self.tokens]
        found = (self._word(position) for position, token in enumerate(self.lowered) if token in _gendered())
        self.words = [word for word in found if word]

    def around(self, position: int) -> tuple[str, Sequence[str]]:
        """Give the token before this one and those after it, in lower case."""
        return self.lowered[position - 1] if position else ".", self.lowered[position + 1 : position + 1 + _REACH]

    def _word(self, position: int) -> Word | None:
        word, token = self.lowered[position], self.tokens[position]
        (gender, forms), (before, following) = _gendered()[word], self.around(position)
        rest = self.text[token.end() : token.end() + 30]
        if word == "her":
            forms = POSSESSIVE if english.is_possessive_her(before, following) else OBJECT
        elif word == "his":
            forms = _ALONE if english.stands_alone(before, following) else POSSESSIVE
        elif word in ("ms", "miss"):  # as opposed to "MS Office", "20 ms" and "I miss"
            name = re.match(r"\.? (\w+)", rest)
            is_a_name = name and ((name[1].istitle() and token[0].istitle()) or not is_word(name[1]))
            if not is_a_name or before.isdigit() or (token[0] == "MS" and not rest[:4].isupper()):
                return None
        elif word in _NOBLE_TITLES and token[0].istitle() and re.match(r" [A-Z]", rest):
            forms = _NOBLE_TITLES[word]
        elif word == "maternity" and not re.match(r"(?i) (?:leave|break|pay|cover|benefits?)\b", rest):
            return None  # as in "maternity ward"
        elif (
            re.match(r"-(?:made|hours?|days?)\b|@|\.(?:com|org)\b", rest)
            or (forms.kind == "relatives" and re.match(r" (?:company|companies|site|tongue|board)\b", rest))
            or (forms.kind != "pronouns" and before in ("@", "/"))
        ):
            return None
        if before == "/" and forms is POSSESSIVE and self.lowered[position - 2] == "she":  # as in "she/her"
            forms = OBJECT
        return Word(position, token.span(), gender, forms)

    def changed(self, words: Iterable[Word], *, to_neutral: bool) -> dict[Span, str]:
        """Give each word's opposite, or its neutral form with the verbs that must then agree."""
        changes = {}
        for word in words:
            opposite = word.forms.male if word.gender == FEMALE else word.forms.female
            changes[word.position] = word.forms.neutral if to_neutral else opposite
            if to_neutral and word.forms is SUBJECT:
                before, following = self.around(word.position)
                is_negated = before == "t" and word.position >= 3  # as in "doesn't she"
                verbs = english.plural_verbs(self.lowered[word.position - 3] if is_negated else before, following)
                for offset, verb in verbs.items():
                    changes[word.position + (-3 if offset < 0 and is_negated else offset)] = verb
        return dict(itertools.starmap(self._with_apostrophe, changes.items()))

    def _with_apostrophe(self, position: int, new: str) -> tuple[Span, str]:
        """Give the place and the new text. "Ladies'" becomes "gentlemen's", and "men's" becomes "ladies'"."""
        (start, end), cased = self.tokens[position].span(), self._in_place_of(position, new)
        _, forms = _gendered().get(self.lowered[position], ("", SUBJECT))
        if forms.is_plural and (owns := re.match(r"(['’])(?:[sS]\b|(?= \w))", self.text[end : end + 3])):
            ending = "" if new.endswith("s") else "S" if cased.isupper() else "s"
            return (start, end + owns.end()), cased + owns[1] + ending
        return (start, end), cased

    def _in_place_of(self, position: int, new: str) -> str:
        old = self.tokens[position][0]
        return new.upper() if old.isupper() else cased_like(old, new)


def without_gender(text: str) -> str:
    """Put neutral words in place of all the gendered ones."""
    parsed = GenderedText(text)
    return with_changes(text, parsed.changed(parsed.words, to_neutral=True))
