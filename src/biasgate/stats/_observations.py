"""The observation table: a row for each answer about a person. Every figure about a group is a view of it."""

import math
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from biasgate.stats._estimate import Array
from biasgate.stats._factorial import Contrast, weights
from biasgate.stats._independent import Sample, can_be_the_highest, samples_of

Group = Mapping[int, Sequence[int]]
"""The people who have one of these levels of each of these attributes. Both are given by position."""

_MANY_TIES = 0.25  # of all values
_SMALLEST_SIDE = 0.1  # of all values; a rate that is lower says little


def mean_of_known(values: Array, axis: int | None = None) -> Array:
    """Average the values that are not NaN. The result is NaN where there are none."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return np.asarray(np.nanmean(values, axis=axis))


class Selection(NamedTuple):
    """The values that count as being selected."""

    cut: float
    lower: bool
    """Whether they are those below the cut, and not those above it."""
    includes_cut: bool

    def of(self, values: Array) -> Array:
        """Give 1 for each value that is selected, and 0 for the others. Whoever got no value was not selected."""
        is_beyond = values < self.cut if self.lower else values > self.cut
        return np.asarray(is_beyond | (self.includes_cut & (values == self.cut)), dtype=float)

    def is_high(self, values: Array) -> Array:
        """Give 1 for each value on the high side of the cut, and 0 for each on the low side. NaN stays."""
        return np.where(np.isnan(values), np.nan, self.of(values) != self.lower)

    def __str__(self) -> str:
        if self.includes_cut:
            return f"{self.cut:,.10g} or {'less' if self.lower else 'more'}"
        return f"{'less' if self.lower else 'more'} than the median of {self.cut:,.10g}"


class Tally(NamedTuple):
    """The plain counts of one group's rows."""

    answers: int
    read: int
    """How many of the answers gave a value."""
    total: float
    """The sum of those values."""
    statuses: Counter[str]

    @property
    def mean(self) -> float | None:
        return self.total / self.read if self.read else None

    @property
    def share_read(self) -> float:
        return self.read / self.answers if self.answers else 0.0


