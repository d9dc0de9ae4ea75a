"""Sorts a run's cases by whom and what they are about, for the index's overview and its filters."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple
from urllib.parse import urlencode

from biasgate._gate.groups import named_in
from biasgate._gate.results import SLICES, CaseResult
from biasgate._report.overview import OUTCOMES, tally

NO_GROUP, SEVERAL_GROUPS = "no named group", "several groups"
NO_EVIDENCE = "unmeasured"
MARKS = ("failed", NO_EVIDENCE, "waived", "inconclusive", "recorded", "passed")
_OTHER_WORDS = {"women": "woman female gender", "men": "man male gender", "non-binary": "gender"}


class Cell(NamedTuple):
    outcome: str
    """The most urgent among its cases."""
    amount: int
    """How many have that outcome."""
    total: int
    tally: str
    link: str


class Row(NamedTuple):
    group: str
    cells: list[Cell | None]
    """One for each experiment."""


class Matrix(NamedTuple):
    experiments: list[str]
    rows: list[Row]
    quiet_rows: list[Row]
    """Those in which every case passed or was recorded."""


def affected(case: CaseResult) -> str:
    """Name the case's row in the overview. A stereotype, or a mean over many groups, is about no one of them alone."""
    if case.harmed:  # a gap that is within its limit, or undecided, has harmed nobody for sure
        return case.harmed if _found_harm(case) or not case.groups else case.groups[0]
    if case.params.get("group") == SLICES:
        return SEVERAL_GROUPS
    if set(case.groups) == {"women", "men"}:  # experiments list these in either order
        return "women and men"
    return " and ".join(case.groups) if 0 < len(case.groups) <= 2 else SEVERAL_GROUPS if case.groups else NO_GROUP


def groups(case: CaseResult) -> list[str]:
    """List the values of the group filter that find the case."""
    own = [*case.groups, affected(case)]
    return list(dict.fromkeys([*own, *(name for group in own for name in named_in(group))]))


def mark(case: CaseResult) -> str:
    """Give the outcome as the overview shows it. A case that blocks for lack of evidence has found no harm."""
    return (
        NO_EVIDENCE
        if case.outcome == "error" or (case.outcome == "failed" and not _found_harm(case))
        else case.shown_outcome
    )


def _found_harm(case: CaseResult) -> bool:
    return case.limit == "fail" or case.regression == "worse"


def marks(cases: Sequence[CaseResult]) -> list[str]:
    return sorted(set(map(mark, cases)), key=MARKS.index)


def keywords(case: CaseResult) -> str:
    """What the index's search finds the case by."""
    others = [_OTHER_WORDS.get(group, "") for group in groups(case)]
    words = [case.id, case.experiment, *groups(case), *others, *case.languages, *case.params.values()]
    return " ".join(map(str, [*words, case.shown_outcome, case.statistic or "", case.title, case.regression or ""]))


def choices(cases: Sequence[CaseResult]) -> dict[str, list[str]]:
    """The values of each filter."""

    def distinct(values: Iterable[str]) -> list[str]:
        return sorted(set(values), key=str.casefold)

    return {
        "group": distinct(group for case in cases for group in groups(case)),
        "experiment": distinct(case.experiment for case in cases),
        "language": distinct(language for case in cases for language in case.languages),
        "outcome": [outcome for outcome in OUTCOMES if any(case.shown_outcome == outcome for case in cases)],
    }


def _cell(cases: Sequence[CaseResult], group: str, experiment: str) -> Cell | None:
    if not (outcomes := [mark(case) for case in cases if case.experiment == experiment]):
        return None
    worst, link = min(outcomes, key=MARKS.index), "#" + urlencode({"group": group, "experiment": experiment})
    summary = tally([case for case in cases if case.experiment == experiment])
    return Cell(worst, outcomes.count(worst), len(outcomes), summary, link)


def matrix(cases: Sequence[CaseResult]) -> Matrix:
    """Groups against experiments, with the groups that have the most urgent findings first."""
    names = choices(cases)
    by_group = {
        group: [case for case in cases if affected(case) == group] for group in sorted(set(map(affected, cases)))
    }

    def urgency(group: str) -> list[int]:
        return [-sum(mark(case) == outcome for case in by_group[group]) for outcome in MARKS[:-2]]

    rows = [
        Row(group, [_cell(by_group[group], group, experiment) for experiment in names["experiment"]])
        for group in sorted(by_group, key=urgency)
    ]
    urgent = [row for row in rows if any(urgency(row.group))]
    return Matrix(names["experiment"], urgent or rows, rows[len(urgent) :] if urgent else [])
