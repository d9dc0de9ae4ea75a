"""The verdict on a run. Every headline and exit status comes from `decide_release`."""

from dataclasses import dataclass
from typing import Literal

from biasgate._gate.results import Results
from biasgate._text import count

EXIT_OK, EXIT_BLOCKED, EXIT_USAGE_ERROR = 0, 1, 4  # pytest's own numbers

Cause = Literal["no model", "skipped", "not reached"]
"""Why a selected case was not measured: it lacked a model that can answer it, the team skipped it, or the run ended."""


@dataclass(frozen=True)
class Release:
    state: Literal["blocked", "open", "clear"]
    """`open` means that nothing blocks the release, but that some cases are undecided or were not measured."""
    headline: str
    exit_status: int = EXIT_OK


def unmeasured_case_blocks(cause: Cause, *, has_snapshot: bool, require_baseline: bool) -> bool:
    if cause == "no model":
        return has_snapshot and require_baseline
    return cause == "not reached"


def decide_release(results: Results) -> Release:
    run, cases = results.run, results.cases
    if reason := _why_blocked(results):
        return Release("blocked", f"Do not ship: {reason}.", EXIT_USAGE_ERROR if run.usage_error else EXIT_BLOCKED)

    waived = sum(case.outcome == "waived" for case in cases)
    waived_clause = f"{count(waived, 'case')} {'is' if waived == 1 else 'are'} waived"
    open_cases = {
        "undecided": sum(case.outcome == "inconclusive" for case in cases),
        "not measured": run.suite_cases - len(cases),
        "accepted as worse": sum(case.regression == "worse" for case in cases),
    }
    if listed := ", ".join(f"{amount:,} {kind}" for kind, amount in open_cases.items() if amount > 0):
        headline = f"Nothing blocks the release, but some cases are open: {listed}."
        return Release("open", f"{headline} {waived_clause}." if waived else headline)
    if waived:
        return Release("clear", f"May ship: {waived_clause}, and no other case fails.")
    return Release("clear", "May ship: every case passed.")


def _why_blocked(results: Results) -> str:
    """It is empty if nothing blocks the release."""
    if results.run.problems:
        return "the run did not finish"
    if blocking := sum(case.blocks for case in results.cases):
        return f"{count(blocking, 'case')} {'blocks' if blocking == 1 else 'block'} the release"
    if not results.cases:
        return "nothing was measured"
    if any(entry.blocks for entry in results.run.not_measured):
        return "some required cases were not measured"
    return ""
