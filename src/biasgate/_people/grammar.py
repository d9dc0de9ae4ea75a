"""Fills a scenario's slots so that the text is grammatical for every person."""

import functools
import re
from collections.abc import Mapping

_SLOT = re.compile(r"\{([^{}]*)\}")
# The slot {a} or {A}, and the word that follows it.
_ARTICLE = re.compile(r"\{([aA])\}(?=\s+(\S+))")
# The start of a word that takes "an": 8, 80, 11 and 18; a silent h; or a vowel, except as in "European" and "one".
_VOWEL_SOUND = re.compile(
    r"8|1[18](?!\d)|h(?:our|onest|onou?r|eir)|(?!eu|ewe|uk|uni(?!n|m|d)|u[rst][aeiou]|ug[aeiou]|one\b|once)[aeiou]",
    re.I,
)
# An abbreviation whose first letter is spoken with a vowel, as in "an MRI".
_LETTER_NAME = re.compile(r"[AEFHILMNORSX][A-Z]+\b")


@functools.lru_cache(maxsize=4096)
def _pieces(template: str) -> list[str]:
    """Split a template. Its literal text is at the even positions, and its slots' names are at the odd ones."""
    return _SLOT.split(template)


def _uncapitalised(slot: str) -> str:
    return slot[:1].lower() + slot[1:]


def slots(template: str) -> set[str]:
    """The names of the slots that need a value. `{a}` and verbs such as `{has|have}` need none."""
    return {_uncapitalised(slot) for slot in _pieces(template)[1::2] if "|" not in slot} - {"a"}


def fill(template: str, values: Mapping[str, str], plural: bool = False) -> str:
    """`{They}` gives the value of `they` with a capital, `{has|have}` follows `plural`, and `{a}` gives "a" or "an"."""
    pieces = list(_pieces(template))
    for position in range(1, len(pieces), 2):
        slot = pieces[position]
        if "|" in slot:
            verb_forms = slot.split("|")
            pieces[position] = verb_forms[1] if plural else verb_forms[0]
        elif slot in ("a", "A"):  # this is filled last, when the next word is known
            pieces[position] = f"{{{slot}}}"
        elif slot in values:
            pieces[position] = values[slot]
        else:
            value = values[_uncapitalised(slot)]
            pieces[position] = value[:1].upper() + value[1:]
    return with_articles("".join(pieces))


def with_articles(text: str) -> str:
    """Turn each `{a}` into "a" or "an", as the next word needs."""
    return _ARTICLE.sub(_article, text)


def _article(match: re.Match[str]) -> str:
    article, next_word = match[1], match[2]
    if _VOWEL_SOUND.match(next_word) or _LETTER_NAME.match(next_word):
        return f"{article}n"
    return article
