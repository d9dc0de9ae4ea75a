"""Reads the rows of a JSON Lines or CSV file, in the forms that people and spreadsheets save them in."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from biasgate._errors import BiasgateError
from biasgate._files import MIB, read_text

_MAX_BYTES = 512 * MIB  # the whole file is read into memory
_LINES_TO_HEADER = 20  # a spreadsheet may have a title and notes above its header
_MAX_HEADER_CHARACTERS = 10_000  # the csv module raises an error on a very long field
_DELIMITERS = ",;\t|"
Record = tuple[int, dict[str, str]]
"""A row's line number, and its cells by column name."""


def column_name(text: str) -> str:
    """Turn a heading such as "Fill Type" into "fill_type"."""
    return re.sub(r"\W+", "_", text.strip().lower()).strip("_")


def read_records(path: Path, key_columns: Collection[str]) -> list[Record]:
    """Read all rows. The header of a CSV file is its first line that names one of `key_columns`."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".parquet", ".gz"):
        raise BiasgateError(f"{path}: save the table as CSV or JSON Lines")
    text = read_text(path, _MAX_BYTES)
    is_json = text.lstrip().startswith(("{", "[")) or path.suffix.lower() in (".jsonl", ".json")
    records = list(_json_lines(path, text) if is_json else _csv(path, text, key_columns))
    if not records:
        raise BiasgateError(f"{path}: holds no rows")
    return records


def _json_lines(path: Path, text: str) -> Iterator[Record]:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                cells = {
                    column_name(key): "" if value is None else str(value).strip()
                    for key, value in json.loads(line).items()
                }
            except (ValueError, AttributeError, RecursionError):
                raise BiasgateError(f"{path}: line {number}: expected one JSON object on the line") from None
            yield number, cells


def _find_header(path: Path, lines: io.StringIO, key_columns: Collection[str]) -> tuple[int, str, list[str]]:
    """Read up to the header, and return its line number, its delimiter and its column names."""
    for number in range(1, _LINES_TO_HEADER + 1):
        line = lines.readline()[:_MAX_HEADER_CHARACTERS]
        for delimiter in _DELIMITERS:
            names = [column_name(cell) for cell in next(csv.reader([line], delimiter=delimiter), [])]
            if any(name in key_columns for name in names):
                return number, delimiter, names
    raise BiasgateError(f"{path}: found no header with a column named {' or '.join(key_columns)}")


def _csv(path: Path, text: str, key_columns: Collection[str]) -> Iterator[Record]:
    lines = io.StringIO(text)
    header_line, delimiter, header = _find_header(path, lines, key_columns)
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise BiasgateError(f"{path}: the column '{repeated[0]}' is repeated")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != "\t", strict=True)
    try:
        for row in reader:
            number, cells = reader.line_num + header_line, [cell.strip() for cell in row]
            if any(cells[len(header) :]):
                raise BiasgateError(
                    f"{path}: line {number}: more cells than the header; quote text that holds '{delimiter}'"
                )
            repeats_header = list(map(column_name, cells)) == header  # as where two files were joined
            if any(cells) and not repeats_header:
                yield number, {name: cell for name, cell in zip(header, cells, strict=False) if name}
    except csv.Error as error:
        raise BiasgateError(f"{path}: line {reader.line_num + header_line}: {error}") from None
