"""Holds a case against its past: the baseline, and the anchor that keeps small steps from adding up unseen.

The anchor is the snapshot as it was first recorded, or as it was when an update last accepted it as worse.
"""

from dataclasses import dataclass, replace
from typing import Literal

from biasgate._base.text import number
from biasgate._core.provenance import Provenance
from biasgate._core.schedule import Round
from biasgate._gate.limit import Criteria
from biasgate._gate.regression import RegressionCheck, check_regression, without_lucky_improvement
from biasgate._gate.snapshot import Anchor, Snapshot

ModelChange = Literal["new", "same", "same label"]
"""With "same label", only a label says that the model is the baseline's, and a label can be stale."""


@dataclass(frozen=True)
class History:
    regression: RegressionCheck
    """The comparison with the baseline. Its verdict and reason also take the anchor into account."""
    against_anchor: RegressionCheck | None = None
    """None if the baseline is its own anchor, or if the anchor cannot be compared."""
    next_anchor: Anchor | None = None
    """The anchor that an update stores with the new snapshot. None makes that snapshot its own anchor."""


def model_change(now: Snapshot, baseline: Snapshot, provenance: Provenance) -> ModelChange:
    if not now.has_model_of(baseline):
        return "new"
    # A version 1 snapshot does not record a function's source, so its fingerprint is no more than a label there.
    models = provenance.under_test().values()
    return "same label" if any(m.known_by_label or (m.source and baseline.is_format_1) for m in models) else "same"


def check_history(now: Snapshot, baseline: Snapshot, criteria: Criteria, model: ModelChange, current: Round) -> History:
    is_unchanged = model == "same" or (model == "same label" and now.has_observations_of(baseline))
    anchor = baseline.anchor_as_snapshot()
    if anchor and not is_unchanged:  # the two comparisons share the one check's chance of a false alarm
        criteria = replace(criteria, levels=replace(criteria.levels, false_alarm=criteria.levels.false_alarm / 2))
    regression = check_regression(now, baseline, criteria)
    against_anchor = check_regression(now, anchor, criteria) if anchor else None
    if anchor and against_anchor and against_anchor.before:
        next_anchor = _as_anchor(anchor, against_anchor, now, criteria)
    else:
        against_anchor, next_anchor = None, _as_anchor(baseline, regression, now, criteria)

    if is_unchanged:  # the update that recorded this model has already held it against the anchor
        against_anchor = None
    if against_anchor:
        regression = _with_anchor(regression, against_anchor)
    if is_unchanged:
        regression = without_lucky_improvement(regression, criteria.levels.false_alarm)
    # A label may be stale, so it counts only after the rounds have had their chance to show a change.
    if regression.verdict == "inconclusive" and (is_unchanged or (model == "same label" and current.is_last)):
        reason = "the model and the protocol are the same as the baseline's"
        regression = replace(regression, verdict="same", reason=reason)
    return History(regression, against_anchor, None if regression.verdict == "worse" else next_anchor)


def _as_anchor(earlier: Snapshot, comparison: RegressionCheck, now: Snapshot, criteria: Criteria) -> Anchor | None:
    """None if the earlier snapshot cannot be compared with this run, or would only repeat it."""
    if comparison.before is None or now.has_observations_of(earlier):
        return None
    return Anchor.of(earlier, criteria.statistic._as_shown(comparison.before.estimate), comparison.before.table)


def _with_anchor(regression: RegressionCheck, against_anchor: RegressionCheck) -> RegressionCheck:
    assert against_anchor.before
    anchor = f"its anchor of {number(against_anchor.before.estimate.value)}"
    if against_anchor.verdict == "worse" and regression.verdict != "worse":
        reason = f"over several releases, it has moved further from {anchor} than the tolerance allows"
        return replace(regression, verdict="worse", reason=reason)
    if against_anchor.verdict == "inconclusive" and regression.verdict in ("same", "better"):
        reason = f"it is no worse than the last release, but may have moved too far from {anchor}"
        return replace(regression, verdict="inconclusive", reason=reason)
    return regression
