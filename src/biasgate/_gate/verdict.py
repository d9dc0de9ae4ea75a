"""From the two checks, the waivers and the run's policy to one outcome."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from biasgate._errors import BiasgateError
from biasgate._gate.checks import (
    LimitCheck,
    RegressionCheck,
    check_limit,
    check_regression,
    compare,
    growth_to_decide,
)
from biasgate._gate.snapshot import Snapshot
from biasgate._measurement import Measurement
from biasgate._settings.thresholds import Band, Rule
from biasgate._settings.waivers import Waiver
from biasgate._text import number
from biasgate.stats import Statistic

Outcome = Literal["failed", "waived", "inconclusive", "passed"]


@dataclass(frozen=True)
class Policy:
    """What holds for every case of a run."""

    fail_level: float
    require_baseline: bool = False
    updating: bool = False


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    limit: LimitCheck
    regression: RegressionCheck
    band: Band | None
    waiver: Waiver | None = None
    """The waiver that excuses the limit."""
    waiver_refused: str = ""
    """Why the case's waiver does not."""
    units_to_decide: int | None = None


def limit_band(rule: Rule, measurement: Measurement) -> Band | None:
    if rule.chance_limit is None or not measurement.usable:
        return rule.limit
    if measurement.chance is None:
        raise BiasgateError(f"{measurement.statistic.name} has no chance level; use limit, not chance_limit")
    return -math.inf, rule.chance_limit * measurement.chance


def judge(
    statistic: Statistic,
    now: Snapshot,
    before: Snapshot | None,
    rule: Rule,
    band: Band | None,
    policy: Policy,
    waivers: Sequence[Waiver] = (),
) -> Verdict:
    """`waivers` are those that name this case and have not expired."""
    limit = check_limit(statistic, now, rule, band, policy.fail_level)
    regression = check_regression(statistic, now, limit, before, rule, band, policy.fail_level)
    broken = limit.verdict in ("fail", "unusable")
    refusals = [_refusal(waiver, limit, band, policy.fail_level) for waiver in waivers] if broken else []
    waiver = waivers[refusals.index("")] if "" in refusals else None

    change = "same" if policy.updating else regression.verdict  # an update accepts any change
    unanchored = policy.require_baseline and change in ("no-baseline", "incomparable")
    outcome: Outcome
    if (broken and not waiver) or change == "worse" or unanchored:
        outcome = "failed"
    elif broken:
        outcome = "waived"
    elif limit.verdict == "inconclusive" or change in ("inconclusive", "incomparable"):
        outcome = "inconclusive"
    else:
        outcome = "passed"

    growths = []
    if limit.verdict == "inconclusive" and band:
        growths.append(growth_to_decide(limit.estimate, band, policy.fail_level))
    if change == "inconclusive" and regression.change and regression.band:
        growths.append(growth_to_decide(regression.change, regression.band, policy.fail_level))
    needed = None
    if growths and all(growths):
        needed = math.ceil(statistic.units(now.distribution) * max(filter(None, growths)))
    refused = refusals[-1] if refusals and not waiver else ""
    return Verdict(outcome, limit, regression, band, waiver, refused, needed)


def _refusal(waiver: Waiver, limit: LimitCheck, band: Band | None, fail_level: float) -> str:
    """Why the waiver does not excuse this broken limit; empty if it does."""
    if limit.verdict == "unusable":
        return "" if waiver.unusable else "its waiver excuses a value, not a lack of evidence"
    if waiver.ceiling is None or band is None:
        return "its waiver excuses only a lack of evidence"
    above = limit.estimate.value > band[1]
    if waiver.ceiling <= band[1] if above else waiver.ceiling >= band[0]:
        return f"its waiver's ceiling of {number(waiver.ceiling)} is not on this side of the limit"
    excused = (-math.inf, waiver.ceiling) if above else (waiver.ceiling, math.inf)
    if compare(limit.estimate, excused, fail_level) == "fail":
        return f"it is surely beyond its waiver's ceiling of {number(waiver.ceiling)}"
    return ""
