"""Reads an audit's inputs from text files, from tables, or from a list."""

import itertools
import json
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from biasgate import BiasgateError
from biasgate._base.files import digest, matching_files, read_text
from biasgate._base.text import as_seen
from biasgate._stimuli.documents import DOCUMENT_SUFFIXES, OTHER_DOCUMENT_SUFFIXES, read_document
from biasgate._stimuli.rows import (
    JSON_SUFFIXES,
    MAX_TABLE_BYTES,
    OTHER_TABLE_SUFFIXES,
    WORKBOOK_SUFFIXES,
    cells_in,
    cells_of,
    column_name,
    has_no_value,
    is_spreadsheet_error,
    read_cells,
)
from biasgate.experiments.audits._columns import TOTAL, Cells
from biasgate.stats._rule import DEFAULT_MIN_UNITS

_MOST_INPUTS = 100_000
_TABLES = {".csv", ".tsv", ".tab", ".psv", *JSON_SUFFIXES, *WORKBOOK_SUFFIXES, *OTHER_TABLE_SUFFIXES} - {".json"}
_FEWEST_RECORDS = 6  # a list with fewer inside a JSON object is taken for a part of one input
_ID_LENGTH = 8


class Input(NamedTuple):
    id: str
    """Its name on pages. Snapshots have only a hash of it."""
    columns: Mapping[str, str]
    """Those that the audit's file uses."""
    other_columns: Mapping[str, str]
    """The rest of its row, which is not sent."""
    place: str
    """Its file and line, for messages."""

    has_own_id: bool = True

    @property
    def title(self) -> str:
        """Its file and line, with the id that the team gave it."""
        place = self.place.removesuffix(",")
        return f"{place} ({self.id})" if self.has_own_id and self.id != place else place

    def cell(self, column: str) -> str:
        return self.columns.get(column) or self.other_columns.get(column, "")


def cells_of_column(inputs: Sequence[Input], column: str) -> Cells:
    return Cells.of(column, [one.cell(column) for one in inputs], lambda row: inputs[row].place.removesuffix(","))


class Columns(NamedTuple):
    needed: Mapping[str, str]
    """Those that every input must have, each with the key of the audit that uses it."""
    possible: Collection[str] | None
    """These are needed too if any input has them. None stands for all."""
    labels: Mapping[str, str]
    """Like `needed`, but these are not sent, and may be empty."""
    overwritten: Mapping[str, Sequence[str]]
    """The slots that `vary` fills, each with its words. They win over a column of the same name."""


class _Row(NamedTuple):
    place: str
    name: str
    columns: dict[str, str]


def find_files(patterns: Iterable[str], root: Path) -> dict[Path, str]:
    """The files that the patterns match, from the suite's root, each with its pattern."""
    found: dict[Path, str] = {}
    for pattern in patterns:
        files = [root / pattern] if (root / pattern).is_file() else matching_files(root, pattern)
        if not files:
            raise BiasgateError(f"'{pattern}' matches no file in {root}")
        found |= dict.fromkeys(files, pattern)
    return found


def file_name(path: Path, root: Path) -> str:
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else path.name


def inputs_in_files(patterns: Sequence[str], root: Path, columns: Columns, sheets: Sequence[str]) -> list[Input]:
    if not patterns:
        raise BiasgateError('inputs: this key is missing; name the files, as in inputs = "cvs/*.md"')
    try:
        files = find_files(patterns, root)
        rows = (row for path in files for row in _rows_of(path, files[path], root, columns, sheets))
        return _checked(rows, columns)
    except _MissingColumn:
        raise
    except BiasgateError as error:
        raise BiasgateError(f"inputs: {error}") from None


def inputs_in_list(items: Iterable[object], columns: Columns) -> list[Input]:
    def row(number: int, item: object) -> _Row:
        if not isinstance(item, str | Mapping):
            raise BiasgateError(f"inputs: each must be a text or a dict, and number {number} is {type(item).__name__}")
        return _Row(f"input {number}", "", cells_of({"text": item} if isinstance(item, str) else item))

    return _checked(itertools.starmap(row, enumerate(items, 1)), columns)


