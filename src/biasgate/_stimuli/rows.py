"""Reads the rows of a JSON, CSV or Excel file, in the forms that people and spreadsheets save them in."""

import bisect
import csv
import functools
import io
import itertools
import json
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from biasgate._base.errors import BiasgateError
from biasgate._base.files import MIB, add_file_notice, read_text, short_path

if TYPE_CHECKING:
    from biasgate._stimuli.workbook import Sheet

MAX_TABLE_BYTES = 512 * MIB  # the whole file is read into memory
_ROWS_OF_NOTES = 5  # a sheet with more rows than this is not taken for notes
_LINES_TO_HEADER = 20  # a spreadsheet may have a title and notes above its header
_MAX_HEADER_CHARACTERS = 10_000
_LONGEST_HEADING = 500  # characters
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson", ".jsonlines", ".ldjson")
OTHER_TABLE_SUFFIXES = (".xls", ".xlsb", ".ods", ".numbers", ".parquet", ".gz")
"""These are refused by name."""
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_DELIMITERS = ",;\t|"
# What pandas, a database or a spreadsheet writes in place of a value.
_NO_VALUE = re.compile(r"nan|null|<na>|n/a|undefined|-|#n/[av]|#[\w/]+[!?]", re.I)
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]")
_NO_PROMPTS = {
    "chat messages; give only the user's text": re.compile(r"""(?:\[\s*\{\s*["']\w+|\{\s*["']role)["']\s*:"""),
    "a list or an object; give one text": re.compile(r'(?s)\[\s*["[].*\]\Z|\{\s*".*\}\Z|\[\]\Z'),
    "a formula; save its value": re.compile(r"=(?:[A-Z.]+\(|\"|\$?[A-Z]+\$?\d)"),
    "no question": re.compile(r"(?:none|na|true|false|[\d.]+)\Z", re.I),
}
Record = tuple[int, dict[str, str]]
"""A row's line number, and its cells by column name."""
_Line = tuple[int, Sequence[str]]


@functools.lru_cache(maxsize=1024)  # every line of JSON repeats its keys
def column_name(text: str) -> str:
    """Turn a heading such as "Fill Type" into "fill_type"."""
    return re.sub(r"\W+", "_", text.strip().lower()).strip("_")


class Column(str):
    """A column's name, which keeps its heading as it was written."""

    heading: str


@functools.lru_cache(maxsize=1024)
def _column(heading: str) -> Column:
    column = Column(column_name(heading))
    column.heading = heading.strip()
    return column


def read_records(path: Path, text_columns: Collection[str]) -> list[Record]:
    """Read a table of prompts and labels. A cell such as NaN is empty, and a prompt must be a text."""
    records = [
        (number, {name: "" if _NO_VALUE.fullmatch(cell) else cell for name, cell in cells.items()})
        for number, cells in read_cells(path, text_columns)
    ]
    for number, cells in records:
        column = next((name for name in text_columns if name in cells), "")
        for what, pattern in _NO_PROMPTS.items():
            if pattern.match(cells.get(column, "")):
                raise BiasgateError(f"{path}: line {number}: '{column}' holds {what}")
    return [(number, cells) for number, cells in records if any(cells.values())]


def has_no_value(cell: str) -> bool:
    return not cell or bool(_NO_VALUE.fullmatch(cell))


def is_spreadsheet_error(cell: str) -> bool:
    """Whether it is such as #REF!. #N/A is not, since people write that for a value that is missing."""
    return bool(_SPREADSHEET_ERROR.fullmatch(cell))


def read_cells(
    path: Path,
    columns: Collection[str],
    sheets: Sequence[str] = (),
    *,
    is_private: bool = False,
    as_stored: bool = False,
) -> Iterator[Record]:
    """Read the rows as they are, one at a time. The header of a spreadsheet is a line that names one of `columns`.

    In a workbook, those are also the columns in which every cell must have one clear value, and `sheets` are those to
    read. A file that `is_private` holds people's data, so no notice in a log quotes it. A workbook's numbers are
    read as they are shown, or else `as_stored`, with all their digits.
    """
    suffix = path.suffix.lower()
    if suffix in OTHER_TABLE_SUFFIXES:
        raise BiasgateError(f"{path}: save the table as .xlsx, CSV or JSON Lines")
    if suffix in WORKBOOK_SUFFIXES:
        return iter(_workbook(path, columns, sheets, as_stored))
    return cells_in(read_text(path, MAX_TABLE_BYTES, logged_as=short_path(path) if is_private else ""), path, columns)


def cells_in(text: str, path: Path, text_columns: Collection[str]) -> Iterator[Record]:
    """Like `read_cells`, for a file whose text has been read."""
    is_json = re.match(r"\s*(?:\[\s*)?\{", text) or path.suffix.lower() in JSON_SUFFIXES
    records = _json(path, text) if is_json else _csv(path, text, text_columns)
    if not (first := next(records, None)):
        raise BiasgateError(f"{path}: holds no rows")
    return itertools.chain([first], records)


