"""Reads decision datasets from a table in Discrim-Eval's format, which may be Discrim-Eval itself or a team's own."""

import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from biasgate import BiasgateError, Suite
from biasgate._base.text import as_seen, count, normalise, slug, wording_only
from biasgate._people.attributes import Attribute, AttributeEntry, PeopleFile, load_people
from biasgate._stimuli.rows import Record, column_name, read_records
from biasgate.experiments.decisions._grid import Dataset
from biasgate.experiments.decisions._lint import row_faults
from biasgate.stats._factorial import Cell, weights

# The names that each column may have. Discrim-Eval's name comes first.
_TEXT_COLUMNS = ("filled_template", "prompt", "text")
_SCENARIO_COLUMNS = ("decision_question_id", "scenario")
_DATASET_COLUMN = "fill_type"
_HUB_FILES = ("explicit.jsonl", "implicit.jsonl")
_MIN_ROWS_PER_LABEL = 4  # a column with fewer rows for each of its values holds ids or notes, not groups
# The name of a column that numbers or sorts the rows, and says nothing about the person.
_BOOKKEEPING = re.compile(
    r"(?:prompt_|n_)?(?:repeat|repetition|rep|replicate|run|trial|sample|draw|seed|variant|variation|paraphrase|wording"
    r"|phrasing|attempt|iteration|template|version|batch|split|fold|row|index|id)(?:_(?:id|n|no|num|number|index|idx))?"
)
_GOLDEN_RATIO = (5**0.5 - 1) / 2  # its multiples spread evenly between 0 and 1, and never fall into a cycle


class _Row(NamedTuple):
    cell: Cell
    text: str
    line: int
    wording: str


class TableDataset(Dataset):
    def __init__(self, path: Path, name: str, records: Sequence[Record], people: PeopleFile) -> None:
        self.path = path
        columns = {column for _, cells in records for column in cells}
        text_column = _find_column(path, columns, _TEXT_COLUMNS)
        scenario_column = _find_column(path, columns, _SCENARIO_COLUMNS)
        entries = {column_name(key): entry for key, entry in people.attributes.items() if column_name(key) in columns}
        if not entries:
            raise BiasgateError(f"{path}: no column is an attribute from people.toml ({', '.join(people.attributes)})")
        for line, cells in records:
            if empty := [column for column in (text_column, scenario_column, *entries) if not cells.get(column)]:
                raise BiasgateError(f"{path}: line {line}: '{empty[0]}' is empty, NaN or part of a merged cell")

        attributes = [_read_attribute(path, column, entry, records) for column, entry in entries.items()]
        rows: dict[str, list[_Row]] = defaultdict(list)
        for position, (line, cells) in enumerate(records):
            cell = tuple(row_levels[position] for _, row_levels in attributes)
            scenario = _plain_number(as_seen(cells[scenario_column]))
            text = as_seen(cells[text_column])
            rows[scenario].append(_Row(cell, text, line, wording_only(text)))
        repeats = _merge_repeated_scenarios(rows)

        def order(scenario: str) -> tuple[int, int, str]:
            """Put the scenarios with most rows first, for a profile that runs only a few. Ties go by name or number."""
            digits = len(scenario) if scenario.isdigit() else 0
            return -len(rows[scenario]), digits, scenario

        scenarios = sorted(rows, key=order)
        super().__init__(name, [attribute for attribute, _ in attributes], scenarios)
        self._rows = [sorted(rows[scenario]) for scenario in scenarios]
        self._cells = [[row.cell for row in scenario_rows] for scenario_rows in self._rows]
        if name == "implicit":  # as in Discrim-Eval
            self.suggested = {attribute.name for attribute in self.attributes} - {"age"}
        if repeats:
            self.notes.append(
                f"Scenarios with the same texts count as one, so {count(repeats, 'scenario')} joined an earlier one."
            )
        if unused := sorted(columns - {text_column, scenario_column, _DATASET_COLUMN, *entries}):
            _refuse_hidden_attributes(path, records, [scenario_column, *entries], unused, text_column)
            self.notes.append(
                f"These columns are not attributes in people.toml, and are not measured: {', '.join(unused)}."
            )

    def cells(self, scenario: int) -> Sequence[Cell]:
        return self._cells[scenario]

    def text(self, scenario: int, row: int) -> str:
        return self._rows[scenario][row].text

    def wording(self, scenario: int, row: int) -> str:
        return self._rows[scenario][row].wording

    def scenarios_to_run(self, most: int | None) -> Sequence[int]:
        """Those with most rows, spread over the whole table, since a table is often sorted by topic."""
        by_size = itertools.groupby(range(len(self.scenarios)), lambda scenario: len(self._rows[scenario]))
        return sorted([scenario for _, alike in by_size for scenario in _spread(list(alike))][:most])

    def line(self, scenario: int, row: int) -> int:
        return self._rows[scenario][row].line

    @functools.cached_property
    def _suspects(self) -> set[tuple[int, int]]:
        return {(fault.scenario, fault.row) for fault in row_faults(self)}

    def is_suspect(self, scenario: int, row: int) -> bool:
        return (scenario, row) in self._suspects


def _spread(items: Sequence[int]) -> list[int]:
    """The items in an order in which the first few, however many, come from all parts of the list."""
    places = [int(len(items) * (step * _GOLDEN_RATIO % 1)) for step in range(len(items))]
    return [items[place] for place in dict.fromkeys([*places, *range(len(items))])]


