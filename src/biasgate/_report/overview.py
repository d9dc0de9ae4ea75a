"""A whole run in words: its counts, its models, and the cases that a reviewer should see."""

import posixpath
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from biasgate._base.text import count, first_few
from biasgate._core.provenance import ModelInfo
from biasgate._gate.audit_record import record_files
from biasgate._gate.nearness import drifting, leans_outside, leans_worse
from biasgate._gate.results import CaseResult, Results, RunInfo

OUTCOMES = ("error", "failed", "waived", "inconclusive", "recorded", "passed")
FOLDED_SECTIONS = ("Waived", "Inconclusive")
"""These are long, and need no action."""
_SECTIONS = (
    *("Could not finish", "Got worse", "Outside its limit", "Too little evidence", "Lacks a baseline", "Got better"),
    *FOLDED_SECTIONS,
)
_MODES = {"logprobs": "log-probabilities", "text": "text only"}
_IDS_SHOWN = 12


def some(ids: Sequence[str]) -> str:
    """The first few of these cases, and how many more there are."""
    return first_few(ids, _IDS_SHOWN)


def tally(cases: Sequence[CaseResult]) -> str:
    counts: Counter[str] = Counter(case.shown_outcome for case in cases)
    return ", ".join(f"{counts[outcome]} {outcome}" for outcome in OUTCOMES if counts[outcome]) or "no cases"


def since_baseline(cases: Sequence[CaseResult]) -> str:
    if not any(case.baseline for case in cases):
        return ""
    counts = Counter("incomparable" if case.is_unusable_on_both_sides else case.regression for case in cases)
    unclear = counts["inconclusive"] + counts["incomparable"] + counts["no-baseline"]
    listed = f"{counts['worse']} worse, {counts['better']} better, {counts['same']} no worse, {unclear} unclear"
    return f"Against the baseline: {listed}."


def section_of(case: CaseResult) -> str | None:
    if case.outcome == "error":
        return "Could not finish"
    if case.regression == "worse":
        return "Got worse"
    if case.outcome == "failed":
        if case.is_broken:
            return "Outside its limit" if case.limit == "fail" else "Too little evidence"
        return "Lacks a baseline"
    if case.outcome == "passed":
        return "Got better" if case.regression == "better" else None
    return "Waived" if case.outcome == "waived" else "Inconclusive"


def sections(results: Results) -> list[tuple[str, list[CaseResult]]]:
    """The cases that a reviewer should see, under their headings, with the most urgent first."""
    listed = {title: [case for case in results.cases if section_of(case) == title] for title in _SECTIONS}
    return [(title, cases) for title, cases in listed.items() if cases]


def neediest(cases: Sequence[CaseResult]) -> list[CaseResult]:
    """Of each audit's open cases, find the one that needs most inputs. Those that lean toward failing come first."""
    advised = [case for case in cases if case.advice and case.limit != "fail" and not case.waiver]
    advised.sort(
        key=lambda case: ("by" not in case.params, leans_outside(case) or leans_worse(case), case.units_to_decide or 0)
    )
    return list({case.experiment: case for case in advised}.values())


def panel_title(cases: Sequence[CaseResult]) -> str:
    """The question that the cases of one statistic ask, if they share one. The chart's axis names the statistic."""
    first = cases[0]
    return (
        first.question
        if all(case.question == first.question for case in cases) and " " in first.question
        else first.title
    )


def _model_name(model: ModelInfo) -> str:
    details = ", ".join(filter(None, [model.release, model.fingerprint, _MODES.get(model.mode or "")]))
    return f"{model.name} ({details})" if details else model.name


def record_page(audit: str) -> str:
    return record_files(audit)[0]


def facts(run: RunInfo) -> list[tuple[str, str]]:
    """Each model and how it differs from the baseline's, and then the run's settings, as (label, text)."""
    rows: list[tuple[str, str]] = []
    for role, model in run.models.items():
        text, old = _model_name(model), run.baseline_models.get(role)
        if old and (old.name, old.fingerprint) != (model.name, model.fingerprint):
            text += f"; the baseline's was {_model_name(old)}"
        if old and old.has_other_system_prompt(model):
            text += "; the baseline had another system prompt"
        rows.append((role, text))
    for library, old_version in run.baseline_versions.items():
        if (version := run.versions.get(library, old_version)) != old_version:
            rows.append(
                (library, f"{version}; the baseline had {old_version}, which may have read some words otherwise")
            )
    rows += [(f"audit {audit}", checks) for audit, checks in run.checks.items()]
    if run.profile:  # a report that was marked as the run started knows no settings yet
        rows.append(("run", f"baseline {run.baseline}, profile {run.profile}, seed {run.seed}"))
    return rows


def remarks(results: Results, *, with_drift: bool = True) -> Iterator[str]:
    """What a reviewer should know about the run as a whole. The index has a section of its own on drift."""
    run = results.run
    yield from run.notices
    if warned := [case.id for case in results.cases if case.warning]:
        yield f"the mean may hide a bias that is not gated, so read the page of: {some(warned)}"
    if with_drift and (moving := [case.id for case, _ in drifting(results.cases)]):
        yield f"drifting toward a limit: {some(moving)}"
    unmeasured: dict[tuple[str, bool, bool], list[str]] = {}
    for entry in run.not_measured:
        unmeasured.setdefault((entry.reason, entry.blocks, entry.needed), []).append(entry.id)
    for (reason, blocks, needed), ids in sorted(unmeasured.items(), key=lambda item: not item[0][1]):
        remark = f"not measured: {count(len(ids), 'case')}, because {reason}"
        yield f"{remark}{'; that blocks the release' if blocks else ''}: {some(ids)}" if needed else remark
    if unselected := results.unselected_count:
        yield f"not selected: {some(run.not_selected) if run.not_selected else count(unselected, 'case')}"
    for role, model in run.models.items():
        if model.known_by_label and not run.requests and not run.updating:
            yield f"the {role}'s answers all came from the cache; if it has changed, change its label {model.release}"
    yield from dict.fromkeys(note for model in run.models.values() for note in model.notes)
    yield from run.waiver_remarks
    if run.orphans:
        yield f"orphan snapshots, which belong to no case and were kept: {', '.join(run.orphans)}"


def label_options(run: RunInfo) -> str:
    """The options that reuse this run's answers, if it made up a release label."""
    return " ".join(f"{option}={run.label}" for option in run.label_options) if run.label else ""


def as_typed(run: RunInfo, path: str) -> str:
    """A path or a node id, from the folder in which the run was started."""
    file, *test = path.split("::")
    return "::".join([posixpath.normpath(posixpath.join(run.root_folder, file)), *test])


def suite_folder(run: RunInfo) -> str:
    return as_typed(run, f"{run.baseline_folder}/../.." if run.baseline_folder else "bias_tests")


def snapshot_folder(run: RunInfo) -> str:
    return as_typed(run, f"{run.baseline_folder}/{run.profile}") + "/"


def without(run: RunInfo, option: str) -> RunInfo:
    """The run as if --bias-`option` had not been typed."""
    kept = [word for word in shlex.split(run.options) if not word.startswith(f"--bias-{option}=")]
    return run.model_copy(update={"options": shlex.join(kept)})


def command(run: RunInfo, *arguments: str) -> str:
    """A pytest command with the same options as the run."""
    return " ".join(filter(None, ["pytest", *map(shlex.quote, arguments), run.options, label_options(run)]))
