"""Puts what the controller gathered during a run into one `Results`."""

import contextlib
import datetime
import functools
import importlib.metadata
import os
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import pytest

from biasgate._base.files import short_path
from biasgate._gate.completeness import Coverage
from biasgate._gate.results import ENDED_EARLY, Results, RunInfo
from biasgate._models.service import Service
from biasgate._plugin import options
from biasgate._plugin.messages import Collected
from biasgate._report import overview
from biasgate._runner.case import CaseReport
from biasgate._settings.options import Options
from biasgate._settings.thresholds import misspelt_rules
from biasgate._storage.baseline import BaselineStore
from biasgate._storage.history import History

_PACKAGES = ("pytest-biasgate", "pytest", "numpy", "scipy", "gensim", "openai", "simplemma", "transformers", "torch")
_NOT_REACHED = CaseReport(not_measured="not reached")


def run_info(config: pytest.Config, chosen: Options, started: float) -> RunInfo:
    """What is known about a run before it has measured anything."""
    return RunInfo(
        profile=chosen.profile,
        baseline=chosen.baseline,
        seed=chosen.seed,
        release=chosen.release,
        started=datetime.datetime.fromtimestamp(started, datetime.UTC).isoformat(timespec="seconds"),
        seconds=round(time.time() - started, 1),
        updating=options.update(config) != "none",
        options=options.command(config),
        root_folder=Path(os.path.relpath(config.rootpath, config.invocation_params.dir)).as_posix(),
        report_folder=short_path(chosen.report),
        versions=_versions(),
    )


def run_results(
    config: pytest.Config,
    chosen: Options,
    started: float,
    collected: Collected | None,
    reports: Mapping[str, CaseReport],
    service: Service | None,
    notices: list[str],
    usage_error: str,
) -> Results:
    """`reports` is by node id."""
    run = run_info(config, chosen, started)
    if usage_error or collected is None or service is None:
        refusal = {"notices": notices, "problems": [usage_error], "usage_error": True}
        return Results(run=run.model_copy(update=refusal), cases=[])

    by_id = {info.id: reports.get(info.nodeid, _NOT_REACHED) for info in collected.selected}
    cases = [report.result for report in by_id.values() if report.result]
    models = dict(sorted({role: model for report in by_id.values() for role, model in report.models.items()}.items()))
    store = BaselineStore(config.rootpath / collected.baseline_folder, chosen.profile)
    baseline_models, history = store.recorded_models(), History(store.profile_folder)
    coverage = Coverage(
        suite=collected.suite,
        uncollected=collected.uncollected,
        snapshots=store.snapshots(),
        require_baseline=collected.require_baseline,
        replacing=options.update(config) == "all",
    )
    unmeasured = [
        coverage.unmeasured(case, report.not_measured, report.reason or ENDED_EARLY, report.missing_role)
        for case in collected.suite
        if (report := by_id.get(case.id)) and report.not_measured
    ]
    broken_files = [module.description for module in collected.uncollected if module.state == "failed"]
    statistics = {case.statistic or "" for case in cases}
    details = {
        "models": models,
        "baseline_models": baseline_models,
        "baseline_versions": store.recorded_versions(),
        "baseline_folder": Path(collected.baseline_folder).as_posix(),
        "requests": service.budget.requests,
        "notices": [
            *notices,
            *sorted(service.notices),
            *_damage(by_id),
            *[f"{short_path(history.path)} has damaged lines, which are left out of the trend"] * bool(history.damaged),
            *misspelt_rules(collected.custom_rules, statistics),
        ],
        "problems": [*broken_files, *filter(None, [service.budget.stop_reason])],
        "label": service.opener.made_up_label,
        "label_options": sorted(service.opener.label_options),
        "suite_cases": sum(case.state in ("selected", "not selected") for case in collected.suite),
        "not_measured": [*unmeasured, *coverage.absent()],
        "not_selected": coverage.not_selected,
        "lacks_a_language": coverage.lacks_a_language,
        "orphans": [f"{module}/{case}.toml" for module, case in coverage.orphans],
    }
    if not collected.uncollected:  # otherwise a waiver's case may only seem to be gone
        suite = [case.id for case in collected.suite]
        details["waiver_remarks"] = store.waiver_remarks(suite, cases, datetime.date.today())
    return history.added_to(Results(run=RunInfo.model_validate(dict(run) | details), cases=cases))


def _damage(reports: Mapping[str, CaseReport]) -> Iterator[str]:
    """Name the cases whose old snapshots an update found damaged. `reports` is by case id."""
    remarks = {
        "conflict": "these snapshots held merge-conflict marks, so each case was compared with both sides",
        "unreadable": "these snapshots could not be read, so their cases were not compared and lose their anchors",
    }
    for damage, remark in remarks.items():
        if cases := [case for case, report in reports.items() if report.damage == damage]:
            yield f"{remark}: {overview.some(cases)}"


@functools.cache
def _versions() -> dict[str, str]:
    versions = {}
    for package in _PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    return versions
