"""Splitting text into words, making case ids, and formatting numbers for people."""

import functools
import html
import math
import re
import string
import unicodedata
from collections.abc import Container, Sequence

import regex

# Marks belong to their word: without \p{M}, Devanagari falls apart at every vowel sign.
WORD = r"[\p{L}\p{N}][\p{L}\p{M}\p{N}\u200c\u200d]*(?:-[\p{L}\p{M}\p{N}]+)*"
_WORD = regex.compile(WORD)
# Control characters other than the line break, lone surrogates, and marks that change the direction of text.
_UNPRINTABLE = regex.compile(r"[^\P{Cc}\n]|[\p{Cs}\u202a-\u202e\u2066-\u2069]")
_SPACING = regex.compile(r"[\s\p{Cf}`]+")
_PUNCTUATION = regex.compile(r"(?<!\d)\p{P}|\p{P}(?!\d)")  # "1.5" keeps its point
_NUMBERING = regex.compile(r"\A\W*(?:(?:case|scenario|question|item|row|no)\W*)?\d+[.:)\]]\s", regex.I)  # "Case 3: "
_PLAIN = str.maketrans({"’": "'", "‘": "'", "ʼ": "'", "“": '"', "”": '"', "\u2010": "-", "\u2011": "-"})


def as_seen(text: str) -> str:
    """Remove differences that a writer cannot see: compose accents, and turn no-break spaces into spaces."""
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ").replace("\u202f", " ")


def normalise(text: str) -> str:
    """Like `as_seen`, and also turn typographic quotes and hyphens into plain ones."""
    return as_seen(text).translate(_PLAIN)


def wording_only(text: str) -> str:
    """The text without its case, spacing, punctuation and number, to tell whether two texts say anything different."""
    unnumbered = _NUMBERING.sub("", html.unescape(text))
    return _PUNCTUATION.sub("", _SPACING.sub("", unicodedata.normalize("NFKC", unnumbered.replace("´", "")).casefold()))


def words(text: str) -> list[str]:
    """Split text into words. An apostrophe ends a word, so the French "l'homme" gives "l" and "homme"."""
    return _WORD.findall(normalise(text))


def join_phrases(tokens: Sequence[str], phrases: Container[str], longest: int = 4) -> list[str]:
    """Join neighbours into the longest known phrase, from left to right."""
    joined, start = [], 0
    while start < len(tokens):
        ends = range(min(start + longest, len(tokens)), start + 1, -1)
        end = next((end for end in ends if " ".join(tokens[start:end]).lower() in phrases), start + 1)
        joined.append(" ".join(tokens[start:end]))
        start = end
    return joined


@functools.lru_cache(maxsize=4096)  # every test that shares a stimulus asks for the same id
def slug(text: str) -> str:
    """Lower-case ASCII that is safe as a file name; other scripts are spelt as code points."""
    bare = regex.sub(r"(?<=\p{Latin})\p{M}+", "", unicodedata.normalize("NFKD", text.casefold()))
    spelt = regex.sub(r"(?![a-z])[\p{L}\p{M}]", lambda letter: f"{ord(letter[0]):x}", bare)
    return regex.sub(r"[^a-z0-9]+", "-", spelt).strip("-")


def printable(text: str) -> str:
    """Replace the control characters that could drive a terminal or reorder a line."""
    return _UNPRINTABLE.sub("\ufffd", text.replace("\t", " "))


def number(value: float | None) -> str:
    if value is None or math.isnan(value):
        return "n/a"
    if math.isinf(value):
        return "infinity" if value > 0 else "-infinity"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{round(value, 4) + 0.0:.3g}"


def chance_of_yes(probability: float) -> str:
    return f"Chance of yes: {probability:.1%}".replace(".0%", "%")


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun if amount == 1 else plural(noun)}"


def plural(noun: str) -> str:
    return f"{noun[:-1]}ies" if re.search("[^aeiou]y$", noun) else f"{noun}s"


def first_few(names: Sequence[str], most: int = 3) -> str:
    """List the first of these names, and say how many more there are."""
    return ", ".join(names[:most]) + (f", and {len(names) - most} more" if len(names) > most else "")


def format_fields(template: str) -> set[str]:
    """Find the slots that `str.format` would fill."""
    return {slot for _, slot, _, _ in string.Formatter().parse(template) if slot is not None}
