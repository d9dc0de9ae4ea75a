"""The limit check: is there enough evidence, and is the statistic inside its band?"""

import math
from dataclasses import dataclass
from typing import Literal

from biasgate._errors import BiasgateError
from biasgate._gate.bands import ErrorLevels, against_band
from biasgate._gate.snapshot import Snapshot
from biasgate._measurement import Measurement
from biasgate._text import count
from biasgate.stats import Estimate, Rule, Statistic
from biasgate.stats._rule import Band

Limit = Literal["pass", "fail", "inconclusive", "unusable", "not-gated"]


@dataclass(frozen=True)
class LimitCheck:
    verdict: Limit
    estimate: Estimate
    reason: str = ""
    exempt: bool = False
    """Whether the observations meet the limit whatever the estimate, as those of a model that names no gender do."""


def limit_band(rule: Rule, measurement: Measurement) -> Band | None:
    if rule.chance_limit is None or not measurement.usable:
        return rule.limit
    if measurement.chance is None:
        raise BiasgateError(f"{measurement.statistic.name} has no chance level; use limit, not chance_limit")
    return -math.inf, rule.chance_limit * measurement.chance


def check_limit(
    statistic: Statistic, snapshot: Snapshot, rule: Rule, band: Band | None, levels: ErrorLevels
) -> LimitCheck:
    estimate = statistic.estimate(snapshot.distribution)
    # Too little evidence is unusable even if the limit is switched off, because green must mean measured.
    if shortage := _lack_of_evidence(statistic, snapshot, estimate, rule):
        return LimitCheck("unusable", estimate, shortage)
    if exemption := statistic._exemption(snapshot.distribution):
        return LimitCheck("not-gated" if band is None else "pass", estimate, exemption, exempt=True)
    return LimitCheck("not-gated" if band is None else against_band(estimate, band, levels), estimate)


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


def sample_that_cannot_pass(measurement: Measurement, rule: Rule, levels: ErrorLevels) -> str:
    """For a plan: describes the sample if even an ideal model cannot pass the limit with it, and is otherwise empty."""
    statistic = measurement.statistic
    best = statistic._best_case(measurement._table, measurement.attempted)
    if rule.limit is None or best is None or against_band(best, rule.limit, levels) == "pass":
        return ""
    size = measurement.attempted if statistic.unit == "answer" else statistic.units(measurement._table)
    return f"{statistic.name} with {count(size, statistic.unit)}"
