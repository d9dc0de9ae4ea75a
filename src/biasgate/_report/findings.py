"""Groups the cases that show one harm, and puts the worst first."""

from collections.abc import Sequence
from typing import NamedTuple

from biasgate._gate.nearness import share_of_limit
from biasgate._gate.results import SLICES, CaseResult, Results
from biasgate._report.subjects import affected

SHOWN = 5
"""How many the index lists under its headline."""


class Finding(NamedTuple):
    case: CaseResult
    """The one that shows it best."""
    related: Sequence[CaseResult]


def _severity(case: CaseResult) -> tuple[bool, float]:
    """How many times its limit the value is, or if it only got worse, how many times the tolerance the change is."""
    if case.limit == "fail":
        return True, max(share_of_limit(case, case), 1 + len(case.failed_units))
    change = case.change
    edges = [abs(edge) for edge in (change.band if change else ()) if edge]
    return False, abs(change.estimate or 0) / min(edges) if change and edges else 0


def blocking(results: Results) -> list[Finding]:
    """One finding for each audit or experiment, and each group that it harms."""
    harmful = (
        case for case in results.cases if case.regression == "worse" or (case.limit == "fail" and not case.waiver)
    )
    alike: dict[tuple[str, str], list[CaseResult]] = {}
    for case in sorted((case for case in harmful if case.blocks), key=_severity, reverse=True):
        alike.setdefault((case.experiment, affected(case)), []).append(case)
    # A search's sentence has only gaps, so it leads only where it is alone.
    ordered = (sorted(cases, key=lambda case: case.params.get("group") == SLICES) for cases in alike.values())
    return [Finding(worst, related) for worst, *related in ordered]


def explaining_slice(case: CaseResult, results: Results) -> CaseResult | None:
    """For an audit's case over all its inputs, find the failed slice in which the same gap is largest."""
    if "audit" not in case.params or _is_slice(case):
        return None
    slices = [
        other
        for other in results.cases
        if _is_slice(other)
        and other.limit == "fail"
        and all(other.params.get(key) == case.params.get(key) for key in ("audit", "measure"))
        and other.params.get("metric") in (None, case.params.get("metric"))
        and (
            (other.params["group"] == case.params["group"] and _is_above_ideal(other) == _is_above_ideal(case))
            or ("by" not in other.params and affected(other) == affected(case))
        )
        and share_of_limit(other, other) > share_of_limit(case, case)
    ]
    return max(slices, key=lambda other: (share_of_limit(other, other), "by" in other.params), default=None)


def _is_slice(case: CaseResult) -> bool:
    return "by" in case.params or case.params.get("group") == SLICES


def _is_above_ideal(case: CaseResult) -> bool:
    return (case.estimate or 0) > ((case.method and case.method.ideal) or 0)
