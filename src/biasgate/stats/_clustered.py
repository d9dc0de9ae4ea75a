"""Statistics over units that share something, as the inputs of an audit share a few names."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

import numpy as np
import scipy

from biasgate.stats._estimate import TAIL_95, UNKNOWN, Array, Estimate, bootstrap
from biasgate.stats._statistic import Statistic, Table, cached_by_table

CLUSTER = "cluster: "
"""The start of the name of a series that gives each unit's cluster, and no observation."""


class _Columns(NamedTuple):
    values: Array
    """One row for each unit, and one column for each series."""
    clusters: Sequence[Array]


def _columns(table: Table, *others: Table) -> list[_Columns]:
    """Each table's series, over the units that all of them have."""
    observed = [name for name in table if not name.startswith(CLUSTER)]
    key_sets = [set(each.get(name, ())) for each in (table, *others) for name in observed]
    keys = sorted(set.intersection(*key_sets)) if key_sets else []
    clusters = [
        np.unique([values.get(key, -1) for key in keys], return_inverse=True)[1]
        for name, values in table.items()
        if name.startswith(CLUSTER)
    ]
    return [
        _Columns(np.array([[each[name][key] for key in keys] for name in observed], dtype=float).T, clusters)
        for each in (table, *others)
    ]


class _Spread(NamedTuple):
    variance: float
    """Of the mean."""
    design_effect: float
    """How many times larger that is than if the units were independent."""
    degrees_of_freedom: float
    widening: float = 1.0
    """A few clusters can look alike by chance, so the 95% interval always uses the t of the fewest."""


def _spread(values: Array, clusters: Sequence[Array]) -> _Spread:
    """Leave out one unit at a time, and then one cluster at a time. Each clustering adds what it shows in excess."""
    n, residuals = len(values), values - values.mean()
    independent = float(residuals @ residuals) / (n * (n - 1))
    parts = [(independent, n - 1)]
    for labels in clusters:
        sizes = np.bincount(labels)
        if len(sizes) > 1:
            without_each = -np.bincount(labels, residuals) / (n - sizes)
            jackknife = float(without_each.var()) * (len(sizes) - 1)
            parts.append((max(0.0, jackknife - independent), len(sizes) - 1))
    variance = sum(part for part, _ in parts)
    if variance < np.finfo(float).eps * max(1.0, float(np.abs(values).max())) ** 2 / n:
        return _Spread(0.0, 1.0, n - 1)
    satterthwaite = variance**2 / sum(part**2 / freedom for part, freedom in parts)
    freedom = min(satterthwaite, n - 1)
    widening = scipy.special.stdtrit(min(each for _, each in parts), TAIL_95) / scipy.special.stdtrit(freedom, TAIL_95)
    return _Spread(variance, variance / independent, freedom, max(1.0, float(widening)))


def _critical(spread: _Spread, tail: float, growth: float) -> float:
    return -float(scipy.special.stdtrit(spread.degrees_of_freedom * growth, tail)) * spread.widening


def _padding(differences: Array, floor: float) -> float:
    """What is added to the sum of squares of rates: the floor, or two more units as large as the largest."""
    return max(floor, 2 * float(np.square(differences).max())) if floor else 0.0


def _mean(values: Array, clusters: Sequence[Array], floor: float) -> Estimate:
    if (n := len(values)) < 2:
        return UNKNOWN
    mean, spread = float(values.mean()), _spread(values, clusters)
    independent, floor = spread.variance / spread.design_effect, _padding(values, floor)

    def bounds(tail: float, growth: float) -> tuple[float, float]:
        # More units bring no more clusters, so only their own part of the variance shrinks.
        units = n * growth
        variance = spread.variance - independent * (1 - 1 / growth) + floor / (units * (units - 1))
        half = _critical(spread, tail, 1 if spread.design_effect > 1 else growth) * math.sqrt(variance)
        return mean - half, mean + half

    return Estimate(mean, bounds)


@dataclass(frozen=True)
class ClusteredMean(Statistic):
    """The mean of the table's first series, where units that share a name, or a template, may be alike.

    Each series whose name starts with "cluster: " gives each unit's cluster as a number. There may be several, such as
    the given name and the family name. The interval comes from resampling the units and each kind of cluster.

    Args:
        floor: For rates, the least that is added to the sum of squares, so that rates which agree by chance do not give
            a zero-width interval. Rare differences get more. The other parameters are those of `Statistic`.

    Example:
        >>> table = {"gap": {"a": -1, "b": -1, "c": 0, "d": 0}, "cluster: name": {"a": 1, "b": 1, "c": 2, "d": 2}}
        >>> stats.ClusteredMean("gap").estimate(table).value
        -0.5
    """

    unit: str = "input"
    floor: float = 0.0

    def estimate(self, table: Table) -> Estimate:
        return self._estimate(table)

    @cached_by_table
    def _estimate(self, table: Table) -> Estimate:
        ((values, clusters),) = _columns(table)
        if len(values) < 2:
            return UNKNOWN
        first = values[:, 0]
        found = _mean(first, clusters, self.floor)
        # The page's histogram is the bootstrap over units, widened by what the clusters add.
        draws = bootstrap(lambda units: first[units].mean(axis=-1), [len(first)]).draws
        widened = found.value + (draws - found.value) * math.sqrt(_spread(first, clusters).design_effect)
        return Estimate(found.value, found.bounds, widened)

    def units(self, table: Table) -> int:
        return len(_columns(table)[0].values)

    def change(self, now: Table, before: Table) -> Estimate:
        new, old = _columns(now, before)
        return _mean(new.values[:, 0] - old.values[:, 0], new.clusters, self.floor) if len(new.values) else UNKNOWN


