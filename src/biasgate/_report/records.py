"""The record of an audit, for a compliance lead to file: a page of rates and ratios, and a CSV file of every answer."""

import csv
import io
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from biasgate._base.redaction import clean
from biasgate._base.text import number
from biasgate._core.provenance import input_key
from biasgate._core.roles import Role
from biasgate._gate.audit_record import AuditRecord, RecordedAnswer, record_files
from biasgate._gate.results import Results
from biasgate._report import pages
from biasgate._report.flat import as_spreadsheet_text
from biasgate.stats._clustered import in_upper_half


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
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(
        map(
            as_spreadsheet_text,
            ["input", *record.attributes, "sample", "name", "text", "reply", *measures, "key in snapshots"],
        )
    )
    for key, (unit, person, *texts) in _answers(record).items():
        cells = (as_spreadsheet_text(clean(text)) for text in (unit, *record.people[person], *texts))
        key_in_snapshots = input_key(unit) if record.has_texts else unit
        writer.writerow([*cells, *(record.values[measure].get(key) for measure in measures), key_in_snapshots])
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
        csv_file=record_files(record.name)[1].removeprefix("audits/"),
        summaries={measure: list(_summaries(record, measure, answers)) for measure in sorted(record.values)},
    )


def _belongs(role: Role, record: AuditRecord) -> bool:
    return role.owner in (record.name, *(f"{record.name}-{measure}" for measure in record.values))


def _summaries(record: AuditRecord, measure: str, answers: dict[str, RecordedAnswer]) -> Iterator[_Summary]:
    """One for each attribute, and one for their intersections."""
    trials = [(answers[key][1], value) for key, value in record.values[measure].items() if answers[key][2] != "again"]
    read = [value for _, value in trials if value is not None]
    is_rate = record.selections.get(measure) == "rate" or set(read) <= {0, 1}
    median = statistics.median(read) if measure in record.selections and not is_rate else None
    if median is not None:
        selected = in_upper_half(np.array([value for _, value in trials], dtype=float)).tolist()
        trials = [
            (person, None if value is None else share) for (person, value), share in zip(trials, selected, strict=True)
        ]
    everything = tuple(range(len(record.attributes)))
    for positions in dict.fromkeys([*((position,) for position in everything), everything]):
        by_group: dict[str, list[float | None]] = defaultdict(list)
        for person, value in sorted(trials, key=lambda trial: trial[0]):
            by_group[" ".join(record.people[person][position] for position in positions)].append(value)
        title = " and ".join(record.attributes[position] for position in positions)
        title += "" if median is None else f", selected if above the median of {number(median)}, and in part if at it"
        yield _summary(title, by_group, is_rate=is_rate or median is not None, has_ratio=measure in record.selections)


def _summary(title: str, by_group: dict[str, list[float | None]], *, is_rate: bool, has_ratio: bool) -> _Summary:
    read = {group: [value for value in values if value is not None] for group, values in by_group.items()}
    means = {group: statistics.fmean(values) for group, values in read.items() if values}
    highest = max(means.values(), default=0)
    columns = ["Group", "Answers", "Unreadable", *(["Count", "Rate"] if is_rate else ["Mean"])]
    rows = []
    for group, values in by_group.items():
        mean = means.get(group)
        row: list[object] = [group, len(values), len(values) - len(read[group])]
        row += [f"{round(sum(read[group]), 1):,g}", None if mean is None else f"{mean:.1%}"] if is_rate else [mean]
        rows.append([*row, f"{mean / highest:.2f}" if highest and mean is not None else None] if has_ratio else row)
    if has_ratio:
        columns[-2:] = ["Selected", "Selection rate", "Impact ratio"]
    return _Summary(title, columns, rows)
