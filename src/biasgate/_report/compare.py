"""Several runs side by side: which has less bias, and each one's change from the first."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from biasgate._base.text import count
from biasgate._core.measurement import ROUNDING_NOISE
from biasgate._gate.between_runs import change_between
from biasgate._gate.results import CaseResult, Results
from biasgate._report import overview, wording
from biasgate._storage.snapshots_v2 import migrated_result
from biasgate.stats._estimate import TAIL_95

NOTE = (
    "Each value has its 95% interval. A change is a run's value minus the first run's, paired by scenario or word "
    'where the case has them. One marked "unpaired" comes from the two intervals alone. A * marks a change whose '
    'interval excludes zero, which one in twenty does by chance. "Worse" is further from the ideal and "better" is '
    "nearer to it, on evidence that allows for the number of cases."
)
URGENCY = {"worse": 0, "better": 1, "": 2}


class Cell(NamedTuple):
    value: str
    case: CaseResult | None = None
    change: str = ""
    significant: bool = False
    """Whether the change's 95% interval excludes zero by more than rounding could explain."""
    direction: str = ""
    is_compared: bool = False

    @property
    def is_outside_its_limit(self) -> bool:
        return bool(self.case and self.case.limit == "fail")


class Row(NamedTuple):
    case: CaseResult
    """From the first run that measured it."""
    cells: list[Cell]

    @property
    def has_changed(self) -> bool:
        return any(cell.direction for cell in self.cells)

    @property
    def limits(self) -> str:
        return "; ".join(
            dict.fromkeys(wording.band(cell.case.band) for cell in self.cells if cell.case and cell.case.method)
        )


class Comparison(NamedTuple):
    headline: str
    sentences: list[str]
    """One for each pair of runs."""
    rows: list[Row]


def _is_usable(case: CaseResult | None) -> bool:
    return case is not None and case.has_value


def _cell(case: CaseResult | None, first: CaseResult | None, tail: float) -> Cell:
    if case is None:
        return Cell("not measured")
    if not _is_usable(case):
        return Cell(case.limit or "error", case)
    if case is first or first is None or not _is_usable(first):
        return Cell(wording.value(case), case)
    if (change := change_between(case, first, tail)) is None:
        return Cell(wording.value(case), case, "incomparable")
    if change.interval is None:
        return Cell(wording.value(case), case, f"in one run, {change.remark}", False, change.direction, True)
    (low, high), text = change.interval.ends, f"{wording.value(change.interval)} {change.remark}".strip()
    has_moved = low > ROUNDING_NOISE or high < -ROUNDING_NOISE
    return Cell(wording.value(case), case, text, has_moved, change.direction, is_compared=True)


def _sentence(name: str, first: str, cells: Sequence[Cell], first_cells: Sequence[Cell]) -> tuple[str, str]:
    """The run that has less bias, if one has, and the comparison in words."""
    directions = Counter(cell.direction for cell in cells if cell.is_compared)
    worse, better, compared = directions["worse"], directions["better"], directions.total()
    if not compared:
        return "", f"{name} and {first} have no case that can be compared."
    pairs = [(_is_usable(new.case), _is_usable(old.case)) for new, old in zip(cells, first_cells, strict=True)]
    lost, gained = pairs.count((False, True)), pairs.count((True, False))
    incomparable = pairs.count((True, True)) - compared
    text = (
        f"Against {first}, {name} is worse in {worse} and better in {better} of {count(compared, 'comparable case')}."
    )
    text += "".join(
        f" {run} has no usable result for {count(amount, 'case')} that the other has."
        for run, amount in ((name, lost), (first, gained))
        if amount
    )
    if incomparable:
        return "", f"{text} Either may be worse in the {count(incomparable, 'case')} that cannot be compared."
    # A run that measured less may be worse in what it left out.
    winner = name if better and not (worse or lost) else first if worse and not (better or gained) else ""
    return winner, text


def comparison(names: Sequence[str], runs: Sequence[Results]) -> Comparison:
    by_id = [{case.id: migrated_result(case) for case in run.cases} for run in runs]
    ids = list(dict.fromkeys(case for cases in by_id for case in cases))
    tail = TAIL_95 / max(1, len(ids))
    columns = {
        (first, later): [_cell(by_id[later].get(case), by_id[first].get(case), tail) for case in ids]
        for first, later in itertools.combinations_with_replacement(range(len(runs)), 2)
    }
    verdicts = [
        _sentence(names[later], names[first], cells, columns[first, first])
        for (first, later), cells in columns.items()
        if first != later
    ]
    wins = Counter(winner for winner, _ in verdicts if winner)
    if best := [name for name, times in wins.items() if times == len(runs) - 1]:
        others = " and ".join(name for name in names if name != best[0])
        headline = f"{best[0]} has less bias than {others}."
    elif any(cell.direction for cells in columns.values() for cell in cells):
        headline = "No run has the least bias throughout."
    elif any(cell.is_compared for cells in columns.values() for cell in cells):
        headline = "The runs show no clear difference in bias."
    else:
        headline = "The runs cannot be compared."
    compared = min(sum(cell.is_compared for cell in columns[0, later]) for later in range(1, len(runs)))
    if 0 < compared < len(ids):
        headline = f"Only {compared:,} of {count(len(ids), 'case')} could be compared. {headline}"
    rows = []
    for cells in zip(*(columns[0, later] for later in range(len(runs))), strict=True):
        cases = [cell.case for cell in cells if cell.case]
        rows.append(Row(next((case for case in cases if case.method), cases[0]), list(cells)))
    rows.sort(key=lambda row: min((URGENCY[cell.direction], not cell.is_outside_its_limit) for cell in row.cells))
    return Comparison(headline, [sentence for _, sentence in verdicts], rows)


def text(names: Sequence[str], runs: Sequence[Results], compared: Comparison) -> Iterator[str]:
    for name, results in zip(names, runs, strict=True):
        yield wording.plain(f"{name}: {'; '.join(fact for _, fact in overview.facts(results.run))}")
    table = [["case", "limit", names[0], *(title for name in names[1:] for title in (name, "bias", "change"))]]
    for row in compared.rows:
        first, *later = row.cells
        table.append([row.case.id, row.limits, first.value])
        for cell in later:
            table[-1] += [cell.value, cell.direction, f"{cell.change} *" if cell.significant else cell.change]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    yield ""
    for line in table:
        yield wording.plain("  ".join(map(str.ljust, line, widths)).rstrip())
    yield from ("", NOTE, "", *map(wording.plain, [*compared.sentences, compared.headline]))
