"""Reads the columns that a log's audit uses, from its files or from a list of rows."""

import bisect
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from biasgate import BiasgateError
from biasgate._base.errors import blaming
from biasgate._base.files import file_digest
from biasgate._gate.audit_record import Column, Columns
from biasgate._stimuli.rows import Record, cells_of, read_cells
from biasgate.experiments.audits._columns import IN_DOUBT, Cells
from biasgate.experiments.audits._inputs import check_columns, file_name, find_files
from biasgate.stats._estimate import Array

MOST_ROWS = 5_000_000
_BYTES_OF_A_SAMPLE = 4096

RowFunction = Callable[[Mapping[str, str]], float | None]


class LogRows:
    def __init__(
        self, needed: Mapping[str, str], optional: Iterable[str], functions: Mapping[str, RowFunction]
    ) -> None:
        """`needed` has the key that uses each column. Each of `functions` gives one number for a whole row."""
        self._needed, self._functions = needed, functions
        self._positions: dict[str, dict[str, int]] = {column: {} for column in (*needed, *optional)}
        self._of_row = {column: array("i") for column in self._positions}
        self._results = {name: array("d") for name in functions}
        self._lines = array("i")
        self._starts: list[int] = []
        self._has_semicolons = False
        self.files: list[str] = []

    def __len__(self) -> int:
        return len(self._lines)

    def read_files(self, patterns: Sequence[str], root: Path, sheets: Sequence[str]) -> None:
        if not patterns:
            raise BiasgateError('inputs: this key is missing; name the files, as in inputs = "decisions/*.csv"')
        with blaming("inputs"):
            paths = find_files(patterns, root)
        by_content: dict[str, Path] = {}
        for path in paths:
            records = read_cells(path, self._needed, sheets, is_private=True, as_stored=True)
            if (first := by_content.setdefault(file_digest(path), path)) != path:
                names = f"{file_name(first, root)} and {file_name(path, root)}"
                raise BiasgateError(f"inputs: {names} are copies of one file, so every row would count twice")
            with path.open("rb") as file:
                start = file.read(_BYTES_OF_A_SAMPLE)
            self._has_semicolons |= path.suffix.lower() == ".csv" and start.count(b";") > start.count(b"\n") / 2
            self._add(file_name(path, root), records)

    def read_list(self, items: Iterable[object]) -> None:
        def records() -> Iterator[Record]:
            for number, item in enumerate(items, 1):
                if not isinstance(item, Mapping):
                    raise BiasgateError(f"inputs: each must be a dict, and number {number} is {type(item).__name__}")
                yield number, cells_of(item)

        self._add("the table", records())

    def _add(self, file: str, records: Iterable[Record]) -> None:
        self.files.append(file)
        self._starts.append(len(self))
        columns = [(column, positions, self._of_row[column]) for column, positions in self._positions.items()]
        present: set[str] = set()
        for line, cells in records:
            present.update(cells)
            self._lines.append(line)
            if len(self._lines) > MOST_ROWS:
                raise BiasgateError(f"inputs: a log may have at most {MOST_ROWS:,} rows; gate a shorter period")
            for column, positions, of_row in columns:
                of_row.append(positions.setdefault(cells.get(column, ""), len(positions)))
            for name, function in self._functions.items():
                with blaming(f"measures.{name}", self.place(len(self) - 1)):
                    value = function(cells)
                self._results[name].append(np.nan if value is None else value)
        if not present:
            raise BiasgateError(f"inputs: {file} has no rows")
        check_columns(present, self._needed, f"{file} has")

    def place(self, row: int) -> str:
        return f"{self.files[bisect.bisect(self._starts, row) - 1]}, row {self._lines[row]}"

    def column(self, name: str, decimal: str = "") -> Cells:
        mark = decimal or (IN_DOUBT if self._has_semicolons else "")
        return Cells(name, list(self._positions[name]), np.asarray(self._of_row[name]), self.place, mark)

    def forget_cells(self) -> None:
        """Free the memory that ids and scores take as text, once every column has been read."""
        self._positions, self._of_row = {}, {}

    def results(self, function: str) -> Array:
        return np.asarray(self._results[function])

    def origins(self) -> Columns:
        """Give each row's file and line."""
        of_row = np.repeat(np.arange(len(self.files)), np.diff([*self._starts, len(self)]))
        return {"file": Column(cells=self.files, of_row=of_row.tolist()), "row": Column(cells=self._lines.tolist())}
