"""summary.md for a pull request, and cases.csv for a spreadsheet."""

import csv
import io
import json
import re

from biasgate._report import wording
from biasgate._report.records import Record

_ROWS = 20  # for each heading: a GitHub comment holds 65,536 characters
_CELL = 200
_COLUMNS = ("id", "statistic", "outcome", "limit", "regression", "estimate", "low", "high")


def _text(value: object) -> str:
    """Inert in Markdown: no markup, and a zero-width space where a link or a mention would form."""
    escaped = re.sub(r"([\\`*_\[\]|~#!$])", r"\\\1", wording.plain(value)[:_CELL])
    escaped = escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"@|:(?=//)|(?<=www)\.", r"\g<0>&#8203;", escaped)


def markdown(results: Record) -> str:
    run = results["run"]
    lines = [
        f"## biasgate: {wording.answer(results)[1]}",
        "",
        f"{wording.tally(results['cases'])}. {wording.since_baseline(results['cases'])}".strip(),
        "",
    ]
    stated = [
        *(f"stopped: {p}" for p in run["problems"]),
        *map(": ".join, wording.facts(run)),
        *wording.remarks(results),
    ]
    lines += [f"- {_text(line)}" for line in stated[:_ROWS]]
    for title, cases in wording.sections(results):
        folded = title in ("Waived", "Undecided")
        heading = f"{title} ({len(cases)})"
        lines += ["", f"<details><summary>{heading}</summary>" if folded else f"### {heading}", ""]
        lines += ["| Case | Value (95% interval) | Limit | Baseline | Note |", "|---|---|---|---|---|"]
        for case in cases[:_ROWS]:
            note = case["error"] or (case["waiver"]["reason"] if title == "Waived" else case["finding"])
            before = wording.estimate(case["baseline"]) if case["baseline"] else ""
            cells = (case["id"], wording.value(case), wording.band(case["band"]), before, note)
            lines.append(f"| {' | '.join(map(_text, cells))} |")
        if len(cases) > _ROWS:
            lines += ["", f"And {len(cases) - _ROWS} more, in the report."]
        if folded:
            lines += ["", "</details>"]
    return "\n".join(lines) + "\n"


def _cell(value: object) -> object:
    """A spreadsheet runs text that starts like a formula."""
    if not isinstance(value, str):
        return value
    text = wording.plain(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def table(results: Record) -> str:
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow([*_COLUMNS, "limit_low", "limit_high", "baseline", "params", "finding", "page"])
    for case in results["cases"]:
        row = [
            *(case[column] for column in _COLUMNS),
            *(case["band"] or (None, None)),
            (case["baseline"] or {}).get("estimate"),
            json.dumps(case["params"], ensure_ascii=False),
            case["error"] or case["finding"],
            case["page"],
        ]
        writer.writerow(map(_cell, row))
    return out.getvalue()
