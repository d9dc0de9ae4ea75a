"""The verdict on a run. Every headline and exit status comes from `decide_release`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from biasgate._base.text import count, first_few
from biasgate._gate.results import Results

EXIT_OK, EXIT_BLOCKED, EXIT_USAGE_ERROR = 0, 1, 4  # pytest's own numbers


@dataclass(frozen=True)
class Release:
    state: Literal["blocked", "open", "clear"]
    """`open` means that nothing blocks the release, but that the run does not show that it may ship."""
    headline: str
    exit_status: int = EXIT_OK
    is_verdict: bool = True
    """False for a partial run and for an update."""

    @property
    def passes_the_gate(self) -> bool:
        return self.is_verdict and self.state != "blocked"


def decide_release(results: Results) -> Release:
    run = results.run
    if run.problems:
        status = EXIT_USAGE_ERROR if run.usage_error else EXIT_BLOCKED
        return Release("blocked", "Do not ship: the run did not finish.", status)
    partial, blocked, waived = _why_partial(results), _why_blocked(results), _waived_clause(results)
    partial_sentence = f" This run is partial: {partial}." if partial else ""
    waived_sentence = f" {waived}." if waived else ""
    if results.recorded_a_baseline:
        recorded = "This run recorded a baseline, and is not a verdict."
        if blocked:
            return Release("blocked", f"{recorded} It fails, because {blocked}.{partial_sentence}", EXIT_BLOCKED, False)
        return Release("open", f"{recorded}{waived_sentence}{partial_sentence}", is_verdict=False)
    if blocked:
        return Release("blocked", f"Do not ship: {blocked}.{partial_sentence}", EXIT_BLOCKED)
    if partial:
        return Release("open", f"This run is partial, and is not a verdict: {partial}.", is_verdict=False)
    if doubts := "; and ".join(_doubts(results)):
        return Release("open", f"Nothing blocks the release, but {doubts}.{waived_sentence}")
    if waived:
        return Release("clear", f"May ship: {waived}, and no other case fails.")
    if any(case.shown_outcome == "recorded" for case in results.cases):
        return Release("clear", "May ship: every case passed, or has no limit and is recorded.")
    return Release("clear", "May ship: every case passed.")


def _waived_clause(results: Results) -> str:
    waived = sum(case.outcome == "waived" for case in results.cases)
    return f"{count(waived, 'case')} {'is' if waived == 1 else 'are'} waived" if waived else ""


def _doubts(results: Results) -> Iterator[str]:
    """What keeps a complete run that nothing blocks from showing that the release may ship."""
    if _rests_on_baseline_label(results):
        if results.run.requests:
            yield "the model has the baseline's own label, so this run does not show a new release"
        else:
            yield "this run measured nothing new: every answer came from the cache, under the baseline's own label"
    if labels := results.run.earlier_labels:
        yield f"the label {first_few(labels)} is an earlier release's, so this run used that release's cached answers"
    if clauses := [clause for case in results.cases for clause in (case.constant, case.doubt) if clause]:
        yield first_few(list(dict.fromkeys(clauses)))
    open_cases = {
        "inconclusive": sum(case.outcome == "inconclusive" for case in results.cases),
        "with too little evidence": sum(case.limit == "unusable" for case in results.cases),
    }
    if listed := ", ".join(f"{amount:,} {kind}" for kind, amount in open_cases.items() if amount):
        yield f"some cases are open: {listed}"


def _rests_on_baseline_label(results: Results) -> bool:
    """An encoder may keep its label while something else is released. A language model is what is released."""
    with_same_label = [case for case in results.cases if case.model_since_baseline == "same label"]
    something_is_new = any(case.model_since_baseline == "new" for case in results.cases)
    return any(case.asked_language_model or not something_is_new for case in with_same_label)


def _why_partial(results: Results) -> str:
    """It is empty if the run is complete."""
    missing = {
        "not selected": results.unselected_count,
        "not measured": sum(entry.needed for entry in results.run.not_measured),
    }
    return ", and ".join(
        f"{count(amount, 'case')} {'was' if amount == 1 else 'were'} {kind}"
        for kind, amount in missing.items()
        if amount
    )


def _why_blocked(results: Results) -> str:
    """It is empty if nothing blocks the release."""
    cases = results.cases
    if blocking := sum(case.blocks for case in cases):
        return f"{count(blocking, 'case')} {'blocks' if blocking == 1 else 'block'} the release"
    if not cases:
        return "nothing was measured"
    if any(entry.blocks for entry in results.run.not_measured):
        return "some required cases were not measured"
    if not results.recorded_a_baseline and is_beyond_waiving(results):
        return "every case of the model is unusable, so nothing was measured, which no waiver excuses"
    return ""


def is_beyond_waiving(results: Results) -> bool:
    """Tell whether a whole run has no usable case of its language model, or if it has no such model, none at all."""
    of_the_model = [case for case in results.cases if case.asked_language_model] or results.cases
    return not results.unselected_count and all(case.limit == "unusable" for case in of_the_model)
