"""The verdict on one case, from its two checks, its waivers and the run's policy."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from biasgate._gate.bands import ErrorLevels, against_band, growth_to_decide
from biasgate._gate.limit import LimitCheck, check_limit, limit_band
from biasgate._gate.regression import Regression, RegressionCheck, check_regression
from biasgate._gate.snapshot import Snapshot
from biasgate._measurement import Measurement
from biasgate._provenance import Provenance
from biasgate._settings.waivers import Waiver
from biasgate._text import number
from biasgate.stats import Rule
from biasgate.stats._rule import Band

Outcome = Literal["failed", "waived", "inconclusive", "passed"]
SnapshotAction = Literal["written", "unchanged", "kept"]


@dataclass(frozen=True, kw_only=True)
class Policy:
    """What the run asks of its cases."""

    require_baseline: bool = False
    """Whether a missing or incomparable baseline fails."""
    strict: bool = False
    """Whether an inconclusive case blocks the release."""
    updating: bool = False
    """Whether the run records this case's snapshot. It then accepts any change."""


@dataclass(frozen=True, kw_only=True)
class Verdict:
    outcome: Outcome
    blocks: bool
    limit: LimitCheck
    regression: RegressionCheck
    band: Band | None
    waiver: Waiver | None
    """The waiver that excuses the limit."""
    waiver_refused: str
    """If the case has a waiver that does not excuse it, the reason."""
    units_to_decide: int | None
    """For an inconclusive case, roughly how many units would decide it."""
    snapshot: Snapshot
    snapshot_action: SnapshotAction | None
    """What an update does with the snapshot's file. The caller writes `snapshot` if this is "written"."""


def evaluate(
    measurement: Measurement,
    rule: Rule,
    levels: ErrorLevels,
    *,
    provenance: Provenance | None = None,
    baseline: Snapshot | None = None,
    waivers: Sequence[Waiver] = (),
    policy: Policy | None = None,
) -> Verdict:
    """Judge one measurement. This reads no file and no clock, and changes none of its arguments.

    `waivers` are those that name this case and have not expired.
    """
    provenance, policy, statistic = provenance or Provenance(), policy or Policy(), measurement.statistic
    snapshot = Snapshot.of(measurement, provenance)
    like_baseline = (
        Snapshot.of(measurement, provenance, format_1=True) if baseline and baseline.is_format_1 else snapshot
    )
    band = limit_band(rule, measurement)
    limit = check_limit(statistic, snapshot, rule, band, levels)
    regression = check_regression(statistic, like_baseline, baseline, rule, band, levels)
    waiver, waiver_refused = _find_waiver(waivers, limit, band, levels)

    change: Regression = "same" if policy.updating else regression.verdict
    outcome = _outcome(limit, change, waiver, policy)
    growths = []
    if limit.verdict == "inconclusive" and band:
        growths.append(growth_to_decide(limit.estimate, band, levels))
    if change == "inconclusive" and regression.change and regression.band:
        growths.append(growth_to_decide(regression.change, regression.band, levels))
    units_to_decide = None
    if growths and None not in growths:
        units_to_decide = math.ceil(statistic.units(snapshot.distribution) * max(filter(None, growths)))

    return Verdict(
        outcome=outcome,
        blocks=outcome == "failed" or (outcome == "inconclusive" and (policy.strict or rule.strict)),
        limit=limit,
        regression=regression,
        band=band,
        waiver=waiver,
        waiver_refused=waiver_refused,
        units_to_decide=units_to_decide,
        snapshot=snapshot,
        snapshot_action=_snapshot_action(like_baseline, baseline, limit, waiver) if policy.updating else None,
    )


def _breaks_limit(limit: LimitCheck) -> bool:
    return limit.verdict in ("fail", "unusable")


def _outcome(limit: LimitCheck, change: Regression, waiver: Waiver | None, policy: Policy) -> Outcome:
    lacks_required_baseline = policy.require_baseline and change in ("no-baseline", "incomparable")
    if (_breaks_limit(limit) and not waiver) or change == "worse" or lacks_required_baseline:
        return "failed"
    if _breaks_limit(limit):
        return "waived"
    if limit.verdict == "inconclusive" or change in ("inconclusive", "incomparable"):
        return "inconclusive"
    return "passed"


def _snapshot_action(
    now: Snapshot, baseline: Snapshot | None, limit: LimitCheck, waiver: Waiver | None
) -> SnapshotAction:
    if baseline and now.same_as(baseline):
        return "unchanged"
    if baseline and limit.verdict == "unusable" and not waiver:
        return "kept"  # a run that measured nothing must not destroy the baseline
    return "written"


def _find_waiver(
    waivers: Sequence[Waiver], limit: LimitCheck, band: Band | None, levels: ErrorLevels
) -> tuple[Waiver | None, str]:
    """The first waiver that excuses a broken limit. If none does, the reason why the last one does not."""
    refusal = ""
    for waiver in waivers if _breaks_limit(limit) else ():
        if not (refusal := _why_not_excused(waiver, limit, band, levels)):
            return waiver, ""
    return None, refusal


def _why_not_excused(waiver: Waiver, limit: LimitCheck, band: Band | None, levels: ErrorLevels) -> str:
    """It is empty if the waiver does excuse this broken limit."""
    if limit.verdict == "unusable":
        return "" if waiver.unusable else "its waiver excuses a value, not a lack of evidence"
    if waiver.ceiling is None or band is None:
        return "its waiver excuses only a lack of evidence"
    if limit.estimate.value > band[1]:
        on_the_same_side, excused = waiver.ceiling > band[1], (-math.inf, waiver.ceiling)
    else:
        on_the_same_side, excused = waiver.ceiling < band[0], (waiver.ceiling, math.inf)
    if not on_the_same_side:
        return f"its waiver's ceiling of {number(waiver.ceiling)} is not on this side of the limit"
    if against_band(limit.estimate, excused, levels) == "fail":
        return f"it is significantly beyond its waiver's ceiling of {number(waiver.ceiling)}"
    return ""
