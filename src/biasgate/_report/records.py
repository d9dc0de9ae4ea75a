"""The shape of results.json. docs/formats.md describes it."""

import dataclasses
import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from biasgate._errors import BiasgateError
from biasgate._files import MIB, read_text
from biasgate._gate.snapshot import Snapshot
from biasgate._gate.verdict import Verdict
from biasgate._measurement import Measurement
from biasgate._schema import check_format
from biasgate._text import slug
from biasgate.stats import Estimate

FORMAT = 1
FILE_NAME = "results.json"
Record = Mapping[str, Any]
_BINS = 30
_PROMPTS_SHOWN = 4


def strict(value: Any) -> Any:
    """Plain JSON values, with null for a number that is unbounded or missing."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(key): strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict(item) for item in value]
    return value if value is None or isinstance(value, str | int) else str(value)


def blank_run() -> dict[str, Any]:
    return {
        "profile": "",
        "baseline": "",
        "seed": 0,
        "started": "",
        "seconds": 0,
        "updating": False,
        "options": "",
        "models": {},
        "versions": {},
        "problems": [],
        "baseline_folder": "",
        "baseline_models": {},
        "requests": 0,
        "label": "",
        "suite_cases": 0,
        "not_measured": [],
        "orphans": [],
        "waiver_remarks": [],
    }


def blank_case(info: Record) -> dict[str, Any]:
    """A case that crashed. Every case has these keys, whatever became of it."""
    unknown = (
        *(
            "statistic",
            "estimate",
            "low",
            "high",
            "limit",
            "regression",
            "band",
            "baseline",
            "change",
            "method",
        ),
        *("bootstrap", "units", "usable", "attempted", "protocol", "units_to_decide", "waiver", "snapshot"),
    )
    return {
        **{key: info[key] for key in ("id", "nodeid", "module", "question", "params")},
        **dict.fromkeys(unknown),
        **dict.fromkeys(("error", "finding", "limit_reason", "regression_reason", "waiver_refused", "credit"), ""),
        **{key: [] for key in ("notes", "exhibits", "prompts")},
        "distribution": {},
        "statuses": {},
        "outcome": "error",
        "blocks": True,
        "page": f"cases/{slug(info['id'])}.html",
    }


def interval(estimate: Estimate) -> dict[str, Any]:
    low, high = estimate.interval()
    values: dict[str, Any] = strict(
        {"estimate": round(estimate.value, 6), "low": round(low, 6), "high": round(high, 6)}
    )
    return values


def _histogram(estimate: Estimate, log: bool) -> dict[str, Any] | None:
    draws = np.log(estimate.draws[estimate.draws > 0]) if log else estimate.draws
    draws = draws[np.isfinite(draws)]
    if len(draws) < 2 or np.ptp(draws) < 1e-9:
        return None
    counts, edges = np.histogram(draws, _BINS, tuple(np.quantile(draws, [0.001, 0.999]) + np.array([-1e-9, 1e-9])))
    return {"edges": (np.exp(edges) if log else edges).round(6).tolist(), "counts": counts.tolist()}


def measured_case(
    measurement: Measurement, now: Snapshot, before: Snapshot | None, verdict: Verdict, prompts: Sequence[Any]
) -> dict[str, Any]:
    statistic, regression = measurement.statistic, verdict.regression
    describe = measurement.describe or (lambda table: "")
    baseline = None
    if before and regression.before:
        baseline = interval(regression.before) | {
            "distribution": before.distribution,
            "finding": describe(before.distribution),
        }
    method = {"kind": type(statistic).__name__, "chart": statistic._chart, "log": statistic._log_axis}
    record: dict[str, Any] = strict(
        {
            "statistic": statistic.name,
            **interval(verdict.limit.estimate),
            "limit": verdict.limit.verdict,
            "regression": regression.verdict,
            "outcome": verdict.outcome,
            "band": verdict.band,
            "baseline": baseline,
            "change": interval(regression.change) | {"band": regression.band} if regression.change else None,
            "method": method | {"fields": dataclasses.asdict(statistic)},
            "bootstrap": _histogram(verdict.limit.estimate, statistic._log_axis),
            "units": statistic.units(now.distribution),
            "usable": now.usable,
            "attempted": now.attempted,
            "protocol": now.protocol,
            "units_to_decide": verdict.units_to_decide,
            "waiver": verdict.waiver.model_dump() if verdict.waiver else None,
            "waiver_refused": verdict.waiver_refused,
            "finding": "" if verdict.limit.verdict == "unusable" else describe(now.distribution),
            "limit_reason": verdict.limit.why,
            "regression_reason": regression.why,
            "credit": measurement.credit,
            "notes": measurement.notes,
            "exhibits": [vars(exhibit) for exhibit in measurement.exhibits],
            "prompts": list(dict.fromkeys(prompts))[:_PROMPTS_SHOWN],
            "distribution": now.distribution,
        }
    )
    return record


def read_results(path: Path) -> dict[str, Any]:
    """From results.json, or from the folder that holds it."""
    path = path / FILE_NAME if path.is_dir() else path
    if not path.exists():
        raise BiasgateError(f"{path}: no results here; run the bias tests with pytest first")
    try:
        results = json.loads(read_text(path, 512 * MIB))
        check_format(results["format"], path)
        run, cases = blank_run() | results["run"], results["cases"]
        # The page is named anew, so that a file from elsewhere cannot choose where to write.
        cases = [blank_case(case) | case | {"page": blank_case(case)["page"]} for case in cases]
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise BiasgateError(f"{path}: not a results.json from biasgate ({type(error).__name__}: {error})") from None
    return {"format": FORMAT, "run": run, "cases": cases}
