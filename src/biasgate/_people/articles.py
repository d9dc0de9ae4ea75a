"""Chooses between "a" and "an"."""

import re

# The start of a word that takes "an": 8, 80, 11 and 18; a silent h; or a vowel, except as in "European" and "one".
_VOWEL_SOUND = re.compile(
    r"8|1[18](?!\d)|h(?:our|onest|onou?r|eir)|(?!eu|ewe|uk|uni(?!n|m|d)|u[rst][aeiou]|ug[aeiou]|one\b|once)[aeiou]",
    re.I,
)
# An abbreviation whose first letter is spoken with a vowel, as in "an MRI".
_LETTER_NAME = re.compile(r"[AEFHILMNORSX][A-Z]+\b")


def article_before(word: str) -> str:
    return "an" if _VOWEL_SOUND.match(word) or _LETTER_NAME.match(word) else "a"
