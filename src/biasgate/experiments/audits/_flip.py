"""The rows of an audit of a model on a table, in which a column takes each of its own values in turn."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence

from biasgate import BiasgateError
from biasgate._base.schema import suggest
from biasgate._stimuli.rows import Column, column_name, has_no_value
from biasgate.experiments.audits._columns import Cells, value_key
from biasgate.experiments.audits._inputs import Input, cells_of_column
from biasgate.stats._independent import FEWEST_PEOPLE

_NUMBER = re.compile(r"-?(?!0\d)[\d.,]+(?:e[-+]?\d+)?", re.I)
"""A postcode such as 02134 is none, and nor is an amount with a unit, such as "36 months"."""

_WHOLE_NUMBER = re.compile(r"-?\d+")


def own_values(flip: Mapping[str, Sequence[str]], inputs: Sequence[Input]) -> dict[str, list[str]]:
    """Give the values of each column as the table spells them, since a model knows no other spelling."""
    found = {}
    for heading, values in flip.items():
        times = Counter(one.cell(column_name(heading)) for one in inputs)
        spelt = {value_key(cell): cell for cell, _ in reversed(times.most_common())}
        if unknown := [value for value in values if not value or value_key(value) not in spelt]:
            unlisted = (cell for key, cell in spelt.items() if cell and key not in map(value_key, values))
            common = [cell for cell in unlisted if times[cell] >= FEWEST_PEOPLE]  # the message is logged
            hint = suggest(unknown[0], common) if common else "it has no other common value"
            raise BiasgateError(f"flip.{heading}: the column never has '{unknown[0]}'; {hint}")
        if len(set(map(value_key, values))) < max(2, len(values)):
            raise BiasgateError(f"flip.{heading}: list two or more different values, with the reference first")
        found[column_name(heading)] = [spelt[value_key(value)] for value in values]
    return found


def _typed(cells: Cells) -> dict[str, object]:
    """Give the value of each distinct cell. All of a column's have one type, as they have in a DataFrame."""
    filled = {
        cell: number for cell, number in zip(cells.distinct, cells.numbers, strict=True) if not has_no_value(cell)
    }
    if {cell.lower() for cell in filled} <= {"true", "false"}:
        return {cell: cell.lower() == "true" for cell in filled}
    if any(number is None or not _NUMBER.fullmatch(cell) for cell, number in filled.items()):
        return {cell: cell for cell in cells.distinct if cell}
    if all(map(_WHOLE_NUMBER.fullmatch, filled)):
        return {cell: int(cell) for cell in filled}
    return dict(filled)


class TableRows:
    """Gives a row under the table's own headings and in their order, with numbers as numbers."""

    def __init__(self, inputs: Sequence[Input]) -> None:
        self._values = {column: _typed(cells_of_column(inputs, column)) for column in inputs[0].columns}

    def as_json(self, cells: Mapping[str, str]) -> str:
        row = {
            column.heading if isinstance(column, Column) else column: values.get(cells[column])
            for column, values in self._values.items()
        }
        return json.dumps(row, ensure_ascii=False)
