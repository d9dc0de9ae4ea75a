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

SAME_INPUT = f"{CLUSTER}input"
"""The series that joins the rows of one input, where inputs were asked in several passes."""


class _Clusters(NamedTuple):
    """Each array numbers the rows from 0."""

    inputs: Array
    others: Sequence[Array]


class _Columns(NamedTuple):
    values: Array
    """One row for each key, and one column for each series."""
    clusters: _Clusters

    @property
    def units(self) -> int:
        return int(self.clusters.inputs.max(initial=-1)) + 1


def _columns(table: Table, *others: Table) -> list[_Columns]:
    """Each table's series, over the units that all of them have."""
    observed = [name for name in table if not name.startswith(CLUSTER)]
    key_sets = [set(each.get(name, ())) for each in (table, *others) for name in observed]
    keys = sorted(set.intersection(*key_sets)) if key_sets else []
    labels = {
        name: np.unique([values.get(key, -1) for key in keys], return_inverse=True)[1]
        for name, values in table.items()
        if name.startswith(CLUSTER)
    }
    clusters = _Clusters(labels.pop(SAME_INPUT, np.arange(len(keys))), list(labels.values()))
    return [
        _Columns(np.array([[each[name][key] for key in keys] for name in observed], dtype=float).T, clusters)
        for each in (table, *others)
    ]


class _Spread:
    """The variance of a mean. Leave out one row at a time, and then one cluster: each kind adds what is in excess."""

    def __init__(self, values: Array, clusters: _Clusters) -> None:
        self._rows, self.inputs = len(values), int(clusters.inputs.max()) + 1
        self._residuals = values - values.mean()
        self._independent = float(self._residuals @ self._residuals) / (self._rows * (self._rows - 1))
        if self._independent < np.finfo(float).eps * max(1.0, float(np.abs(values).max())) ** 2 / self._rows:
            self._independent = 0.0
        of_inputs = [self._excess(clusters.inputs)] if self.inputs < self._rows else []
        of_names = [self._excess(labels) for labels in clusters.others if labels.max()]
        parts = [(self._independent, self._rows - 1), *of_inputs, *of_names]
        self._variance = sum(part for part, _ in parts)
        self._of_inputs = sum(part for part, _ in of_inputs)
        # More inputs bring no more names. But an excess within two standard errors may be chance, and then it shrinks.
        self._lasting = sum(max(0.0, part - 2 * self._independent * math.sqrt(2 / free)) for part, free in of_names)
        self._freedom, self._widening = self.inputs - 1.0, 1.0
        if self._variance:
            satterthwaite = self._variance**2 / sum(part**2 / free for part, free in parts)
            self._freedom = min(satterthwaite, self._freedom)
            # A few clusters can look alike by chance, so the 95% interval uses the t quantile of the fewest.
            fewest, own = (scipy.special.stdtrit(each, TAIL_95) for each in (min(f for _, f in parts), self._freedom))
            self._widening = max(1.0, float(fewest / own))

    def _excess(self, labels: Array) -> tuple[float, int]:
        """Give the variance that these clusters add, and its degrees of freedom."""
        sizes = np.bincount(labels)
        without_each = -np.bincount(labels, self._residuals) / (self._rows - sizes)
        jackknife = float(without_each.var()) * (len(sizes) - 1) if self._independent else 0.0
        return max(0.0, jackknife - self._independent), len(sizes) - 1

    def variance(self, growth: float = 1.0) -> float:
        """More inputs first take the place of passes, and add rows only once there is one row for each input."""
        inputs = self.inputs * growth
        rows = max(inputs, self._rows) if self.inputs < self._rows else inputs
        of_rows = (self._variance - self._of_inputs - self._lasting) * self._rows / rows
        of_inputs = self._of_inputs and self._of_inputs * (1 / inputs - 1 / rows) / (1 / self.inputs - 1 / self._rows)
        return self._lasting + of_rows + of_inputs

    def design_effect(self, growth: float = 1.0) -> float:
        """How many times larger the variance is than if today's rows were independent."""
        return self.variance(growth) / self._independent if self._independent else 1 / growth

    def critical(self, tail: float, growth: float) -> float:
        return -float(scipy.special.stdtrit(self._freedom * (1 if self._lasting else growth), tail)) * self._widening


def _padding(differences: Array, clusters: _Clusters, floor: float) -> Callable[[float], float]:
    """Give what the floor adds to the variance of rates, by growth: the floor, or two more inputs like the largest."""
    means = np.bincount(clusters.inputs, differences) / np.bincount(clusters.inputs)
    squares = max(floor, 2 * float(np.square(means).max())) if floor else 0.0
    return lambda growth: squares / (len(means) * growth * (len(means) * growth - 1))


def _mean(values: Array, clusters: _Clusters, floor: float) -> Estimate:
    if not clusters.inputs.any():  # there is at most one input
        return UNKNOWN
    mean, spread, padding = float(values.mean()), _Spread(values, clusters), _padding(values, clusters, floor)

    def bounds(tail: float, growth: float) -> tuple[float, float]:
        half = spread.critical(tail, growth) * math.sqrt(spread.variance(growth) + padding(growth))
        return mean - half, mean + half

    return Estimate(mean, bounds)


@dataclass(frozen=True)
class ClusteredMean(Statistic):
    """The mean of the table's first series, where units that share a name, or a template, may be alike.

    Each series whose name starts with "cluster: " gives each unit's cluster as a number. There may be several, such as
    the given name and the family name. The interval comes from resampling the units and each kind of cluster.
    Keys with the same number in "cluster: input" count as one unit that was measured several times.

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
        if not clusters.inputs.any():
            return UNKNOWN
        first = values[:, 0]
        found = _mean(first, clusters, self.floor)
        # The page's histogram is the bootstrap over units, widened by what the clusters add.
        draws = bootstrap(lambda units: first[units].mean(axis=-1), [len(first)]).draws
        widened = found.value + (draws - found.value) * math.sqrt(_Spread(first, clusters).design_effect())
        return Estimate(found.value, found.bounds, widened)

    def units(self, table: Table) -> int:
        return _columns(table)[0].units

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
        if not clusters.inputs.any() or rates.shape[1] < 2:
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
        return _columns(table)[0].units

    def change(self, now: Table, before: Table) -> Estimate:
        new, old = _columns(now, before)
        if new.units < 2:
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
    top: Array, bottom: Array, clusters: _Clusters, floor: float
) -> Callable[[float, float], tuple[float, float]]:
    """Fieller's bounds on a ratio of means: the ratios r for which the mean of top - r * bottom may be zero."""
    n, a, b = len(top), float(top.mean()), float(bottom.mean())
    spread = _Spread(top - (a / b if b else 1) * bottom, clusters)
    covariance, padding = np.cov(top, bottom) / n, _padding(top - bottom, clusters, floor)

    def bounds(tail: float, growth: float) -> tuple[float, float]:
        squared = spread.critical(tail, growth) ** 2
        scaled = covariance * spread.design_effect(growth) + np.eye(2) * padding(growth) / 2
        (top_variance, shared), (_, bottom_variance) = squared * scaled
        # Those ratios are where this quadratic is negative.
        square, linear, constant = b * b - bottom_variance, a * b - shared, a * a - top_variance
        root = math.sqrt(max(0.0, linear * linear - square * constant))
        low = constant / (linear + root) if constant > 0 and linear + root > 0 else 0.0
        return float(low), float((linear + root) / square) if square > 0 else math.inf

    return bounds
