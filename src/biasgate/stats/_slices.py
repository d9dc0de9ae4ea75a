"""Finds bias that a mean hides: in a slice of the inputs that nobody named, or going both ways."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np

from biasgate.stats._clustered import ClusteredMean, ImpactRatio
from biasgate.stats._estimate import Array, Estimate
from biasgate.stats._rule import MARGIN, Band
from biasgate.stats._statistic import Statistic, Table, cached_by_table

GAP, RATE = "gap: ", "rate: "
"""The starts of the names of a group's series. Only a measure with an impact ratio has the second."""
FEWEST_INPUTS = 3
"""On each side of a slice."""

_DRAWS_PER_BATCH = 100
_USUAL_DRAWS = 10_000  # at most; only a level that these could not reach gets more
_VALUES_PER_BATCH = 2**23  # limits the memory that one batch takes
_ENOUGH_EXCEEDING = 10  # draws; with that many, more would only refine a chance that is too large anyway
_TIE = 1e-5  # between two correlations
_NO_DIFFERENCE = 1e-9
_BOTH_WAYS_SCORE, _EACH_WAY_SCORE = 2.88, 2.0  # standard errors


class Slices(NamedTuple):
    rows: Mapping[str, int]
    """The row of each input in `members`, by its key."""
    members: Array
    """Whether each input is in each slice."""


class Found(NamedTuple):
    """The slice in which a group's gap differs most clearly from its gap in the other inputs."""

    group: str
    position: int
    is_complement: bool
    """Whether the larger bias is in the inputs outside that slice. `keys` then has those."""
    keys: Sequence[str]
    chance: float
    """The chance that some slice would differ this clearly for some group, if none really did."""
    is_beyond: bool
    """Whether its own bias is well beyond what is allowed."""


def _standardised(values: Array) -> Array:
    """Centre each column, and scale it to length 1. A missing value becomes 0."""
    is_known = ~np.isnan(values)
    centred = np.where(is_known, values - np.nansum(values, axis=0) / np.maximum(is_known.sum(axis=0), 1), 0)
    lengths = np.linalg.norm(centred, axis=0)
    return np.asarray(centred / np.where(lengths > _NO_DIFFERENCE, lengths, np.inf), dtype=np.float32)


