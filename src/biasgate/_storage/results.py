"""Reads and writes results.json."""

import json
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from biasgate import stats
from biasgate._base import formats
from biasgate._base.errors import BiasgateError, NewerFormat
from biasgate._base.files import MIB, read_text, write_text
from biasgate._gate.results import Results

FILE_NAME = "results.json"
_MAX_BYTES = 512 * MIB


def read_results(path: Path) -> Results:
    """`path` is results.json, or the folder that holds it."""
    path = path / FILE_NAME if path.is_dir() else path
    if not path.exists():
        raise BiasgateError(f"{path}: no results here; run the bias tests with pytest first")
    try:
        data = json.loads(read_text(path, _MAX_BYTES))
        formats.check_version(data["format"], formats.RESULTS, path)
        for case in data["cases"]:
            _fill_in_the_method(case.get("method") or {})
        return Results.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = f"{type(error).__name__}: {error}"
    raise BiasgateError(f"{path}: not a results.json from biasgate ({cause})")


def _fill_in_the_method(method: dict[str, Any]) -> None:
    """Add the keys that a case's `method` may lack in version 1. The name of its class gives them."""
    built_in = getattr(stats, method["kind"]) if method.get("kind") in stats.__all__ else None
    if method:
        method.setdefault("built_in", built_in is not None)
        method.setdefault("change_scale", getattr(built_in, "_change_scale", ""))


def refuse_newer_results(folder: Path) -> Results | None:
    """Raise an error if a later biasgate wrote the folder's results. Otherwise return them, if they can be read."""
    try:
        return read_results(folder / FILE_NAME)
    except NewerFormat as error:
        raise NewerFormat(f"{error}, or write this report to another folder") from None
    except BiasgateError:
        return None


def write_results(results: Results, folder: Path) -> None:
    write_text(folder / FILE_NAME, results.to_json() + "\n")
