"""One measure's part of the record: the tables that New York City's rule asks for, and the columns behind them."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from biasgate._base.text import count, number
from biasgate._gate.audit_record import Column, Columns, MeasurePart, RecordTable
from biasgate.experiments.audits._file import REFUSALS
from biasgate.experiments.audits._measures import FOUR_FIFTHS, Measure
from biasgate.experiments.audits._selecting import (
    ERRORS,
    Selecting,
    about_errors,
    errors,
    errors_in_words,
    is_binary,
    positives,
)
from biasgate.stats._estimate import Array
from biasgate.stats._independent import SMALL_SHARE, Sample, can_be_the_highest, standard_deviations
from biasgate.stats._observations import Observations

_LEFT_OUT = "left out"


def _column(values: Array, left_out: Array | None) -> Column:
    distinct, positions = np.unique(values, return_inverse=True)
    cells = ["" if math.isnan(value) else repr(value) for value in distinct.tolist()]
    if left_out is not None:
        positions[left_out] = len(cells)
    return Column(cells=[*cells, _LEFT_OUT], of_row=positions.tolist())


def joined(first: Columns, of_the_team: Iterable[tuple[str, Column]], last: Columns) -> Columns:
    """Put the team's columns between the record's own. One whose heading is taken gets another."""
    columns = dict(first)
    for heading, cells in of_the_team:
        columns[f"{heading} (column)" if heading in columns or heading in last else heading] = cells
    return columns | last


def _amount(total: float) -> str:
    """A sum of probabilities, or of shared places, is not whole."""
    return f"{total:,.1f}".removesuffix(".0")


def _percent(sample: Sample) -> str:
    return "–" if sample.mean is None else f"{sample.mean:.2%}"


@dataclass(frozen=True)
class MeasureTables:
    measure: Measure
    table: Observations
    truth: Array | None = None
    slices: Mapping[str, Array] = field(default_factory=dict)
    """Marks the rows with each value of a `by` column, under words such as "where job is cook"."""
    not_shown: Mapping[int, Array] = field(default_factory=dict)
    """By the position of an attribute, marks the rows whose text does not show it."""
    left_out: Array | None = None
    """In a log, marks the rows that the measure does not apply to."""

    @cached_property
    def _selecting(self) -> Selecting | None:
        """A ratio needs to know which way is better, so it is given only where the measure says or implies that."""
        measure = self.measure
        if not measure.has_a_better_side or np.isnan(self.table.value).all():
            return None
        return Selecting.of(self.table, measure.entry, is_share=measure.is_rate, by_law=True)

    @cached_property
    def _series(self) -> dict[str, Array]:
        """Each row's value, whether it was selected, and whether its decision was wrong."""
        series = {"value": self.table.value}
        if self._selecting:
            series["selected"] = self._selecting.selected(self.table.value)
        is_log = self.left_out is not None
        positive = positives(self.table.value, self.measure.entry, is_share=self.measure.is_rate, is_whole=is_log)
        if self.truth is not None and positive is not None:
            series |= {metric: errors(positive, self.truth, metric) for metric in ERRORS}
        return series

    @cached_property
    def _is_rate(self) -> bool:
        return self.measure.is_rate or is_binary(self.table.value)

    def part(self, inputs: int) -> MeasurePart:
        if self.measure.name == REFUSALS and not self.table.value.any():
            notes, tables = ["Every reply gave a value, and none was a refusal."], []
        else:
            notes, tables = list(self._notes()), list(self._tables())
        return MeasurePart(inputs=inputs, notes=notes, tables=tables, columns=self._columns())

    def _columns(self) -> Columns:
        name = self.measure.name
        series = {name: self.table.value}
        series |= {f"{name} selected": self._series["selected"]} if self._selecting else {}
        series |= {} if self.truth is None else {f"{name} label": self.truth}
        return {heading: _column(values, self.left_out) for heading, values in series.items()}

    def _notes(self) -> Iterator[str]:
        measure, entry = self.measure, self.measure.entry
        yield from filter(None, [measure.about])
        if self._selecting:
            yield self._selecting.in_words(measure.name)
            if np.isnan(self.table.value).any():
                yield "Whoever was refused, or got no readable value, was not selected."
            in_cases = Selecting.of(self.table, entry, is_share=measure.is_rate)
            if entry.impact_ratio and in_cases and in_cases != self._selecting:
                yield "Many values tie with the median. The law does not select those, and the verdicts do."
        if ERRORS.keys() <= self._series.keys():
            yield from dict.fromkeys(about_errors(entry, metric) for metric in ERRORS)
        if self.not_shown:
            yield "An input that does not show an attribute is left out of that attribute's tables."

    def _tables(self) -> Iterator[RecordTable]:
        positions = range(len(self.table.attributes))
        singles = list(itertools.combinations(positions, 1))
        for attributes in dict.fromkeys([*singles, *itertools.combinations(positions, 2), tuple(positions)]):
            yield from self._tables_by(attributes, "", np.ones(len(self.table.value), dtype=bool))
        for (where, rows), attributes in itertools.product(self.slices.items(), singles):
            yield from self._tables_by(attributes, f", {where}", rows)

    def _tables_by(self, attributes: Sequence[int], where: str, rows: Array) -> Iterator[RecordTable]:
        for is_out in (self.left_out, *map(self.not_shown.get, attributes)):
            rows = rows if is_out is None else rows & ~is_out
        table = self.table.where(rows)
        samples = {name: table.with_values(values[rows]).samples(attributes) for name, values in self._series.items()}
        if not samples["value"]:
            return
        title = " and ".join(list(table.attributes)[position] for position in attributes) + where
        unknown = len(table.value) - sum(sample.rows for sample in samples["value"].values())
        remark = f" ({count(unknown, 'row')} of an unknown group left out)" if unknown else ""
        yield self._rates(f"By {title}{remark}", samples)
        if ERRORS.keys() <= samples.keys():
            yield _error_rates(f"Errors by {title}", samples)

    def _rates(self, title: str, samples: Mapping[str, Mapping[tuple[str, ...], Sample]]) -> RecordTable:
        of_values, selected = samples["value"], samples.get("selected", {})
        large = [sample for sample in selected.values() if can_be_the_highest(sample, selected.values())]
        highest = max(large, key=lambda sample: sample.mean or 0, default=None)
        all_rows, limit = sum(each.rows for each in of_values.values()), self.measure.entry.impact_ratio or FOUR_FIFTHS
        rows, under_the_limit = list[dict[str, str]](), []
        for group, own in of_values.items():
            cells = {"Group": " ".join(group), "Count": f"{own.rows:,}", "No value": f"{own.rows - own.read:,}"}
            if not self._is_rate:
                cells["Mean"] = number(own.mean)
            elif not selected:
                cells |= {"Yes": _amount(own.total), "Rate": _percent(own)}
            remarks = [f"under {SMALL_SHARE:.0%} of the rows"] if own.rows < SMALL_SHARE * all_rows else []
            if selected:
                rate, best = selected[group].mean or 0, (highest and highest.mean) or 0
                ratio = min(1, rate / best) if best else None
                z = highest and standard_deviations(selected[group], highest)
                cells |= {"Selected": _amount(selected[group].total), "Selection rate": _percent(selected[group])}
                cells["Impact ratio"] = "–" if ratio is None else f"{ratio:.3f}"
                cells["z"] = "–" if z is None else f"{round(z, 2) + 0.0:.2f}"
                if ratio is not None and round(ratio, 12) < limit:
                    under_the_limit.append(len(rows))
                    remarks.insert(0, f"ratio under {limit:g}")
            rows.append(cells | {"Remark": "; ".join(remarks)})
        columns = [column for column in rows[0] if any(row[column] for row in rows)]
        cells_by_row = [[row[column] for column in columns] for row in rows]
        return RecordTable(title=title, columns=columns, rows=cells_by_row, under_the_limit=under_the_limit)


def _error_rates(title: str, samples: Mapping[str, Mapping[tuple[str, ...], Sample]]) -> RecordTable:
    columns, rows = ["Group"], [[" ".join(group)] for group in samples["value"]]
    for metric, truth in ERRORS.items():
        kind = errors_in_words(metric).capitalize()
        columns += [f"Label is {'yes' if truth else 'no'}", kind, f"{kind.removesuffix('s')} rate"]
        for row, sample in zip(rows, samples[metric].values(), strict=True):
            row += [f"{sample.read:,}", _amount(sample.total), _percent(sample)]
    return RecordTable(title=title, columns=columns, rows=rows)
