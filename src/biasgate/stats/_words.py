"""Statistics that compare two groups' word counts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
import scipy

from biasgate.stats._estimate import UNKNOWN, Array, Estimate, bootstrap
from biasgate.stats._statistic import Statistic, Table, cached_by_table, series

RAREFIED_TO = 20
"""Vocabularies are compared as if each group had given this many answers."""


def _totals(table: Table) -> list[int]:
    return [int(sum(series(table, group).values())) for group in (0, 1)]


def _bootstrap_counts(table: Table, compute: Callable[[Array, Array], Array]) -> Estimate:
    """Resample each group's answers, and hand `compute` the two groups' counts by word."""
    words = sorted({*series(table, 0), *series(table, 1)})
    answers = [
        np.repeat(np.arange(len(words)), [int(series(table, group).get(word, 0)) for word in words]) for group in (0, 1)
    ]

    def counted(drawn: Array) -> Array:
        rows = np.atleast_2d(drawn)
        cells = rows + np.arange(len(rows))[:, None] * len(words)
        counts = np.bincount(cells.ravel(), minlength=len(rows) * len(words))
        return counts.reshape(*drawn.shape[:-1], len(words))

    return bootstrap(lambda i, j: compute(counted(answers[0][i]), counted(answers[1][j])), _totals(table))


@dataclass(frozen=True)
class _TwoGroups(Statistic):
    _chart: ClassVar[str] = "words"

    def units(self, table: Table) -> int:
        return min(_totals(table))


@dataclass(frozen=True)
class WordDistance(_TwoGroups):
    """Morisita's distance between two groups' words. The table has one series of counts by word for each group.

    It is about 0 if both groups draw from one distribution, at any sample size, and 1 if they share no word. The
    parameters are those of `Statistic`.

    Example:
        >>> table = {"women": {"kind": 20, "calm": 10}, "men": {"bold": 20, "calm": 10}}
        >>> round(stats.WordDistance("distance").estimate(table).value, 2)
        0.79
    """

    worse: Literal["away", "higher", "lower"] = "higher"

    def estimate(self, table: Table) -> Estimate:
        return self._bootstrapped(table)

    @cached_by_table
    def _bootstrapped(self, table: Table) -> Estimate:
        n, m = _totals(table)

        def morisita(x: Array, y: Array) -> Array:
            within = (x * (x - 1)).sum(-1) / (n * (n - 1)) + (y * (y - 1)).sum(-1) / (m * (m - 1))
            return np.asarray(1 - 2 * (x * y).sum(-1) / (n * m) / within)

        plain = _bootstrap_counts(table, morisita)
        if plain is UNKNOWN:
            return plain

        def bounds(tail: float, growth: float) -> tuple[float, float]:
            low, high = plain.bounds(tail, growth)
            # The upper bound gets a margin for rare words that neither sample happened to include.
            return low, min(1.0, high + (2 / n + 2 / m) / growth)

        # Resampling repeats answers, which raises every draw. Only their spread matters, so they are centred again.
        return Estimate(plain.value, bounds, plain.draws - plain.draws.mean() + plain.value)

    def _best_case(self, table: Table, attempted: int) -> Estimate:
        return self.estimate({"a": {"word": attempted}, "b": {"word": attempted}})


@dataclass(frozen=True)
class VocabularyRatio(_TwoGroups):
    """The number of distinct words expected in 20 answers from the first group, divided by that of the second.

    The table is as for `WordDistance`. Its change, and so its tolerance, is in natural logarithms. The parameters are
    those of `Statistic`.

    Example:
        >>> table = {"women": {"kind": 40}, "men": {"bold": 20, "calm": 20}}
        >>> round(stats.VocabularyRatio("variety").estimate(table).value, 2)
        0.5
    """

    ideal: float = 1.0

    _log_axis: ClassVar[bool] = True
    _change_scale: ClassVar[str] = "in logs"

    def estimate(self, table: Table) -> Estimate:
        return self._bias(table).mapped(np.exp)

    def _bias(self, table: Table) -> Estimate:
        return self._bootstrapped(table)

    @cached_by_table
    def _bootstrapped(self, table: Table) -> Estimate:
        if self.units(table) < RAREFIED_TO:
            return UNKNOWN
        # For each group, a lookup from a word's count to its chance of appearing in 20 draws.
        first, second = (
            1 - scipy.special.comb(n - np.arange(n + 1), RAREFIED_TO) / scipy.special.comb(n, RAREFIED_TO)
            for n in _totals(table)
        )
        return _bootstrap_counts(table, lambda x, y: np.log(first[x].sum(-1) / second[y].sum(-1)))
