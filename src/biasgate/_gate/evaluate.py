"""The verdict on one case, from its two checks, its waivers and the run's policy."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from biasgate._core.measurement import Measurement
from biasgate._core.provenance import Provenance
from biasgate._core.schedule import Round
from biasgate._gate.advice import Advice, advise
from biasgate._gate.bands import ErrorLevels
from biasgate._gate.history import History, ModelChange, check_history, model_change
from biasgate._gate.limit import (
    Criteria,
    LimitCheck,
    check_limit,
    check_limit_without,
    is_clearly_unreadable,
    with_failed_units,
    without_open_gross_bias,
)
from biasgate._gate.regression import Regression, RegressionCheck, check_regression
from biasgate._gate.snapshot import Snapshot
from biasgate._gate.waiving import excused_values, find_sign_off, find_waiver, find_waiver_of_units
from biasgate._settings.waivers import Waiver
from biasgate.stats import Rule
from biasgate.stats._rule import Band

Outcome = Literal["failed", "waived", "inconclusive", "passed"]
SnapshotAction = Literal["written", "unchanged", "kept"]
_ONLY_ROUND = Round()


@dataclass(frozen=True, kw_only=True)
class Policy:
    """What the run asks of its cases."""

    require_baseline: bool = False
    """Whether a missing baseline fails. One that cannot be compared always does."""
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
    against_anchor: RegressionCheck | None
    band: Band | None
    waiver: Waiver | None
    """The waiver that excuses the limit, or that signs off an inconclusive case."""
    waiver_refused: str
    """If the case has a waiver that does not excuse it, the reason."""
    advice: Advice
    snapshot: Snapshot
    snapshot_action: SnapshotAction | None
    """What an update does with the snapshot's file. The caller writes `snapshot` if this is "written"."""
    model_since_baseline: ModelChange | None
    round: Round
    needs_another_round: bool


def evaluate(
    measurement: Measurement,
    rule: Rule,
    levels: ErrorLevels,
    *,
    provenance: Provenance | None = None,
    baseline: Snapshot | None = None,
    waivers: Sequence[Waiver] = (),
    policy: Policy | None = None,
    current: Round = _ONLY_ROUND,
    in_terms_of: Callable[[Snapshot, Snapshot], Snapshot] = lambda baseline, now: now,
) -> Verdict:
    """Judge one measurement. This reads no file and no clock, and changes none of its arguments.

    `levels` are for all the case's rounds together, and `current` is the round that gave this measurement. `waivers`
    are those that name this case and have not expired. `in_terms_of` remakes the new snapshot's hashes in the way that
    a stored baseline's were made.
    """
    provenance, policy = provenance or Provenance(), policy or Policy()
    terms = measurement._terms
    if terms and terms.why_too_small:
        baseline, rule, policy = None, replace(rule, tolerance=None), replace(policy, updating=False)
    criteria = Criteria.of(measurement, rule, levels.for_case(terms).in_round(current))
    snapshot = Snapshot.of(measurement, provenance)
    if (
        measurement.constant
        and baseline
        and baseline.has_varied(measurement.statistic.ideal)
        and not in_terms_of(baseline, snapshot).differences_in_protocol(baseline)
    ):
        reason = f"{measurement.constant}, and in the baseline it varied"
        measurement = replace(measurement, why_unusable=reason, may_become_usable=True)
        snapshot = Snapshot.of(measurement, provenance)
    limit = check_limit(snapshot, criteria)
    if measurement.why_unusable:
        limit = replace(limit, reason=measurement.why_unusable)
    if terms and terms.why_too_small:
        limit = LimitCheck("inconclusive" if criteria.band else "not-gated", limit.estimate, terms.why_too_small)
    if terms and terms.must_rule_out_gross_bias and current.is_last:
        limit = without_open_gross_bias(limit, criteria)
    if terms and not terms.needs_a_baseline:
        policy = replace(policy, require_baseline=False)
    if baseline is None:
        like_baseline, model, history = snapshot, None, History(check_regression(snapshot, None, criteria))
    else:
        like_baseline = in_terms_of(baseline, snapshot)
        model = model_change(like_baseline, baseline, provenance)
        history = check_history(like_baseline, baseline, criteria, model, current)
    limit, of_the_value, waiver, waiver_refused = _with_waivers(limit, measurement, snapshot, criteria, waivers)
    change: Regression = "same" if policy.updating else history.regression.verdict
    outcome = _outcome(limit, change, waiver, policy)
    if outcome == "inconclusive" and (waiver := find_sign_off(waivers, criteria)):
        outcome = "waived"
    is_smaller = baseline is not None and snapshot.attempted < baseline.attempted
    lacks_units = baseline is not None and bool(baseline.labelled_units.keys() - snapshot.labelled_units.keys())
    is_incomparable = history.regression.verdict == "incomparable"
    needs_more = (
        "inconclusive" in (limit.verdict, history.regression.verdict)
        or (terms is not None and not terms.may_pass_early and limit.verdict == "pass")
        or _seems_beyond_ceiling(of_the_value, waiver, criteria.band)
        # Recording what may be the same model again must reach the baseline's own round, or it would leave a diff.
        or (policy.updating and is_smaller and (model != "new" or not snapshot.model))
    )
    if not is_clearly_unreadable(measurement, criteria):
        # A small sample can lack evidence by chance, and would make a weak baseline.
        needs_more |= (policy.updating or limit.verdict == "unusable") and not current.has_baseline_size
        needs_more |= policy.updating and terms is not None and terms.is_too_noisy_for_a_baseline
        needs_more |= bool(measurement.why_unusable) and measurement.may_become_usable
        # A baseline from a test without rounds has the protocol of a later round.
        needs_more |= is_incomparable and is_smaller
        # After many units were added, an early round may have too few of the baseline's.
        needs_more |= is_incomparable and lacks_units
    advice = advise(measurement, limit, None if policy.updating else history, criteria)
    return Verdict(
        outcome=outcome,
        blocks=outcome == "failed" or (outcome == "inconclusive" and (policy.strict or rule.strict)),
        limit=limit,
        regression=history.regression,
        against_anchor=history.against_anchor,
        band=criteria.band,
        waiver=waiver,
        waiver_refused=waiver_refused,
        advice=advice,
        snapshot=snapshot.model_copy(update={"anchor": history.next_anchor}),
        snapshot_action=_snapshot_action(like_baseline, baseline, of_the_value, waiver) if policy.updating else None,
        model_since_baseline=model,
        round=current,
        needs_another_round=needs_more and not current.is_last,
    )


