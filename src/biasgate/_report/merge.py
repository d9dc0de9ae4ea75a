"""Joining the results of several shards of one run."""

from collections.abc import Sequence
from typing import Any

from biasgate._errors import BiasgateError
from biasgate._report.records import FORMAT, Record


def merge(shards: Sequence[Record]) -> dict[str, Any]:
    runs = [shard["run"] for shard in shards]
    for key in ("profile", "baseline", "seed"):
        if len(values := {run[key] for run in runs}) > 1:
            raise BiasgateError(f"the shards differ in their {key}: {', '.join(sorted(map(str, values)))}")
    models: dict[str, Any] = {}
    for role, model in (item for run in runs for item in run["models"].items()):
        if models.setdefault(role, model) != model:
            raise BiasgateError(f"the shards differ in their {role}; `biasgate compare` sets runs side by side")
    cases: dict[str, Any] = {}
    for case in (case for shard in shards for case in shard["cases"]):
        kept = cases.setdefault(case["id"], case)
        if (kept["outcome"], kept["distribution"]) != (case["outcome"], case["distribution"]):
            raise BiasgateError(f"two shards hold different results for {case['id']}")
    missed = sorted((entry for run in runs for entry in run["not_measured"]), key=lambda entry: entry["blocks"])
    merged = runs[0] | {
        "models": models,
        "updating": any(run["updating"] for run in runs),
        "suite_cases": max(run["suite_cases"] for run in runs),
        "not_measured": list({entry["id"]: entry for entry in missed if entry["id"] not in cases}.values()),
        **{key: sum(run[key] for run in runs) for key in ("requests", "seconds")},
        **{
            key: list(dict.fromkeys(x for run in runs for x in run[key]))
            for key in ("problems", "orphans", "waiver_remarks")
        },
    }
    return {"format": FORMAT, "run": merged, "cases": list(cases.values())}