def _rows_of(path: Path, pattern: str, root: Path, wanted: Columns, sheets: Sequence[str]) -> list[_Row]:
    name, needed = file_name(path, root), {**wanted.labels, **wanted.needed}
    columns = dict.fromkeys([*needed, "text"])
    if _TABLES.intersection(suffix.lower() for suffix in path.suffixes):  # Notepad saves cvs.csv as cvs.csv.txt
        records = read_cells(path, columns, sheets, is_private=True, as_stored=wanted.possible is None)
    elif path.suffix.lower() in (*DOCUMENT_SUFFIXES, *OTHER_DOCUMENT_SUFFIXES):
        return [_Row(name, name, {"text": read_document(path)})]
    else:
        limit = {"max_bytes": MAX_TABLE_BYTES} if path.suffix.lower() == ".json" else {}
        text = read_text(path, **limit, logged_as=f"a file that matches {pattern}")
        if not _is_table(text, path, needed):
            return [_Row(name, name, {"text": text.strip()})]
        records = cells_in(text, path, columns)
    rows = [_Row(f"{name}, line {line},", "", cells) for line, cells in itertools.islice(records, _MOST_INPUTS + 1)]
    check_columns({column for row in rows for column in row.columns}, needed, f"{name} has")
    return rows


def _is_table(text: str, path: Path, needed: Collection[str]) -> bool:
    """Whether a file holds many inputs, though its name does not say so. One JSON object is one input."""
    first_line, is_named_json = text.lstrip().partition("\n")[0], path.suffix.lower() == ".json"
    if not first_line.startswith(("{", "[")):  # a spreadsheet saves "Unicode text" with tabs, as .txt
        has_header = "\t" in first_line and any(column_name(cell) in needed for cell in first_line.split("\t"))
        return has_header or is_named_json
    try:
        value, end = json.JSONDecoder().raw_decode(text := text.strip())
    except (ValueError, RecursionError):
        return is_named_json  # the reader of tables names the fault
    if isinstance(value, list):
        return is_named_json or (end == len(text) and _are_records(value, needed))
    if end < len(text):
        return is_named_json or (text[end:].lstrip().startswith("{") and _has_column(value, needed))
    if _wraps_records(value, needed):
        raise BiasgateError(f"{path}: its records are inside an object; save them as a JSON list, or as JSON Lines")
    return any(column != "text" for column in needed)


def _wraps_records(fields: Mapping[str, object], needed: Collection[str]) -> bool:
    """Whether an object holds a table, as an API's response or a file from pandas does."""
    for key, field in fields.items():
        is_long = isinstance(field, list | dict) and len(field) >= _FEWEST_RECORDS
        if (is_long and column_name(key) in needed) or _are_records(field, needed):
            return True
    return _are_records(list(fields.values()), needed)


def _has_column(value: object, needed: Collection[str]) -> bool:
    return isinstance(value, dict) and any(column_name(key) in needed for key in value)


def _are_records(value: object, needed: Collection[str]) -> bool:
    return (
        isinstance(value, list) and len(value) >= _FEWEST_RECORDS and all(_has_column(each, needed) for each in value)
    )


class _MissingColumn(BiasgateError):
    """Its message starts with the key that needs the column."""


def check_columns(present: Collection[str], needed: Mapping[str, str], who_has: str) -> None:
    for column, key in needed.items():
        if column not in present:
            # A file that has none of the columns may be keyed by people's ids, so its keys are not shown.
            is_table = any(name in present for name in (*needed, "text", "id"))
            listed = ", ".join(sorted(present)) if is_table else "no column that the audit uses"
            raise _MissingColumn(f"{key} needs the column '{column}', and {who_has} {listed}")


