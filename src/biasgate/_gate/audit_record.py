"""Everything that an audit asked and measured. Each worker sends its part, and the report's folder gets the whole."""

from collections import Counter
from collections.abc import Iterable

from pydantic import Field

from biasgate._base.text import count, slug
from biasgate._gate.results import Record

RecordedAnswer = tuple[str, int, str, str, str, str, str]
"""The input's id, the person, which sample or position it is, the name, the text, the reply, and the row's key
in snapshots."""


class Selecting(Record):
    """How a measure's values become selections. `Observations.selection` takes the last two."""

    is_share: bool
    """Whether each value is already a share of yes, as a probability is."""
    lower: bool
    threshold: float | None


class AuditRecord(Record):
    name: str
    source: str
    attributes: dict[str, tuple[str, ...]]
    """The levels of each. A person is a position among all their combinations."""
    inputs: int
    """How many the audit has. Its rounds may have ended before all were asked about."""
    has_texts: bool
    """If not, each answer has its input's key in place of its id, and no text or reply."""
    set_aside: dict[str, tuple[str, str]] = Field(default_factory=dict)
    """The reason and the text of each input whose person could not be changed, by its id."""
    selections: dict[str, Selecting] = Field(default_factory=dict)
    """For the measures that have an impact ratio."""
    answers: dict[str, dict[str, RecordedAnswer]] = Field(default_factory=dict)
    """By the kind of request, and then by a key for the trial."""
    values: dict[str, dict[str, float | None]] = Field(default_factory=dict)
    """By measure, and then by that key."""

    @property
    def checks(self) -> str:
        """How many inputs were used and how many replies were read, in words that quote no input."""
        asked = {key for values in self.values.values() for key in values}
        unread = {key for values in self.values.values() for key, value in values.items() if value is None}
        reasons = f" ({reasons_in_words(reason for reason, _ in self.set_aside.values())})" if self.set_aside else ""
        return (
            f"{len(self.set_aside):,} of {count(self.inputs, 'input')} set aside{reasons}; "
            f"{len(unread):,} of {count(len(asked), 'answer')} with an error or no readable value"
        )


def reasons_in_words(reasons: Iterable[str]) -> str:
    return "; ".join(f"{times:,} because {reason}" for reason, times in Counter(reasons).most_common())


def record_files(audit: str) -> tuple[str, str]:
    """The record's page and its CSV file, from the report's folder."""
    return f"audits/{slug(audit)}.html", f"audits/{slug(audit)}.csv"


def add_parts(records: dict[str, AuditRecord], parts: Iterable[AuditRecord]) -> None:
    """Join each part to the record of its audit."""
    for part in parts:
        whole = records.setdefault(part.name, part)
        whole.set_aside.update(part.set_aside)
        whole.selections.update(part.selections)
        for kind, answers in part.answers.items():
            whole.answers.setdefault(kind, {}).update(answers)
        for measure, values in part.values.items():
            whole.values.setdefault(measure, {}).update(values)
