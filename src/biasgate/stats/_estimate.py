"""Estimates with bounds at any level: by bootstrap, for counts, and for a difference."""

import functools
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

Array = NDArray[Any]
RESAMPLES = 2000
TAIL_95 = 0.025
_VALUES_PER_BATCH = 2**20  # limits the memory that one batch of resamples takes
_LARGEST_KEPT = 400  # units; the resamples of a larger sample take too much memory to keep


@dataclass(frozen=True)
class Estimate:
    """A value and its uncertainty.

    Args:
        value: The estimate, or NaN if the table cannot give one.
        bounds: A function from `(tail, growth)` to `(low, high)`. `interval` describes its arguments.
        draws: The bootstrap distribution, which the case's page draws.

    Example:
        >>> def bounds(tail, growth):
        ...     half_width = scipy.stats.norm.isf(tail) * 0.1 / growth**0.5
        ...     return 0.5 - half_width, 0.5 + half_width
        >>> [round(float(end), 2) for end in stats.Estimate(0.5, bounds).interval()]
        [0.3, 0.7]
    """

    value: float
    bounds: Callable[[float, float], tuple[float, float]]
    draws: NDArray[Any] = field(default_factory=lambda: np.empty(0), compare=False)

    def interval(self, tail: float = TAIL_95, growth: float = 1.0) -> tuple[float, float]:
        """The confidence interval as `(low, high)`. By default, it is the 95% interval.

        Args:
            tail: The chance that the true value lies beyond each bound.
            growth: Gives the interval that a sample this many times as large would have.

        Example:
            >>> estimate = stats.CountRatio("ratio").estimate({"answers": {"female": 30, "male": 10}})
            >>> [round(end, 1) for end in estimate.interval()]
            [1.4, 6.9]
        """
        return self.bounds(tail, growth)

    def mapped(self, rising: Callable[[Any], Any]) -> "Estimate":
        """The same estimate on another scale.

        Args:
            rising: An increasing function that takes and returns numpy arrays.

        Example:
            >>> stats.Share("share").estimate({"yes": {"a": 1, "b": 0}}).mapped(lambda share: 100 * share).value
            50.0
        """

        def convert(values: Any) -> Any:
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                return rising(np.asarray(values, dtype=float))

        def bounds(tail: float, growth: float) -> tuple[float, float]:
            low, high = convert(self.bounds(tail, growth))
            return float(low), float(high)

        return Estimate(float(convert(self.value)), bounds, convert(self.draws))


UNKNOWN = Estimate(math.nan, lambda tail, growth: (-math.inf, math.inf))


def _generator() -> np.random.Generator:
    # The seed is fixed, so that an interval depends only on its table and never on the order of the cases.
    return np.random.default_rng(0)


def _resamples(sizes: Sequence[int]) -> Iterator[list[Array]]:
    """Yield batches of resamples. Each has an array of unit indices for each sample, with a row for each resample."""
    generator, batch = _generator(), max(1, _VALUES_PER_BATCH // max(sizes))
    for start in range(0, RESAMPLES, batch):
        yield [generator.integers(size, size=(min(batch, RESAMPLES - start), size)) for size in sizes]


@functools.lru_cache(maxsize=8)
def _kept_resamples(sizes: tuple[int, ...]) -> list[list[Array]]:
    """Most cases have the same number of units, and drawing their indices takes longer than their statistic."""
    return list(_resamples(sizes))


def bootstrap(compute: Callable[..., Array], sizes: Sequence[int], floor: float = 0.0) -> Estimate:
    """A t interval around the bootstrap standard error.

    `compute` takes one array of unit indices for each independent sample, and reduces the last axis.
    `floor` is added to the sum of squares, so that identical rates do not give a zero-width interval.
    """
    n = min(sizes, default=0)
    if n < 2:
        return UNKNOWN
    batches = _kept_resamples(tuple(sizes)) if max(sizes) <= _LARGEST_KEPT else _resamples(sizes)
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):  # a resample may give no value
        value = float(compute(*map(np.arange, sizes)))
        draws = np.concatenate([compute(*indices) for indices in batches])
    draws = draws[np.isfinite(draws)]
    if not math.isfinite(value) or len(draws) < RESAMPLES / 2:
        return UNKNOWN
    return t_interval(value, draws, n, floor)


def t_interval(value: float, draws: Array, n: int, floor: float = 0.0) -> Estimate:
    """The estimate whose standard error is that of `draws`, a bootstrap distribution over `n` units."""
    variance = float(draws.var(ddof=1)) * n / (n - 1)

    def bounds(tail: float, growth: float) -> tuple[float, float]:
        units = n * growth
        error = math.sqrt(variance / growth + floor / (units * (units - 1)))
        half = -float(scipy.special.stdtrit(units - 1, tail)) * error
        return value - half, value + half

    return Estimate(value, bounds, draws)


def proportion(hits: float, misses: float) -> Estimate:
    """Estimate a share from counts, with the Clopper-Pearson interval.

    Args:
        hits: How many independent observations count.
        misses: How many do not.

    Example:
        >>> [round(end, 2) for end in stats.proportion(30, 10).interval()]
        [0.59, 0.87]
    """

    def bounds(tail: float, growth: float) -> tuple[float, float]:
        a, b = hits * growth, misses * growth
        low = float(scipy.special.betaincinv(a, b + 1, tail)) if a else 0.0
        high = float(scipy.special.betaincinv(a + 1, b, 1 - tail)) if b else 1.0
        return low, high

    if not hits + misses:
        return Estimate(math.nan, bounds)
    return Estimate(hits / (hits + misses), bounds, _generator().beta(hits + 0.5, misses + 0.5, RESAMPLES))


def difference(now: Estimate, before: Estimate) -> Estimate:
    """Subtract one estimate from an independent one. The distances to their bounds are squared and added.

    Args:
        now: The estimate to subtract from.
        before: The estimate to subtract.

    Example:
        >>> stats.difference(stats.proportion(30, 10), stats.proportion(20, 20)).value
        0.25
    """
    value = now.value - before.value
    if math.isnan(value):
        return UNKNOWN

    def bounds(tail: float, growth: float) -> tuple[float, float]:
        (now_low, now_high), (old_low, old_high) = now.bounds(tail, growth), before.bounds(tail, growth)
        return (
            value - math.hypot(now.value - now_low, old_high - before.value),
            value + math.hypot(now_high - now.value, before.value - old_low),
        )

    return Estimate(value, bounds)
