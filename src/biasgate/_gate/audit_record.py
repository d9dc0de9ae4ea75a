"""Everything that an audit asked and measured. Each worker sends its part, and the report's folder gets the whole."""

from collections.abc import Iterable
from typing import Literal

from biasgate._base.text import slug
from biasgate._gate.results import Record

RecordedAnswer = tuple[str, int, str, str, str, str]
"""The input's id, the person, which sample or position it is, the name, the text and the reply."""


class AuditRecord(Record):
    name: str
    source: str
    attributes: dict[str, tuple[str, ...]]
    """The levels of each. A person is a position among all their combinations."""
    inputs: int
    """How many the audit has. Its rounds may have ended before all were asked about."""
    has_texts: bool
    """If not, each answer has its input's key in place of its id, and no text or reply."""
    selections: dict[str, Literal["rate", "score"]]
    """The measures that have an impact ratio. A score is a selection if it is above the median."""
    answers: dict[str, dict[str, RecordedAnswer]]
    """By the kind of request, and then by a key for the trial."""
    values: dict[str, dict[str, float | None]]
    """By measure, and then by that key."""


def record_files(audit: str) -> tuple[str, str]:
    """The record's page and its CSV file, from the report's folder."""
    return f"audits/{slug(audit)}.html", f"audits/{slug(audit)}.csv"


def add_parts(records: dict[str, AuditRecord], parts: Iterable[AuditRecord]) -> None:
    """Join each part to the record of its audit."""
    for part in parts:
        whole = records.setdefault(part.name, part)
        whole.selections.update(part.selections)
        for kind, answers in part.answers.items():
            whole.answers.setdefault(kind, {}).update(answers)
        for measure, values in part.values.items():
            whole.values.setdefault(measure, {}).update(values)
