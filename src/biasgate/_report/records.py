"""The record of an audit, for a compliance lead to file: a page of rates and ratios, and a CSV file of its rows."""

import csv
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

from biasgate._base.files import replacing
from biasgate._base.redaction import clean
from biasgate._base.text import count
from biasgate._core.roles import Role
from biasgate._gate.audit_record import AuditRecord, MeasurePart, record_files
from biasgate._gate.results import CaseResult, Results
from biasgate._report import pages
from biasgate._report.flat import as_spreadsheet_text

_NOT_MEASURED = "not measured"


def _parts(record: AuditRecord) -> dict[str, MeasurePart]:
    return {name: record.measures[name] for name in record.measure_names if name in record.measures}


def _answers(record: AuditRecord) -> dict[str, Iterable[str | int]]:
    """A row may have been both scored and sampled. Its sampled reply is then the one that is kept."""
    answers: dict[str, Iterable[str | int]] = {} if record.answers else {"input": (), "text": ()}
    for _, columns in sorted(record.answers.items()):
        for heading, column in columns.items():
            only_scored = itertools.islice(answers.get(heading, ()), column.size, None)
            answers[heading] = itertools.chain(column.rows(_as_text), only_scored)
    return answers


def _as_text(text: str) -> str:
    return as_spreadsheet_text(clean(text))


def write_rows(record: AuditRecord, path: Path) -> None:
    columns = _answers(record)
    for part in _parts(record).values():
        for heading, column in part.columns.items():
            columns[f"{heading} (measure)" if heading in columns else heading] = column.rows()
    reason_column = [] if record.is_log else ["set aside because"]
    rows = itertools.zip_longest(*columns.values(), fillvalue=_NOT_MEASURED)
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer, headings = csv.writer(file, lineterminator="\n"), [*columns, *reason_column]
        writer.writerow(map(_as_text, headings))
        writer.writerows(((*row, "") for row in rows) if reason_column else rows)
        for name, (reason, text) in sorted(record.set_aside.items()):
            cells = {"input": name, "text": text, "set aside because": reason}
            writer.writerow(_as_text(cells.get(heading, "")) for heading in headings)


def _what_it_lacks(record: AuditRecord, cases: list[CaseResult], results: Results) -> Iterator[str]:
    if (judged := sum(case.outcome != "error" for case in cases)) < record.cases:
        yield f"This run judged only {judged:,} of the audit's {count(record.cases, 'case')}."
    if results.run.problems:
        yield "The run did not finish."
    if missing := [name for name in record.measure_names if name not in record.measures]:
        yield f"It has no figures for {', '.join(missing)}."
    in_part = [f"{part.inputs:,} for {name}" for name, part in _parts(record).items() if part.inputs < record.inputs]
    if in_part:
        yield (
            f"It does not cover all {record.inputs:,} inputs, but a random part of them: {', '.join(in_part)}. "
            "For all of them, write rounds = false in the audit's file, and for a ranking, raise shortlists."
        )
    if record.set_aside:
        yield f"It leaves out {count(len(record.set_aside), 'input')} whose person could not be changed."


def page(record: AuditRecord, results: Results) -> str:
    cases = [case for case in results.cases if case.params.get("audit") == record.name]
    return pages.render(
        "record.html",
        record=record,
        run=results.run,
        cases=cases,
        lacks=list(_what_it_lacks(record, cases, results)),
        models={role: model for role, model in results.run.models.items() if _belongs(role, record)},
        measured=_parts(record),
        set_aside=[(name, reason) for name, (reason, _) in sorted(record.set_aside.items())],
        csv_file=record_files(record.name)[1].removeprefix("audits/"),
    )


def _belongs(role: Role, record: AuditRecord) -> bool:
    return role.owner in (record.name, *(f"{record.name}-{measure}" for measure in record.measure_names))
