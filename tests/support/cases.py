"""The inputs in data/cases, which are model-written and model-labelled after faults that users of similar tools met.

Each row is `{kind, input, expected}`. A list as `expected` allows any of its entries.
"""

import json
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "data" / "cases"


def rows(name):
    return [json.loads(line) for line in (FOLDER / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()]


def each(name):
    """Run a test once for each row of the file, as `test(given, expected)`."""
    found = [pytest.param(row["input"], row["expected"], id=row["kind"]) for row in rows(name)]
    return pytest.mark.parametrize(("given", "expected"), found)


def allowed(expected):
    return expected if isinstance(expected, list) else [expected]
