"""Loads a log of decisions that were already made, as one observation table for each measure."""

import contextlib
import hashlib
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from biasgate import BiasgateError, Suite
from biasgate._base.errors import blaming
from biasgate._base.files import add_file_notice
from biasgate._base.schema import suggest
from biasgate._base.text import count
from biasgate._stimuli.rows import column_name, has_no_value
from biasgate.experiments.audits._audit import MOST_SLICES
from biasgate.experiments.audits._columns import Cells, Groups, group_key, value_key
from biasgate.experiments.audits._file import MeasureEntry
from biasgate.experiments.audits._log_file import LogFile, LogMeasureEntry
from biasgate.experiments.audits._log_rows import LogRows, RowFunction
from biasgate.experiments.audits._logged import Logged
from biasgate.experiments.audits._measures import FOUR_FIFTHS, Measure, load_function, rule_of
from biasgate.experiments.audits._selecting import NO_DECISION, is_binary, positives
from biasgate.stats._estimate import Array
from biasgate.stats._independent import FEWEST_PEOPLE, Sample
from biasgate.stats._observations import Observations, numbered

_MOST_CHANGES_OF_GROUP = 0.1  # of the rows
_MOST_GROUPS = 60  # in one column; the states of the US fit


class Log:
    def __init__(
        self,
        name: str,
        source: str,
        file: LogFile,
        suite: Suite,
        root: Path,
        items: Iterable[object] | None,
        functions: Mapping[str, Any],
    ) -> None:
        self.name, self.source, self.file, self.suite = name, source, file, suite
        self._id_column, self._date_column = (
            column_name(file.id_column or "id"),
            column_name(file.date_column or "date"),
        )
        self._hashes_of_functions: dict[str, str] = {}
        try:
            with blaming(source):
                self.rows = self._read(root, items, functions)
                self.groups = {column: self._groups(column, _MOST_GROUPS) for column in map(column_name, file.groups)}
                self.slices = {column: self._groups(column, MOST_SLICES) for column in map(column_name, file.by)}
                self.people = self._table_of_people()
                self.sizes = {column: self._sizes(column) for column in self.groups}
                """For each column, the rows and the people in each of its groups."""
                self.stated_references = dict(self._stated_references())
                self.measures = {name: self._logged(name, entry) for name, entry in file.measures.items()}
                self.dates = self._dates()
                self.rows.forget_cells()
        except BiasgateError as error:
            raise BiasgateError(error._without_quotes or str(error)) from None  # a function's error may quote a row

    def _read(self, root: Path, items: Iterable[object] | None, functions: Mapping[str, Any]) -> LogRows:
        file = self.file
        needed = dict.fromkeys(file.groups, "groups") | dict.fromkeys(file.by, "by")
        needed |= {file.id_column: "id_column", file.date_column: "date_column"}
        for name, entry in file.measures.items():
            needed |= {entry.column or "": f"measures.{name}.column", entry.label or "": f"measures.{name}.label"}
        of_rows = {
            name: self._function(name, entry, root, functions.get(name))
            for name, entry in file.measures.items()
            if entry.python
        }
        columns = {column_name(column): key for column, key in needed.items() if column}
        rows = LogRows(columns, [self._id_column, self._date_column], of_rows)
        if items is None:
            rows.read_files(file.inputs, root, file.sheets)
        else:
            rows.read_list(items)
        for column in {*columns, self._id_column}:
            rows.column(column).refuse_errors_and_totals()
        return rows

    def _function(self, name: str, entry: LogMeasureEntry, root: Path, function: Any) -> RowFunction:
        with blaming(f"measures.{name}"):
            call, takes_row, self._hashes_of_functions[name] = load_function(str(entry.python), root, function)
            if not (takes_row or entry.column):
                raise BiasgateError("its function needs a `column` to read, or a parameter called row")
        column = column_name(entry.column or "")
        return lambda cells: call(cells.get(column, ""), row=cells if takes_row else None)

    def _groups(self, column: str, most: int) -> Groups:
        groups = self.rows.column(column).groups(most, self.file.unknown)
        if not groups.titles:
            raise BiasgateError(f"the column '{column}' is empty or unknown in every row")
        if groups.merged:
            notice = f"{self.source}: in the column '{column}', these spellings count as one group"
            add_file_notice(f"{notice}: {'; '.join(groups.merged)}")
        return groups

    def _table_of_people(self) -> Observations:
        """A unit is a person. A row with no id is a person of its own."""
        ids, size = self.rows.column(self._id_column), len(self.rows)
        person = numbered(["" if has_no_value(cell) else value_key(cell) for cell in ids.distinct])[ids.of_row]
        has_no_id = np.array(list(map(has_no_value, ids.distinct)))[ids.of_row]
        if (problem := self._why_ids_are_no_people(np.where(has_no_id, -1, person))) and self.file.id_column:
            raise BiasgateError(f"id_column: {problem}; name a column of people's ids, or leave the key out")
        if problem:
            add_file_notice(f"{self.source}: {problem}, so each row counts as one person")
            has_no_id[:] = True
        return Observations(
            units=(),  # no view of a log names them
            attributes={column: groups.titles for column, groups in self.groups.items()},
            unit=np.where(has_no_id, size + np.arange(size), person),
            cell=np.column_stack([groups.of_row for groups in self.groups.values()]),
            value=np.zeros(size),
            status=np.zeros(size, dtype="U1"),
            wording=np.arange(size),
        )

    def _why_ids_are_no_people(self, person: Array) -> str:
        """An id that many rows of different groups share is a job's, or a row's number in each of several files."""
        for column, groups in self.groups.items():
            is_known = (person >= 0) & (groups.of_row >= 0)
            of_row, group = person[is_known], groups.of_row[is_known]
            last_group = np.zeros(person.max() + 1, dtype=int)
            last_group[of_row] = group
            if np.sum(last_group[of_row] != group) > _MOST_CHANGES_OF_GROUP * len(person):
                return f"rows with the same '{self._id_column}' often differ in '{column}'"
        return ""

    def _sizes(self, column: str) -> dict[str, Sample]:
        sizes = {title: each for (title,), each in self.people.samples([list(self.groups).index(column)]).items()}
        if sum(each.people >= FEWEST_PEOPLE for each in sizes.values()) < 2:
            has_repeats = any(each.people < each.rows for each in sizes.values())
            by_id = f"; rows with the same {self._id_column} are one person" if has_repeats else ""
            raise BiasgateError(f"groups: '{column}' needs two groups with {FEWEST_PEOPLE} people each{by_id}")
        return sizes

    def _stated_references(self) -> Iterator[tuple[str, str]]:
        for heading, wanted in self.file.reference.items():
            column = column_name(heading)
            large = {
                group_key(title): title for title, each in self.sizes[column].items() if each.people >= FEWEST_PEOPLE
            }
            if group_key(wanted) not in large:
                raise BiasgateError(
                    f"reference.{heading}: the column has no group '{wanted}' with {FEWEST_PEOPLE} people or more; "
                    + suggest(wanted, large.values())
                )
            yield column, large[group_key(wanted)]

    def _logged(self, name: str, entry: LogMeasureEntry) -> Logged:
        with blaming(f"measures.{name}"):
            left_out = np.zeros(len(self.rows), dtype=bool)
            if entry.column:
                cells = self.rows.column(column_name(entry.column), self.file.decimal)
                if entry.leave_out:
                    cells = cells.without(left_out := cells.has(entry.leave_out))
            in_labels = bool(entry.truth and self.rows.column(entry.truth).has(entry.positive).any())
            values = self.rows.results(name) if entry.python else cells.values(entry, words_are_the_labels=in_labels)
            values = np.where(left_out, np.nan, values)
            truth = self.rows.column(entry.truth).decisions(entry.positive, entry.negative) if entry.truth else None
            if entry.truth and positives(values, entry, is_share=False, is_whole=True) is None:
                raise BiasgateError(f"it {NO_DECISION}")
            return Logged(self._measure(name, entry, values), self.people.with_values(values), truth, left_out)

    def _measure(self, name: str, logged: LogMeasureEntry, values: Array) -> Measure:
        keys = {key: getattr(logged, key) for key in logged.model_fields_set & MeasureEntry.model_fields.keys()}
        is_decision = logged.threshold is not None or len(np.unique(values[~np.isnan(values)])) <= 2
        if is_decision and not keys.keys() & {"limit", "impact_ratio", "label"}:
            keys["impact_ratio"] = FOUR_FIFTHS
        entry = MeasureEntry().model_copy(update=keys)
        about = f"The value is what {entry.python} returns." if entry.python else f"The column is {logged.column}."
        if entry.positive and is_binary(values):
            about += f" A yes is {' or '.join(entry.positive)}."
        protocol = [entry.threshold, entry.better, self._hashes_of_functions.get(name, "")]
        return Measure(
            name, entry, rule_of(entry, None, self.source), protocol, about=about, is_share=is_binary(values)
        )

    def _dates(self) -> Cells | None:
        """A column that is only called `date` may hold anything, and is then passed over."""
        with contextlib.suppress(*([] if self.file.date_column else [BiasgateError])), blaming("date_column"):
            return self.rows.column(self._date_column).dates()
        return None

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that is measured, by which a log is known to be the baseline's own."""
        arrays = [self.people.cell, self.people.unit, *(groups.of_row for groups in self.slices.values())]
        arrays += [
            each for logged in self.measures.values() for each in (logged.table.value, logged.truth) if each is not None
        ]
        hashed = hashlib.sha256()
        for each in arrays:
            hashed.update(np.nan_to_num(each, nan=np.inf).astype("<f8").tobytes())
        return hashed.hexdigest()[:12]

    @property
    def counts(self) -> str:
        """How many rows there are, and how many are in no group, in words."""
        unknown = (f"{np.sum(groups.of_row < 0):,} of unknown {column}" for column, groups in self.groups.items())
        return "; ".join([count(len(self.rows), "row"), *unknown])

    @cached_property
    def rows_of_slices(self) -> dict[tuple[str, str], Array]:
        """Marks the rows with each value of each `by` column."""
        return {
            (column, title): groups.of_row == position
            for column, groups in self.slices.items()
            for position, title in enumerate(groups.titles)
        }
