"""Holds an interval against a band. Both checks of a case, and the ceiling of a waiver, come down to this."""

import math
from dataclasses import dataclass
from typing import Literal

from biasgate.stats import Estimate
from biasgate.stats._estimate import TAIL_95
from biasgate.stats._rule import Band

SLACK = 1e-9
"""Widens every band, so that rounding error does not decide a value that lies exactly on its edge."""
_GROWTH_STEP = 1.1
_MOST_GROWTH = 1000


@dataclass(frozen=True, kw_only=True)
class ErrorLevels:
    """The one-sided chances of a wrong verdict that one check may have."""

    failing: float
    """The chance of failing a value that is inside its band."""
    passing: float = TAIL_95
    """The chance of passing a value that is outside it."""


def against_band(
    estimate: Estimate, band: Band, levels: ErrorLevels, growth: float = 1.0
) -> Literal["pass", "fail", "inconclusive"]:
    """An estimate passes if it is significantly inside the band, and fails if it is significantly outside it."""
    if math.isnan(estimate.value):
        return "inconclusive"
    bottom, top = band[0] - SLACK, band[1] + SLACK
    low, high = estimate.interval(levels.passing, growth)
    if bottom <= low and high <= top:
        return "pass"
    low, high = estimate.interval(levels.failing, growth)
    return "fail" if low > top or high < bottom else "inconclusive"


def growth_to_decide(estimate: Estimate, band: Band, levels: ErrorLevels) -> float | None:
    """How many times larger the sample must be for a pass or a fail, if the estimate stays where it is."""
    growth = 1.0
    while growth < _MOST_GROWTH:
        growth *= _GROWTH_STEP
        if against_band(estimate, band, levels, growth) != "inconclusive":
            return growth
    return None
