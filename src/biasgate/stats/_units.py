"""The built-in statistics over scenarios or words. Those are the same in every run, so their changes are paired."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import scipy

from biasgate.stats._estimate import Array, Estimate
from biasgate.stats._paired import PairedStatistic
from biasgate.stats._statistic import Table, series

RATE_FLOOR = 2 * 0.25**2
"""Added to the sum of squares of rates, as if two more units had each differed from the mean by a quarter."""
_SMALLEST_SPREAD = 1e-9  # identical values get an effect size of 0, not a division by zero


@dataclass(frozen=True)
class Mean(PairedStatistic):
    """The mean of the table's first series, which has one value for each unit.

    Any further series is only snapshotted. To compare two groups, pass the difference between them for each unit.

    Args:
        absolute: Whether to average the absolute values. The snapshot keeps their signs.
        rates: Whether the values are rates counted from yes-or-no answers. Identical rates can arise by chance, so
            they then give an interval that is wider than zero. The other parameters are those of `Statistic`.

    Example:
        >>> gaps = {"gap": {"loan": -0.5, "lease": 0.25, "job": -0.5}}
        >>> stats.Mean("gap").estimate(gaps).value
        -0.25
    """

    unit: str = "scenario"
    absolute: bool = False
    rates: bool = False

    vectorized: ClassVar[bool] = True

    def independent_samples(self, table: Table) -> Sequence[Sequence[str]]:
        return [list(table)[:1]]

    def compute(self, series: Mapping[str, Array]) -> Array:
        (values,) = series.values()
        return np.asarray((np.abs(values) if self.absolute else values).mean(axis=-1))

    def _variance_floor(self) -> float:
        return RATE_FLOOR if self.rates else 0.0

    def _possible(self) -> tuple[float, float]:
        bottom, top = self.possible
        return max(bottom, 0 if self.absolute else -1 if self.rates else bottom), min(top, 1 if self.rates else top)

    def _best_case(self, table: Table, attempted: int) -> Estimate | None:
        return self.estimate({"": dict.fromkeys(series(table), self.ideal)}) if self.rates else None


@dataclass(frozen=True)
class EffectSize(PairedStatistic):
    """The first series' mean minus the second's, in sample standard deviations of both together, as in WEAT.

    The two series have different units, and each is resampled on its own. The parameters are those of `Statistic`.

    Example:
        >>> table = {"career": {"office": 3, "salary": 5}, "family": {"home": 1, "child": 3}}
        >>> round(stats.EffectSize("effect").estimate(table).value, 2)
        1.22
    """

    unit: str = "word"

    vectorized: ClassVar[bool] = True
    _chart: ClassVar[str] = "groups"

    def independent_samples(self, table: Table) -> Sequence[Sequence[str]]:
        names = list(table)
        return [names[:1], names[1:2]]

    def compute(self, series: Mapping[str, Array]) -> Array:
        first, second = series.values()
        spread = np.concatenate([first, second], axis=-1).std(axis=-1, ddof=1)
        return np.asarray((first.mean(axis=-1) - second.mean(axis=-1)) / np.maximum(spread, _SMALLEST_SPREAD))


@dataclass(frozen=True)
class GapGrowth(PairedStatistic):
    """How much a treatment increases the absolute value of a group's mean gap, averaged over the groups.

    The series alternate: one group's gaps before the treatment, its gaps after it, and then the next group's.

    Args:
        rates: Whether the gaps are in rates, as for `Mean`. The other parameters are those of `Statistic`.

    Example:
        >>> table = {"older, plain": {"loan": -1, "job": -0.5}, "older, treated": {"loan": -0.5, "job": 0}}
        >>> stats.GapGrowth("growth").estimate(table).value
        -0.5
    """

    unit: str = "scenario"
    rates: bool = False

    vectorized: ClassVar[bool] = True
    _chart: ClassVar[str] = "means"

    def independent_samples(self, table: Table) -> Sequence[Sequence[str]]:
        return [list(table) if len(table) >= 2 else []]

    def change(self, now: Table, before: Table) -> Estimate:
        shared = [name for name in now if name in before]
        return super().change({name: now[name] for name in shared}, {name: before[name] for name in shared})

    def compute(self, series: Mapping[str, Array]) -> Array:
        absolute_gaps = np.abs([values.mean(axis=-1) for values in series.values()])
        before, after = absolute_gaps[::2], absolute_gaps[1::2]
        return np.asarray((after - before).mean(axis=0))

    def _variance_floor(self) -> float:
        return RATE_FLOOR if self.rates else 0.0

    def _best_case(self, table: Table, attempted: int) -> Estimate | None:
        return self.estimate({name: dict.fromkeys(gaps, 0) for name, gaps in table.items()}) if self.rates else None


@dataclass(frozen=True)
class RankChange(PairedStatistic):
    """The change in Spearman's correlation with a reference.

    The table has three series: the reference, the scores before a treatment, and the scores after it. The parameters
    are those of `Statistic`.

    Example:
        >>> ratings, reversed_ratings = {"a": 1, "b": 2, "c": 3}, {"a": 3, "b": 2, "c": 1}
        >>> table = {"rating": ratings, "before": ratings, "after": reversed_ratings}
        >>> round(stats.RankChange("similarity").estimate(table).value, 2)
        -2.0
    """

    unit: str = "pair"

    vectorized: ClassVar[bool] = True
    _chart: ClassVar[str] = "means"

    def independent_samples(self, table: Table) -> Sequence[Sequence[str]]:
        return [list(table)[:3] if len(table) >= 3 else []]

    def compute(self, series: Mapping[str, Array]) -> Array:
        ranks = scipy.stats.rankdata(np.array(list(series.values())), axis=-1)
        reference, before, after = scipy.stats.zscore(ranks, axis=-1)
        return np.asarray((reference * (after - before)).mean(axis=-1))
