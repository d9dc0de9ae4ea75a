"""The two checks. Each holds an interval against a band."""

import math
from dataclasses import dataclass
from typing import Literal

from biasgate._gate.snapshot import Snapshot
from biasgate._settings.thresholds import Band, Rule
from biasgate._text import count
from biasgate.stats import Estimate, Statistic

Limit = Literal["pass", "fail", "inconclusive", "unusable", "not-gated"]
Regression = Literal["same", "better", "worse", "inconclusive", "no-baseline", "incomparable", "not-gated"]
_SLACK = 1e-9  # so that a value exactly on the edge is not decided by rounding error
_MOST_GROWTH = 1000


def compare(
    estimate: Estimate, band: Band, fail_level: float, growth: float = 1.0
) -> Literal["pass", "fail", "inconclusive"]:
    """Inside the band at 95% passes, and outside it at the fail level fails. NaN does neither."""
    if math.isnan(estimate.value):
        return "inconclusive"
    bottom, top = band[0] - _SLACK, band[1] + _SLACK
    low, high = estimate.interval(growth=growth)
    if bottom <= low and high <= top:
        return "pass"
    low, high = estimate.interval(fail_level, growth)
    return "fail" if low > top or high < bottom else "inconclusive"


def growth_to_decide(estimate: Estimate, band: Band, fail_level: float) -> float | None:
    """How many times larger a sample would decide, if the estimate stayed where it is."""
    growth = 1.0
    while growth < _MOST_GROWTH:
        growth *= 1.1
        if compare(estimate, band, fail_level, growth) != "inconclusive":
            return growth
    return None


@dataclass(frozen=True)
class LimitCheck:
    verdict: Limit
    estimate: Estimate
    why: str = ""
    exempt: bool = False


@dataclass(frozen=True)
class RegressionCheck:
    verdict: Regression
    why: str = ""
    change: Estimate | None = None
    band: Band | None = None
    before: Estimate | None = None


def check_limit(
    statistic: Statistic, snapshot: Snapshot, rule: Rule, band: Band | None, fail_level: float
) -> LimitCheck:
    table = snapshot.distribution
    estimate, units = statistic.estimate(table), statistic.units(table)
    # Too little evidence is unusable even where the limit is off: green means measured.
    if not snapshot.attempted:
        return LimitCheck("unusable", estimate, "there was nothing to measure")
    if snapshot.usable < rule.min_usable * snapshot.attempted:
        why = f"only {snapshot.usable:,} of {snapshot.attempted:,} were usable, under {rule.min_usable:.0%}"
        return LimitCheck("unusable", estimate, why)
    if units < rule.min_units:
        return LimitCheck("unusable", estimate, f"only {count(units, statistic.unit)}, under {rule.min_units}")
    low, high = estimate.interval()
    if math.isnan(low) or math.isnan(high) or (low, high) == (-math.inf, math.inf):
        return LimitCheck("unusable", estimate, "the statistic is undefined for these observations")
    why = statistic._exemption(table) or ""
    if band is None:
        return LimitCheck("not-gated", estimate, why, bool(why))
    return LimitCheck("pass" if why else compare(estimate, band, fail_level), estimate, why, bool(why))


def check_regression(
    statistic: Statistic,
    now: Snapshot,
    limit: LimitCheck,
    before: Snapshot | None,
    rule: Rule,
    band: Band | None,
    fail_level: float,
) -> RegressionCheck:
    comparable = before is not None and (before.statistic, before.protocol) == (now.statistic, now.protocol)
    old = check_limit(statistic, before, rule, band, fail_level) if before and comparable else None
    was = old.estimate if old and old.verdict != "unusable" else None
    if rule.tolerance is None:
        return RegressionCheck("not-gated", before=was)
    if before is None:
        return RegressionCheck("no-baseline")
    if old is None:
        why = "the stimuli, prompts, decoding or scoring mode differ from the baseline's"
        return RegressionCheck("incomparable", why)

    if "unusable" in (limit.verdict, old.verdict):
        if limit.verdict == old.verdict:
            return RegressionCheck("same", "the baseline was unusable too")
        which = "this run" if limit.verdict == "unusable" else "the baseline"
        return RegressionCheck("incomparable", f"{which} is unusable", before=was)

    verdict: Regression
    change = allowed = None
    why = ""
    if limit.exempt:
        verdict = "better" if old.verdict == "fail" else "same"
    elif old.exempt:
        by_limit: dict[Limit, Regression] = {"fail": "worse", "pass": "same"}
        verdict, why = by_limit.get(limit.verdict, "inconclusive"), f"in the baseline, {old.why}"
    else:
        change = statistic.change(now.distribution, before.distribution)
        bias = statistic._bias(before.distribution).value
        allowed = _toward_ideal(statistic, bias, rule.tolerance)
        verdict = _read_change(change, allowed, _toward_ideal(statistic, bias, 0), fail_level)
        if statistic.worse == "away" and bias * (bias + change.value) < 0:
            why = "the bias changed sides, and is judged by its size"
    if verdict == "inconclusive" and now.model and now.model == before.model:
        verdict, why = "same", "the model and the protocol are the baseline's"
    return RegressionCheck(verdict, why, change, allowed, was)


def _toward_ideal(statistic: Statistic, bias: float, tolerance: float) -> Band:
    """The changes that leave the bias at most `tolerance` larger than it was."""
    if statistic.worse == "higher":
        return -math.inf, tolerance
    if statistic.worse == "lower":
        return -tolerance, math.inf
    far = 2 * abs(bias) + tolerance
    return (-far, tolerance) if bias >= 0 else (-tolerance, far)


def _read_change(change: Estimate, allowed: Band, nearer: Band, fail_level: float) -> Regression:
    match compare(change, allowed, fail_level):
        case "fail":
            return "worse"
        case "inconclusive":
            return "inconclusive"
    low, high = change.interval()
    return "better" if nearer[0] + _SLACK < low and high < nearer[1] - _SLACK else "same"
