"""Makes the record of a paired audit from the rows of one round."""

from collections.abc import Mapping

import numpy as np

from biasgate._base.text import count
from biasgate._core.provenance import input_key
from biasgate._gate.audit_record import AuditRecord, Column, Columns, reasons_in_words
from biasgate.experiments.audits._audit import Audit
from biasgate.experiments.audits._measures import Measure
from biasgate.experiments.audits._record_tables import MeasureTables, joined
from biasgate.experiments.audits._rows import Slice
from biasgate.experiments.audits._trials import Reading, Trials
from biasgate.stats._estimate import Array
from biasgate.stats._observations import Observations


def record_of_inputs(audit: Audit, cases: int) -> AuditRecord:
    """Make a record that has no figures yet."""
    shows_texts, lost = audit.file.show_texts, len(audit.set_aside)
    reasons = f" ({reasons_in_words(each.reason for each in audit.set_aside)})" if lost else ""
    return AuditRecord(
        name=audit.name,
        source=audit.source,
        inputs=len(audit.inputs),
        cases=cases,
        measure_names=list(audit.measures),
        facts={"inputs": ", ".join(audit.file.inputs)} if shows_texts and audit.file.inputs else {},
        on_inputs=f"{lost:,} of {count(lost + len(audit.inputs), 'input')} set aside{reasons}",
        has_texts=shows_texts,
        set_aside={
            (one.id if one.has_own_id else one.title) if shows_texts else input_key(one.id): (
                reason,
                audit.versions.as_given(one) if shows_texts else "",
            )
            for one, reason in audit.set_aside
        },
    )


class RoundRecord:
    """Its rows are those of the observation table, so a prompt that is only asked again is not among them."""

    def __init__(self, trials: Trials, cases: int) -> None:
        self._trials, self._audit, self._cases = trials, trials.audit, cases
        self._kinds_with_answers: set[str] = set()

    def of(self, measure: Measure, reading: Reading, table: Observations) -> AuditRecord:
        """Make one measure's part. Only the first that reads a kind of answer has those answers."""
        audit, units = self._audit, self._trials.units
        truth = None
        if measure.entry.truth:
            truth = np.array([audit.label_of(unit.inputs[0], measure.name) for unit in units])[table.unit]
        slices = [Slice(column, value) for column, values in audit.slices.items() for value in values]
        in_slices = {
            str(each): np.array([each.has(audit, unit.inputs[0]) for unit in units])[table.unit] for each in slices
        }
        not_shown = _not_shown(table, audit)
        record = record_of_inputs(audit, self._cases)
        record.set_aside.clear()  # the audit's first part has them
        inputs = len({one.id for unit in units for one in unit.inputs})
        part = MeasureTables(measure, table, truth, in_slices, not_shown).part(inputs)
        other_answers = np.flatnonzero(np.isnan(table.value) & ~reading.is_lost[self._trials.counted]).tolist()
        record.measures[measure.name] = part.model_copy(update={"other_answers": other_answers})
        if reading.request_kind not in self._kinds_with_answers:
            self._kinds_with_answers.add(reading.request_kind)
            record.answers[reading.request_kind] = self._answers(reading, table, not_shown)
        return record

    def _answers(self, reading: Reading, table: Observations, not_shown: Mapping[int, Array]) -> Columns:
        audit, trials, shows_texts = self._audit, self._trials, self._audit.file.show_texts
        rows = [trials.trials[position] for position in trials.counted]
        attributes = list(table.attributes)
        groups = {name: [audit.grid.people[row.person][at] for row in rows] for at, name in enumerate(attributes)}
        by = {column: [trials.units[row.unit].inputs[0].columns[column] for row in rows] for column in audit.slices}
        own = {
            "sample": [str(row.number + 1) for row in rows],
            "name": [f"{row.persona.given} {row.persona.family}" if audit.has_names else "" for row in rows],
            "text": [row.text if shows_texts else "" for row in rows],
            "reply": [reading.outcomes[position].shown if shows_texts else "" for position in trials.counted],
            "status": table.status.tolist(),
            "does not show": [
                " ".join(attributes[at] for at, marks in not_shown.items() if marks[row]) for row in range(len(rows))
            ],
            "key in snapshots": [trials.keys[row.unit] for row in rows],
        }
        return joined(
            {"input": Column(cells=[trials.labels[row.unit] for row in rows])},
            [(heading, Column(cells=cells)) for heading, cells in (*groups.items(), *by.items())],
            {heading: Column(cells=cells) for heading, cells in own.items()},
        )


def _not_shown(table: Observations, audit: Audit) -> dict[int, Array]:
    """Mark the rows of each input that is the same for all the levels of an attribute, and so is no evidence on it."""
    marks = {}
    for position, attribute in enumerate(audit.grid.attributes):
        first, *others = ({position: [level]} for level in range(len(attribute.levels)))
        is_shown = np.any([table.has_other_wording(other, first) for other in others], axis=(0, 2))
        if not is_shown.all():
            marks[position] = ~is_shown[table.unit]
    return marks
