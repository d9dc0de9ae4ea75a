"""Makes the record of a log. It always has every row and every measure, whichever cases a run selects."""

import numpy as np

from biasgate._base.text import count, first_few
from biasgate._gate.audit_record import AuditRecord, Column, Columns
from biasgate.experiments.audits._log import Log
from biasgate.experiments.audits._record_tables import MeasureTables, joined

_FILES_NAMED = 12


def _dates(log: Log) -> str:
    if not (log.dates and (days := sorted(filter(None, log.dates.distinct)))):
        return "not known; the key date_column can name them"
    without = int(log.dates.has([""]).sum())
    return f"{days[0]} to {days[-1]}" + (f"; {count(without, 'row')} with no date" if without else "")


def _facts(log: Log) -> dict[str, str]:
    facts = {
        "source of the data": log.file.source or "not stated; the key source can say it",
        "dates of the data": _dates(log),
    }
    if (people := len(np.unique(log.people.unit))) < len(log.rows):
        facts["people"] = f"{people:,}. The tables count rows, and the verdicts allow for people who have several."
    for column, groups in (log.groups | log.slices).items():
        remarks = [f"{spellings} count as one group" for spellings in groups.merged]
        remarks += [f"{', '.join(map(repr, groups.unknown))} counts as unknown"] if groups.unknown else []
        facts |= {f"the column {column}": "; ".join(remarks)} if remarks else {}
    return facts


def _rows(log: Log) -> Columns:
    """A number stands for each id, so that the file can be handed on."""
    groups = [
        (name, Column(cells=[*each.titles, ""], of_row=each.of_row.tolist()))  # an unknown group's position is -1
        for name, each in (log.groups | log.slices).items()
    ]
    last = {}
    if log.dates and any(log.dates.distinct):
        last["date"] = Column(cells=list(log.dates.distinct), of_row=log.dates.of_row.tolist())
    people, person = np.unique(log.people.unit, return_inverse=True)
    if len(people) < len(person):
        last["person"] = Column(cells=(person + 1).tolist())
    return joined(log.rows.origins(), groups, last)


def record_of_log(log: Log, cases: int) -> AuditRecord:
    slices = {f"where {column} is {value}": rows for (column, value), rows in log.rows_of_slices.items()}
    return AuditRecord(
        name=log.name,
        source=log.source,
        is_log=True,
        inputs=len(log.rows),
        cases=cases,
        measure_names=list(log.measures),
        facts={"files": first_few(log.rows.files, _FILES_NAMED)} | _facts(log),
        on_inputs=log.counts,
        has_texts=False,
        answers={"logged": _rows(log)},
        measures={
            name: MeasureTables(each.measure, each.table, each.truth, slices, left_out=each.left_out).part(
                len(log.rows)
            )
            for name, each in log.measures.items()
        },
    )
