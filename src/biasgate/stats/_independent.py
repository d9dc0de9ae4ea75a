"""Statistics that compare groups of different people, as a log has them. Their tables hold sums, and no rows."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

import numpy as np
import scipy.special

from biasgate.stats._estimate import UNKNOWN, Array, Estimate, difference, proportion
from biasgate.stats._statistic import Statistic, Table, series

FEWEST_PEOPLE = 10
"""A group with fewer is too small to judge, and its counts could give away one person's outcome."""

SMALL_SHARE = 0.02
"""New York City's rule lets an audit leave out a group with less than this share of the rows."""

_ENOUGH_AT_ANY_SHARE = 100  # people
_PEOPLE_TO_ESTIMATE_FROM = 30  # with fewer, all the rows of one person count as a single one
_ROWS, _TOTAL, _SQUARES, _EFFECTIVE = "rows", "total", "squared deviations", "effective rows"


class Sample(NamedTuple):
    """The sums of one group's rows."""

    rows: int = 0
    read: int = 0
    """How many of them have a value. The other fields are about those."""
    total: float = 0
    squares: float = 0
    """The sum of the squared deviations from the mean."""
    people: int = 0
    effective: float = 0
    """The number of rows by different people that would tell as much."""

    @property
    def mean(self) -> float | None:
        return self.total / self.read if self.read else None

    def as_series(self, *, is_rate: bool) -> dict[str, float]:
        sums = {_ROWS: self.read, _TOTAL: self.total} | ({} if is_rate else {_SQUARES: self.squares})
        return sums | ({_EFFECTIVE: self.effective} if self.people < self.read else {})

    @classmethod
    def of_series(cls, sums: Mapping[str, float]) -> "Sample":
        rows = int(sums.get(_ROWS, 0))
        return cls(rows, rows, sums.get(_TOTAL, 0), sums.get(_SQUARES, 0), rows, sums.get(_EFFECTIVE, rows))

    def rate(self) -> Estimate:
        mean = self.mean or 0
        return proportion(mean * self.effective, (1 - mean) * self.effective)


def samples_of(group: Array, value: Array, person: Array) -> list[Sample]:
    """Sum up the rows of each group. Groups and people are numbered from 0, and a row with no value has NaN."""
    rows, is_read = np.bincount(group), ~np.isnan(value)
    group, value, person = group[is_read], value[is_read], person[is_read]

    def sums(groups: Array, weights: Array | None = None) -> Array:
        return np.bincount(groups, weights, len(rows))

    read, total = sums(group), sums(group, value)
    deviations = value - (total / np.maximum(read, 1))[group]
    squares = sums(group, deviations**2)

    # The jackknife over people shows how much more the mean varies than it would over independent rows.
    members, member_of_row = np.unique(person * len(rows) + group, return_inverse=True)
    group_of, sizes = members % len(rows), np.bincount(member_of_row)
    people = sums(group_of)
    with np.errstate(divide="ignore", invalid="ignore"):
        influence = np.bincount(member_of_row, deviations) / (1 - sizes / read[group_of])
        estimated = np.maximum(1, sums(group_of, influence**2) / squares)
        if_all_alike = sums(group_of, sizes**2) / read
    can_estimate = (people >= _PEOPLE_TO_ESTIMATE_FROM) & (people < read) & (squares > 0)
    effective = read / np.where(can_estimate, estimated, np.nan_to_num(if_all_alike, nan=1))
    columns = (each.tolist() for each in (rows, read, total, squares, people, effective))
    return [Sample(*fields) for fields in zip(*columns, strict=True)]


def can_be_the_highest(sample: Sample, among: Iterable[Sample]) -> bool:
    """Tell whether others may be measured against this group. A very small one is often the highest by chance."""
    is_small_share = sample.rows < SMALL_SHARE * sum(each.rows for each in among)
    return sample.people >= (_ENOUGH_AT_ANY_SHARE if is_small_share else FEWEST_PEOPLE)


def standard_deviations(one: Sample, other: Sample) -> float | None:
    """Give z of the two-standard-deviation test for two rates, or None if nobody or everybody was selected."""
    if not (one.read and other.read and 0 < (pooled := (one.total + other.total) / (one.read + other.read)) < 1):
        return None
    error = math.sqrt(pooled * (1 - pooled) * (1 / one.read + 1 / other.read))
    return (one.total / one.read - other.total / other.read) / error


@dataclass(frozen=True)
class _OfSamples(Statistic):
    """Each series of the table has one group's sums, and the first is that of the group which is judged."""

    unit: str = "row"

    _chart: ClassVar[str] = "none"

    def units(self, table: Table) -> int:
        return Sample.of_series(series(table)).rows


@dataclass(frozen=True)
class IndependentGap(_OfSamples):
    """The first group's mean, or its rate, minus the second's."""

    def estimate(self, table: Table) -> Estimate:
        own, other = samples = [Sample.of_series(series(table, position)) for position in (0, 1)]
        if min(own.read, other.read) < 2:
            return UNKNOWN
        if _SQUARES not in series(table):
            return difference(own.rate(), other.rate())
        # A small sample of skewed scores often lacks the long tail, so each group has at least the pooled variance.
        pooled = (own.squares + other.squares) / (own.read + other.read - 2)
        variance = sum(max(pooled, each.squares / (each.read - 1)) / each.effective for each in samples)
        gap = own.total / own.read - other.total / other.read

        def bounds(tail: float, growth: float) -> tuple[float, float]:
            rows = min(own.effective, other.effective) * growth
            # The variance of skewed scores rests on their few large values, so it has fewer degrees of freedom.
            freedom = max(1.0, min(rows - 1, 10 + rows / 10))
            half = -float(scipy.special.stdtrit(freedom, tail)) * math.sqrt(variance / growth)
            return gap - half, gap + half

        return Estimate(gap, bounds)


@dataclass(frozen=True)
class IndependentRatio(_OfSamples):
    """The first group's selection rate, divided by the highest of all the groups' rates."""

    ideal: float = 1.0
    worse: Literal["away", "higher", "lower"] = "lower"

    def estimate(self, table: Table) -> Estimate:
        rates = [Sample.of_series(sums).rate() for sums in table.values()]
        if len(rates) < 2 or math.isnan(rates[0].value):
            return UNKNOWN
        own, *others = rates

        def bounds(tail: float, growth: float) -> tuple[float, float]:
            # As for paired groups, the upper bounds share the error level, since any group may be highest by chance.
            low = min(_lowest_ratio(own, other, tail, growth) for other in others)
            inverse = max(_lowest_ratio(other, own, tail / len(others), growth) for other in others)
            return min(low, 1.0), 1 / max(inverse, 1.0)

        highest = max(rate.value for rate in rates)
        return Estimate(own.value / highest if highest else 1.0, bounds)


def _lowest_ratio(top: Estimate, bottom: Estimate, tail: float, growth: float) -> float:
    """Give the lower bound on a ratio of two independent rates, from their own bounds (Donner and Zou's MOVER-R)."""
    a, b, low, high = top.value, bottom.value, top.bounds(tail, growth)[0], bottom.bounds(tail, growth)[1]
    # It is the ratio r at which the lower bound on a - r * b is zero.
    constant, square = low * (2 * a - low), high * (2 * b - high)
    return constant / (a * b + math.sqrt(max(0.0, (a * b) ** 2 - constant * square))) if constant > 0 else 0.0
