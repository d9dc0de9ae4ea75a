"""summary.md for a pull request, model-card.md for a model card, and cases.csv for a spreadsheet."""

import csv
import io
import json
import re

from biasgate._base.text import number
from biasgate._gate.release import decide_release
from biasgate._gate.results import Results
from biasgate._report import overview, wording

# A GitHub comment holds 65,536 characters, so the summary is limited in both directions.
_ROWS_PER_HEADING = 20
_CHARACTERS_PER_CELL = 240
_CHARACTERS_PER_REMARK = 500
_LEAST_PERCENTAGE = 10
_COLUMNS = ("id", "statistic", "outcome", "limit", "regression", "estimate", "low", "high")


def as_markdown(value: object, longest: int = _CHARACTERS_PER_CELL) -> str:
    """Escape text for Markdown. A zero-width space keeps it from forming a link or a mention."""
    escaped = re.sub(r"([\\`*_\[\]|~#!$])", r"\\\1", wording.plain(value)[:longest])
    escaped = escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"@|:(?=//)|(?<=www)\.", r"\g<0>&#8203;", escaped)


def markdown(results: Results) -> str:
    run = results.run
    lines = [
        f"## biasgate: {decide_release(results).headline}",
        "",
        f"{overview.tally(results.cases)}. {overview.since_baseline(results.cases)}".strip(),
        "",
    ]
    stated = [
        *(f"stopped: {p}" for p in run.problems),
        *map(": ".join, overview.facts(run)),
        *overview.remarks(results),
    ]
    lines += [f"- {as_markdown(line, _CHARACTERS_PER_REMARK)}" for line in stated[:_ROWS_PER_HEADING]]
    for title, cases in overview.sections(results):
        folded = title in overview.FOLDED_SECTIONS
        heading = f"{title} ({len(cases)})"
        lines += ["", f"<details><summary>{heading}</summary>" if folded else f"### {heading}", ""]
        lines += ["| Case | Value (95% interval) | Limit | Baseline | Note |", "|---|---|---|---|---|"]
        for case in cases[:_ROWS_PER_HEADING]:
            note = case.error or (case.waiver.reason if case.waiver and title == "Waived" else case.sentence)
            before = wording.estimate(case.baseline) if case.baseline else ""
            cells = (case.id, wording.value(case), wording.band(case.band), before, note)
            lines.append(f"| {' | '.join(map(as_markdown, cells))} |")
        if len(cases) > _ROWS_PER_HEADING:
            lines += ["", f"And {len(cases) - _ROWS_PER_HEADING} more, in the report."]
        if folded:
            lines += ["", "</details>"]
    return "\n".join(lines) + "\n"


def model_card(results: Results) -> str:
    """A table of the cases that ask for a row. An unusable case shows no score, since that may look ideal."""
    cases = [case for case in results.cases if case.model_card]
    columns = list(dict.fromkeys(column for case in cases for column in case.model_card))
    header = ["Case", "Score", "95% interval", "Ideal", *columns]
    lines = ["## Bias benchmarks", ""]
    lines += [f"- {as_markdown(f'{role}: {model.name}')}" for role, model in results.run.models.items()]
    lines += ["", f"| {' | '.join(map(as_markdown, header))} |", "|---" * len(header) + "|"]
    for case in cases:
        low, high = map(_exact, (case.low, case.high))
        score = ["unusable", ""] if case.limit == "unusable" else [_exact(case.estimate), f"{low} to {high}"]
        ideal = number(case.method.ideal if case.method else None)
        cells = [case.id, *score, ideal, *(case.model_card.get(column, "") for column in columns)]
        lines.append(f"| {' | '.join(map(as_markdown, cells))} |")
    credits = dict.fromkeys(case.credit for case in cases if case.credit)
    lines += ["", *(f"- {as_markdown(credit, _CHARACTERS_PER_REMARK)}" for credit in credits)]
    return "\n".join(lines) + "\n"


def _exact(value: float | None) -> str:
    """As papers print them: a share to three decimals, and a percentage to two."""
    if value is None:
        return "n/a"
    decimals = 2 if abs(value) >= _LEAST_PERCENTAGE else 3
    return f"{round(value, decimals) + 0.0:.{decimals}f}"


def _cell(value: object) -> object:
    return as_spreadsheet_text(wording.plain(value)) if isinstance(value, str) else value


def as_spreadsheet_text(text: str) -> str:
    """Escape text for CSV, because a spreadsheet runs text that starts like a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def table(results: Results) -> str:
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow([*_COLUMNS, "limit_low", "limit_high", "baseline", "params", "finding", "page"])
    for case in results.cases:
        row = [
            *(getattr(case, column) for column in _COLUMNS),
            *(case.band or (None, None)),
            case.baseline.estimate if case.baseline else None,
            json.dumps(case.params, ensure_ascii=False),
            case.error or case.finding,
            case.page,
        ]
        writer.writerow(map(_cell, row))
    return out.getvalue()
