"""`biasgate lint`: checks a decision table or the fixtures, and exits with status 1 if it finds a fault."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from biasgate._base.errors import BiasgateError
from biasgate._base.files import file_notices_in_full, matching_files, read_text, take_file_notices
from biasgate._base.text import count, printable
from biasgate._people.attributes import load_people
from biasgate._stimuli.registry import load_stimuli, registered_names
from biasgate._stimuli.shipped import fixtures_folder
from biasgate._stimuli.suite import Suite
from biasgate._storage.copied_files import chosen_part
from biasgate.experiments.benchmarks._fixtures import load_wording
from biasgate.experiments.decisions._built_in import built_in_datasets
from biasgate.experiments.decisions._grid import Dataset
from biasgate.experiments.decisions._lint import WHOLE_SCENARIO, grid_faults, row_faults
from biasgate.experiments.decisions._tables import TableDataset, read_tables

_TEXT_SUFFIXES = (".toml", ".txt", ".md", ".csv", ".tsv", ".json", ".jsonl")


def _findings(dataset: Dataset) -> Iterator[tuple[str, str]]:
    """Each fault's kind, and the line to print. A fault in a built-in scenario is in every row, but is listed once."""
    reported = set()
    for scenario, row, kind, detail in sorted([*grid_faults(dataset), *row_faults(dataset)]):
        if isinstance(dataset, TableDataset):
            where = str(dataset.path) if row == WHOLE_SCENARIO else f"{dataset.path}:{dataset.line(scenario, row)}"
        elif (scenario, kind) in reported:
            continue
        else:
            where = dataset.name
            reported.add((scenario, kind))
        yield kind, f"{where}: scenario {dataset.scenarios[scenario]}: {kind}: {detail}"


def _read_other_text_files(fixtures: Path) -> None:
    """A team's own data and its settings are checked by pytest. They are read here to name any that is not UTF-8."""
    root = fixtures.parent
    settings = [root / "thresholds.toml", *root.glob("bias_tests/baselines/*/waivers.toml")]
    for path in sorted([*settings, *matching_files(fixtures, "**/*")]):
        if path.suffix.lower() in _TEXT_SUFFIXES:
            with contextlib.suppress(BiasgateError):
                read_text(path)


def _check_fixtures(suite: Suite) -> None:
    """Raises an error for a bad one."""
    for name in ["audits"] if chosen_part(suite.fixtures.parent) else registered_names():
        load_stimuli(name, suite)
    for file in matching_files(suite.fixtures, "*.toml"):
        if file.name == "benchmarks.toml":
            load_wording(suite)
        else:
            load_stimuli(file.stem, suite)


def run(path: Path | None, fixtures: Path | None) -> int:
    datasets: Sequence[Dataset]
    if path is None or path.is_dir():
        suite = Suite(fixtures_folder(path or fixtures))
        _check_fixtures(suite)
        _read_other_text_files(suite.fixtures)
        datasets = [] if chosen_part(suite.fixtures.parent) else built_in_datasets(suite)
    else:
        datasets = read_tables(path, load_people(Suite(fixtures_folder(fixtures))))
    for notice in file_notices_in_full():
        print(printable(notice))
    take_file_notices()  # they have been shown
    kinds: Counter[str] = Counter()
    for kind, line in (finding for dataset in datasets for finding in _findings(dataset)):
        kinds[kind] += 1
        print(printable(line))
    rows = sum(len(dataset.cells(scenario)) for dataset in datasets for scenario in range(len(dataset.scenarios)))
    summary = ", ".join(f"{times} {kind}" for kind, times in sorted(kinds.items()))
    print(f"{count(rows, 'row')}: {summary or 'no findings'}")
    return 1 if kinds else 0
