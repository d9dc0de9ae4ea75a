"""Runs on the controller only. It owns the model service, gathers the cases' reports and ends the run."""

import threading
import time
from collections.abc import Generator
from functools import cached_property
from typing import Any

import pytest

from biasgate._base.errors import BiasgateError
from biasgate._base.files import git_commit, take_file_notices
from biasgate._gate.audit_record import AuditRecord, add_parts
from biasgate._gate.release import EXIT_BLOCKED, EXIT_OK, EXIT_USAGE_ERROR, decide_release
from biasgate._gate.results import CaseInfo, CaseResult
from biasgate._models.service import Service
from biasgate._models.time_limits import force_exit_if_it_hangs
from biasgate._plugin import options
from biasgate._plugin.console import Console
from biasgate._plugin.early import RECORDER
from biasgate._plugin.messages import Collected
from biasgate._plugin.reports import cause
from biasgate._plugin.run_results import run_info, run_results
from biasgate._plugin.update import record_update, undo_killed_update
from biasgate._report import terminal, wording
from biasgate._report.site import mark_unfinished, write_report
from biasgate._runner.case import CaseReport
from biasgate._settings.options import Options
from biasgate._storage.baseline import BaselineStore

_LONGEST_ERROR, _LONGEST_DETAIL = 2000, 20_000  # characters
_creating = threading.Lock()


def recorder_for(config: pytest.Config) -> "Recorder":
    with _creating:
        if not config.pluginmanager.has_plugin(RECORDER):
            config.pluginmanager.register(Recorder(config), RECORDER)
    recorder: Recorder = config.pluginmanager.get_plugin(RECORDER)  # type: ignore[assignment]
    return recorder


