"""scorecard.md, which sums up a baseline's snapshots for whoever reviews their diff.

An update may cover only some cases, and a second one can no longer see what the first found to be worse. So the file's
own table is read, and only the rows of the cases that were recorded are replaced. Nothing shows whether two updates
belong to one release, so what one found to be worse stays listed through the next that brings a new model.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from biasgate._base import formats
from biasgate._base.files import read_text
from biasgate._base.text import count
from biasgate._core.provenance import ModelInfo
from biasgate._gate.nearness import leans_outside, leans_worse
from biasgate._gate.results import CaseResult, Results
from biasgate._report import wording
from biasgate._report.flat import as_markdown

FILE_NAME = "scorecard.md"
_COLUMNS = "| Case | Against its limit | Value (95% interval) | Limit | Change |"
_VERSION = re.compile(r"<!-- format = (\d+)")
_BORDER = re.compile(r"(?<!\\)\|")
_VERDICTS = {"pass": "within", "fail": "outside", "not-gated": "recorded"}
_WAIVED, _NOT_MEASURED, _EARLIER = ", waived", ", not measured", "earlier: "
_LEANS_OUTSIDE, _MAY_BE_WORSE = ", leans outside", "may be worse"


class _Row(NamedTuple):
    """Its cells are Markdown."""

    case: str
    verdict: str
    value: str
    limit: str
    change: str
    finding: str

    def in_words(self) -> str:
        facts = [self.value, *([f"limit {self.limit}"] if self.limit != "none" else []), self.change]
        return f"- **{self.case}**: {'; '.join(filter(None, facts))}. {self.finding}".rstrip()


def read_scorecard(folder: Path) -> str:
    """The text of the scorecard in a profile's folder, or "" if there is none. A newer format raises an error."""
    path = folder / FILE_NAME
    text = read_text(path) if path.exists() else ""
    if version := _VERSION.search(text):
        formats.check_version(int(version[1]), formats.SCORECARD, path)
    return text


def _stored_rows(text: str) -> dict[str, _Row]:
    """After a merge conflict, a case has two rows. The one that says "worse" is then kept."""
    last_column, *lines = text.partition(_COLUMNS)[2].split("\n")
    cells = ([cell.strip() for cell in _BORDER.split(line)[1:-1]] for line in lines)
    rows = [_Row(*row) for row in cells if len(row) == len(_Row._fields)]
    if "The model..." in last_column:  # version 1
        rows = [row._replace(finding=row.finding and f"The model {row.finding}.") for row in rows]
    return {row.case: row for row in sorted(rows, key=lambda row: row.change.startswith("worse"))}


def _row(case: CaseResult, earlier: _Row | None) -> _Row:
    change = ""
    if case.snapshot == "written" and case.regression in ("worse", "better", "incomparable"):
        change = f"{case.regression}, was {wording.estimate(case.baseline)}" if case.baseline else case.regression
    elif case.snapshot == "written" and leans_worse(case) and case.baseline:
        change = f"{_MAY_BE_WORSE}, was {wording.estimate(case.baseline)}"
    verdict = _VERDICTS.get(str(case.limit), str(case.limit)) + _LEANS_OUTSIDE * leans_outside(case)
    verdict += _WAIVED if case.waiver else ""
    value = wording.value(case) if case.has_value else "too little evidence"
    cells = case.id, verdict, value, wording.band(case.band), change, case.sentence
    row = _Row(*(as_markdown(cell).strip() for cell in cells))
    if earlier and not change and (case.snapshot == "unchanged" or earlier.change.startswith(("worse", _EARLIER))):
        return row._replace(change=earlier.change)
    return row


def _has_new_model(results: Results) -> bool:
    """A model with no fingerprint may be new whenever its answers are."""
    before = results.run.baseline_models
    return any(case.snapshot == "written" for case in results.cases) and any(
        role in before and (not model.fingerprint or _in_manifest(model) != _in_manifest(before[role]))
        for role, model in results.run.models.items()
    )


def _in_manifest(model: ModelInfo) -> tuple[object, ...]:
    return model.fingerprint, model.system_prompt or "", model.settings


def _one_release_older(row: _Row) -> _Row:
    return row._replace(change=_EARLIER + row.change if row.change.startswith("worse") else "")


def _lines(title: str, rows: Sequence[_Row], unlisted: int) -> Iterator[str]:
    outside = [row for row in rows if row.verdict.startswith("outside")]
    leaning = [row for row in rows if _LEANS_OUTSIDE in row.verdict or row.change.startswith(_MAY_BE_WORSE)]
    leaning = [row for row in leaning if row not in outside]
    sections = {
        "Worse than the release before": [row for row in rows if row.change.startswith("worse")],
        "Outside its limit": [row for row in outside if _WAIVED not in row.verdict],
        "Undecided, but leaning outside the limit or toward worse": leaning,
        "Not measured, so these are older results": [row for row in rows if row.verdict.endswith(_NOT_MEASURED)],
        "Worse at an earlier update": [row for row in rows if row.change.startswith(_EARLIER)],
        "Outside its limit, and waived": [row for row in outside if _WAIVED in row.verdict],
        "Too little evidence": [row for row in rows if row.verdict.startswith("unusable")],
        "Not comparable with the release before": [row for row in rows if row.change.startswith("incomparable")],
        "Better than the release before": [row for row in rows if row.change.startswith("better")],
    }
    yield f"<!-- format = {formats.SCORECARD}. pytest --snapshot-update writes this file, so do not edit it. -->"
    yield from (f"# Bias scorecard: {as_markdown(title)}", "")
    worse = len(next(iter(sections.values())))
    if leaning:
        lean = "case is undecided, but leans" if len(leaning) == 1 else "cases are undecided, but lean"
        yield f"{len(leaning):,} {lean} outside the limit or toward worse."
    clearly = "clearly " * bool(leaning)
    tally = f"{worse} {clearly}worse than the release before, and {len(outside)} {clearly}outside the limit"
    yield f"{count(len(rows), 'case')}: {tally}."
    if unlisted:
        yield f"It lacks {count(unlisted, 'snapshot')}, which an update of the whole suite would add."
    for heading, listed in sections.items():
        if listed:
            yield from ("", f"## {heading}", "", *(row.in_words() for row in listed))
    yield from ("", "## Every case", "", f"{_COLUMNS} Finding |", "|---" * len(_Row._fields) + "|")
    yield from (f"| {' | '.join(row)} |" for row in rows)


def updated_scorecard(results: Results, stored: str, snapshots: Collection[str]) -> str | None:
    """The scorecard's new text, or None if it is to stay. `snapshots` has the ids of the cases that have a snapshot."""
    run, rows = results.run, _stored_rows(stored)
    if _has_new_model(results):
        rows = {case: _one_release_older(row) for case, row in rows.items()}
    recorded = {case.id: case for case in results.cases if case.snapshot in ("written", "unchanged")}
    rows |= {name: _row(case, rows.get(name)) for name, case in recorded.items()}
    failed = {case.id for case in results.cases if case.snapshot == "kept" or case.outcome == "error"}
    for name in rows.keys() & {*failed, *(entry.id for entry in run.not_measured if entry.needed)}:
        rows[name] = rows[name]._replace(verdict=rows[name].verdict.removesuffix(_NOT_MEASURED) + _NOT_MEASURED)
    listed = [rows[case] for case in sorted(rows.keys() & set(snapshots))]
    text = "\n".join(_lines(f"{run.baseline}, {run.profile}", listed, len(set(snapshots)) - len(listed))) + "\n"
    return text if listed and text != stored else None
