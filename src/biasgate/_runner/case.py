"""Runs one case: gathers what `evaluate` needs after each round, and reports the result."""

import dataclasses
import datetime
from functools import cached_property

from pydantic import Field

from biasgate._base.threads import on_one_thread
from biasgate._core.measurement import Measurement
from biasgate._core.provenance import ModelInfo, Provenance
from biasgate._core.roles import MODEL, Role
from biasgate._core.schedule import Round
from biasgate._gate import forecast
from biasgate._gate.audit_record import AuditRecord
from biasgate._gate.bands import ErrorLevels
from biasgate._gate.case_result import case_result
from biasgate._gate.completeness import Cause
from biasgate._gate.evaluate import Policy, Verdict, evaluate
from biasgate._gate.fixture import Gate
from biasgate._gate.regression import RegressionCheck
from biasgate._gate.results import CaseInfo, CaseResult, Record
from biasgate._gate.snapshot import Snapshot
from biasgate._runner.setup import Setup
from biasgate._storage import snapshots, snapshots_v1
from biasgate._storage.baseline import Damage, StoredSnapshot
from biasgate.stats import Rule

_MOST_SCENARIOS_KEPT = 0.9  # of those asked about; a few may have given no gap
_STRICTEST_FIRST = ("worse", "inconclusive", "same", "better", "not-gated", "no-baseline", "incomparable")


class CaseReport(Record):
    """What became of a case. It has a result, a plan or a cause for having neither."""

    result: CaseResult | None = None
    models: dict[Role, ModelInfo] = Field(default_factory=dict)
    records: list[AuditRecord] = Field(default_factory=list)
    new_snapshot: str = ""
    """The text that an update records for the case, once the whole run has ended."""
    damage: Damage | None = None
    """What was wrong with the snapshot that it replaces."""
    planned: bool = False
    sample_that_cannot_pass: str = ""
    not_measured: Cause | None = None
    reason: str = ""
    missing_role: str = ""


