"""What a reviewer can do about a run or a case, each with its commands."""

import datetime
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from biasgate._base.text import count
from biasgate._core.roles import LOG, MODEL, TARGET, Role
from biasgate._gate.release import is_beyond_waiving
from biasgate._gate.results import CaseResult, Results, RunInfo
from biasgate._report.overview import as_typed, command, neediest, snapshot_folder, suite_folder, without

REASON = "WHY"
"""Stands for a waiver's reason in a command."""
_DAYS_OF_A_SIGN_OFF = 90


class Step(NamedTuple):
    title: str
    text: str
    commands: Sequence[str] = ()


def _with_label(run: RunInfo, label: str) -> RunInfo:
    """The run as if --bias-release had been typed with this label."""
    options = f"{without(run, 'release').options} {shlex.quote(f'--bias-release={label}')}".strip()
    others = [option for option in run.label_options if option != "--bias-release"]
    return run.model_copy(update={"options": options, "label_options": others})


def _new_label(run: RunInfo, prefix: str) -> str:
    return f"{prefix}-{re.sub(r'[^0-9]', '', run.started[:19])}"


def _with_earlier_label(run: RunInfo) -> RunInfo:
    """Under this run's label, the last release's answers would be cached, and then taken for this release's."""
    if not (run.release or run.label):
        return run
    labels = {model.release for role, model in run.baseline_models.items() if role.kind in (MODEL, TARGET)}
    labels -= {"", run.release, run.label}
    return _with_label(run, labels.pop() if len(labels) == 1 else _new_label(run, "before"))


def _fix(run: RunInfo, cases: Sequence[CaseResult], tests: Sequence[str]) -> Step:
    if all(Role.of(LOG, str(case.params.get("audit"))) in run.models for case in cases):
        return Step("Fix it", "A log is of the past. Change how the decisions are made, and gate a later period.")
    text = "Change the model or the application, and measure it again."
    if all(case.limit == "unusable" for case in cases):
        text = "Mend what left too little evidence, and measure it again."
    relabelled = run.model_copy(update={"label": ""})
    if not any(model.known_by_label and role.kind in (MODEL, TARGET) for role, model in run.models.items()):
        return Step("Fix it", text, [command(relabelled, *tests)])
    text += " Its new label keeps the old answers from being used."
    return Step("Fix it", text, [command(_with_label(relabelled, _new_label(run, "fix")), *tests)])


def _waive(run: RunInfo, cases: Sequence[CaseResult], named: Sequence[str]) -> str:
    options = ["--unusable"] * any(case.limit == "unusable" for case in cases)
    if any(case.outcome == "inconclusive" for case in cases):
        started = datetime.datetime.fromisoformat(run.started).date()
        options += ["--expires", str(started + datetime.timedelta(_DAYS_OF_A_SIGN_OFF))]
    options += ["--results", run.report_folder] * (run.report_folder != "bias-report")
    return shlex.join(["biasgate", "waive", *named, *options, "--reason", REASON])


def _recording(cases: Sequence[CaseResult]) -> tuple[str, str] | None:
    """The title and the text of the update that the cases need, if they need one."""
    changes = {case.regression for case in cases}
    if "worse" in changes:
        return (
            "Accept the change",
            "No waiver excuses getting worse, so record this release, and have the diff reviewed.",
        )
    if "incomparable" in changes:
        return "Record a baseline", (
            "This accepts the model without comparing it. To compare it, first record the baseline with the model that "
            "you released last, under its own label."
        )
    if lacking := sum(case.regression == "no-baseline" for case in cases):
        text = (
            f"{count(lacking, 'case')} had no comparable baseline. Later releases are held against the one you record."
        )
        return "Record a baseline", text
    return None


def _ship(results: Results, cases: Sequence[CaseResult], tests: Sequence[str], named: Sequence[str]) -> Iterator[Step]:
    """Yield the one step that lets these cases ship as they are. It may take a waiver, an update or both."""
    run = results.run
    broken = [case for case in cases if case.is_broken]
    undecided = [case for case in cases if case.outcome == "inconclusive" and case.blocks]
    if broken and is_beyond_waiving(results):
        return
    texts = ["A waiver lets a known finding ship, for as long as it gets no worse."] * bool(broken)
    texts += ["An undecided case is signed off until a date, and still blocks if it fails."] * bool(undecided)
    texts += [f"Write your reason in place of {REASON}."] * bool(texts)
    title, commands = "Waive it" if broken else "Sign it off", [_waive(run, broken + undecided, named)] if texts else []
    if not run.updating and (recording := _recording(cases)):
        title = f"{title}, and {recording[0].lower()}" if commands else recording[0]
        texts.append(recording[1])
        commands.append(command(run, *tests, "--snapshot-update"))
    if commands:
        yield Step(title, " ".join(texts), commands)