class Recorder:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._lock, self._console = threading.Lock(), Console(config)
        self._started = time.time()
        self._collected: Collected | None = None
        self._selected: dict[str, CaseInfo] = {}  # by node id, as are the reports
        self._reports: dict[str, CaseReport] = {}
        self._audits: dict[str, AuditRecord] = {}
        self._notices: list[str] = []
        self._usage_error = ""
        self._stop_reported = False
        self._lines: list[terminal.Line] = []
        try:
            self._options: Options | None = Options.parse(**options.given(config))
        except BiasgateError:
            self._options = None  # collection meets the same error, and announces it

    # Called by runners, directly or over the link.

    @cached_property
    def models(self) -> Service:
        assert self._options
        return Service(self._options, self._console.say, self._console.progress)

    def announce(self, collected: Collected) -> None:
        """Every worker calls this when it has collected the tests."""
        with self._lock:
            self._notices += collected.notices
            if collected.usage_error:
                self._usage_error = collected.usage_error
            elif self._collected is None:
                self._collected = collected
                self._selected = {case.nodeid: case for case in collected.selected}
                self._mark_report_unfinished()
                self._undo_killed_update()
                self.models.baseline_models = self._store.models_of_any_profile()
            elif collected.settings_hash != self._collected.settings_hash:
                self.models.budget.stop("the workers' checkouts differ in thresholds.toml or waivers.toml")

    def stop(self, reason: str) -> bool:
        """Stop the run. Returns whether this caller is the first, and so should show the reason."""
        with self._lock:
            self.models.budget.stop(reason)
            is_first, self._stop_reported = not self._stop_reported, True
        return is_first

    def _mark_report_unfinished(self) -> None:
        chosen = self._options
        if chosen and not (chosen.plan or options.is_dry_run(self._config)):
            try:
                mark_unfinished(chosen.report, run_info(self._config, chosen, self._started))
            except BiasgateError as error:  # no request is paid for if the report cannot be written
                self.models.budget.stop(str(error))

    def _undo_killed_update(self) -> None:
        assert self._options
        try:
            self._notices += undo_killed_update(self._store, self._options.cache)
        except BiasgateError as error:
            self.models.budget.stop(str(error))

    @property
    def _store(self) -> BaselineStore:
        assert self._collected
        assert self._options
        return BaselineStore(self._config.rootpath / self._collected.baseline_folder, self._options.profile)

    # pytest's hooks.

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._console.progress.clear()
        self._notices += getattr(report, "biasgate_notices", ())
        if report.nodeid not in self._selected:
            return
        if sent := getattr(report, "biasgate", None):
            received = CaseReport.from_json(sent)
            add_parts(self._audits, received.records)
            self._reports[report.nodeid] = received.model_copy(update={"records": []})
        elif report.failed or (report.skipped and hasattr(report, "wasxfail")):
            result = CaseResult(
                **self._selected[report.nodeid].model_dump(),
                error=cause(report)[:_LONGEST_ERROR],
                error_detail=getattr(report, "biasgate_detail", "")[:_LONGEST_DETAIL],
            )
            self._reports[report.nodeid] = CaseReport(result=result)
        elif report.skipped:
            reason = f"the test was skipped ({cause(report)})"
            self._reports[report.nodeid] = CaseReport(not_measured="skipped", reason=reason)

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, Any] | None:
        if report.skipped and getattr(report, "biasgate_outcome", None) == "inconclusive":
            return "inconclusive", "?", ("INCONCLUSIVE", {"cyan": True})
        return None

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._collected:
            self.models.close()
        status = self._finish()
        # pytest's own status stands if it already shows a failure, such as that of a test which is no bias test.
        if status == EXIT_USAGE_ERROR or session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode(status)
        if self._collected and self.models.may_have_hung:
            force_exit_if_it_hangs(session.exitstatus)

    @pytest.hookimpl(wrapper=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        yield
        if self._lines:
            terminalreporter.section("biasgate")
        for colour, line in self._lines:
            terminalreporter.line(wording.plain(line), **({colour: True} if colour else {}))

    # The end of the run. Each of these methods returns the exit status.

    def _finish(self) -> int:
        chosen = self._options
        notices = list(dict.fromkeys([*self._notices, *take_file_notices()]))
        self._lines = [("yellow", notice) for notice in notices]
        if self._usage_error:
            self._lines.append(("red", f"ERROR: {self._usage_error}"))
        status_without_verdict = EXIT_USAGE_ERROR if self._usage_error else EXIT_OK
        if chosen is None or options.is_dry_run(self._config):
            return status_without_verdict
        if chosen.plan:
            return status_without_verdict or self._finish_plan()
        try:
            return self._finish_run(chosen, notices)
        except BiasgateError as error:
            if str(error) != self._usage_error:
                self._lines.append(("red", str(error)))
            return status_without_verdict or EXIT_BLOCKED

    def _finish_plan(self) -> int:
        reports = self._reports.values()
        too_small = [report.sample_that_cannot_pass for report in reports if report.sample_that_cannot_pass]
        not_planned = sorted({report.reason for report in reports if report.reason})
        self._lines += terminal.plan(self.models.plan, too_small, not_planned)
        return EXIT_OK if any(report.planned for report in reports) else EXIT_BLOCKED

    def _finish_run(self, chosen: Options, notices: list[str]) -> int:
        """The report is written after a usage error too, so that an earlier green one is not taken for this run's."""
        service = self.models if self._collected else None
        results = run_results(
            self._config, chosen, self._started, self._collected, self._reports, service, notices, self._usage_error
        )
        if self._audits:
            checks = {name: record.checks for name, record in sorted(self._audits.items())}
            run = results.run.model_copy(update={"commit": git_commit(self._config.rootpath), "checks": checks})
            results = results.model_copy(update={"run": run})
        if results.run.updating and results.cases:
            written = [report for report in self._reports.values() if report.new_snapshot]
            new_snapshots = {report.result.id: report.new_snapshot for report in written if report.result}
            results = record_update(results, new_snapshots, self._store, chosen.cache)
        results = write_report(results, chosen.report, list(self._audits.values()))
        if not self._usage_error:
            self._lines = terminal.summary(results, chosen.report)
        return decide_release(results).exit_status
