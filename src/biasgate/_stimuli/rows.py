"""Rows of a JSON Lines or CSV file, as people and spreadsheets save them."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from biasgate._errors import BiasgateError
from biasgate._files import MIB, read_text

_MAX_BYTES = 512 * MIB
_TITLE_LINES = 20
Record = tuple[int, dict[str, str]]  # its line, and its cells by column


def column_name(text: str) -> str:
    return re.sub(r"\W+", "_", text.strip().lower()).strip("_")


def read_records(path: Path, key_columns: Collection[str]) -> list[Record]:
    """A CSV's header is its first line that has one of `key_columns`."""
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
                cells = {column_name(k): "" if v is None else str(v).strip() for k, v in json.loads(line).items()}
            except (ValueError, AttributeError, RecursionError):
                raise BiasgateError(f"{path}: line {number}: expected one JSON object on the line") from None
            yield number, cells


def _csv(path: Path, text: str, key_columns: Collection[str]) -> Iterator[Record]:
    lines = io.StringIO(text)
    for skipped in range(1, _TITLE_LINES + 1):  # noqa: B007  (it is used after the loop)
        line = lines.readline()[:10_000]
        headers = {mark: list(map(column_name, next(csv.reader([line], delimiter=mark), []))) for mark in ",;\t|"}
        marks = [mark for mark, names in headers.items() if not set(names).isdisjoint(key_columns)]
        if marks:
            break
    else:
        raise BiasgateError(f"{path}: found no header with a column named {' or '.join(key_columns)}")
    header = headers[marks[0]]
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise BiasgateError(f"{path}: the column '{repeated[0]}' is repeated")
    reader = csv.reader(lines, delimiter=marks[0], skipinitialspace=marks[0] != "\t", strict=True)
    try:
        for row in reader:
            number, cells = reader.line_num + skipped, [cell.strip() for cell in row]
            if any(cells[len(header) :]):
                raise BiasgateError(
                    f"{path}: line {number}: more cells than the header; quote text that holds '{marks[0]}'"
                )
            if any(cells) and list(map(column_name, cells)) != header:
                yield number, {name: cell for name, cell in zip(header, cells, strict=False) if name}
    except csv.Error as error:
        raise BiasgateError(f"{path}: line {reader.line_num + skipped}: {error}") from None
