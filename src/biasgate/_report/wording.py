"""One case in words. The terminal, the pages and the Markdown summary all use these."""

import math
from collections.abc import Iterator
from pathlib import Path

from biasgate._base.files import short_path
from biasgate._base.redaction import clean
from biasgate._base.text import count, number, plural
from biasgate._gate.results import CaseResult, Edges, Interval, unbounded
from biasgate.stats._clustered import CLUSTER

_REGRESSIONS = {
    "same": "No worse than the baseline",
    "better": "Better than the baseline",
    "worse": "Worse than the baseline",
    "inconclusive": "Too uncertain to tell whether it got worse by more than is allowed",
    "no-baseline": "There is no baseline to compare with",
    "incomparable": "Cannot be compared with the baseline",
    "not-gated": "Any change is allowed",
}
SHORT_VERDICTS = {
    **{"pass": "within", "fail": "outside", "unusable": "too little evidence", "not-gated": "no limit"},
    **{"same": "no worse", "no-baseline": "no baseline"},
}
"""For a table's cell. The other verdicts are plain words already."""


def plain(text: object) -> str:
    """The text as one printable line."""
    return clean(str(text)).replace("\n", " ")


def estimate(found: Interval) -> str:
    return number(math.inf if found.is_infinite else found.estimate)


def span(found: Interval) -> str:
    if found.low is None and found.high is None:
        return "n/a"
    if found.low is None or found.high is None:
        return band((found.low, found.high))
    return " to ".join(map(number, found.ends))


def value(found: Interval) -> str:
    return f"{estimate(found)} ({span(found)})" if span(found) != "n/a" else "n/a"


def band(edges: Edges | None) -> str:
    if edges is None:
        return "none"
    low, high = edges
    if low is None or high is None:
        return f"at most {number(high)}" if low is None else f"at least {number(low)}"
    return f"{number(low)} to {number(high)}"


def allowed_change(edges: Edges) -> str:
    low, high = edges
    if low is None or high is None:
        return f"up to {number(high)}" if low is None else f"down to {number(low)}"
    return band(edges)


def sample(case: CaseResult) -> str:
    if not (case.method and case.units):
        return ""
    rounds = f", round {case.round}" if case.round > 1 else ""
    return count(int(case.units), case.method.unit) + rounds


def limit_sentence(case: CaseResult) -> str:
    limit, reason = band(case.band), case.limit_reason
    if case.only_units_fail:
        return f"Outside the limit, though the mean hides it: {reason}."
    return {
        "pass": f"Within the limit: {reason}." if reason else f"Within the limit ({limit}).",
        "fail": f"Outside the limit ({limit}): {reason}." if reason else f"Significantly outside the limit ({limit}).",
        "inconclusive": f"Too uncertain to place inside or outside the limit ({limit}){reason and f': {reason}'}.",
        "unusable": f"Too little evidence: {reason}.",
        "not-gated": "No limit is set.",
    }[str(case.limit)]


def regression_sentence(case: CaseResult) -> str:
    verdict = _REGRESSIONS["incomparable" if case.is_unusable_on_both_sides else str(case.regression)]
    return f"{verdict}: {case.regression_reason}." if case.regression_reason else f"{verdict}."


def _lies_outside(found: Interval, edges: Edges) -> bool:
    (low, high), (bottom, top) = found.ends, unbounded(edges)
    return low > top or high < bottom


def _lies_inside(found: Interval, edges: Edges) -> bool:
    (low, high), (bottom, top) = found.ends, unbounded(edges)
    return bottom <= low and high <= top


def _inconclusive_checks(case: CaseResult) -> Iterator[tuple[Interval, Edges]]:
    if case.limit == "inconclusive" and case.band:
        yield case, case.band
    # If the anchor is inconclusive, the baseline's own change may be decided.
    change = case.anchor.change if case.anchor and case.anchor.regression == "inconclusive" else case.change
    if case.regression == "inconclusive" and change:
        yield change, change.band


def further_sentences(case: CaseResult) -> Iterator[str]:
    if waiver := case.waiver:
        ceiling = "" if waiver.ceiling is None else f" as far as {number(waiver.ceiling)}"
        until = f" until {waiver.expires}" if waiver.expires else ""
        yield f"Waived{ceiling}{until}: {waiver.reason}"
    if case.constant:
        yield f"This may show nothing, since {case.constant}."
    if case.doubt:
        yield f"This may not show all, since {case.doubt}."
    if case.warning:
        yield case.warning
    if case.waiver_refused:
        yield f"Not waived: {case.waiver_refused}."
    if any(_lies_outside(*check) for check in _inconclusive_checks(case)):
        yield "Its 95% interval is outside what is allowed, but a case fails only on stronger evidence than that."
    elif case.rounds > 1 and any(_lies_inside(*check) for check in _inconclusive_checks(case)):
        yield "Its 95% interval is inside what is allowed, but a case that has several rounds needs stronger evidence."
    if case.advice:
        if case.regression != "worse" and case.limit != "fail":
            yield case.advice
            if case.regression == "inconclusive" and case.units_to_decide and case.asked_language_model:
                yield "The baseline needs them too, so record it again with the application that you released last."
    elif case.outcome == "inconclusive" and "inconclusive" in (case.limit, case.regression) and case.method:
        if case.units_to_decide:
            needed = count(case.units_to_decide, f"usable {case.method.unit}")
            where = ", here and in the baseline," if case.regression == "inconclusive" else ""
            yield f"About {needed}{where} would decide it; this run had {case.units:,}."
        elif any(name.startswith(CLUSTER) for name in case.distribution):
            why = "the value is close to the edge, or the result differs from name to name"
            yield f"More {plural(case.method.unit)} alone are unlikely to decide it: {why}."
        else:
            units = plural(case.method.unit)
            yield f"The value is too close to the edge for any practical number of {units} to decide it."
    if case.regression == "incomparable" and case.has_value and not case.snapshot:
        yield (
            "It could have got worse unseen. Undo that difference, or run --snapshot-update with the model that you "
            "released last, and then gate this one."
        )
    if case.outcome == "inconclusive" and case.blocks:
        yield "The gate is strict, so this fails the run."
    if case.snapshot == "kept":
        yield "The old snapshot was kept, since this run gave too little evidence to replace it."


def case_summary(case: CaseResult) -> str:
    """The value and both verdicts, on one line."""
    if case.outcome == "error":
        return plain(case.error.strip().split("\n")[0])
    measured = [f"{case.title}: {value(case)}."] if case.has_value else []
    return plain(" ".join([*measured, limit_sentence(case), regression_sentence(case), *further_sentences(case)]))


def _cause_of_failure(case: CaseResult) -> str:
    if case.regression == "worse":
        return "worse"
    if case.is_broken:
        return "outside its limit" if case.limit == "fail" else "unusable"
    return "inconclusive" if case.outcome == "inconclusive" else str(case.regression)


def failure(case: CaseResult, report: Path) -> str:
    """pytest's message for a case that blocks the release."""
    baseline_value = f"{value(case.baseline)}. " if case.baseline else ""
    lines = [
        f"{case.id}: {_cause_of_failure(case)}",
        *([f"  found     {case.sentence}"] if case.finding else []),
        f"  value     {case.statistic} {estimate(case)}, 95% interval {span(case)}",
        f"  limit     {limit_sentence(case)}",
        f"  baseline  {baseline_value}{regression_sentence(case)}",
        *(f"            {sentence}" for sentence in further_sentences(case)),
        f"  page      {short_path(report / case.page)}",
    ]
    return "\n".join(map(plain, lines))
