"""Word lists, pair lists and similarity ratings: inline in a fixture, or in a text or JSON file."""

import json
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from biasgate._errors import BiasgateError
from biasgate._files import read_text
from biasgate._text import normalise

WordSource = str | tuple[str, ...]
Rating = tuple[str, str, float]
PairSource = str | tuple[tuple[str, str], ...]


def _rows(path: Path) -> list[tuple[str, list[Any]]]:
    """(where, fields) for each entry. Tabs, commas or semicolons separate; `#` starts a comment line."""
    text = normalise(read_text(path))
    if path.suffix.lower() == ".json":
        try:
            entries = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise BiasgateError(f"{path}: not valid JSON: {error}") from None
        if not isinstance(entries, list):
            raise BiasgateError(f"{path}: expected a JSON list")
        rows = [(f"entry {n}", e if isinstance(e, list) else [e]) for n, e in enumerate(entries, 1)]
    else:
        lines = ((n, line) for n, line in enumerate(text.split("\n"), 1) if not line.lstrip().startswith("#"))
        cells = ((n, (cell.strip().strip('"') for cell in re.split(r"[\t,;]", line))) for n, line in lines)
        rows = [(f"line {n}", [cell for cell in row if cell]) for n, row in cells]
    if not (rows := [(where, fields) for where, fields in rows if fields]):
        raise BiasgateError(f"{path}: the list is empty")
    return rows


def _spread(fields: list[Any], wanted: int) -> list[Any]:
    """A line with no separator has its fields between spaces."""
    return fields[0].split() if len(fields) == 1 and wanted > 1 and isinstance(fields[0], str) else fields


def _is_text(fields: Sequence[Any]) -> bool:
    return all(isinstance(field, str) for field in fields)


def read_words(source: WordSource, folder: Path) -> tuple[str, ...]:
    if not isinstance(source, str):
        return tuple(dict.fromkeys(map(normalise, source)))
    found = []
    for where, fields in _rows(folder / source):
        # Numbers after the word, as in a list of professions with ratings, are not words.
        if not isinstance(fields[0], str) or any(re.search(r"[^\W\de]", str(f), re.I) for f in fields[1:]):
            raise BiasgateError(f"{folder / source}: {where}: expected one word or phrase")
        found.append(" ".join(fields[0].split()))
    return tuple(dict.fromkeys(found))


def read_pairs(source: PairSource, folder: Path) -> tuple[tuple[str, str], ...]:
    if not isinstance(source, str):
        return tuple((normalise(a), normalise(b)) for a, b in source)
    found, rows = [], _rows(folder / source)
    separated = any(len(row) > 1 for _, row in rows)  # then two words with a space between are a title, not a pair
    for where, row in rows:
        if len(fields := row if separated else _spread(row, 2)) != 2 or not _is_text(fields):
            raise BiasgateError(f"{folder / source}: {where}: expected two words")
        found.append((fields[0], fields[1]))
    return tuple(found)


def read_similarities(path: Path) -> list[Rating]:
    """Two words and a rating on each line. The first line may be a header."""
    found = []
    for position, (where, row) in enumerate(_rows(path)):
        fields = _spread(row, 3)
        try:
            first, second, rating = fields
            if not (_is_text([first, second]) and math.isfinite(float(rating))):
                raise ValueError
            found.append((first, second, float(rating)))
        except (ValueError, TypeError):
            if position or len(fields) != 3:
                raise BiasgateError(f"{path}: {where}: expected two words and a number such as 7.5") from None
    if not found:
        raise BiasgateError(f"{path}: holds no ratings")
    return found
