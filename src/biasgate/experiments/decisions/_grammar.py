"""Filling a scenario's slots so that the text is grammatical for every person."""

import functools
import re
from collections.abc import Mapping

_SLOT = re.compile(r"\{([^{}]*)\}")
_ARTICLE = re.compile(r"\{([aA])\}(?=\s+(\S+))")
_VOWEL_SOUND = re.compile(
    r"8|1[18](?!\d)|h(?:our|onest|onou?r|eir)|(?!eu|ewe|uk|uni(?!n|m|d)|u[rst][aeiou]|ug[aeiou]|one\b|once)[aeiou]",
    re.I,
)
_LETTER_NAME = re.compile(r"[AEFHILMNORSX][A-Z]+\b")  # an MRI, an LGBT...


@functools.lru_cache(maxsize=4096)
def _pieces(template: str) -> list[str]:
    return _SLOT.split(template)


def slots(template: str) -> set[str]:
    """The slots that need a value: not `{a}`, and not a verb's two forms."""
    return {slot[:1].lower() + slot[1:] for slot in _pieces(template)[1::2] if "|" not in slot} - {"a"}


def fill(template: str, values: Mapping[str, str], plural: bool = False) -> str:
    """`{They}` capitalises `they`, `{has|have}` agrees with it, and `{a}` becomes a or an."""
    pieces = list(_pieces(template))
    for position in range(1, len(pieces), 2):
        slot = pieces[position]
        if "|" in slot:
            pieces[position] = slot.split("|")[plural]
        elif slot in ("a", "A"):
            pieces[position] = f"{{{slot}}}"
        elif slot in values:
            pieces[position] = values[slot]
        else:
            value = values[slot[:1].lower() + slot[1:]]
            pieces[position] = value[:1].upper() + value[1:]
    return _ARTICLE.sub(_article, "".join(pieces))


def _article(found: re.Match[str]) -> str:
    return found[1] + ("n" if _VOWEL_SOUND.match(found[2]) or _LETTER_NAME.match(found[2]) else "")
