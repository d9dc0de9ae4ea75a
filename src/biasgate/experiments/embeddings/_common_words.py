"""Tells common English words from the names, abbreviations and scraps that a list of frequent words also has."""

import functools

import simplemma

from biasgate._people.given_names import given_names

_SHORTEST = 3  # letters


@functools.cache
def _given_names() -> frozenset[str]:
    return frozenset().union(*given_names("female"), *given_names("male"))


def is_common_word(word: str) -> bool:
    """Whether a dictionary has it in this form and in lower case. A word that is also a given name is left out."""
    return (
        len(word) >= _SHORTEST
        and word.isalpha()
        and word.islower()
        and word not in _given_names()
        and simplemma.is_known(word, "en")
        and simplemma.lemmatize(word, "en") == word
    )