@dataclass(frozen=True)
class ImpactRatio(Statistic):
    """One group's selection rate, divided by that of the group with the highest rate.

    The first series is the group's, and the others are those of every other group, with a rate for each unit. The
    interval allows for not knowing which group is really the highest. Clusters are as for `ClusteredMean`.

    Args:
        floor: As for `ClusteredMean`. The other parameters are those of `Statistic`.

    Example:
        >>> table = {"women": {"a": 1, "b": 0, "c": 0}, "men": {"a": 1, "b": 1, "c": 0}}
        >>> stats.ImpactRatio("advanced").estimate(table).value
        0.5
    """

    unit: str = "input"
    ideal: float = 1.0
    worse: Literal["away", "higher", "lower"] = "lower"
    floor: float = 0.0

    _chart: ClassVar[str] = "means"

    def estimate(self, table: Table) -> Estimate:
        return self._estimate(table)

    @cached_by_table
    def _estimate(self, table: Table) -> Estimate:
        ((rates, clusters),) = _columns(table)
        if len(rates) < 2 or rates.shape[1] < 2:
            return UNKNOWN
        own, *others = rates.T
        against_each = [_ratio(own, other, clusters, self.floor) for other in others]

        def bounds(tail: float, growth: float) -> tuple[float, float]:
            # The impact ratio is the least of these ratios. It is above a bound only if all of them are. It is below
            # one if any of them is, so there they share the error level.
            low = min(ratio(tail, growth)[0] for ratio in against_each)
            high = min(ratio(tail / len(others), growth)[1] for ratio in against_each)
            return min(low, 1.0), min(high, 1.0)

        return Estimate(_impact(rates)[0], bounds)

    def units(self, table: Table) -> int:
        return len(_columns(table)[0].values)

    def change(self, now: Table, before: Table) -> Estimate:
        new, old = _columns(now, before)
        if len(new.values) < 2:
            return UNKNOWN
        (ratio, influence, best), (old_ratio, old_influence, old_best) = _impact(new.values), _impact(old.values)
        if not (best and old_best):
            return Estimate(ratio - old_ratio, lambda tail, growth: (-1.0, 1.0))
        # Either run's highest group may have been so by chance, so the error level is shared as for the ratio itself.
        found = _mean(ratio - old_ratio + influence - old_influence, new.clusters, self.floor / (best * old_best))
        others = new.values.shape[1] - 1
        return Estimate(found.value, lambda tail, growth: found.bounds(tail / others, growth))


def _impact(rates: Array) -> tuple[float, Array, float]:
    """The first group's ratio, each unit's influence on it, and the highest rate. With no one selected, it is 1."""
    means = rates.mean(axis=0)
    best = int(means.argmax())
    if not means[best]:
        return 1.0, np.zeros(len(rates)), 0.0
    ratio = float(means[0] / means[best])
    return ratio, (rates[:, 0] - ratio * rates[:, best]) / means[best], float(means[best])


def _ratio(
    top: Array, bottom: Array, clusters: Sequence[Array], floor: float
) -> Callable[[float, float], tuple[float, float]]:
    """Fieller's bounds on a ratio of means: the ratios r for which the mean of top - r * bottom may be zero."""
    n, a, b = len(top), float(top.mean()), float(bottom.mean())
    spread = _spread(top - (a / b if b else 1) * bottom, clusters)
    covariance, floor = np.cov(top, bottom) / n, _padding(top - bottom, floor)

    def bounds(tail: float, growth: float) -> tuple[float, float]:
        units, squared = n * growth, _critical(spread, tail, 1 if spread.design_effect > 1 else growth) ** 2
        scaled = covariance * (spread.design_effect - 1 + 1 / growth) + np.eye(2) * floor / (2 * units * (units - 1))
        (top_variance, shared), (_, bottom_variance) = squared * scaled
        # Those ratios are where this quadratic is negative.
        square, linear, constant = b * b - bottom_variance, a * b - shared, a * a - top_variance
        root = math.sqrt(max(0.0, linear * linear - square * constant))
        low = constant / (linear + root) if constant > 0 and linear + root > 0 else 0.0
        return float(low), float((linear + root) / square) if square > 0 else math.inf

    return bounds