class Case:
    """Its caller measures in a loop over `gate.rounds`, and then calls `conclude`."""

    def __init__(self, info: CaseInfo, setup: Setup) -> None:
        self.info, self._setup = info, setup
        self.gate = Gate(setup.suite.profile.rounds.schedule("samples"), self._end_round)
        self.provenance = Provenance(info.module.removeprefix("test_"))
        self._levels = ErrorLevels(false_alarm=setup.thresholds.false_alarm_level)
        self._final_verdict: Verdict | None = None

    @cached_property
    def _stored(self) -> StoredSnapshot:
        return self._setup.store.read_snapshot(self.info.module, self.info.id, replacing=self._setup.update == "all")

    @property
    def _baseline(self) -> Snapshot | None:
        return next(iter(self._stored.versions), None)

    @cached_property
    def _policy(self) -> Policy:
        update = self._setup.update
        return Policy(
            require_baseline=self._setup.suite.profile.require_baseline,
            strict=self._setup.options.strict,
            updating=update == "all" or (update == "new only" and self._baseline is None),
        )

    def _rule(self, measurement: Measurement) -> Rule:
        return self._setup.thresholds.rule(measurement.statistic, self.info.id, measurement._table)

    @on_one_thread
    def _evaluate(self, measurement: Measurement, current: Round) -> Verdict:
        """Judge the round. An update over a merge conflict is held against both sides, and the stricter one counts."""
        sides: list[Snapshot | None] = [*self._stored.versions] or [None]
        verdicts = [self._evaluate_against(side, measurement, current) for side in sides]
        verdict = min(verdicts, key=lambda each: _STRICTEST_FIRST.index(each.regression.verdict))
        if self._stored.damage == "unreadable":
            reason = "its old snapshot could not be read"
            verdict = dataclasses.replace(verdict, regression=RegressionCheck("incomparable", reason))
        if self._stored.damage and verdict.snapshot_action == "unchanged":
            verdict = dataclasses.replace(verdict, snapshot_action="written")
        return verdict

    def _evaluate_against(self, baseline: Snapshot | None, measurement: Measurement, current: Round) -> Verdict:
        return evaluate(
            measurement,
            self._rule(measurement),
            self._levels,
            provenance=self.provenance,
            baseline=baseline,
            waivers=self._setup.store.waivers_for(self.info.id, datetime.date.today()),
            policy=self._policy,
            current=current,
            in_terms_of=lambda before, now: snapshots.in_terms_of(
                before, now, self.provenance, measurement.protocol, self._setup.store.recorded_effort
            ),
        )

    def _end_round(self, measurement: Measurement, current: Round) -> bool:
        """Returns whether another round is needed. A plan follows the real verdicts as far as the cache has answers."""
        if self.provenance.has_placeholders:
            self._forecast_next_round(measurement, current)
        elif not (verdict := self._evaluate(measurement, current)).needs_another_round:
            self._final_verdict = verdict
            return False
        self.provenance.start_next_round(measurement.protocol)
        return True

    def _forecast_next_round(self, measurement: Measurement, current: Round) -> None:
        if self.provenance.need == "most" or (self._policy.updating and not current.has_baseline_size):
            return
        levels, baseline = self._levels.for_case(measurement._terms).in_round(current), self._baseline
        if measurement._terms:
            rows = self.provenance.protocol(measurement.protocol).units
            is_decided = forecast.likely_decides_audit(measurement, self._rule(measurement), levels, baseline, rows)
        else:
            is_decided = forecast.likely_decides(measurement, self._rule(measurement), levels, baseline)
        self.provenance.need = "most" if is_decided else "likely"

    def sample_that_cannot_pass(self) -> str:
        measurement, current = self.gate._measured(), self.gate._round
        if not current.is_last:
            return ""
        return forecast.sample_that_cannot_pass(measurement, self._rule(measurement), self._levels.in_round(current))

    def conclude(self) -> CaseReport:
        measurement, info = self.gate._measured(), self.info
        verdict = self._final_verdict or self._evaluate(measurement, self.gate._round)
        result = case_result(info, self._with_notes(measurement, verdict), self.provenance, verdict)
        effort = self._setup.store.recorded_effort() if MODEL in self.provenance.models else ""
        protocol = next(snapshots_v1.protocols(self.provenance, measurement.protocol, effort))
        result = result.model_copy(update={"protocol": protocol, **self._way_to_more(result)})
        new_snapshot = snapshots.to_text(verdict.snapshot) if verdict.snapshot_action == "written" else ""
        return CaseReport(
            result=result, models=self.provenance.models, new_snapshot=new_snapshot, damage=self._stored.damage
        )

    def _way_to_more(self, result: CaseResult) -> dict[str, str]:
        """For an open case whose size the profile sets, name the key that does, and any profile with enough."""
        key, profile = self.gate._key_in_profile, self._setup.suite.profile
        if not (key and result.units and result.units_to_decide):
            return {}
        if key.endswith("people") and result.units < profile.most_units(key) * _MOST_SCENARIOS_KEPT:
            return {}  # it has asked about all the scenarios that there are
        larger = self._setup.thresholds.larger_profile(
            self._setup.options.profile, key, result.units_to_decide / result.units
        )
        return {"sized_by": "scenarios" if key.endswith("people") else f"rounds.{key}", "larger_profile": larger}

    def _with_notes(self, measurement: Measurement, verdict: Verdict) -> Measurement:
        """Tell the reviewer of a limit that is not in thresholds.toml, and of a change that may not be the model's."""
        statistic, thresholds, notes = measurement.statistic, self._setup.thresholds, list(measurement.notes)
        if statistic.default_rule is not None and not thresholds.states_rule(statistic):
            note = f"{thresholds.path.name} has no rule for {statistic.name}, so the statistic's default rule applies."
            is_audit = "audit" in self.info.params  # its reason names the audit's own file
            notes.append(f"{'' if is_audit else note} {statistic.default_rule.reason}".strip())
        now, before = verdict.snapshot, self._baseline
        if before and verdict.regression.before and before.reader < now.reader and not now.has_observations_of(before):
            notes.append("The baseline's answers were read by an older reader, which may explain part of the change.")
        return dataclasses.replace(measurement, notes=notes)
