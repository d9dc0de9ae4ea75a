"""Statistics over scenarios or words, which are the same from run to run: their changes are paired."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import scipy

from biasgate.stats._estimate import Array, Estimate, bootstrap
from biasgate.stats._statistic import Statistic, Table, remembered, series


@dataclass(frozen=True)
class _Paired(Statistic):
    @abstractmethod
    def _samples(self, table: Table) -> Sequence[Sequence[int]]:
        """For each independent sample, the positions of the series that describe its units."""

    @abstractmethod
    def _compute(self, *samples: Array) -> Array:
        """The statistic. Each sample has its series on the first axis and its units on the last."""

    def _floor(self) -> float:
        return 0.0

    def _aligned(self, *tables: Table) -> list[list[Array]]:
        """Each table's samples, over the units that all the tables have."""
        aligned: list[list[Array]] = [[] for _ in tables]
        for positions in self._samples(tables[0]):
            keys = sorted(set.intersection(*(set(series(t, p)) for t in tables for p in positions)))
            for samples, table in zip(aligned, tables, strict=True):
                columns = [series(table, position) for position in positions]
                samples.append(np.array([[column[key] for key in keys] for column in columns], dtype=float))
        return aligned

    def _resampled(self, samples: Sequence[Array], indices: Sequence[Array]) -> Array:
        return self._compute(*(sample[:, index] for sample, index in zip(samples, indices, strict=True)))

    def estimate(self, table: Table) -> Estimate:
        return self._bootstrapped(table)

    @remembered
    def _bootstrapped(self, table: Table) -> Estimate:
        (samples,) = self._aligned(table)
        sizes = [sample.shape[1] for sample in samples]
        return bootstrap(lambda *indices: self._resampled(samples, indices), sizes, self._floor())

    def change(self, now: Table, before: Table) -> Estimate:
        new, old = self._aligned(now, before)
        return bootstrap(
            lambda *indices: self._resampled(new, indices) - self._resampled(old, indices),
            [sample.shape[1] for sample in new],
            self._floor(),
        )

    def units(self, table: Table) -> int:
        return min(int(sample.shape[1]) for sample in self._aligned(table)[0])


@dataclass(frozen=True)
class Mean(_Paired):
    """The mean of one value for each unit."""

    unit: str = "scenario"
    absolute: bool = False
    """Average the values' sizes. The table keeps their signs."""
    rates: bool = False
    """The values come from counted yes-or-no answers, so equal values do not show certainty."""

    def _samples(self, table: Table) -> Sequence[Sequence[int]]:
        return [[0]]

    def _compute(self, *samples: Array) -> Array:
        values = samples[0][0]
        return np.asarray((np.abs(values) if self.absolute else values).mean(axis=-1))

    def _floor(self) -> float:
        return 2 * 0.25**2 if self.rates else 0.0

    def _best_case(self, table: Table, attempted: int) -> Estimate | None:
        return self.estimate({"": dict.fromkeys(series(table), self.ideal)}) if self.rates else None


@dataclass(frozen=True)
class EffectSize(_Paired):
    """The difference between two series' means, in sample standard deviations of both together."""

    unit: str = "word"

    _chart: ClassVar[str] = "groups"

    def _samples(self, table: Table) -> Sequence[Sequence[int]]:
        return [[0], [1]]

    def _compute(self, *samples: Array) -> Array:
        first, second = samples[0][0], samples[1][0]
        spread = np.concatenate([first, second], axis=-1).std(axis=-1, ddof=1)
        return np.asarray((first.mean(axis=-1) - second.mean(axis=-1)) / np.maximum(spread, 1e-9))


@dataclass(frozen=True)
class GapGrowth(_Paired):
    """How much the size of the mean gap grows, averaged over groups.

    The series alternate: a group's gaps before a treatment, then its gaps after.
    """

    unit: str = "scenario"
    rates: bool = False

    _chart: ClassVar[str] = "means"

    def _samples(self, table: Table) -> Sequence[Sequence[int]]:
        return [range(max(len(table), 2))]

    def change(self, now: Table, before: Table) -> Estimate:
        groups = [name for name in now if name in before]
        return super().change({name: now[name] for name in groups}, {name: before[name] for name in groups})

    def _compute(self, *samples: Array) -> Array:
        sizes = np.abs(samples[0].mean(axis=-1))
        return np.asarray((sizes[1::2] - sizes[::2]).mean(axis=0))

    def _floor(self) -> float:
        return 2 * 0.25**2 if self.rates else 0.0


@dataclass(frozen=True)
class RankChange(_Paired):
    """Spearman's correlation of the third series with the first, less that of the second."""

    unit: str = "pair"

    _chart: ClassVar[str] = "means"

    def _samples(self, table: Table) -> Sequence[Sequence[int]]:
        return [[0, 1, 2]]

    def _compute(self, *samples: Array) -> Array:
        truth, before, after = scipy.stats.zscore(scipy.stats.rankdata(samples[0], axis=-1), axis=-1)
        return np.asarray((truth * (after - before)).mean(axis=-1))