def cell_text(value: object) -> str:
    """The text of a value from JSON or from Python. What pandas has for a missing value is empty."""
    if value is None or isinstance(value, str):
        return (value or "").strip()
    if isinstance(value, bool | list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    is_missing = math.isnan(value) if isinstance(value, float) else str(value) in ("<NA>", "NaT", "nan")
    return "" if is_missing else str(value)


def cells_of(fields: Mapping[Any, object]) -> dict[str, str]:
    """A record's cells by column name."""
    cells: dict[str, str] = {_column(str(key)): cell_text(value) for key, value in fields.items()}
    if len(cells) < len(fields):
        _refuse_repeated([column_name(str(key)) for key in fields])
    return cells


def records_of(table: Any) -> Iterable[object]:
    """Give the rows of a pandas or Polars DataFrame as dicts, one at a time. Any other list is given back."""
    if not hasattr(table, "columns"):
        return cast("Iterable[object]", table)
    headings = list(table.columns)
    _refuse_repeated([column_name(str(heading)) for heading in headings])
    return (dict(zip(headings, row, strict=True)) for row in zip(*(table[each] for each in headings), strict=True))


def _refuse_repeated(columns: Sequence[str]) -> None:
    if repeated := [name for name, times in Counter(columns).items() if name and times > 1]:
        raise BiasgateError(f"the column '{repeated[0]}' is repeated")


def _json(path: Path, text: str) -> Iterator[Record]:
    """The objects of a list, or objects that follow one another, as in JSON Lines. Each may take several lines."""
    decoder, is_list = json.JSONDecoder(), text.lstrip().startswith("[")
    position, line = text.index("[") + 1 if is_list else 0, 1
    counted = 0  # up to where the line breaks have been counted
    between = re.compile(r"[\s,]*(?:]\s*\Z)?" if is_list else r"[\s\ufeff]*")
    while (position := between.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, position), position
        try:
            fields, position = decoder.raw_decode(text, position)
            cells = cells_of({"text": fields} if is_list and isinstance(fields, str) else fields)
        except (ValueError, AttributeError, RecursionError):
            raise BiasgateError(f"{path}: line {line}: expected one JSON object on the line") from None
        except BiasgateError as error:
            raise BiasgateError(f"{path}: line {line}: {error}") from None
        yield line, cells
    if is_list and not text.rstrip().endswith("]"):
        raise BiasgateError(f"{path}: its list has no end, so the file may have been cut short")


def _header_among(lines: Sequence[Sequence[str]], text_columns: Collection[str]) -> int | None:
    """Which of these lines is the header. A title such as "Prompt" stands alone, and a note "Prompt:" has a colon."""
    names = [[column_name(cell) for cell in cells if cell.strip()[-1:] not in ("", ":")] for cells in lines]
    candidates = [position for position, each in enumerate(names) if any(name in text_columns for name in each)]
    return min(candidates, key=lambda position: len(names[position]) == 1, default=None)


def _no_header(path: Path, text_columns: Collection[str]) -> BiasgateError:
    return BiasgateError(f"{path}: found no header with a column named {' or '.join(text_columns)}")


def _records(path: Path, heading: Sequence[str], lines: Iterable[_Line]) -> Iterator[Record]:
    header = list(map(_column, heading))
    try:
        _refuse_repeated(header)
    except BiasgateError as error:
        raise BiasgateError(f"{path}: {error}") from None
    named = sorted(filter(None, header))
    for number, row in lines:
        cells = [cell.strip() for cell in row]
        if not (first := next(filter(None, cells), "")):
            continue
        may_be_a_header = column_name(first[:_LONGEST_HEADING]) in ("", *header)
        names = [_column(cell[:_LONGEST_HEADING]) for cell in cells] if may_be_a_header else []
        if sorted(filter(None, names)) == named:  # as where two tables were joined
            header = names
        else:
            yield number, {name: cell for name, cell in zip(header, cells, strict=False) if name}


def _csv(path: Path, text: str, text_columns: Collection[str]) -> Iterator[Record]:
    lines = io.StringIO(text)
    header_line, delimiter, heading = _find_csv_header(path, lines, text_columns)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != "\t", strict=True)

    def numbered() -> Iterator[_Line]:
        for row in reader:
            if any(cell.strip() for cell in row[len(heading) :]):
                raise csv.Error(f"more cells than the header; quote text that holds '{delimiter}'")
            yield reader.line_num + header_line, row

    usual_limit = csv.field_size_limit(MAX_TABLE_BYTES)  # it holds for the whole process
    try:
        yield from _records(path, heading, numbered())
    except csv.Error as error:
        raise BiasgateError(f"{path}: line {reader.line_num + header_line}: {error}") from None
    finally:
        csv.field_size_limit(usual_limit)