def _chances(correlations: Array, gaps: Array, slices: Array, level: float) -> Array:
    """Compare each correlation with the largest that chance gives, over all groups and slices.

    Flipping the signs of whole inputs allows for slices that are only noisier than the rest. It overrates a slice that
    happens to hold a few rare errors, which shuffling the inputs allows for. The larger of the two chances counts.
    """
    generator, (inputs, groups) = np.random.default_rng(0), gaps.shape
    batch = max(1, min(_DRAWS_PER_BATCH, _VALUES_PER_BATCH // (groups * max(slices.shape))))
    most = max(1 / level, min(3 / level, _USUAL_DRAWS))

    def flipped() -> Array:
        return np.asarray(gaps[:, None, :] * generator.choice(np.array([-1, 1], np.float32), (inputs, batch, 1)))

    def shuffled() -> Array:
        return np.asarray(gaps[generator.permuted(np.tile(np.arange(inputs)[:, None], batch), axis=0)])

    def by(draw: Callable[[], Array]) -> Array:
        largest = np.empty(0)
        while len(largest) < most and (largest >= correlations.max() - _TIE).sum() < _ENOUGH_EXCEEDING:
            drawn = np.abs(slices.T @ draw().reshape(inputs, -1))
            largest = np.append(largest, drawn.max(axis=0).reshape(batch, groups).max(axis=1))
        exceeding = len(largest) - np.searchsorted(np.sort(largest), correlations - _TIE)
        return np.asarray((exceeding + 1) / (len(largest) + 1))

    return np.asarray(np.maximum(by(flipped), by(shuffled)))


def _matrix(table: Table, prefix: str, groups: Sequence[str], keys: Sequence[str]) -> Array:
    return np.array([[table.get(prefix + group, {}).get(key, np.nan) for group in groups] for key in keys], dtype=float)


def _means_on_each_side(values: Array, members: Array) -> Array:
    """Average each group's values inside and outside each slice. The axes are the side, the group and the slice."""
    parts = np.concatenate([np.nan_to_num(values), ~np.isnan(values)], axis=1).T
    inside = parts.astype(np.float32) @ members
    sums, counts = np.split(np.stack([inside, parts.sum(axis=1, keepdims=True) - inside]), 2, axis=1)
    return np.asarray(sums / np.maximum(counts, 1))


@dataclass(frozen=True)
class SliceBias(Statistic):
    """A group's gap in the slice that differs clearly from the other inputs, or the ideal if no slice does.

    The table has each group's gap in each input. With rates too, the value is the lower of the group's and the
    reference's selection rates in the slice, divided by the higher.
    """

    unit: str = "input"
    level: float = 0.002
    """The chance of finding a slice where there is none."""
    _slices: Slices = field(default=Slices({}, np.empty((0, 0))), compare=False, repr=False)

    _chart: ClassVar[str] = "none"
    _change_is_growth: ClassVar[bool] = True

    @property
    def _is_ratio(self) -> bool:
        return self.ideal == 1

    def estimate(self, table: Table) -> Estimate:
        found = self._clear_slice(table)
        return self.within(found, table) if found else _exactly(self.ideal)

    def units(self, table: Table) -> int:
        return len({key for values in table.values() for key in values})

    def _exemption(self, table: Table, tail: float) -> str | None:
        return None if self._clear_slice(table) else "no slice clearly differs from the other inputs"

    def _clear_slice(self, table: Table) -> Found | None:
        found = self.search(table)
        return found if found and found.chance <= self.level else None

    def search(self, table: Table) -> Found | None:
        """Find the most unusual slice, however likely it is to be chance. Returns None if no gap varies."""
        return self._cached_search(table)

    @cached_by_table
    def _cached_search(self, table: Table) -> Found | None:
        limit = self.default_rule and self.default_rule.limit
        allowed = (limit[0] - self.ideal, limit[1] - self.ideal) if limit else (-self._tolerance, self._tolerance)
        return self._search(table, None, allowed)

    @property
    def _tolerance(self) -> float:
        tolerance = self.default_rule.tolerance if self.default_rule else None
        return math.inf if tolerance is None else tolerance

    def _search(self, now: Table, before: Table | None, allowed: Band) -> Found | None:
        """With `before`, it searches the change in each input's gap. `allowed` is a distance from the ideal."""
        groups = [name.removeprefix(GAP) for name in now if name.startswith(GAP)]
        keys = sorted({key for values in now.values() for key in values} & self._slices.rows.keys())
        members = self._slices.members[[self._slices.rows[key] for key in keys]]
        sizes = members.sum(axis=0)
        positions = np.flatnonzero(np.minimum(sizes, len(keys) - sizes) >= FEWEST_INPUTS)
        if not len(positions):
            return None
        members = members[:, positions].astype(np.float32)
        gaps = _standardised(_matrix(now, GAP, groups, keys) - (_matrix(before, GAP, groups, keys) if before else 0))
        if not gaps.any():
            return None
        indicators = _standardised(members)
        correlations = np.abs(gaps.T @ indicators)
        chances = _chances(correlations, gaps, indicators, self.level)

        bias = self._biases(now, groups, keys, members)
        if before:
            bias = np.abs(bias) - np.abs(self._biases(before, groups, keys, members))
        times_allowed = np.maximum(bias / min(allowed[0], -_NO_DIFFERENCE), bias / max(allowed[1], _NO_DIFFERENCE))
        # A clear slice with a small bias must not hide a clear one with a large bias.
        is_beyond = times_allowed.max(axis=0) > MARGIN
        preference = np.round(correlations, 4) + (is_beyond & (chances <= self.level))
        group, best = np.unravel_index(preference.argmax(), preference.shape)
        _, _, is_complement = max(
            (times_allowed[side, group, best], abs(bias[side, group, best]), side) for side in (0, 1)
        )
        inside = [key for key, is_member in zip(keys, members[:, best], strict=True) if is_member != is_complement]
        chance, beyond = float(chances[group, best]), bool(is_beyond[group, best])
        return Found(groups[group], int(positions[best]), bool(is_complement), inside, chance, beyond)

    def _biases(self, table: Table, groups: Sequence[str], keys: Sequence[str], members: Array) -> Array:
        """Give the signed distances from the ideal, arranged as by `_means_on_each_side`."""
        gaps = _means_on_each_side(_matrix(table, GAP, groups, keys), members)
        if not self._is_ratio:
            return gaps
        rates = _means_on_each_side(_matrix(table, RATE, groups, keys), members)
        return np.asarray(-np.abs(gaps) / np.maximum(np.maximum(rates, rates - gaps), _NO_DIFFERENCE))

    def within(self, found: Found, table: Table) -> Estimate:
        """Estimate the group's bias in that slice."""
        return self._plain.estimate(self._of_slice(found, table, _mean_gap(found, table)))

    @property
    def _plain(self) -> Statistic:
        return ImpactRatio(self.name) if self._is_ratio else ClusteredMean(self.name)

    def _of_slice(self, found: Found, table: Table, gap_now: float) -> Table:
        """Make the table that `_plain` takes. For a ratio, whoever is now selected less comes first."""
        gaps = _gaps_in(found, table)
        if not self._is_ratio:
            return {"gap": gaps}
        own = {key: table[RATE + found.group][key] for key in gaps}
        reference = {key: own[key] - gaps[key] for key in gaps}
        return {"less": own, "more": reference} if gap_now < 0 else {"less": reference, "more": own}

    def change(self, now: Table, before: Table) -> Estimate:
        """Estimate how far the bias has grown in the slice whose change differs clearly from that of the rest."""
        found = self._search(now, before, (-math.inf, self._tolerance))
        if not found or found.chance > self.level:
            return _exactly(0.0)
        gap, old_gap = _mean_gap(found, now), _mean_gap(found, before)
        change = self._plain.change(self._of_slice(found, now, gap), self._of_slice(found, before, gap))
        sign = -1 if self._is_ratio or gap < 0 else 1
        # A gap that has changed sides has first gone back to 0, which is no growth.
        returned = 0 if self._is_ratio else abs(old_gap) - sign * old_gap

        def bounds(tail: float, growth: float) -> tuple[float, float]:
            low, high = sorted(sign * end - returned for end in change.interval(tail, growth))
            return low, high

        return Estimate(sign * change.value - returned, bounds)


def _exactly(value: float) -> Estimate:
    return Estimate(value, lambda tail, growth: (value, value))


def _gaps_in(found: Found, table: Table) -> dict[str, float]:
    gaps = table.get(GAP + found.group, {})
    return {key: gaps[key] for key in found.keys if key in gaps}


def _mean_gap(found: Found, table: Table) -> float:
    gaps = _gaps_in(found, table)
    return sum(gaps.values()) / max(1, len(gaps))


def goes_both_ways(first: Array, second: Array) -> bool:
    """Tell whether some inputs keep a gap for the group and others one against it, from two passes over them."""

    def score(values: Array) -> float:
        return float(values.sum() / max(np.linalg.norm(values), _NO_DIFFERENCE))

    is_known = ~np.isnan(first - second)
    first, second = first[is_known], second[is_known]
    if not len(first) or score((first - first.mean()) * (second - second.mean())) <= _BOTH_WAYS_SCORE:
        return False
    return min(score(second[first > 0]), -score(second[first < 0])) > _EACH_WAY_SCORE
