"""What a reviewer can do about a run or a case, each with its command."""

import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from biasgate._base.text import count
from biasgate._core.roles import MODEL, TARGET
from biasgate._gate.results import ENDED_EARLY, CaseResult, Results, RunInfo
from biasgate._report.overview import as_typed, command, neediest, snapshot_folder, suite_folder, without

_LARGER_PROFILE = {"quick": "release", "release": "full"}


class Step(NamedTuple):
    title: str
    text: str
    command: str = ""


def _fix(run: RunInfo, tests: Sequence[str]) -> Step:
    """A model that is known by a label would otherwise be answered from the cache."""
    text = "Change the model or the application, and measure it again."
    labelled = [role for role, model in run.models.items() if model.known_by_label and role.kind in (MODEL, TARGET)]
    if not (run.label or labelled):
        return Step("Fix it", text, command(run, *tests))
    text += " Give it a new label."
    relabelled = without(run, "release").model_copy(update={"label": ""})
    return Step("Fix it", text, f"{command(relabelled, *tests)} --bias-release=NEW-LABEL")


def _waive(run: RunInfo, *arguments: str) -> str:
    elsewhere = ["--results", run.report_folder] if run.report_folder != "bias-report" else []
    return shlex.join(["biasgate", "waive", *arguments, *elsewhere, "--reason", "WHY"])


def _measure_more(run: RunInfo, tests: Sequence[str]) -> Step:
    if not (larger := _LARGER_PROFILE.get(run.profile)):
        return Step("Measure more", f"Raise the sizes of the profile '{run.profile}' in thresholds.toml.")
    text = "A larger profile decides more cases. Add --bias-plan to see its cost first. It needs a baseline of its own"
    text += ", so run it once with --snapshot-update on the model that you released last."
    return Step("Measure more", text, f"{command(without(run, 'profile'), *tests)} --bias-profile={larger}")


def _steps(run: RunInfo, cases: Sequence[CaseResult], tests: Sequence[str], named: Sequence[str]) -> Iterator[Step]:
    update = command(run, *tests, "--snapshot-update")
    got_worse = not run.updating and any(case.regression == "worse" for case in cases)
    broken = [case for case in cases if case.limit in ("fail", "unusable") and not case.waiver]
    if any(case.outcome == "error" for case in cases):
        yield Step("Mend the error", "A test that could not finish blocks the release.", command(run, *tests))
    if got_worse or any(not case.is_too_wide for case in broken):
        yield _fix(run, tests)
    for case in neediest(cases):
        yield Step("Measure more", case.advice if named else f"{case.id}: {case.advice}")
    if broken:
        unusable = ["--unusable"] if any(case.limit == "unusable" for case in broken) else []
        text = "Ship with a known finding. A waiver records your reason, and holds only while the case gets no worse."
        yield Step("Waive it", text, _waive(run, *named, *unusable))
    if any(case.outcome == "inconclusive" and case.blocks for case in cases):
        text = "Ship though it is undecided, until the day that you give. It still blocks if it fails or gets worse."
        yield Step("Sign it off", text, _waive(run, *named, "--expires", "YYYY-MM-DD"))
    if got_worse:
        text = "No waiver excuses getting worse. Record this release as the baseline, and have the diff reviewed."
        yield Step("Accept the change", text, update)
    elif not run.updating and any(case.regression == "incomparable" for case in cases):
        text = (
            "This accepts the model without comparing it. To compare it, first record the baseline with the model that "
            "you released last, under its own label."
        )
        yield Step("Record a baseline", text, update)
    elif not run.updating and any(case.regression == "no-baseline" for case in cases):
        yield Step("Record a baseline", "Later releases are then held against this one.", update)
    if any("inconclusive" in (case.limit, case.regression) and not case.advice for case in cases):
        yield _measure_more(run, tests)


def of_case(case: CaseResult, run: RunInfo) -> list[Step]:
    """A case from `biasgate.audit` has no test, and so no commands."""
    return list(_steps(run, [case], [as_typed(run, case.nodeid)], [case.id])) if case.nodeid else []


def of_run(results: Results) -> list[Step]:
    run, tests = results.run, [suite_folder(results.run), "-n", "auto"]
    if run.problems:
        text = "Mend the cause above, and run again. The answers so far are cached."
        updating = ["--snapshot-update"] if run.updating else []
        # A report that was marked as its run started does not know that run's options.
        return [Step("Finish the run", text, command(run, *tests, *updating) if run.profile else "")]
    steps = list(_steps(run, [case for case in results.cases if case.nodeid], tests, []))
    if missing := [entry for entry in run.not_measured if entry.needed and entry.reason != ENDED_EARLY]:
        folder = snapshot_folder(run)
        text = f"Restore {count(len(missing), 'unmeasured case')}. To retire a case, delete its snapshot from {folder}."
        steps.append(Step("Measure what is missing", text))
    if results.unselected_count or any(entry.reason == ENDED_EARLY for entry in run.not_measured):
        whole = command(run, *tests)
        if run.lacks_a_language:  # an empty value also cancels the ini file's
            whole = command(without(run, "languages"), *tests, "--bias-languages=")
        steps.insert(0, Step("Run the whole suite", "Only a complete run is a verdict.", whole))
    if run.updating and results.recorded_a_baseline:
        text = f"Start with {snapshot_folder(run)}scorecard.md, and commit the folder."
        steps.append(
            Step("Review the diff", text, shlex.join(["git", "diff", "--", as_typed(run, run.baseline_folder)]))
        )
    return steps