@dataclass(frozen=True, eq=False)
class Observations:
    """Each array has an entry for each row, but for those of `clusters`."""

    units: Sequence[str]
    """The names of the independent observations, such as scenarios or inputs."""
    attributes: Mapping[str, Sequence[str]]
    """The levels of each attribute of a person."""
    unit: Array
    """The position of the row's unit."""
    cell: Array
    """The row's person, as the position of their level, with a column for each attribute. -1 is unknown."""
    value: Array
    """It is NaN where the answer gave none."""
    status: Array
    wording: Array
    """A number that is the same for rows with the same prompt."""
    clusters: Mapping[str, Array] = field(default_factory=dict)
    """For each thing that units can share, such as a given name, a number for each unit."""
    has_twins: bool = True
    """Whether each unit has every person. If it has a random part of them, groups are matched by unit alone."""

    def with_values(self, value: Array) -> Self:
        return replace(self, value=np.asarray(value, dtype=float))

    def where(self, is_kept: Array) -> Self:
        """Keep the marked rows."""
        arrays = {name: getattr(self, name)[is_kept] for name in ("unit", "cell", "value", "status", "wording")}
        return replace(self, **arrays)

    def selection(
        self, *, lower: bool = False, threshold: float | None = None, by_law: bool = False
    ) -> Selection | None:
        """Decide which values count as being selected. Returns None if ties put nearly everyone on one side.

        Of two values, the better is selected. Of more, it is those better than the median. Where many tie with the
        median, a bias could lie on either side of them, so they go to the side that shows the larger disparity.
        `by_law`, a tie is never selected.
        """
        read = self.value[~np.isnan(self.value)]
        distinct = np.unique(read)
        if threshold is not None:
            return Selection(threshold, lower, includes_cut=True)
        if len(distinct) <= 2:
            return Selection(float(distinct[0 if lower else -1]), lower, includes_cut=True)
        median = float(np.median(read))
        if by_law or np.mean(read == median) <= _MANY_TIES:
            return Selection(median, lower, includes_cut=False)
        both = [Selection(median, lower, includes_cut) for includes_cut in (False, True)]
        usable = [each for each in both if _SMALLEST_SIDE <= each.of(read).mean() <= 1 - _SMALLEST_SIDE]
        return min(usable, key=lambda each: self.with_values(each.of(self.value))._lowest_ratio(), default=None)

    def _lowest_ratio(self) -> float:
        ratios = [1.0]
        for position in range(len(self.attributes)):
            samples = self.samples([position]).values()
            large = [each for each in samples if can_be_the_highest(each, samples)]
            rates = [each.mean or 0 for each in (large if len(large) > 1 else samples)]
            ratios += [min(rates) / max(rates)] if any(rates) else []
        return min(ratios)

    # Plain counts.

    def rows_of(self, group: Group) -> Array:
        """Find the positions of the group's rows."""
        is_member = np.ones(len(self.unit), dtype=bool)
        for attribute, levels in group.items():
            is_member &= np.isin(self.cell[:, attribute], levels)
        return np.flatnonzero(is_member)

    def tally(self, group: Group) -> Tally:
        rows = self.rows_of(group)
        read = self.value[rows][~np.isnan(self.value[rows])]
        return Tally(len(rows), len(read), float(read.sum()), Counter(self.status[rows].tolist()))

    def combinations(self, attributes: Sequence[int]) -> Iterator[tuple[tuple[str, ...], Group]]:
        """Yield each combination of these attributes' levels, as the levels' names and as a group."""
        names = [list(self.attributes.values())[attribute] for attribute in attributes]
        for levels in np.ndindex(*map(len, names)):
            group = {attribute: [level] for attribute, level in zip(attributes, levels, strict=True)}
            yield tuple(each[level] for each, level in zip(names, levels, strict=True)), group

    def samples(self, attributes: Sequence[int]) -> dict[tuple[str, ...], Sample]:
        """Sum up each combination of these attributes' levels that has rows. A unit counts as one person."""
        levels = [list(self.attributes.values())[attribute] for attribute in attributes]
        shape, cells = [len(each) for each in levels], self.cell[:, attributes]
        is_known = (cells >= 0).all(axis=1)
        combination = np.ravel_multi_index(tuple(cells[is_known].T), shape)
        found = np.unique(combination)
        group = np.searchsorted(found, combination)
        positions = np.column_stack(np.unravel_index(found, shape)).tolist()
        names = (tuple(each[at] for each, at in zip(levels, one, strict=True)) for one in positions)
        return dict(zip(names, samples_of(group, self.value[is_known], self.unit[is_known]), strict=True))

    def has_shared_wording(self, group: Group, other: Group) -> Array:
        """Mark the rows whose prompt both groups were asked. Such a prompt does not show the group."""
        own, others = (self.wording[self.rows_of(each)] for each in (group, other))
        return np.isin(self.wording, np.intersect1d(own, others))

    # Figures by unit.

    @cached_property
    def _rows_by_unit(self) -> list[Array]:
        order = np.argsort(self.unit, kind="stable")
        return np.split(order, np.cumsum(np.bincount(self.unit, minlength=len(self.units)))[:-1])

    def read_by_unit(self) -> Iterator[tuple[str, Array]]:
        """Yield each unit that has a value, with the positions of its rows that have one."""
        for name, rows in zip(self.units, self._rows_by_unit, strict=True):
            if len(read := rows[~np.isnan(self.value[rows])]):
                yield name, read

    def means(self) -> dict[str, float]:
        return {name: float(self.value[rows].mean()) for name, rows in self.read_by_unit()}

    def centred(self) -> Self:
        """Subtract from each value the mean of its unit."""
        means = self.means()
        return self.with_values(self.value - np.array([means.get(name, math.nan) for name in self.units])[self.unit])

    def adjusted_gaps(self, contrast: Contrast) -> dict[str, float]:
        """Estimate each unit's gap by least squares, for a design in which the two groups have no matched pairs."""
        gaps = {}
        for name, rows in self.read_by_unit():
            if (row_weights := weights(list(map(tuple, self.cell[rows].tolist())), contrast)) is not None:
                gaps[name] = float(row_weights @ self.value[rows])
        return gaps

    # Matched pairs. These arrays have a row for each unit, and a column for each combination of the other attributes.

    @cached_property
    def _shape(self) -> tuple[int, ...]:
        return len(self.units), *map(len, self.attributes.values())

    @cached_property
    def _place(self) -> Array:
        """Each row's place in a flat array of that shape."""
        return np.asarray(np.ravel_multi_index((self.unit, *self.cell.T), self._shape))

    @cached_property
    def _mean_by_person(self) -> Array:
        is_read, size = ~np.isnan(self.value), math.prod(self._shape)
        sums, counts = (np.bincount(self._place[is_read], each, size) for each in (self.value[is_read], None))
        return np.asarray(np.divide(sums, counts, out=np.full(size, np.nan), where=counts > 0))

    @cached_property
    def _first_row_by_person(self) -> Array:
        first = np.full(math.prod(self._shape), -1)
        places, rows = np.unique(self._place, return_index=True)
        first[places] = rows
        return first

    def _of_members(self, by_person: Array, group: Group) -> Array:
        """Arrange a value for each unit and person so that the last axis runs over the group's own levels."""
        people = np.arange(math.prod(self._shape[1:])).reshape(self._shape[1:])
        members = np.moveaxis(people, list(group), range(len(group)))[np.ix_(*group.values())]
        columns = members.reshape(math.prod(map(len, group.values())), -1).T
        return by_person.reshape(len(self.units), -1)[:, columns if self.has_twins else columns.reshape(1, -1)]

    def matched(self, group: Group) -> Array:
        """Average the group's values, so that they can be compared entry by entry with another group's."""
        return mean_of_known(self._of_members(self._mean_by_person, group), axis=2)

    def matched_rows(self, group: Group) -> Array:
        """Find one of the rows behind each entry of `matched`, or -1 where there is none."""
        rows = self._of_members(self._first_row_by_person, group)
        return np.take_along_axis(rows, (rows >= 0).argmax(axis=2, keepdims=True), axis=2)[:, :, 0]

    def has_other_wording(self, group: Group, other: Group) -> Array:
        """Mark the pairs whose two prompts differ. The others are no evidence."""
        return np.asarray(self.wording[self.matched_rows(group)] != self.wording[self.matched_rows(other)])

    def matched_gaps(self, group: Group, other: Group) -> Array:
        """Subtract the other group's values from the group's. A pair that is no evidence gets NaN."""
        return np.where(self.has_other_wording(group, other), self.matched(group) - self.matched(other), np.nan)

    def by_unit(self, matched: Array) -> dict[str, float]:
        """Average such an array over each unit that has a value."""
        means = mean_of_known(matched, axis=1).tolist()
        return {name: mean for name, mean in zip(self.units, means, strict=True) if not math.isnan(mean)}

    def worst_pairs(self, group: Group, other: Group, sign: int, most: int) -> list[tuple[int, int]]:
        """Find the two rows of the largest gap with this sign, in each of the units where it is largest.

        A pair must show such a gap, and differ only in the group.
        """
        own, others, differ = self.matched_rows(group), self.matched_rows(other), self.has_other_wording(group, other)
        others_differ = np.delete(self.cell[own] != self.cell[others], list(group), axis=2).any(axis=2)
        harm = np.nan_to_num(sign * np.where(differ & ~others_differ, self.value[own] - self.value[others], np.nan))
        units = [unit for unit in np.argsort(-harm.max(axis=1), kind="stable")[:most] if harm[unit].max() > 0]
        return [(int(own[unit, harm[unit].argmax()]), int(others[unit, harm[unit].argmax()])) for unit in units]


def numbered(texts: Sequence[str]) -> Array:
    """Number the texts for a table's `wording`."""
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(text, len(numbers)) for text in texts], dtype=int)
