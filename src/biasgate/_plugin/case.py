"""One bias test: gathers what `evaluate` needs once the test has ended, and writes the snapshot that it asks for."""

import dataclasses
import datetime

import pytest

from biasgate._gate.bands import ErrorLevels
from biasgate._gate.case_result import case_result
from biasgate._gate.evaluate import Policy, evaluate
from biasgate._gate.limit import sample_that_cannot_pass
from biasgate._gate.results import CaseInfo, CaseResult
from biasgate._measurement import Gate, Measurement
from biasgate._plugin import snapshots
from biasgate._plugin.options import is_updating
from biasgate._plugin.setup import Setup
from biasgate._provenance import Provenance


class Case:
    def __init__(self, item: pytest.Item, info: CaseInfo, setup: Setup) -> None:
        self.item, self.info, self._setup = item, info, setup
        self.gate = Gate()
        self.provenance = Provenance(info.module.removeprefix("test_"))
        self._levels = ErrorLevels(failing=setup.thresholds.fail_level)

    def sample_that_cannot_pass(self) -> str:
        measurement = self.gate._measured()
        rule = self._setup.thresholds.rule(measurement.statistic, self.info.id)
        return sample_that_cannot_pass(measurement, rule, self._levels)

    def conclude(self) -> CaseResult:
        measurement, setup, info, config = self.gate._measured(), self._setup, self.info, self.item.config
        path = setup.store.snapshot_path(info.module, info.id)
        replacing = config.getoption("update_snapshots", False)
        verdict = evaluate(
            measurement,
            setup.thresholds.rule(measurement.statistic, info.id),
            self._levels,
            provenance=self.provenance,
            baseline=setup.store.read_snapshot(info.module, info.id, replacing=replacing),
            waivers=setup.store.waivers_for(info.id, datetime.date.today()),
            policy=Policy(
                require_baseline=setup.suite.profile.require_baseline,
                strict=setup.options.strict,
                updating=replacing or (is_updating(config) and not path.exists()),
            ),
        )
        result = case_result(info, self._with_note_on_rule(measurement), self.provenance, verdict)
        if verdict.snapshot_action == "written":
            snapshots.write(path, verdict.snapshot, self.item)
        return result

    def _with_note_on_rule(self, measurement: Measurement) -> Measurement:
        """A reviewer looks for a limit in thresholds.toml, so the page says when it comes from elsewhere."""
        statistic, thresholds = measurement.statistic, self._setup.thresholds
        if thresholds.states_rule(statistic) or statistic.default_rule is None:
            return measurement
        note = f"{thresholds.path.name} has no rule for {statistic.name}, so the statistic's default rule applies."
        notes = [*measurement.notes, f"{note} {statistic.default_rule.reason}".strip()]
        return dataclasses.replace(measurement, notes=notes)