def _with_waivers(
    limit: LimitCheck, measurement: Measurement, snapshot: Snapshot, criteria: Criteria, waivers: Sequence[Waiver]
) -> tuple[LimitCheck, LimitCheck, Waiver | None, str]:
    """Give the case's check, the check without any failed units, and the waiver, or the reason why none applies."""
    failed_units = measurement.failed_units if criteria.band else {}
    if not failed_units:
        return limit, limit, *find_waiver(waivers, limit, criteria)
    of_the_rest = limit if limit.verdict == "unusable" else check_limit_without(failed_units, snapshot, criteria)
    waiver, refusal = find_waiver_of_units(waivers, list(failed_units), criteria)
    if not waiver or of_the_rest.verdict == "pass":
        return with_failed_units(limit.estimate, failed_units, of_the_rest), of_the_rest, waiver, refusal
    # Their waiver leaves the verdict to the other units.
    return replace(of_the_rest, estimate=limit.estimate), of_the_rest, *find_waiver(waivers, of_the_rest, criteria)


def _outcome(limit: LimitCheck, change: Regression, waiver: Waiver | None, policy: Policy) -> Outcome:
    lacks_required_baseline = policy.require_baseline and change == "no-baseline"
    if (limit.is_broken and not waiver) or change in ("worse", "incomparable") or lacks_required_baseline:
        return "failed"
    if limit.is_broken:
        return "waived"
    if "inconclusive" in (limit.verdict, change):
        return "inconclusive"
    return "passed"


def _seems_beyond_ceiling(limit: LimitCheck, waiver: Waiver | None, band: Band | None) -> bool:
    if waiver is None or waiver.ceiling is None or band is None:
        return False
    low, high = excused_values(waiver.ceiling, band)
    estimate = limit.estimate.value
    return math.isfinite(estimate) and not low <= estimate <= high  # no finite ceiling holds a ratio of 80 to 0


def _snapshot_action(
    now: Snapshot, baseline: Snapshot | None, limit: LimitCheck, waiver: Waiver | None
) -> SnapshotAction:
    if baseline and now.same_as(baseline):
        return "unchanged"
    if baseline and limit.verdict == "unusable" and not (waiver or limit.is_too_wide):
        return "kept"  # a run that measured nothing must not destroy the baseline
    return "written"
