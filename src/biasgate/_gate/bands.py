"""Holds an interval against a band. Both checks of a case, and the ceiling of a waiver, come down to this."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, Self

from biasgate._core.audit_terms import AuditTerms
from biasgate._core.schedule import Round
from biasgate.stats import Estimate
from biasgate.stats._estimate import TAIL_95
from biasgate.stats._rule import MARGIN, Band

SLACK = 1e-9
"""Widens every band, so that rounding error does not decide a value that lies exactly on its edge."""
_LAST_ROUND_SHARE = 0.8
_GROWTH_STEP = 1.1
_MOST_GROWTH = 1000
_SPARE_GROWTH = 1.5  # the next sample's estimate may lie nearer to the edge
_MOST_SPARE_GROWTH = 3


@dataclass(frozen=True, kw_only=True)
class ErrorLevels:
    """The one-sided chances of a wrong verdict that one check may have."""

    false_alarm: float
    """The chance of failing a model that has no bias, or has not changed. Many checks add up, so it is small."""
    failing: float = TAIL_95
    """The chance of failing a value that is just inside its band."""
    passing: float = TAIL_95
    """The chance of passing a value that is just outside it."""
    margin: float | None = None
    """If set, a value of this many times the band's edge fails even if its interval reaches into the band."""

    def for_case(self, terms: AuditTerms | None) -> Self:
        return replace(self, false_alarm=terms.false_alarm, margin=MARGIN) if terms else self

    def in_round(self, current: Round) -> Self:
        """One round's share of these levels. The shares add up to 1, so the rounds together keep to the levels.

        Passing gets equal shares, so that a fair model passes early. Failing keeps most for the last round, because
        gross bias fails at any level, and a small excess shows only in the largest sample. An audit, which has a
        `margin`, keeps most for passing too, since few of its ratios can pass sooner.
        """
        if current.total == 1:
            return self
        share = _LAST_ROUND_SHARE if current.is_last else (1 - _LAST_ROUND_SHARE) / (current.total - 1)
        return replace(
            self,
            false_alarm=self.false_alarm * share,
            failing=self.failing * share,
            passing=self.passing * share if self.margin else self.passing / current.total,
            margin=self.margin if current.is_last else None,
        )


def against_band(
    estimate: Estimate, band: Band, levels: ErrorLevels, no_bias: float | None = None, growth: float = 1.0
) -> Literal["pass", "fail", "inconclusive"]:
    """An estimate passes if it is significantly inside the band.

    It fails if it is significantly outside the band, and also differs from `no_bias` at the level for false alarms.
    If `no_bias` is not inside the band, the band's own edge takes its place.
    """
    if math.isnan(estimate.value):
        return "inconclusive"
    bottom, top = band[0] - SLACK, band[1] + SLACK
    low, high = estimate.interval(levels.passing, growth)
    if bottom <= low and high <= top:
        return "pass"
    unbiased = (no_bias, no_bias) if no_bias is not None and bottom <= no_bias <= top else (bottom, top)
    low, high = estimate.interval(levels.failing, growth)
    lowest, highest = estimate.interval(levels.false_alarm, growth)
    far = scaled(band, no_bias, levels.margin) if levels.margin and no_bias is not None else (-math.inf, math.inf)
    too_high = (low > top or estimate.value > far[1] + SLACK) and lowest > unbiased[1]
    too_low = (high < bottom or estimate.value < far[0] - SLACK) and highest < unbiased[0]
    return "fail" if too_high or too_low else "inconclusive"


def scaled(band: Band, no_bias: float, factor: float) -> Band:
    """Move each edge to this many times its distance from no bias. An edge that leaves no room becomes infinite."""
    bottom, top = band
    return (
        no_bias + factor * (bottom - no_bias) if bottom < no_bias else -math.inf,
        no_bias + factor * (top - no_bias) if top > no_bias else math.inf,
    )


def growth_to_decide(estimate: Estimate, band: Band, levels: ErrorLevels, no_bias: float) -> float | None:
    """How many times larger the sample must be for a pass or a fail, if the estimate stays where it is."""
    return _least_growth(lambda growth: against_band(estimate, band, levels, no_bias, growth) != "inconclusive")


def growth_to_be_sure(estimate: Estimate, band: Band, levels: ErrorLevels, no_bias: float) -> float | None:
    """The same, with room for the estimate to move. It is at least enough to pass nearly every unbiased model."""
    half = scaled(band, no_bias, 0.5)

    def is_narrow(growth: float) -> bool:
        low, high = (end - estimate.value + no_bias for end in estimate.interval(levels.passing, growth))
        return half[0] <= low and high <= half[1]

    to_decide = (growth_to_decide(estimate, band, levels, no_bias) or math.inf) * _SPARE_GROWTH
    if not is_narrow(1) and (to_narrow := _least_growth(is_narrow)):
        return min(max(to_decide, to_narrow), _MOST_SPARE_GROWTH * to_narrow)
    return to_decide if math.isfinite(to_decide) else None


def _least_growth(is_enough: Callable[[float], bool]) -> float | None:
    growth = 1.0
    while growth < _MOST_GROWTH:
        growth *= _GROWTH_STEP
        if is_enough(growth):
            return growth
    return None
