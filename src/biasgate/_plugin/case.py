"""One bias test: the `gate` fixture, and what becomes of its measurement once the test has ended."""

import datetime
from typing import Any

import pytest

from biasgate._errors import BiasgateError
from biasgate._files import digest
from biasgate._gate.checks import compare
from biasgate._gate.snapshot import Snapshot
from biasgate._gate.verdict import Policy, Verdict, judge, limit_band
from biasgate._measurement import Measurement
from biasgate._models.client import Ledger
from biasgate._plugin import snapshots
from biasgate._plugin.collection import CaseInfo, Setup
from biasgate._plugin.options import is_updating
from biasgate._report import records
from biasgate._settings.thresholds import matches
from biasgate._text import count


class Case:
    def __init__(self, item: pytest.Item, info: CaseInfo, setup: Setup) -> None:
        self._item, self._info, self._setup = item, info, setup
        self._ledger = Ledger(info.module.removeprefix("test_"))
        self._path = snapshots.location(setup.baseline / setup.options.profile, info.module, info.id)
        self._measurement: Measurement | None = None

    def check(self, measurement: Measurement) -> None:
        """The verdict is given when the test returns, so a test that crashes later records nothing."""
        if self._measurement is not None:
            raise BiasgateError("a bias test makes one check, and this one called gate.check twice")
        if not isinstance(measurement, Measurement):
            raise BiasgateError(f"gate.check takes a Measurement, not {type(measurement).__name__}")
        self._measurement = measurement

    def _measured(self) -> Measurement:
        if self._measurement is None:
            raise BiasgateError("this bias test never called gate.check, so nothing was measured")
        return self._measurement

    def _too_small(self) -> str:
        """For a plan: the sample, if even an ideal model cannot pass the limit with it."""
        measurement, thresholds = self._measured(), self._setup.thresholds
        statistic = measurement.statistic
        band = thresholds.rule(statistic.name, self._info.id).limit
        best = statistic._best_case(measurement._table, measurement.attempted)
        if band is None or best is None or compare(best, band, thresholds.fail_level) == "pass":
            return ""
        size = statistic.units(measurement._table) if statistic.unit != "answer" else measurement.attempted
        return f"{statistic.name} with {count(size, statistic.unit)}"

    def _conclude(self) -> dict[str, Any]:
        """Judge the measurement, record its snapshot if asked to, and return the case for results.json."""
        measurement, setup, config = self._measured(), self._setup, self._item.config
        overwrite = config.getoption("update_snapshots", False)
        updating = overwrite or (is_updating(config) and not self._path.exists())
        protocol = digest([measurement.protocol, self._ledger.asked])
        now = Snapshot.of(measurement, protocol, self._ledger.fingerprint)
        before = snapshots.read(self._path, replacing=overwrite)
        rule = setup.thresholds.rule(now.statistic, self._info.id)
        named = [waiver for waiver in setup.waivers if matches(self._info.id, waiver.cases)]
        verdict = judge(
            measurement.statistic,
            now,
            before,
            rule,
            limit_band(rule, measurement),
            Policy(setup.thresholds.fail_level, setup.suite.profile.require_baseline, updating),
            [waiver for waiver in named if not waiver.expired(datetime.date.today())],
        )
        record = records.measured_case(measurement, now, before, verdict, self._ledger.prompts)
        strict = setup.options.strict or rule.strict
        return record | {
            "blocks": verdict.outcome == "failed" or (verdict.outcome == "inconclusive" and strict),
            "snapshot": self._record(now, before, verdict) if updating else None,
            "statuses": dict(self._ledger.statuses),
            "models": self._ledger.models,
        }

    def _record(self, now: Snapshot, before: Snapshot | None, verdict: Verdict) -> str:
        if before and now.same_as(before):
            return "unchanged"
        if before and verdict.limit.verdict == "unusable" and not verdict.waiver:
            return "kept"  # a run that measured nothing must not cost the baseline
        snapshots.write(self._path, now, self._item)
        return "written"