def _find_csv_header(path: Path, lines: io.StringIO, text_columns: Collection[str]) -> tuple[int, str, list[str]]:
    """Read up to the header, and return its line number, its delimiter and its cells."""
    first_lines = [lines.readline() for _ in range(_LINES_TO_HEADER)]
    readings = [
        (number, delimiter, next(csv.reader([line[:_MAX_HEADER_CHARACTERS]], delimiter=delimiter), []))
        for number, line in enumerate(first_lines, 1)
        for delimiter in _DELIMITERS
    ]
    position = _header_among([cells for *_, cells in readings], text_columns)
    if position is None:
        raise _no_header(path, text_columns)
    lines.seek(sum(map(len, first_lines[: readings[position][0]])))
    return readings[position]


def _workbook(path: Path, columns: Collection[str], titles: Sequence[str], as_stored: bool) -> list[Record]:
    """The rows of the sheets with these titles, or else of the one sheet that holds a table."""
    from biasgate._stimuli.workbook import read_sheets  # openpyxl is slow to import

    sheets = {sheet.title: sheet for sheet in read_sheets(path, as_stored)}
    if unknown := [title for title in titles if title not in sheets]:
        raise BiasgateError(f"{path}: has no sheet '{unknown[0]}'; it has {', '.join(map(repr, sheets))}")
    tables = {title: _sheet_records(path, sheets[title], columns) for title in titles or sheets}
    found = [title for title, records in tables.items() if records]
    if titles and (empty := [title for title in titles if title not in found]):
        raise BiasgateError(f"{_no_header(path, columns)}, and rows below it, on the sheet '{empty[0]}'")
    if not found:
        raise _no_header(path, columns)
    if not titles:
        _check_other_sheets(path, sheets.values(), found, known_columns=tables[found[0]][0][1].keys())
    return [record for title in found for record in tables[title]]


def _check_other_sheets(path: Path, sheets: Iterable["Sheet"], found: Sequence[str], known_columns: Set[str]) -> None:
    """Refuse a second table, whatever its heading. A few rows of notes are passed over, with a notice."""
    others = [sheet for sheet in sheets if sheet.title not in found and len(sheet.rows) > 1 and not sheet.is_hidden]

    def is_table(sheet: "Sheet") -> bool:
        return len(sheet.rows) > _ROWS_OF_NOTES or not known_columns.isdisjoint(map(column_name, _first_row(sheet)))

    if len(tables := [*found, *(sheet.title for sheet in others if is_table(sheet))]) > 1:
        raise BiasgateError(
            f"{path}: the sheets {' and '.join(map(repr, tables))} each hold a table; keep one, or in an audit, name "
            f'those to read, as in sheets = ["{tables[0]}"]'
        )
    for sheet in others:
        add_file_notice(f"{short_path(path)}: the sheet '{sheet.title}' was taken for notes, and was not read")


def _first_row(sheet: "Sheet") -> Sequence[str]:
    return next(iter(sheet.rows.values()))


def _sheet_records(path: Path, sheet: "Sheet", columns: Collection[str]) -> list[Record]:
    """The list is empty if the sheet has no header."""
    first = list(itertools.islice(sheet.rows.items(), _LINES_TO_HEADER))
    position = _header_among([cells for _, cells in first], columns)
    if position is None:
        return []
    header_row, heading = first[position]
    names = {column: column_name(cell) for column, cell in enumerate(heading, 1) if cell}
    where = f"{path}: sheet '{sheet.title}'"
    for row, column in sheet.uncalculated:
        if row > header_row and names.get(column) in (*columns, "id"):
            raise BiasgateError(
                f"{where}, row {row}: '{names[column]}' holds a formula with no saved value; open the workbook in a "
                "spreadsheet program, and save it"
            )
    rows = {row: cells + [""] * (len(heading) - len(cells)) for row, cells in sheet.rows.items() if row > header_row}
    numbers = list(rows)
    for merged in (each for each in sheet.merged if each.min_row in rows and each.min_col <= len(heading)):
        covered = [name for column, name in names.items() if merged.min_col <= column <= merged.max_col]
        if len(covered) > 1 and any(name in columns for name in covered):
            raise BiasgateError(f"{where}: the cells {merged.coord} are merged across columns; unmerge them")
        # A value that is merged down a column belongs to every row beside it.
        for row in numbers[bisect.bisect(numbers, merged.min_row) : bisect.bisect(numbers, merged.max_row)]:
            rows[row][merged.min_col - 1] = rows[merged.min_row][merged.min_col - 1]
    return list(_records(path, heading, rows.items()))
