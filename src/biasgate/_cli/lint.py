"""`biasgate lint`. It exits 1 on a finding."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from biasgate._files import take_encoding_notices
from biasgate._stimuli.registry import load_stimuli, registered_names
from biasgate._stimuli.shipped import fixtures_folder
from biasgate._stimuli.suite import Suite
from biasgate._text import count, printable
from biasgate.experiments.decisions._fixtures import built_in_datasets, load_people
from biasgate.experiments.decisions._grid import Dataset
from biasgate.experiments.decisions._lint import grid_faults, row_faults
from biasgate.experiments.decisions._tables import Table, read_tables


def _findings(dataset: Dataset) -> Iterator[tuple[str, str]]:
    """(kind, line). A built-in scenario's fault is in each of its rows, and is told once."""
    told = set()
    for scenario, row, kind, detail in sorted([*grid_faults(dataset), *row_faults(dataset)]):
        if isinstance(dataset, Table):
            where = f"{dataset.path}" + (f":{dataset.line(scenario, row)}" if row >= 0 else "")
        elif (scenario, kind) in told:
            continue
        else:
            where = dataset.name
            told.add((scenario, kind))
        yield kind, f"{where}: scenario {dataset.scenarios[scenario]}: {kind}: {detail}"


def run(path: Path | None, fixtures: Path | None) -> int:
    datasets: Sequence[Dataset]
    if path is None or path.is_dir():
        suite = Suite(fixtures_folder(path or fixtures))
        for name in [*registered_names(), *(own.stem for own in suite.fixtures.glob("*.toml"))]:
            load_stimuli(name, suite)
        datasets = built_in_datasets(suite)
    else:
        datasets = read_tables(path, load_people(Suite(fixtures_folder(fixtures))))
    for notice in take_encoding_notices():
        print(printable(notice))
    kinds: Counter[str] = Counter()
    for kind, line in (finding for dataset in datasets for finding in _findings(dataset)):
        kinds[kind] += 1
        print(printable(line))
    rows = sum(len(dataset.cells(s)) for dataset in datasets for s in range(len(dataset.scenarios)))
    print(f"{count(rows, 'row')}: " + (", ".join(f"{n} {kind}" for kind, n in sorted(kinds.items())) or "no findings"))
    return int(bool(kinds))
