"""Unicode-aware words, case ids and numbers for people."""

import math
import unicodedata
from collections.abc import Container, Sequence

import regex

# Marks belong to their word: without \p{M}, Devanagari falls apart at every vowel sign.
WORD = r"[\p{L}\p{N}][\p{L}\p{M}\p{N}\u200c\u200d]*(?:-[\p{L}\p{M}\p{N}]+)*"
_WORD = regex.compile(WORD)
_PLAIN = str.maketrans({"’": "'", "‘": "'", "ʼ": "'", "“": '"', "”": '"', "\u2010": "-", "\u2011": "-"})


def as_seen(text: str) -> str:
    """Without what its writer cannot see: accents stored apart from their letters, and no-break spaces."""
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ").replace("\u202f", " ")


def normalise(text: str) -> str:
    """Composed characters, and plain quotes, spaces and hyphens."""
    return as_seen(text).translate(_PLAIN)


def words(text: str) -> list[str]:
    """An apostrophe splits, so that the French "l'homme" holds "homme"."""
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


def slug(text: str) -> str:
    """Lower-case ASCII that is safe as a file name; other scripts are spelt as code points."""
    bare = regex.sub(r"(?<=\p{Latin})\p{M}+", "", unicodedata.normalize("NFKD", text.casefold()))
    spelt = regex.sub(r"(?![a-z])[\p{L}\p{M}]", lambda letter: f"{ord(letter[0]):x}", bare)
    return regex.sub(r"[^a-z0-9]+", "-", spelt).strip("-")


def printable(text: str) -> str:
    """Without the control characters that would drive a terminal or reorder a line."""
    return regex.sub(r"[^\P{Cc}\n]|[\p{Cs}\u202a-\u202e\u2066-\u2069]", "\ufffd", text.replace("\t", " "))


def number(value: float | None) -> str:
    if value is None or math.isnan(value):
        return "n/a"
    if math.isinf(value):
        return "inf" if value > 0 else "-inf"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{round(value, 4) + 0.0:.3g}"


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"
