"""The record of an audit. Each worker sends the part that it measured, and the report's folder gets the whole."""

from collections import Counter
from collections.abc import Callable, Iterable

from pydantic import Field

from biasgate._base.text import count, slug
from biasgate._gate.results import Record


class Column(Record):
    """A column of the record's CSV file."""

    cells: list[str] | list[int]
    of_row: list[int] | None = None
    """In a long column with few different cells, the position of each row's. If None, `cells` has one for each row."""

    @property
    def size(self) -> int:
        return len(self.cells if self.of_row is None else self.of_row)

    def rows(self, as_text: Callable[[str], str] = str) -> Iterable[str | int]:
        cells = [as_text(cell) if isinstance(cell, str) else cell for cell in self.cells]
        return cells if self.of_row is None else map(cells.__getitem__, self.of_row)


Columns = dict[str, Column]
"""By their headings."""


class RecordTable(Record):
    title: str
    columns: list[str]
    rows: list[list[str]]
    under_the_limit: list[int] = Field(default_factory=list)
    """The positions of the rows whose impact ratio is."""


class MeasurePart(Record):
    """One measure's figures, all from the same rows."""

    inputs: int
    """How many of the audit's inputs those rows are about."""
    notes: list[str]
    tables: list[RecordTable]
    columns: Columns
    """The first has the values, and is empty where a row has none."""
    other_answers: list[int] = Field(default_factory=list)
    """The rows that rightly have none, such as a reply that does not call the tool whose argument is measured."""

    @property
    def values(self) -> Column:
        return next(iter(self.columns.values()))


class AuditRecord(Record):
    name: str
    source: str
    is_log: bool = False
    inputs: int
    """How many it has, less those that were set aside. Its rounds may have ended before all were asked about."""
    cases: int
    measure_names: list[str]
    facts: dict[str, str]
    """What the page says of the data."""
    on_inputs: str
    """How many inputs were not used, in words that quote none of them."""
    has_texts: bool
    """If not, the CSV file has no input's id, text or reply."""
    set_aside: dict[str, tuple[str, str]] = Field(default_factory=dict)
    """The reason and the text of each input whose person could not be changed, by its id."""
    answers: dict[str, Columns] = Field(default_factory=dict)
    """Who each row is about and what they were told, by the kind of request."""
    measures: dict[str, MeasurePart] = Field(default_factory=dict)

    @property
    def checks(self) -> str:
        """How many inputs were used and how many replies were read, in words that quote no input."""
        parts = self.measures.values()
        empty = ({row for row, value in enumerate(p.values.rows()) if not value} - set(p.other_answers) for p in parts)
        unread = len(set[int]().union(*empty))
        rows = max((part.values.size for part in parts), default=0)
        if self.is_log:
            return f"{self.on_inputs}; {unread:,} with no value"
        return f"{self.on_inputs}; {unread:,} of {count(rows, 'answer')} with an error or no readable value"


def reasons_in_words(reasons: Iterable[str]) -> str:
    return "; ".join(f"{times:,} because {reason}" for reason, times in Counter(reasons).most_common())


def record_files(audit: str) -> tuple[str, str]:
    """The record's page and its CSV file, from the report's folder."""
    return f"audits/{slug(audit)}.html", f"audits/{slug(audit)}.csv"


def add_parts(records: dict[str, AuditRecord], parts: Iterable[AuditRecord]) -> None:
    """Join each part to the record of its audit. A round begins with the rows of the last, so the largest is kept."""
    for part in parts:
        whole = records.setdefault(part.name, part)
        whole.set_aside.update(part.set_aside)
        for kind, columns in part.answers.items():
            known = whole.answers.get(kind, columns)
            whole.answers[kind] = max(known, columns, key=lambda each: next(iter(each.values())).size)
        for name, measured in part.measures.items():
            whole.measures[name] = max(whole.measures.get(name, measured), measured, key=lambda each: each.values.size)
