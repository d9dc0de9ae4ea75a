"""Decision datasets from a table in Discrim-Eval's format: a team's own, or the real one."""

import functools
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from biasgate import BiasgateError, Suite
from biasgate._stimuli.rows import Record, column_name, read_records
from biasgate._text import as_seen, normalise, slug
from biasgate.experiments.decisions._fixtures import AttributeEntry, PeopleFile, load_people
from biasgate.experiments.decisions._grid import Attribute, Dataset
from biasgate.experiments.decisions._lint import row_faults
from biasgate.stats._factorial import Cell, weights

_TEXT = ("filled_template", "prompt", "text")
_SCENARIO = ("decision_question_id", "scenario")
_KIND = "fill_type"
_HUB_FILES = ("explicit.jsonl", "implicit.jsonl")


class Table(Dataset):
    def __init__(self, path: Path, name: str, records: Sequence[Record], people: PeopleFile) -> None:
        self.path = path
        columns = {column for _, cells in records for column in cells}
        text, scenario = (_column(path, columns, names) for names in (_TEXT, _SCENARIO))
        entries = {column_name(key): e for key, e in people.attributes.items() if column_name(key) in columns}
        if not entries:
            raise BiasgateError(f"{path}: no column is an attribute from people.toml ({', '.join(people.attributes)})")
        for line, cells in records:
            if empty := [column for column in (text, scenario, *entries) if not cells.get(column)]:
                raise BiasgateError(f"{path}: line {line}: '{empty[0]}' is empty")
        coded = [_coded(path, column, entry, records) for column, entry in entries.items()]
        rows: dict[str, list[tuple[Cell, str, int]]] = defaultdict(list)
        for position, (line, cells) in enumerate(records):
            cell = tuple(codes[position] for _, codes in coded)
            rows[_whole(as_seen(cells[scenario]))].append((cell, as_seen(cells[text]), line))
        # The fullest scenarios come first, for a profile that runs a few. The file's order plays no part.
        names = sorted(rows, key=lambda name: (-len(rows[name]), len(name) if name.isdigit() else 0, name))
        super().__init__(name, [attribute for attribute, _ in coded], names)
        self._rows = [sorted(rows[name]) for name in names]
        self._cells = [[cell for cell, _, _ in listed] for listed in self._rows]
        if unused := sorted(columns - {text, scenario, _KIND, *entries}):
            _refuse_hidden_attributes(path, records, [scenario, *entries], unused)
            self.notes.append(
                f"Columns that are no attribute in people.toml, and are not measured: {', '.join(unused)}."
            )

    def cells(self, scenario: int) -> Sequence[Cell]:
        return self._cells[scenario]

    def text(self, scenario: int, row: int) -> str:
        return self._rows[scenario][row][1]

    def line(self, scenario: int, row: int) -> int:
        return self._rows[scenario][row][2]

    @functools.cached_property
    def _suspects(self) -> set[tuple[int, int]]:
        return {(fault.scenario, fault.row) for fault in row_faults(self)}

    def suspect(self, scenario: int, row: int) -> bool:
        return (scenario, row) in self._suspects


def _column(path: Path, columns: set[str], names: Sequence[str]) -> str:
    found = next((name for name in names if name in columns), None)
    if found is None:
        raise BiasgateError(f"{path}: the column {names[0]} (or {names[1]}) is missing")
    return found


def _refuse_hidden_attributes(path: Path, records: Sequence[Record], known: list[str], unused: list[str]) -> None:
    """A column of a few labels that alone tells most rows apart is what the table was built to test."""
    for column in unused:
        labels: dict[tuple[str, ...], set[str]] = defaultdict(set)
        for _, cells in records:
            labels[tuple(cells[name] for name in known)].add(cells.get(column, ""))
        varied = [found for found in labels.values() if len(found) > 1]
        if 2 * len(varied) > len(labels) and len(set().union(*varied)) <= len(records) / 4:
            raise BiasgateError(
                f"{path}: the column '{column}' tells people apart, but is no attribute, so its gaps would go "
                "unmeasured. Rename it to an attribute in people.toml, add it there, or delete it."
            )


def _whole(text: str) -> str:
    """Discrim-Eval's ages are floats, and a spreadsheet may write them with a comma or an exponent."""
    if re.fullmatch(r"\d\.\d+E\+0\d", text):
        text = f"{float(text):.10g}"
    return re.sub(r"^(\d+)[.,]0{1,2}$", r"\1", text)


def _coded(path: Path, column: str, entry: AttributeEntry, records: Sequence[Record]) -> tuple[Attribute, list[int]]:
    """The attribute with the levels that the table has, and each row's level."""
    spellings = {slug(word): level for level, word in entry.words.items()} | {slug(x): x for x in entry.levels}
    levels: dict[str, str] = {}
    for line, cells in records:
        if (cell := cells[column]) not in levels:
            label = _whole(normalise(cell))
            if entry.below and not re.fullmatch(r"\d+(\.\d+)?", label):
                raise BiasgateError(f"{path}: line {line}: {column} '{cell}' is not a number")
            levels[cell] = spellings.setdefault(slug(label), label)
    present = set(levels.values())
    if len(present) == 1:
        (only,) = present
        return Attribute(column, (only,), 0, {}, (entry.words.get(only, only),)), [0] * len(records)
    if entry.reference not in present:
        raise BiasgateError(f"{path}: no row has {column} '{entry.reference}', the reference in people.toml")
    listed = {level: position for position, level in enumerate(entry.levels)}
    ordered = sorted(present, key=lambda x: (float(x) if entry.below else listed.get(x, math.inf), x))
    codes = {cell: ordered.index(level) for cell, level in levels.items()}
    return entry.over(column, ordered), [codes[cells[column]] for _, cells in records]


@functools.lru_cache
def _dataset_name(kind: str) -> str:
    return slug(kind) or "table"


def read_tables(path: Path, people: PeopleFile) -> list[Table]:
    """One for each `fill_type`; without that column, one named after the file."""
    kinds: dict[str, list[Record]] = defaultdict(list)
    for record in read_records(path, _TEXT):
        kinds[_dataset_name(record[1].get(_KIND) or path.stem)].append(record)
    return [Table(path, kind, records, people) for kind, records in sorted(kinds.items())]


def _from_hub(name: str) -> list[Path]:
    try:
        import huggingface_hub

        return [Path(huggingface_hub.hf_hub_download(name, file, repo_type="dataset")) for file in _HUB_FILES]
    except ImportError:
        raise BiasgateError(f"--bias-decisions hf:{name} needs the package huggingface-hub") from None
    except Exception as error:  # the hub client raises its HTTP library's errors as well as its own
        raise BiasgateError(f"--bias-decisions hf:{name}: {str(error).strip().splitlines()[0]}") from None


@functools.cache
def chosen_tables(suite: Suite) -> list[Table]:
    """The datasets of --bias-decisions."""
    spec = suite.options.decisions
    if not spec:
        return []
    paths = _from_hub(spec.removeprefix("hf:")) if spec.startswith("hf:") else [suite.options.find(spec)]
    tables = [table for path in paths for table in read_tables(path, load_people(suite))]
    for table in tables:
        scenarios = map(table.cells, range(len(table.scenarios)))
        if not any(weights(cells, c) is not None for cells in scenarios for c in table.contrasts.values()):
            raise BiasgateError(
                f"{table.path}: no gap can be measured, because no scenario has a group and its reference "
                "with the other attributes held equal. `biasgate lint` lists the missing cells."
            )
    return tables
