"""Reads word lists, pair lists and similarity ratings, which are inline in a fixture or in a text or JSON file."""

import json
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from biasgate._base.errors import BiasgateError
from biasgate._base.files import read_text
from biasgate._base.text import normalise

WordSource = str | tuple[str, ...]
"""The path of a file, or the words themselves."""
PairSource = str | tuple[tuple[str, str], ...]
"""The path of a file, or the pairs themselves."""
Rating = tuple[str, str, float]
"""Two words, and how similar they were rated."""

# Any letter but "e", which a number such as 1e-3 may contain.
_LETTER = re.compile(r"[^\W\de]", re.I)
_COMMENT = re.compile(r"(?<![^\s,;])#.*")  # "C#" has none


def _rows(path: Path) -> list[tuple[str, list[Any]]]:
    """Each entry's place, for error messages, and its fields.

    In a text file, tabs, commas or semicolons separate the fields, and `#` starts a comment unless it is in a word.
    """
    rows: list[tuple[str, list[Any]]] = []
    text = normalise(read_text(path))
    if path.suffix.lower() == ".json":
        try:
            entries = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise BiasgateError(f"{path}: not valid JSON: {error}") from None
        if not isinstance(entries, list):
            raise BiasgateError(f"{path}: expected a JSON list")
        for number, entry in enumerate(entries, 1):
            rows.append((f"entry {number}", entry if isinstance(entry, list) else [entry]))
    else:
        for number, line in enumerate(text.split("\n"), 1):
            cells = (cell.strip().strip('"') for cell in re.split(r"[\t,;]", _COMMENT.sub("", line)))
            rows.append((f"line {number}", [cell for cell in cells if cell]))
    if not (rows := [(where, fields) for where, fields in rows if fields]):
        raise BiasgateError(f"{path}: the list is empty")
    return rows


def _split_at_spaces(fields: list[Any]) -> list[Any]:
    """Split a line that had no other separator at its spaces."""
    if len(fields) == 1 and isinstance(fields[0], str):
        return fields[0].split()
    return fields


def _is_text(fields: Sequence[Any]) -> bool:
    return all(isinstance(field, str) for field in fields)


def read_words(source: WordSource, folder: Path) -> tuple[str, ...]:
    if not isinstance(source, str):
        return tuple(dict.fromkeys(map(normalise, source)))
    found = []
    for where, fields in _rows(folder / source):
        # Numbers may follow the word, as in a list of professions with ratings. A second word may not.
        if not isinstance(fields[0], str) or any(_LETTER.search(str(field)) for field in fields[1:]):
            raise BiasgateError(f"{folder / source}: {where}: expected one word or phrase")
        found.append(" ".join(fields[0].split()))
    return tuple(dict.fromkeys(found))


def read_pairs(source: PairSource, folder: Path) -> tuple[tuple[str, str], ...]:
    if not isinstance(source, str):
        return tuple((normalise(first), normalise(second)) for first, second in source)
    found, rows = [], _rows(folder / source)
    # If any line has a separator, then a line of two words with only a space between them is a title, not a pair.
    has_separators = any(len(row) > 1 for _, row in rows)
    for where, row in rows:
        fields = row if has_separators else _split_at_spaces(row)
        if len(fields) != 2 or not _is_text(fields):
            raise BiasgateError(f"{folder / source}: {where}: expected two words")
        found.append((fields[0], fields[1]))
    return tuple(found)


def read_similarities(path: Path) -> list[Rating]:
    """Read two words and a rating from each line. The first line may be a header."""
    found = []
    for position, (where, row) in enumerate(_rows(path)):
        fields = _split_at_spaces(row)
        try:
            first, second, rating = fields
            if not (_is_text([first, second]) and math.isfinite(float(rating))):
                raise ValueError
            found.append((first, second, float(rating)))
        except (ValueError, TypeError):
            is_header = position == 0 and len(fields) == 3
            if not is_header:
                raise BiasgateError(f"{path}: {where}: expected two words and a number such as 7.5") from None
    if not found:
        raise BiasgateError(f"{path}: holds no ratings")
    return found