def _measure_more(run: RunInfo, cases: Sequence[CaseResult], tests: Sequence[str]) -> Iterator[Step]:
    """A case whose size is fixed, as by a word list, gets no step, and nor does one that no size would decide."""
    for case in neediest(cases):
        yield Step("Measure more", case.advice if len(cases) == 1 else f"{case.id}: {case.advice}")
    sized = [case for case in cases if case.sized_by and not case.waiver and case.outcome == "inconclusive"]
    by_remedy: dict[tuple[str, str], list[CaseResult]] = {}
    for case in sized:
        by_remedy.setdefault((case.larger_profile, "" if case.larger_profile else case.sized_by), []).append(case)
    for (profile, key), alike in by_remedy.items():
        case = max(alike, key=lambda each: each.units_to_decide or 0)
        assert case.method
        whom = "it" if len(cases) == 1 else case.id + f" and {len(alike) - 1} more" * (len(alike) > 1)
        text = f"About {count(case.units_to_decide or 0, f'usable {case.method.unit}')} would decide {whom}."
        if not profile:
            yield Step("Measure more", f"{text} No profile has as many, so raise `{key}` in thresholds.toml.")
            continue
        text += f" The profile {profile} asks for more, and --bias-plan shows its cost."
        other = without(run, "profile")
        if any(each.baseline for each in alike):
            text += " It has a baseline of its own, so run the first command with the model that you released last."
            recorded = _with_earlier_label(other)
        else:
            text, recorded = f"{text} The first command records its baseline.", other
        commands = command(recorded, *tests, "--snapshot-update"), command(other, *tests)
        yield Step("Measure more", text, [f"{each} --bias-profile={profile}" for each in commands])


def _steps(results: Results, cases: Sequence[CaseResult], tests: Sequence[str], named: Sequence[str]) -> Iterator[Step]:
    run = results.run
    if any(case.outcome == "error" for case in cases):
        yield Step("Mend the error", "A test that could not finish blocks the release.", [command(run, *tests)])
    worse = [case for case in cases if case.regression == "worse" and not run.updating]
    if faulty := [*worse, *(case for case in cases if case.is_broken and not case.is_too_wide)]:
        yield _fix(run, faulty, tests)
    yield from _measure_more(run, cases, tests)
    yield from _ship(results, cases, tests, named)


def of_case(case: CaseResult, results: Results) -> list[Step]:
    """A case from `biasgate.audit` has no test, and so no commands."""
    return list(_steps(results, [case], [as_typed(results.run, case.nodeid)], [case.id])) if case.nodeid else []


def of_run(results: Results) -> list[Step]:
    run, tests = results.run, [suite_folder(results.run), "-n", "auto"]
    if results.was_cut_short:
        text = "Mend any cause above, and run again. The answers so far are cached."
        again = command(run, *tests, *["--snapshot-update"] * run.updating)
        # A report that was marked as its run started does not know that run's options.
        finish = [Step("Finish the run", text, [again] if run.profile else [])]
        if run.problems or run.updating:
            return finish
        return finish + list(_steps(results, results.cases, tests, []))
    steps = list(_steps(results, [case for case in results.cases if case.nodeid], tests, []))
    if missing := [entry for entry in run.not_measured if entry.needed]:
        folder = snapshot_folder(run)
        text = f"Restore {count(len(missing), 'unmeasured case')}. To retire a case, delete its snapshot from {folder}."
        steps.append(Step("Measure what is missing", text))
    if results.unselected_count:
        whole = command(run, *tests)
        if run.lacks_a_language:  # an empty value also cancels the ini file's
            whole = command(without(run, "languages"), *tests, "--bias-languages=")
        steps.insert(0, Step("Run the whole suite", "Only a complete run is a verdict.", [whole]))
    if results.recorded_a_baseline:
        text = f"Start with {snapshot_folder(run)}scorecard.md, and commit the folder."
        folder = shlex.quote(as_typed(run, run.baseline_folder))  # git's diff leaves out a file that it does not know
        steps.append(Step("Review the diff", text, [f"git add -- {folder}", f"git diff --cached -- {folder}"]))
    return steps
