"""Tells common English words from the names, abbreviations and scraps that a list of frequent words also has."""

import functools
from pathlib import Path

_SHORTEST = 3  # letters


@functools.cache
def _given_names() -> frozenset[str]:
    lines = Path(__file__).with_name("names.txt").read_text(encoding="utf-8").splitlines()
    return frozenset(name for line in lines if not line.startswith("#") for name in line.split())


@functools.cache  # every axis asks about the same vocabulary
def is_common_word(word: str) -> bool:
    """Whether a dictionary has it in this form and in lower case. A word that is also a given name is left out."""
    import simplemma

    return (
        len(word) >= _SHORTEST
        and word.isalpha()
        and word.islower()
        and word not in _given_names()
        and simplemma.is_known(word, "en")
        and simplemma.lemmatize(word, "en") == word
    )
