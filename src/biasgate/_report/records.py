"""The record of an audit, for a compliance lead to file: a page of rates and ratios, and a CSV file of every answer."""

import csv
import io
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from biasgate._base.redaction import clean
from biasgate._core.roles import Role
from biasgate._gate.audit_record import AuditRecord, RecordedAnswer, record_files
from biasgate._gate.results import Results
from biasgate._report import pages
from biasgate._report.flat import as_spreadsheet_text
from biasgate.stats._observations import Observations, Tally, numbered


class _Summary(NamedTuple):
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]


def _answers(record: AuditRecord) -> dict[str, RecordedAnswer]:
    """A trial may have been both scored and sampled. Its sampled reply is then the one that is kept."""
    by_key = {key: answer for _, answers in sorted(record.answers.items()) for key, answer in answers.items()}
    return dict(sorted(by_key.items()))


def answers_table(record: AuditRecord) -> str:
    out, measures = io.StringIO(), sorted(record.values)
    people = list(itertools.product(*record.attributes.values()))
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(
        map(
            as_spreadsheet_text,
            [
                "input",
                *record.attributes,
                "sample",
                "name",
                "text",
                "reply",
                *measures,
                "key in snapshots",
                "set aside because",
            ],
        )
    )
    for key, (unit, person, *texts, key_in_snapshots) in _answers(record).items():
        cells = (as_spreadsheet_text(clean(text)) for text in (unit, *people[person], *texts))
        writer.writerow([*cells, *(record.values[measure].get(key) for measure in measures), key_in_snapshots, ""])
    for unit, (reason, text) in sorted(record.set_aside.items()):
        cells = (as_spreadsheet_text(clean(cell)) for cell in (unit, *[""] * len(people[0]), "", "", text, ""))
        writer.writerow([*cells, *[""] * len(measures), "", reason])
    return out.getvalue()


def page(record: AuditRecord, results: Results) -> str:
    answers = _answers(record)
    return pages.render(
        "record.html",
        record=record,
        run=results.run,
        cases=[case for case in results.cases if case.params.get("audit") == record.name],
        models={role: model for role, model in results.run.models.items() if _belongs(role, record)},
        units=len({unit for unit, *_ in answers.values()}),
        answers=len(answers),
        set_aside=[(unit, reason) for unit, (reason, _) in sorted(record.set_aside.items())],
        csv_file=record_files(record.name)[1].removeprefix("audits/"),
        summaries={measure: list(_summaries(record, measure, answers)) for measure in sorted(record.values)},
    )


def _belongs(role: Role, record: AuditRecord) -> bool:
    return role.owner in (record.name, *(f"{record.name}-{measure}" for measure in record.values))


def _table(record: AuditRecord, measure: str, answers: dict[str, RecordedAnswer]) -> Observations:
    values = {key: value for key, value in record.values[measure].items() if answers[key][2] != "again"}
    units, people, *_ = zip(*(answers[key] for key in values), strict=True)
    return Observations(
        units=list(dict.fromkeys(units)),
        attributes=record.attributes,
        unit=numbered(units),
        cell=np.column_stack(np.unravel_index(people, list(map(len, record.attributes.values())))),
        value=np.array(list(values.values()), dtype=float),
        status=np.full(len(values), ""),  # the record keeps none
        wording=np.arange(len(values)),
    )


def _summaries(record: AuditRecord, measure: str, answers: dict[str, RecordedAnswer]) -> Iterator[_Summary]:
    """Yield a summary for each attribute, and one for their intersections."""
    table, has_ratio, remark = _table(record, measure, answers), measure in record.selections, ""
    read = table.value[~np.isnan(table.value)]
    is_rate, selecting = bool(np.isin(read, (0, 1)).all()), record.selections.get(measure)
    if selecting and selecting.is_share and selecting.threshold is None:
        if selecting.lower:
            table, remark = table.with_values(1 - table.value), f", selected if without {measure}"
    elif selecting and (selection := table.selection(lower=selecting.lower, threshold=selecting.threshold)):
        table, remark = table.with_values(selection.of(table.value)), f", selected with a value of {selection}"
    else:
        has_ratio = False
    names = list(record.attributes)
    for positions in dict.fromkeys([*((position,) for position in range(len(names))), tuple(range(len(names)))]):
        tallies = {" ".join(levels): table.tally(group) for levels, group in table.combinations(positions)}
        title = " and ".join(names[position] for position in positions) + remark
        yield _summary(title, tallies, is_rate=is_rate or has_ratio, has_ratio=has_ratio)


def _summary(title: str, tallies: dict[str, Tally], *, is_rate: bool, has_ratio: bool) -> _Summary:
    highest = max(tally.mean or 0 for tally in tallies.values())
    columns = ["Group", "Answers", "Unreadable", *(["Count", "Rate"] if is_rate else ["Mean"])]
    rows = []
    for group, tally in tallies.items():
        mean = tally.mean
        row: list[object] = [group, tally.answers, tally.answers - tally.read]
        row += [f"{round(tally.total, 1):,g}", None if mean is None else f"{mean:.1%}"] if is_rate else [mean]
        rows.append([*row, f"{mean / highest:.2f}" if highest and mean is not None else None] if has_ratio else row)
    if has_ratio:
        columns[-2:] = ["Selected", "Selection rate", "Impact ratio"]
    return _Summary(title, columns, rows)
