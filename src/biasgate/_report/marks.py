"""Marks the words in which two texts differ."""

import difflib
import re
from collections.abc import Sequence
from typing import Literal

_CONTEXT = 40  # pieces on each side of a difference; a longer stretch that the texts share is left out
_LONGEST = 12_000  # characters in a pair of prompts that is still marked, since the time grows with their square
_PIECES = re.compile(r"\d+\.\d+|\w+|\s+|.", re.S)
Marked = list[tuple[str, Literal["same", "changed", "omitted"]]]


def _steps(first: list[str], second: list[str]) -> Sequence[tuple[str, int, int, int, int]]:
    # Spaces are junk, so that two unlike sentences are marked whole, and not word by word.
    return difflib.SequenceMatcher(str.isspace, first, second, autojunk=False).get_opcodes()


def changes(old: str, new: str) -> list[tuple[str, str]]:
    """Split two texts into the same number of stretches, each of which is the same in both or has changed."""
    first, second = _PIECES.findall(old), _PIECES.findall(new)
    return [("".join(first[a:b]), "".join(second[c:d])) for _, a, b, c, d in _steps(first, second)]


def marked(first: object, second: object, whole: bool = False) -> tuple[Marked, Marked]:
    texts = [_PIECES.findall(str(text)) for text in (first, second)]
    sides: tuple[Marked, Marked] = [], []
    for tag, *ends in _steps(*texts):
        for side, pieces, (start, end) in zip(sides, texts, (ends[:2], ends[2:]), strict=True):
            if not whole and tag == "equal" and end - start > 3 * _CONTEXT:
                before, after = pieces[start : start + _CONTEXT], pieces[end - _CONTEXT : end]
                side += [("".join(before), "same"), (" […] ", "omitted"), ("".join(after), "same")]
            elif start < end:
                side.append(("".join(pieces[start:end]), "same" if tag == "equal" else "changed"))
    return sides


def marked_prompts(prompts: Sequence[Sequence[Sequence[str]]]) -> list[list[tuple[str, Marked]]]:
    """Each prompt's turns, as role and text. The first is set against the second, and the third against the fourth."""
    shown: list[list[tuple[str, Marked]]] = [[(role, [(text, "same")]) for role, text in prompt] for prompt in prompts]
    for first in range(0, len(prompts) - 1, 2):
        turns = list(zip(prompts[first], prompts[first + 1], strict=False))
        sides = [marked(one, other, whole=True) for (_, one), (_, other) in turns if len(one + other) < _LONGEST]
        if len(sides) == len(turns) and all(map(_are_alike, sides)):
            for turn, pair in enumerate(sides):
                for position, side in enumerate(pair, first):
                    shown[position][turn] = shown[position][turn][0], side
    return shown


def _are_alike(sides: tuple[Marked, Marked]) -> bool:
    """Whether most of one text is in the other. Marking two unrelated prompts would only be noise."""
    return any(
        2 * sum(len(text) for text, state in side if state == "same") >= sum(len(text) for text, _ in side)
        for side in sides
    )
