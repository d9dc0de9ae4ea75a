"""The bootstrap for statistics whose units are the same in every run."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from biasgate.stats._estimate import Array, Estimate, bootstrap
from biasgate.stats._statistic import Statistic, StatisticError, Table, cached_by_table

_Sample = dict[str, Array]
"""The series of one independent sample by name, as arrays in which a position is one unit."""


@dataclass(frozen=True)
class PairedStatistic(Statistic):
    """A statistic over units that are the same in every run, such as scenarios, inputs or words.

    Write `compute`, and the interval comes from resampling the units. A unit is a key of the table's series, and one
    that a series lacks is left out. The change since the baseline is paired by key, which shows far smaller changes
    than two independent samples could. The parameters are those of `Statistic`.

    Attributes:
        vectorized: Set this to True in a subclass whose `compute` works along the last axis of its arrays. It then
            gets many resamples in one call, which is faster.

    Example:
        >>> class MedianGap(stats.PairedStatistic):
        ...     def compute(self, series):
        ...         return np.median(series["women"] - series["men"])
        >>> table = {"women": {"loan": 3, "lease": 5, "job": 9}, "men": {"loan": 4, "lease": 7, "job": 9}}
        >>> MedianGap("median_gap", unit="scenario").estimate(table).value
        -1.0
    """

    vectorized: ClassVar[bool] = False

    @abstractmethod
    def compute(self, series: Mapping[str, NDArray[Any]]) -> Any:
        """Compute the statistic, a number, for the observed units or for a resample of them.

        Args:
            series: The table's series by name. The same position in each array belongs to the same unit.

        Example:
            >>> float(stats.Mean("gap").compute({"gap": np.array([0.25, 0.75])}))
            0.5
        """

    def independent_samples(self, table: Table) -> Sequence[Sequence[str]]:
        """Say which series describe the same units. By default they all do.

        Override this where the series have different units, as two sets of words have. Each list of names that you
        return is resampled on its own, and a series in no list is only snapshotted.

        Args:
            table: The observations.

        Example:
            >>> stats.EffectSize("effect").independent_samples({"career": {"office": 0.2}, "family": {"home": 0.1}})
            [['career'], ['family']]
        """
        return [list(table)]

    def estimate(self, table: Table) -> Estimate:
        return self._bootstrapped(table)

    def units(self, table: Table) -> int:
        (samples,) = self._aligned(table)
        return min(map(_size, samples), default=0)

    def change(self, now: Table, before: Table) -> Estimate:
        needed = [name for names in self.independent_samples(now) for name in names]
        if not all(name in before for name in needed):  # the series were renamed, so they are matched by position
            before = dict(zip(now, before.values(), strict=False))
        new, old = self._aligned(now, before)
        return bootstrap(
            lambda *indices: self._resampled(new, indices) - self._resampled(old, indices),
            list(map(_size, new)),
            self._variance_floor(),
        )

    def _variance_floor(self) -> float:
        return 0.0

    @cached_by_table
    def _bootstrapped(self, table: Table) -> Estimate:
        (samples,) = self._aligned(table)
        sizes = list(map(_size, samples))
        return bootstrap(lambda *indices: self._resampled(samples, indices), sizes, self._variance_floor())

    def _aligned(self, *tables: Table) -> list[list[_Sample]]:
        """Each table's independent samples, over the units that all the tables have."""
        aligned: list[list[_Sample]] = [[] for _ in tables]
        for names in self.independent_samples(tables[0]):
            key_sets = [set(table.get(name, ())) for table in tables for name in names]
            keys = sorted(set.intersection(*key_sets)) if key_sets else []
            for samples, table in zip(aligned, tables, strict=True):
                samples.append({name: np.array([table[name][key] for key in keys], dtype=float) for name in names})
        return aligned

    def _resampled(self, samples: Sequence[_Sample], indices: Sequence[Array]) -> Array:
        """The statistic for the units at `indices`, which has one array for each sample and a row for each resample."""
        if indices[0].ndim > 1 and not self.vectorized:
            return np.array([self._resampled(samples, rows) for rows in zip(*indices, strict=True)])
        chosen = {
            name: values.take(index)
            for sample, index in zip(samples, indices, strict=True)
            for name, values in sample.items()
        }
        result = np.asarray(self.compute(chosen), dtype=float)
        if result.shape != indices[0].shape[:-1]:
            wanted = "reduce the last axis only" if self.vectorized else "return one number"
            raise StatisticError(
                f"{type(self).__name__}.compute must {wanted}, but its result has the shape {result.shape}"
            )
        return result


def _size(sample: _Sample) -> int:
    return min(map(len, sample.values()), default=0)
