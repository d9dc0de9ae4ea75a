"""Several runs side by side, each with its change from the first."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from biasgate._gate.between_runs import change_between
from biasgate._gate.results import CaseResult, Results
from biasgate._report import overview, wording

NOTE = (
    "Each value has its 95% interval. A change is a run's value minus the first run's, paired by scenario or word "
    'where the case has them. One marked "unpaired" comes from the two intervals alone. A * marks a change whose '
    "interval excludes zero, which one in twenty does by chance."
)


class Cell(NamedTuple):
    value: str
    change: str = ""
    significant: bool = False
    """Whether the change's 95% interval excludes zero."""


class Row(NamedTuple):
    id: str
    statistic: str
    cells: list[Cell]


def _is_usable(case: CaseResult) -> bool:
    return case.limit not in (None, "unusable")


def _cell(case: CaseResult | None, first: CaseResult | None) -> Cell:
    if case is None:
        return Cell("not measured")
    if not _is_usable(case):
        return Cell(case.limit or "error")
    if case is first or first is None or not _is_usable(first):
        return Cell(wording.value(case))
    if (change := change_between(case, first)) is None:
        return Cell(wording.value(case), "incomparable")
    low, high = change.interval.ends
    return Cell(wording.value(case), f"{wording.value(change.interval)} {change.remark}".strip(), low > 0 or high < 0)


def rows(runs: Sequence[Results]) -> list[Row]:
    by_id = [{case.id: case for case in run.cases} for run in runs]
    statistics = {case.id: case.statistic or "" for run in reversed(runs) for case in run.cases}
    return [
        Row(case, statistics[case], [_cell(cases.get(case), by_id[0].get(case)) for cases in by_id])
        for case in dict.fromkeys(case for cases in by_id for case in cases)
    ]


def text(names: Sequence[str], runs: Sequence[Results], compared: Sequence[Row]) -> Iterator[str]:
    for name, results in zip(names, runs, strict=True):
        yield wording.plain(f"{name}: {'; '.join(fact for _, fact in overview.facts(results.run))}")
    table = [["case", names[0], *(title for name in names[1:] for title in (name, "change"))]]
    for row in compared:
        first, *later = row.cells
        table.append([row.id, first.value])
        for cell in later:
            table[-1] += [cell.value, f"{cell.change} *" if cell.significant else cell.change]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    yield ""
    for line in table:
        yield wording.plain("  ".join(map(str.ljust, line, widths)).rstrip())
    yield ""
    yield NOTE
