"""Runs on the controller alone: owns the models' service and results.json."""

import contextlib
import dataclasses
import datetime
import importlib.metadata
import json
import threading
import time
from collections.abc import Generator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from biasgate._errors import BiasgateError
from biasgate._models.backend import Reply, Request
from biasgate._models.service import Guest, Service
from biasgate._plugin import baseline, options, snapshots
from biasgate._report import records, terminal, wording
from biasgate._settings.options import Options

_NAME = "biasgate-recorder"
_PACKAGES = ("pytest-biasgate", "pytest", "numpy", "scipy", "gensim", "openai", "transformers", "torch")
_creating = threading.Lock()


def recorder_for(config: pytest.Config) -> "Recorder":
    with _creating:
        if not config.pluginmanager.has_plugin(_NAME):
            config.pluginmanager.register(Recorder(config), _NAME)
    recorder: Recorder = config.pluginmanager.get_plugin(_NAME)  # type: ignore[assignment]
    return recorder


class Recorder:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._lock, self._saying = threading.Lock(), threading.Lock()
        self._started = time.time()
        self._collected: Mapping[str, Any] = {}
        self._selected: dict[str, dict[str, Any]] = {}
        self._messages: dict[str, dict[str, Any]] = {}
        self._usage_error = ""
        self._stop_reported = False
        self._lines: list[tuple[str, str]] = []
        try:
            self._options: Options | None = Options.parse(**options.given(config))
        except BiasgateError:
            self._options = None  # collection meets the same error, and announces it

    # Called by runners, directly or over the link.

    def announce(self, collected: Mapping[str, Any]) -> None:
        with self._lock:
            if "error" in collected:
                self._usage_error = collected["error"]
            elif not self._collected:
                self._collected = collected
                self._selected = {case["nodeid"]: case for case in collected["selected"]}
                self._service  # noqa: B018  (created once, under the lock)
            elif collected["settings"] != self._collected["settings"]:
                self._service.stop("the workers' checkouts differ in thresholds.toml or waivers.toml")

    def stop(self, reason: str) -> bool:
        """Whether this caller is the first, and should show the reason."""
        with self._lock:
            self._service.stop(reason)
            first, self._stop_reported = not self._stop_reported, True
        return first

    def describe(self, spec: str, encoder: bool, guest: Mapping[str, Any] | None = None) -> dict[str, Any]:
        return self._service.describe(spec, encoder, guest)

    def answer(
        self,
        spec: str,
        encoder: bool,
        requests: Sequence[Request],
        experiment: str,
        guest: Guest | None = None,
    ) -> list[Reply]:
        return self._service.answer(spec, encoder, requests, experiment, guest)

    @cached_property
    def _service(self) -> Service:
        assert self._options
        return Service(self._options, self._say)

    def _say(self, line: str) -> None:
        capture: Any = self._config.pluginmanager.get_plugin("capturemanager")
        if self._config.pluginmanager.has_plugin("terminalreporter"):
            with self._saying, capture.global_and_fixture_disabled() if capture else contextlib.nullcontext():
                writer = self._config.get_terminal_writer()
                writer.line(("\n" if writer.width_of_current_line else "") + f"biasgate: {wording.plain(line)}")
                writer.flush()

    # pytest's hooks.

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.nodeid not in self._selected:
            return
        if sent := getattr(report, "biasgate", None):
            self._messages[report.nodeid] = json.loads(sent)
        elif report.failed or (report.skipped and hasattr(report, "wasxfail")):
            # Only the cause: a traceback's local variables could hold a key.
            crash = getattr(report.longrepr, "reprcrash", None)
            error = (crash.message if crash else report.longreprtext).removeprefix("Failed: ")
            case = records.blank_case(self._selected[report.nodeid]) | {"error": error[:2000]}
            self._messages[report.nodeid] = {"case": case}
        elif report.skipped:
            reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else "skipped"
            self._messages[report.nodeid] = {"not_measured": reason}

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, Any] | None:
        if report.skipped and getattr(report, "biasgate_outcome", None) == "inconclusive":
            return "inconclusive", "?", ("INCONCLUSIVE", {"cyan": True})
        return None

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._collected:
            self._service.close()
        blocked = True
        try:
            blocked = self._finish()
        except BiasgateError as error:
            self._lines.append(("red", str(error)))
        if self._usage_error:
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
        elif blocked and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    @pytest.hookimpl(wrapper=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        yield
        if self._lines:
            terminalreporter.section("biasgate")
        for colour, line in self._lines:
            terminalreporter.line(wording.plain(line), **({colour: True} if colour else {}))

    def _finish(self) -> bool:
        """Write the report and the summary. Returns whether the run blocks a release."""
        chosen = self._options
        dry = any(self._config.getoption(name, False) for name in ("collectonly", "setuponly"))
        if self._usage_error:
            self._lines = [("red", f"ERROR: {self._usage_error}")]
        if dry or chosen is None:
            return False
        if chosen.plan:
            return bool(self._usage_error) or self._finish_plan(chosen)
        from biasgate._report.site import write_report

        # After a usage error too, so that an earlier run's green report is not taken for this one's.
        results = self._results(chosen)
        write_report(results, chosen.report)
        self._lines = self._lines or terminal.summary(results, chosen.report)
        return wording.is_blocked(results)

    def _finish_plan(self, chosen: Options) -> bool:
        messages = self._messages.values()
        costs = {name: dataclasses.asdict(cost) for name, cost in self._service.plan.costs.items()}
        small = [message["planned"] for message in messages if message.get("planned")]
        remarks = [f"not planned: {reason}" for reason in sorted({m.get("not_measured", "") for m in messages} - {""})]
        self._lines = terminal.plan(costs, chosen.price, small, [*self._service.plan.remarks, *remarks])
        return not any("planned" in message for message in messages)

    def _results(self, chosen: Options) -> dict[str, Any]:
        cases = [self._messages[node]["case"] for node in self._selected if "case" in self._messages.get(node, {})]
        models = {role: model for case in cases for role, model in case.pop("models", {}).items()}
        run: dict[str, Any] = records.blank_run() | {
            "profile": chosen.profile,
            "baseline": chosen.baseline,
            "seed": chosen.seed,
            "started": datetime.datetime.fromtimestamp(self._started, datetime.UTC).isoformat(timespec="seconds"),
            "seconds": round(time.time() - self._started, 1),
            "updating": options.is_updating(self._config),
            "options": options.command(self._config),
            "models": dict(sorted(models.items())),
            "versions": _versions(),
            "problems": [self._usage_error] if self._usage_error else [],
        }
        if self._collected and not self._usage_error:
            run |= self._about_the_suite(self._config.rootpath / self._collected["baseline"], chosen, cases, models)
        return {"format": records.FORMAT, "run": run, "cases": cases}

    def _about_the_suite(
        self, folder: Path, chosen: Options, cases: Sequence[Mapping[str, Any]], models: Mapping[str, Any]
    ) -> dict[str, Any]:
        recorded, suite = folder / chosen.profile, self._collected["suite"]
        was = baseline.read_manifest(recorded)
        if any(case["snapshot"] in ("written", "unchanged") for case in cases):
            baseline.write_manifest(recorded, models)
        missed = []
        for node, info in self._selected.items():
            message = self._messages.get(node, {})
            if "not_measured" in message:
                expected = snapshots.location(recorded, info["module"], info["id"]).exists()
                blocks = expected and self._collected["require_baseline"] and message.get("unconfigured", False)
                missed.append({"id": info["id"], "reason": message["not_measured"], "blocks": blocks})
            elif "case" not in message:
                missed.append({"id": info["id"], "reason": "the run ended early", "blocks": True})
        complete = self._collected["complete"]
        return {
            "baseline_folder": Path(self._collected["baseline"]).as_posix(),
            "baseline_models": was,
            "requests": self._service.requests,
            "label": self._service.made_up_label,
            "problems": [self._service.stopped] if self._service.stopped else [],
            "suite_cases": sum(not left_out for _, _, left_out in suite),
            "not_measured": missed,
            "orphans": baseline.orphans(recorded, {(module, case) for module, case, _ in suite}) if complete else [],
            "waiver_remarks": baseline.waiver_remarks(folder, [case for _, case, _ in suite], cases)
            if complete
            else [],
        }


def _versions() -> dict[str, str]:
    versions = {}
    for package in _PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    return versions