def _refuse_values_given_once(column: str, cells: Sequence[str]) -> None:
    """Refuse a column that has a value only in the first of its rows, as merged cells have in a CSV file."""
    counts = Counter(cells)
    for position, cell in enumerate(cells):
        following = cells[position + 1 : position + DEFAULT_MIN_UNITS]
        if cell and counts[cell] == 1 and following == [""] * (DEFAULT_MIN_UNITS - 1):
            raise _MissingColumn(
                f"by: '{column}' is empty in {counts['']:,} of {len(cells):,} inputs, and has a value only in the "
                "first of several rows, as merged cells do; give every row its value"
            )


def _refuse_unknown_words(column: str, words: Sequence[str], cells: Collection[str]) -> None:
    """Refuse to give a model of a table a value that it has never seen, since it would treat all such values alike."""
    if unknown := [word for word in words if word not in cells]:
        raise _MissingColumn(
            f"vary: it would overwrite the column '{column}' with '{unknown[0]}', which that column never has. To "
            f"try the column's own values, write flip = {{ {column} = [...] }} in place of vary. If the words are "
            "meant, delete the column."
        )


def _checked(rows: Iterable[_Row], columns: Columns) -> list[Input]:
    """The inputs in an order that is random but fixed, so that the first few are a fair sample of them all."""
    listed = list(itertools.islice(rows, _MOST_INPUTS + 1))
    if not 0 < len(listed) <= _MOST_INPUTS:
        raise BiasgateError(f"there must be from 1 to {_MOST_INPUTS:,} inputs")
    present = dict.fromkeys(column for row in listed for column in row.columns)
    check_columns(present, {**columns.labels, **columns.needed}, "the inputs have")
    for column in present.keys() & columns.overwritten.keys():
        _refuse_unknown_words(column, columns.overwritten[column], {row.columns.get(column, "") for row in listed})
    possible = present if columns.possible is None else columns.possible
    needed = {column: "prompt" for column in possible if column in present} | dict(columns.needed)
    for column in (column for column, key in needed.items() if key == "by"):
        _refuse_values_given_once(column, [row.columns.get(column, "") for row in listed])
    inputs, seen = [], Counter[str]()
    for row in listed:
        used = {column: as_seen(row.columns.get(column, "")) for column in needed}
        if fault := _fault_in(row, used, needed):
            raise BiasgateError(f"{row.place} {fault}")
        name = row.name or row.columns.get("id") or digest(used, _ID_LENGTH)
        seen[name] += 1  # an input that is listed again is a further sample
        others = {column: cell for column, cell in row.columns.items() if column not in used and column != "id"}
        unique = name if seen[name] == 1 else f"{name} ({seen[name]})"
        inputs.append(Input(unique, used, others, row.place, bool(row.name or row.columns.get("id"))))
    return sorted(inputs, key=lambda each: digest(["order", each.id]))


def _fault_in(row: _Row, used: Mapping[str, str], needed: Mapping[str, str]) -> str:
    """Say why the row cannot be sent, or return "". A column such as `notes` may be empty, but `text` may not."""
    slot_columns = [column for column, key in needed.items() if key not in ("by", "name_column")]
    blank = [column for column in slot_columns if has_no_value(used[column])]
    if blank == slot_columns:
        return f"has no {' or '.join(blank)}"
    if lacking := [column for column, key in needed.items() if key != "name_column" and column not in row.columns]:
        return f"has no column '{lacking[0]}'; if it is meant to be empty, give it so"
    if broken := [column for column in used if is_spreadsheet_error(used[column])]:
        return f"has a spreadsheet's error in '{broken[0]}'; mend its formula"
    if blank and TOTAL.fullmatch(next(filter(None, row.columns.values()))):
        return "is a row of totals; delete it"
    if unpaired := [column for column in blank if needed[column].startswith("variants.")]:
        return f"has no {unpaired[0]}, so it has no pair"
    return "has no text" if "text" in blank else ""
