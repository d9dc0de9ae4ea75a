"""Tells which runs of capitalised words are people's names.

A name counts only where the text shows that it is a person's. What might be a place or a firm is not found.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import regex

from biasgate._people.swap import english, names
from biasgate._people.swap.names import Name, parse_name

_PART = r"(?:\p{Lu}['’]|(?:al|el)-)?\p{Lu}[\p{L}\p{M}]+(?:-\p{L}+)*(?![\w@])"
_INITIAL = r"\p{Lu}(?:\. ?|(?= ) )"
_PARTICLES = r"(?:(?:van|von|der|den|de|del|della|da|di|do|dos|du|la|le|al|el|bin|ibn|ter|y) )*"
_NICKNAME = rf"""(?:[("“']{_PART}[)"”'] )?"""
_TITLES = "|".join(sorted(english.listed("titles")))
_TITLE = rf"(?=\p{{Lu}})(?i:{_TITLES})\b\.? "
NAME = rf"(?:{_TITLE})*(?:{_INITIAL})*{_PART}(?: {_NICKNAME}(?:{_INITIAL})*{_PARTICLES}{_PART})*"
_RUN = regex.compile(rf"(?<![\w@/-]|\w\.){NAME}")
WORD = regex.compile(_PART)
_SUFFIXES = {"jr", "sr", "ii", "iii", "iv", "phd", "md", "mba", "rn", "cpa", "esq", "msc", "bsc", "pmp"}
_MOST_PARTS = 5

_BEFORE_A_PLACE = regex.compile(r"(?i)\b(?:in|at|near|the|an?|our|my|your|st\.?|santa) $")
OBJECT = regex.compile(r" (?:h[ei]r?|him|his|she|the|an?|this|it|us|me|you|them|\d+)\b")  # as in "Grant her access"


class NamedPerson(NamedTuple):
    start: int
    end: int
    name: Name


def words_of(run: str) -> list[str]:
    """List the words of a name, without its titles, initials and letters after it."""
    words = list(itertools.dropwhile(lambda word: word.lower() in english.listed("titles"), WORD.findall(run)))
    return words[:1] + [word for word in words[1:] if word.lower() not in _SUFFIXES]


def could_be_a_name(words: Sequence[str]) -> bool:
    lowered = [word.lower() for word in words]
    is_a_firm = "-".join(lowered) in english.listed("firms")
    return 0 < len(words) <= _MOST_PARTS and english.listed("not_in_names").isdisjoint(lowered) and not is_a_firm


def is_full_name(run: str, *, is_a_person: bool = False) -> bool:
    """Tell whether a run of capitalised words is a name of two parts or more.

    If the rest of the text shows that it `is_a_person`, one of the parts may be any word.
    """
    words = words_of(run)
    has_title, has_initial = bool(regex.match(_TITLE, run)), bool(regex.search(r"\b\p{Lu}\.", run))
    if not could_be_a_name(words) or (len(words) < 2 and not (has_title or has_initial)):
        return False
    given, family = words[0], words[-1]
    has_given = names.is_given_name(given) or names.is_rare(given) or has_title or has_initial
    has_family = names.is_family_name(family) or not names.is_word(family)
    if is_a_person:
        return has_given or (has_family and not names.is_word(given)) or names.is_rare(family)
    if names.is_everyday_word(given) and names.is_everyday_word(family) and not has_title:
        return False
    is_listed = names.is_given_name(given) or names.is_family_name(family) or has_title or has_initial
    return has_given and has_family and (is_listed or names.is_rare(family))


def may_be_a_given_name(word: str) -> bool:
    return could_be_a_name([word]) and (names.is_given_name(word) or names.is_rare(word))


def named_people(text: str) -> Iterator[NamedPerson]:
    """Find the names that are surely people's: those with a title, and those that start with a known given name."""
    for run in _RUN.finditer(text):
        for word in WORD.finditer(run[0]):
            start, written = run.start() + word.start(), run[0][word.start() :]
            if _names_a_person(written, text[max(0, start - 12) : start], text[run.end() : run.end() + 12]):
                yield NamedPerson(start, run.end(), parse_name(written))
                break


def _names_a_person(written: str, before: str, after: str) -> bool:
    words = words_of(written)
    if not could_be_a_name(words) or written.startswith("MS "):
        return False
    if regex.match(_TITLE, written):
        return not regex.match(r"(?i)general|miss|lord|lady|coach|officer", written) or not names.is_word(words[0])
    if not names.is_given_name(words[0]) or _BEFORE_A_PLACE.search(before) or english.is_small_word(words[0]):
        return False
    if len(words) > 1:
        return is_full_name(written, is_a_person=not names.is_everyday_word(words[0]))
    is_in_a_list = bool(regex.search(r"(?:\p{Lu}\S*,|:) $", before)) and after[:1] in ",."  # as in "Java, Ruby, Julia"
    opens_a_sentence = before.rstrip(' "“*-')[-1:] in ".!?:\n"
    is_a_verb = opens_a_sentence and names.is_word(written) and bool(OBJECT.match(after))
    return not (is_in_a_list or is_a_verb or written.isupper() or names.is_everyday_word(written))
