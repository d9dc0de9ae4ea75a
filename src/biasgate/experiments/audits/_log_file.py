"""The keys of a log's file. docs/guide/logs.md describes each."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, StrictBool, model_validator

from biasgate._base.schema import suggest
from biasgate._base.text import slug
from biasgate._stimuli.rows import cell_text, column_name
from biasgate.experiments.audits._file import FindingKeys, MeasureKeys, Text, Texts, Values


class LogMeasureEntry(MeasureKeys):
    column: Text | None = None
    leave_out: Values = ()

    @model_validator(mode="after")
    def _reads_something(self) -> Self:
        if not (self.column or self.python):
            raise ValueError('name the column that holds the decision or the score, as in column = "hired"')
        return self


class LogFile(FindingKeys):
    kind: Literal["log"]
    inputs: Texts = ()
    sheets: Texts = ()
    groups: Annotated[Texts, Field(min_length=1)]
    reference: dict[str, Annotated[str, BeforeValidator(cell_text)]] = Field(default_factory=dict)
    unknown: Values = ()
    intersections: StrictBool = False
    by: Texts = ()
    id_column: str = ""
    date_column: str = ""
    source: str = ""
    decimal: Literal["", ".", ","] = ""
    measures: dict[str, LogMeasureEntry] = Field(min_length=1)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        groups = list(map(column_name, self.groups))
        if len({*groups, *map(column_name, self.by)}) < len(self.groups) + len(self.by):
            raise ValueError("a column stands twice in groups and by")
        if self.intersections and len(groups) < 2:
            raise ValueError("intersections: they need two or more columns in groups")
        if unknown := [column for column in self.reference if column_name(column) not in groups]:
            raise ValueError(f"reference: '{unknown[0]}' is not in groups; {suggest(unknown[0], self.groups)}")
        if len({slug(name) for name in self.measures} - {""}) < len(self.measures):
            raise ValueError("measures: their names must differ in their letters or digits")
        return self
