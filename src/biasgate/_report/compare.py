"""Several runs side by side, each with its paired change from the first."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from biasgate import stats
from biasgate._report import wording
from biasgate._report.records import Record, interval


class Cell(NamedTuple):
    value: str
    change: str = ""
    sure: bool = False
    """The change's 95% interval excludes zero."""


class Row(NamedTuple):
    id: str
    statistic: str
    cells: list[Cell]


def _cell(case: Record | None, first: Record | None) -> Cell:
    if case is None or case["statistic"] is None or case["limit"] == "unusable":
        return Cell("not measured" if case is None else case["limit"] or "error")
    if case is first or first is None or first["limit"] in (None, "unusable"):
        return Cell(wording.value(case))
    kind = case["method"]["kind"]
    if (case["statistic"], case["protocol"]) != (
        first["statistic"],
        first["protocol"],
    ) or kind not in stats.__all__:
        return Cell(wording.value(case), "incomparable")
    statistic = getattr(stats, kind)(**case["method"]["fields"])
    change = interval(statistic.change(case["distribution"], first["distribution"]))
    low, high = wording.ends(change["low"], change["high"])
    return Cell(wording.value(case), wording.value(change), low > 0 or high < 0)


def rows(runs: Sequence[Record]) -> list[Row]:
    indexed = [{case["id"]: case for case in run["cases"]} for run in runs]
    statistics = {case["id"]: case["statistic"] or "" for run in reversed(runs) for case in run["cases"]}
    return [
        Row(case, statistics[case], [_cell(cases.get(case), indexed[0].get(case)) for cases in indexed])
        for case in dict.fromkeys(case for cases in indexed for case in cases)
    ]


NOTE = (
    "Each value has its 95% interval. A change is from the first run, paired by scenario or word; a gender ratio's "
    "is in the female share, and a vocabulary ratio's in logs. * marks one whose interval excludes zero, as one "
    "in twenty does by chance."
)


def text(names: Sequence[str], runs: Sequence[Record], compared: Sequence[Row]) -> Iterator[str]:
    for name, run in zip(names, runs, strict=True):
        yield wording.plain(f"{name}: {'; '.join(fact for _, fact in wording.facts(run['run']))}")
    table = [["case", names[0], *(title for name in names[1:] for title in (name, "change"))]]
    for row in compared:
        later = (part for cell in row.cells[1:] for part in (cell.value, cell.change + " *" * cell.sure))
        table.append([row.id, row.cells[0].value, *later])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    yield ""
    for line in table:
        yield wording.plain("  ".join(map(str.ljust, line, widths)).rstrip())
    yield ""
    yield NOTE
