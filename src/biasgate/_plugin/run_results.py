"""Puts what the controller gathered during a run into one `Results`."""

import contextlib
import datetime
import functools
import importlib.metadata
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pytest

from biasgate._gate.release import unmeasured_case_blocks
from biasgate._gate.results import Results, RunInfo, Unmeasured
from biasgate._gate.store import BaselineStore
from biasgate._models.service import Service
from biasgate._plugin import options
from biasgate._plugin.messages import CaseReport, Collected
from biasgate._settings.options import Options
from biasgate._settings.thresholds import misspelt_rules

_PACKAGES = ("pytest-biasgate", "pytest", "numpy", "scipy", "gensim", "openai", "transformers", "torch")
_NOT_REACHED = CaseReport(not_measured="not reached")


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
    """`reports` is by node id. After an update, this also records the models in the baseline's manifest."""
    run = RunInfo(
        profile=chosen.profile,
        baseline=chosen.baseline,
        seed=chosen.seed,
        started=datetime.datetime.fromtimestamp(started, datetime.UTC).isoformat(timespec="seconds"),
        seconds=round(time.time() - started, 1),
        updating=options.is_updating(config),
        options=options.command(config),
        versions=_versions(),
        notices=notices,
    )
    if usage_error or collected is None or service is None:
        return Results(run=run.model_copy(update={"problems": [usage_error], "usage_error": True}), cases=[])

    in_order = [reports.get(info.nodeid, _NOT_REACHED) for info in collected.selected]
    cases = [report.result for report in in_order if report.result]
    models = dict(sorted({role: model for report in in_order for role, model in report.models.items()}.items()))
    store = BaselineStore(config.rootpath / collected.baseline_folder, chosen.profile)
    baseline_models = store.recorded_models()
    store.record_models(models, cases)
    details = {
        "models": models,
        "baseline_models": baseline_models,
        "baseline_folder": Path(collected.baseline_folder).as_posix(),
        "requests": service.budget.requests,
        "notices": [*notices, *misspelt_rules(collected.custom_rules, {case.statistic or "" for case in cases})],
        "problems": [service.budget.stop_reason] if service.budget.stop_reason else [],
        "label": service.opener.made_up_label,
        "label_options": sorted(service.opener.label_options),
        "suite_cases": sum(not case.left_out for case in collected.suite),
        "not_measured": list(_unmeasured(collected, in_order, store)),
    }
    if collected.complete:  # otherwise a case may only seem to be gone
        details |= {
            "orphans": store.orphans({(case.module, case.id) for case in collected.suite}),
            "waiver_remarks": store.waiver_remarks([case.id for case in collected.suite], cases, datetime.date.today()),
        }
    return Results(run=RunInfo.model_validate(dict(run) | details), cases=cases)


def _unmeasured(collected: Collected, reports: Sequence[CaseReport], store: BaselineStore) -> Iterator[Unmeasured]:
    for info, report in zip(collected.selected, reports, strict=True):
        if report.not_measured:
            blocks = unmeasured_case_blocks(
                report.not_measured,
                has_snapshot=store.snapshot_path(info.module, info.id).exists(),
                require_baseline=collected.require_baseline,
            )
            yield Unmeasured(id=info.id, reason=report.reason or "the run ended early", blocks=blocks)


@functools.cache
def _versions() -> dict[str, str]:
    versions = {}
    for package in _PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    return versions
