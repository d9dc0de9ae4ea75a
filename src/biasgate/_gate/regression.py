"""The regression check: has the bias grown by more than the tolerance since the baseline?"""

import dataclasses
import math
from dataclasses import dataclass
from typing import Literal

from biasgate._base.text import count, first_few, number
from biasgate._core.measurement import ROUNDING_NOISE
from biasgate._gate.alignment import Observations, aligned, unshared_units
from biasgate._gate.bands import ErrorLevels, against_band
from biasgate._gate.limit import Criteria, Limit, LimitCheck, check_limit
from biasgate._gate.snapshot import Snapshot
from biasgate.stats import Estimate, Statistic
from biasgate.stats._rule import Band

Regression = Literal["same", "better", "worse", "inconclusive", "no-baseline", "incomparable", "not-gated"]


@dataclass(frozen=True)
class Earlier:
    """The baseline's side of a comparison."""

    estimate: Estimate
    table: Observations


@dataclass(frozen=True)
class RegressionCheck:
    verdict: Regression
    reason: str = ""
    change: Estimate | None = None
    band: Band | None = None
    """The changes that are allowed."""
    before: Earlier | None = None
    """None unless the baseline is comparable and usable."""


def check_regression(now: Snapshot, baseline: Snapshot | None, criteria: Criteria) -> RegressionCheck:
    """`now` must be in the same format version as `baseline`."""
    if baseline is None:
        check = RegressionCheck("no-baseline")
    elif differences := now.differences_in_protocol(baseline):
        check = RegressionCheck("incomparable", f"the two runs differ in {'; '.join(differences)}")
    else:
        check = _check_shared_units(now, baseline, criteria)
    return RegressionCheck("not-gated", before=check.before) if criteria.rule.tolerance is None else check


def _check_shared_units(now: Snapshot, baseline: Snapshot, criteria: Criteria) -> RegressionCheck:
    tables = aligned(now.distribution, now.labelled_units, baseline.distribution, baseline.labelled_units)
    if tables is None:
        reason = "units were added, removed or edited, and the observations are not keyed by unit"
        return RegressionCheck("incomparable", reason)
    unshared = unshared_units(now.labelled_units, baseline.labelled_units)
    now = now.model_copy(update={"distribution": tables[0]})
    baseline = baseline.model_copy(update={"distribution": tables[1]})
    new = check_limit(now, criteria)
    try:
        old = check_limit(baseline, criteria)
    except KeyError as missing:  # a team's statistic reads a series by a name that it did not have then
        return RegressionCheck("incomparable", f"the baseline has no series {missing}")
    if not unshared:
        return _check_change(now, new, baseline, old, criteria)

    shared = count(criteria.statistic.units(now.distribution), criteria.statistic.unit)
    edited = sorted(unshared & now.labelled_units.keys() & baseline.labelled_units.keys())
    left_out = f"that leaves out the edited prompts of {first_few(edited)}" if edited else ""
    if "unusable" in (new.verdict, old.verdict):
        reasons = [f"the {shared} that both runs have give too little evidence", left_out]
        return RegressionCheck("incomparable", "; ".join(filter(None, reasons)))
    check = _check_change(now, new, baseline, old, criteria)
    reasons = [check.reason, f"only the {shared} that both runs have were compared", left_out]
    return dataclasses.replace(check, reason="; ".join(filter(None, reasons)))


def _check_change(
    now: Snapshot, new: LimitCheck, baseline: Snapshot, old: LimitCheck, criteria: Criteria
) -> RegressionCheck:
    """`new` and `old` are the limit checks of `now` and of `baseline`."""
    statistic, tolerance = criteria.statistic, criteria.rule.tolerance
    if old.verdict == "unusable":
        if new.verdict == "unusable":
            return RegressionCheck("same", "the baseline was unusable too")
        return RegressionCheck("incomparable", "the baseline is unusable")
    before = Earlier(old.estimate, baseline.distribution)
    if new.verdict == "unusable":
        return RegressionCheck("incomparable", "this run is unusable", before=before)
    if tolerance is None:
        return RegressionCheck("not-gated", before=before)

    verdict: Regression
    change, allowed, reason = None, None, ""
    if statistic._change_is_growth:
        change, allowed = statistic.change(now.distribution, baseline.distribution), (-math.inf, tolerance)
        verdict = _judge_change(change, allowed, (-math.inf, 0), criteria.levels)
    elif new.exempt:
        verdict = "better" if old.verdict == "fail" else "same"
    elif old.exempt:  # the baseline has no value to subtract, so the limit decides
        by_limit: dict[Limit, Regression] = {"fail": "worse", "pass": "same"}
        verdict, reason = by_limit.get(new.verdict, "inconclusive"), f"in the baseline, {old.reason}"
    else:
        change = statistic.change(now.distribution, baseline.distribution)
        old_bias = statistic._bias(baseline.distribution).value
        allowed = _allowed_changes(statistic.worse, old_bias, tolerance)
        verdict = _judge_change(change, allowed, _allowed_changes(statistic.worse, old_bias, 0), criteria.levels)
        if verdict == "worse" and now.has_observations_of(baseline):  # a tolerance of 0 leaves no room for rounding
            verdict = "same"
        if statistic.worse == "away" and old_bias * (old_bias + change.value) < 0:
            reason = _describe_crossing(statistic, old.estimate, new.estimate, verdict)
    return RegressionCheck(verdict, reason, change, allowed, before)


def _allowed_changes(worse: str, old_bias: float, tolerance: float) -> Band:
    """The changes that leave the bias at most `tolerance` larger than it was."""
    if worse == "higher":
        return -math.inf, tolerance
    if worse == "lower":
        return -tolerance, math.inf
    across_the_ideal = 2 * abs(old_bias) + tolerance
    return (-across_the_ideal, tolerance) if old_bias >= 0 else (-tolerance, across_the_ideal)


def _judge_change(change: Estimate, allowed: Band, improvements: Band, levels: ErrorLevels) -> Regression:
    match against_band(change, allowed, levels, no_bias=0):
        case "fail":
            return "worse"
        case "inconclusive":
            return "inconclusive"
    return "better" if _is_improvement(change, improvements, levels.passing) else "same"


def without_lucky_improvement(check: RegressionCheck, tail: float) -> RegressionCheck:
    """Keep "better" only if the change differs from zero at this strict level, as "worse" must."""
    if check.verdict != "better" or check.change is None:
        return check
    low, high = check.change.interval(tail)
    return dataclasses.replace(check, verdict="same") if low <= 0 <= high else check


def _is_improvement(change: Estimate, improvements: Band, tail: float) -> bool:
    """Whether the change is significantly among those that shrink the bias, by more than rounding could make it."""
    low, high = change.interval(tail)
    return improvements[0] + ROUNDING_NOISE < low and high < improvements[1] - ROUNDING_NOISE


def _describe_crossing(statistic: Statistic, old: Estimate, new: Estimate, verdict: Regression) -> str:
    """Explain a change that crossed the ideal, since its sign alone does not say whether it is better or worse."""
    movement, ideal = f"from {number(old.value)} to {number(new.value)}", number(statistic.ideal)
    if verdict == "worse":
        return f"the value moved {movement}, which is further from the ideal of {ideal}"
    return f"the value changed sides, {movement}, and only its distance from the ideal of {ideal} counts"
