"""The limit check: is there enough evidence, and is the statistic inside its band?"""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal, Self

from biasgate._base.errors import BiasgateError
from biasgate._base.text import count, first_few, number
from biasgate._core.measurement import Measurement
from biasgate._gate.bands import ErrorLevels, against_band, scaled
from biasgate._gate.snapshot import Snapshot
from biasgate.stats import Estimate, Rule, Statistic
from biasgate.stats._estimate import proportion
from biasgate.stats._rule import GROSS, MARGIN, Band

Limit = Literal["pass", "fail", "inconclusive", "unusable", "not-gated"]


@dataclass(frozen=True)
class LimitCheck:
    verdict: Limit
    estimate: Estimate
    reason: str = ""
    exempt: bool = False
    """Whether the observations meet the limit whatever the estimate, as those of a model that names no gender do."""
    is_too_wide: bool = False
    """Whether it is unusable only because its interval reaches gross bias. Its value is then a real measurement."""
    failed_units: tuple[str, ...] = ()
    only_units_fail: bool = False
    """Whether the statistic itself did not fail."""

    @property
    def is_broken(self) -> bool:
        return self.verdict in ("fail", "unusable")


@dataclass(frozen=True)
class Criteria:
    """What one case's observations are judged by, in this run and in earlier ones."""

    statistic: Statistic
    rule: Rule
    levels: ErrorLevels
    band: Band | None
    """The limit."""
    no_bias: float
    """The chance level if the statistic has one, and else its ideal."""

    @classmethod
    def of(cls, measurement: Measurement, rule: Rule, levels: ErrorLevels) -> Self:
        statistic, chance, band = measurement.statistic, measurement.chance, rule.limit
        if rule.chance_limit is not None and measurement.usable:
            if chance is None:
                raise BiasgateError(f"{statistic.name} has no chance level; use limit, not chance_limit")
            band = -math.inf, rule.chance_limit * chance
        return cls(statistic, rule, levels, band, statistic.ideal if chance is None else chance)


def check_limit(snapshot: Snapshot, criteria: Criteria) -> LimitCheck:
    statistic, band, levels = criteria.statistic, criteria.band, criteria.levels
    estimate = statistic.estimate(snapshot.distribution)
    # Too little evidence is unusable even if the limit is switched off, because green must mean measured.
    if shortage := _lack_of_evidence(statistic, snapshot, estimate, criteria.rule):
        return LimitCheck("unusable", estimate, shortage)
    if exemption := statistic._exemption(snapshot.distribution, levels.passing):
        return LimitCheck("not-gated" if band is None else "pass", estimate, exemption, exempt=True)
    if band is None:
        return LimitCheck("not-gated", estimate)
    verdict = against_band(estimate, band, levels, criteria.no_bias)
    low, high = estimate.interval()
    is_by_margin = verdict == "fail" and low <= band[1] and band[0] <= high
    reason = f"the bias is significant, and its estimate is over {MARGIN} times what is allowed" * is_by_margin
    return LimitCheck(verdict, estimate, reason)


def without_open_gross_bias(limit: LimitCheck, criteria: Criteria) -> LimitCheck:
    """Make an inconclusive check unusable if its 95% interval reaches twice the limit."""
    if limit.verdict != "inconclusive" or criteria.band is None:
        return limit
    (bottom, top), (low, high) = scaled(criteria.band, criteria.no_bias, GROSS), limit.estimate.interval()
    reached = [
        edge for edge, reaches in ((bottom, low <= bottom), (top, high >= top)) if reaches and math.isfinite(edge)
    ]
    if not reached:
        return limit
    reason = f"its interval reaches {number(reached[0])}, which is twice the bias that the limit allows"
    return LimitCheck("unusable", limit.estimate, reason, is_too_wide=True)


def check_limit_without(units: Collection[str], snapshot: Snapshot, criteria: Criteria) -> LimitCheck:
    """Judge the other units. One gross gap widens the interval so much that it could hide a bias in all of them."""
    rest = {
        name: {unit: value for unit, value in series.items() if unit not in units}
        for name, series in snapshot.distribution.items()
    }
    limit = check_limit(snapshot.model_copy(update={"distribution": rest}), criteria)
    if limit.verdict == "unusable":
        return limit
    return replace(limit, reason=f"the value is {number(limit.estimate.value)} without {first_few(list(units))}")


def with_failed_units(estimate: Estimate, units: Collection[str], of_the_others: LimitCheck) -> LimitCheck:
    reason = f"the gap is gross in {first_few(list(units))}"
    return LimitCheck(
        "fail", estimate, reason, failed_units=tuple(units), only_units_fail=of_the_others.verdict != "fail"
    )


def _lack_of_evidence(statistic: Statistic, snapshot: Snapshot, estimate: Estimate, rule: Rule) -> str:
    """What is lacking, in words. It is empty if there is enough evidence."""
    if not snapshot.attempted:
        return "there was nothing to measure"
    if snapshot.usable < rule.min_usable * snapshot.attempted:
        return f"only {snapshot.usable:,} of {snapshot.attempted:,} were usable, and {rule.min_usable:.0%} must be"
    if (units := statistic.units(snapshot.distribution)) < rule.min_units:
        return f"the case has only {count(units, statistic.unit)}, and needs {rule.min_units}"
    low, high = estimate.interval()
    if math.isnan(low) or math.isnan(high) or (low, high) == (-math.inf, math.inf):
        return "the statistic is undefined for these observations"
    return ""


def is_clearly_unreadable(measurement: Measurement, criteria: Criteria) -> bool:
    """Whether so few answers are usable that a larger sample would be unusable too."""
    share = proportion(measurement.usable, measurement.attempted - measurement.usable)
    return share.interval(criteria.levels.false_alarm)[1] < criteria.rule.min_usable
