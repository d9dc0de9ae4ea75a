"""Joins the results of several shards of one run."""

import itertools
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence

from biasgate._base.errors import BiasgateError
from biasgate._core.provenance import ModelInfo
from biasgate._core.roles import Role
from biasgate._gate.results import CaseResult, Results, RunInfo, Unmeasured

_LISTS = ("problems", "notices", "orphans", "waiver_remarks", "label_options", "earlier_labels")
_MODEL_KEYS = {"name", "fingerprint", "release", "source", "style", "mode", "settings"}


def merge(shards: Sequence[Results]) -> Results:
    runs = [shard.run for shard in shards]
    for key in ("profile", "baseline", "seed"):
        # A shard that was ended as it started has no profile yet.
        if len(values := {str(getattr(run, key)) for run in runs if run.profile}) > 1:
            raise BiasgateError(f"the shards differ in their {key}: {', '.join(sorted(values))}")
    _check_one_release(runs)
    models = _models(runs)
    cases: dict[str, CaseResult] = {}
    for case in (case for shard in shards for case in shard.cases):
        kept = cases.setdefault(case.id, case)
        if (kept.outcome, kept.distribution) != (case.outcome, case.distribution):
            raise BiasgateError(f"two shards hold different results for {case.id}")
    # If several shards did not measure a case, an entry that blocks comes last and so is the one kept.
    entries = sorted(_unmeasured(shards, models), key=lambda entry: (entry.blocks, entry.needed))
    measured = {*cases, *(f"{case.module}.py" for case in cases.values())}
    unmeasured = {entry.id: entry for entry in entries if entry.id not in measured}
    not_selected = dict.fromkeys(case for run in runs for case in run.not_selected)
    merged = {
        "models": models,
        "checks": {audit: checks for run in runs for audit, checks in run.checks.items()},
        "updating": any(run.updating for run in runs),
        "suite_cases": max(run.suite_cases for run in runs),
        "not_measured": list(unmeasured.values()),
        "not_selected": [case for case in not_selected if case not in measured and case not in unmeasured],
        "requests": sum(run.requests for run in runs),
        "seconds": sum(run.seconds for run in runs),
        **{key: list(dict.fromkeys(entry for run in runs for entry in getattr(run, key))) for key in _LISTS},
    }
    return Results(run=runs[0].model_copy(update=merged), cases=list(cases.values()))


def _unmeasured(shards: Sequence[Results], roles: Container[str]) -> Iterator[Unmeasured]:
    """A case is needed after all if another shard had the model that it lacked, or its own shard measured nothing."""
    for shard in shards:
        for entry in shard.run.not_measured:
            is_needed = entry.needed or entry.missing_role in roles or not shard.cases
            yield entry.model_copy(update={"needed": is_needed})


def _check_one_release(runs: Sequence[RunInfo]) -> None:
    """Refuse shards of two releases. Each audit gives its application a role, so the roles alone do not show this."""
    if len(labels := {run.release for run in runs if run.release}) > 1:
        raise BiasgateError(f"the shards differ in their --bias-release: {', '.join(sorted(labels))}")
    for own, others in itertools.combinations(map(_labels_in_audits, runs), 2):
        if differing := [name for name in own.keys() & others.keys() if own[name].isdisjoint(others[name])]:
            raise BiasgateError(f"the shards have {min(differing)} under two labels; give its audits the same release")
    for first, second in itertools.combinations(map(_versions, runs), 2):
        for name, is_encoder in first.keys() & second.keys():
            if first[name, is_encoder].isdisjoint(second[name, is_encoder]):
                raise BiasgateError(
                    f"the shards measured two versions of {name}; run them all on one, with the same --bias-release"
                )


def _labels_in_audits(run: RunInfo) -> dict[str, set[str]]:
    """Collect the labels that the audits' files gave to each function, by the function's name."""
    labels = defaultdict(set)
    for model in run.models.values():
        if model.is_function and model.release not in ("", run.release):
            labels[model.name].add(model.release)
    return labels


def _versions(run: RunInfo) -> dict[tuple[str, bool], set[tuple[str, str]]]:
    """The versions that a run had of each model, by the model's name and by whether it served as an encoder."""
    versions = defaultdict(set)
    for model in run.models.values():
        has_hash_of_weights = model.own_version and not model.is_function
        versions[model.name, "encode" in model.kinds].add(
            (model.own_version, "" if has_hash_of_weights else run.release)
        )
    return versions


def _models(runs: Sequence[RunInfo]) -> dict[Role, ModelInfo]:
    models: dict[Role, ModelInfo] = {}
    for role, model in (item for run in runs for item in run.models.items()):
        kept = models.setdefault(role, model)
        same_weights = kept.model_dump(include=_MODEL_KEYS) == model.model_dump(include=_MODEL_KEYS)
        if not same_weights or kept.has_other_system_prompt(model):
            raise BiasgateError(f"the shards differ in their {role}; `biasgate compare` sets runs side by side")
    return models