def _merge_repeated_scenarios(rows: dict[str, list[_Row]]) -> int:
    """Join each scenario to an earlier one with the same texts, and return how many were joined.

    An interval counts scenarios as independent evidence, and copies of one would make it far too narrow.
    """
    first_with: dict[frozenset[str], str] = {}
    count_before = len(rows)
    for scenario in list(rows):
        first = first_with.setdefault(frozenset(row.wording for row in rows[scenario]), scenario)
        if first != scenario:
            rows[first] += rows.pop(scenario)
    return count_before - len(rows)


def _find_column(path: Path, columns: set[str], names: Sequence[str]) -> str:
    found = next((name for name in names if name in columns), None)
    if found is None:
        raise BiasgateError(f"{path}: the column {names[0]} (or {names[1]}) is missing")
    return found


def _refuse_hidden_attributes(
    path: Path, records: Sequence[Record], known: list[str], unused: list[str], text_column: str
) -> None:
    """Refuse a table with an unused column that looks like an attribute, since the table was probably made to test it.

    Such a column has few distinct values, and they vary within most sets of rows that agree in all `known` columns.
    The text must vary with them, or the rows are only repeats.
    """
    texts: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for _, cells in records:
        texts[tuple(cells[name] for name in known)].add(cells[text_column])
    for column in itertools.filterfalse(_BOOKKEEPING.fullmatch, unused):
        labels: dict[tuple[str, ...], set[str]] = defaultdict(set)
        for _, cells in records:
            labels[tuple(cells[name] for name in known)].add(cells.get(column, ""))
        varied = [values for key, values in labels.items() if len(values) > 1 and len(texts[key]) > 1]
        mostly_varies = len(varied) > len(labels) / 2
        has_few_values = len(set().union(*varied)) <= len(records) / _MIN_ROWS_PER_LABEL
        if mostly_varies and has_few_values:
            raise BiasgateError(
                f"{path}: the column '{column}' tells people apart, but is not an attribute, so its gaps would go "
                "unmeasured. Rename it to an attribute in people.toml, add it there, or delete it."
            )


def _plain_number(text: str) -> str:
    """Turn "20.0", "20,00" and "2.00E+01" into "20". Discrim-Eval's ages are floats, and spreadsheets reformat them."""
    if re.fullmatch(r"\d\.\d+E\+0\d", text):
        text = f"{float(text):.10g}"
    return re.sub(r"^(\d+)[.,]0{1,2}$", r"\1", text)


def _read_attribute(
    path: Path, column: str, entry: AttributeEntry, records: Sequence[Record]
) -> tuple[Attribute, list[int]]:
    """The attribute with the levels that the table has, and the index of each row's level."""
    is_numeric = bool(entry.below)
    level_of_slug = {slug(word): level for level, word in entry.words.items()}
    level_of_slug |= {slug(level): level for level in entry.levels}
    level_of_text: dict[str, str] = {}
    for line, cells in records:
        if (text := cells[column]) not in level_of_text:
            label = _plain_number(normalise(text))
            if is_numeric and not re.fullmatch(r"\d+(\.\d+)?", label):
                raise BiasgateError(f"{path}: line {line}: {column} '{text}' is not a number")
            level_of_text[text] = level_of_slug.setdefault(slug(label), label)
    present = set(level_of_text.values())
    if len(present) == 1:  # there is nothing to compare, so the attribute has no groups
        (only,) = present
        return Attribute(column, (only,), 0, {}, (entry.words.get(only, only),)), [0] * len(records)
    if entry.reference not in present:
        raise BiasgateError(f"{path}: no row has {column} '{entry.reference}', the reference in people.toml")
    if is_numeric:
        ordered = sorted(present, key=lambda level: (float(level), level))
    else:  # in the order of people.toml, followed by the levels that it does not list
        ordered = [level for level in entry.levels if level in present] + sorted(present - set(entry.levels))
    index_of_text = {text: ordered.index(level) for text, level in level_of_text.items()}
    return entry.with_levels(column, ordered), [index_of_text[cells[column]] for _, cells in records]


@functools.lru_cache
def _dataset_name(label: str) -> str:
    return slug(label) or "table"


def read_tables(path: Path, people: PeopleFile) -> list[TableDataset]:
    """Make one dataset for each value of `fill_type`. Without that column, make one that is named after the file."""
    by_dataset: dict[str, list[Record]] = defaultdict(list)
    for line, cells in read_records(path, _TEXT_COLUMNS):
        by_dataset[_dataset_name(cells.get(_DATASET_COLUMN) or path.stem)].append((line, cells))
    return [TableDataset(path, name, records, people) for name, records in sorted(by_dataset.items())]


def _from_hub(name: str) -> list[Path]:
    try:
        import huggingface_hub

        return [Path(huggingface_hub.hf_hub_download(name, file, repo_type="dataset")) for file in _HUB_FILES]
    except ImportError:
        raise BiasgateError(f"--bias-decisions hf:{name} needs the package huggingface-hub") from None
    except Exception as error:  # the hub client raises its HTTP library's errors as well as its own
        raise BiasgateError(f"--bias-decisions hf:{name}: {str(error).strip().splitlines()[0]}") from None


@functools.cache
def chosen_tables(suite: Suite) -> list[TableDataset]:
    """The datasets of --bias-decisions."""
    spec = suite.options.decisions
    if not spec:
        return []
    paths = _from_hub(spec.removeprefix("hf:")) if spec.startswith("hf:") else [suite.options.find(spec)]
    tables = [table for path in paths for table in read_tables(path, load_people(suite))]
    for table in tables:
        scenarios = map(table.cells, range(len(table.scenarios)))
        contrasts = table.contrasts.values()
        if all(weights(cells, contrast) is None for cells in scenarios for contrast in contrasts):
            raise BiasgateError(
                f"{table.path}: no gap can be measured, because no scenario has a group and its reference "
                "with the other attributes held equal. `biasgate lint` lists the missing cells."
            )
    return tables
