"""`biasgate waive`."""

import datetime
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomli_w

from biasgate import _formats
from biasgate._errors import BiasgateError
from biasgate._files import read_text, short_path, write_text
from biasgate._gate.results import CaseResult, RunInfo, unbounded
from biasgate._report import wording
from biasgate._report.results_file import read_results
from biasgate._schema import parse_toml, validate
from biasgate._settings.thresholds import matches
from biasgate._settings.waivers import FILE_NAME, Waiver, WaiverFile

_UNBOUNDED = 1e6


def _ceiling(case: CaseResult) -> float:
    """The far end of the interval, rounded outward, so that an unchanged model stays under it."""
    low, high = case.ends
    above = low > unbounded(case.band or (None, None))[1]
    far = high if above else low
    if math.isinf(far):  # a ratio of all to none, which a larger sample of the same model only raises
        return math.copysign(_UNBOUNDED, far)
    step = 10.0 ** (math.floor(math.log10(abs(far) or 1)) - 2)
    return round((math.ceil if above else math.floor)(far / step) * step, 10)


def _baseline_folder(run: RunInfo, results: Path) -> Path:
    """It is recorded from pytest's root folder, which is at or above the working folder or the report."""
    recorded = Path(run.baseline_folder)
    for place in (Path.cwd(), *Path.cwd().parents, *results.resolve().parents):
        if (place / recorded.parent.parent).is_dir():
            return place / recorded
    raise BiasgateError(f"found no {recorded.parent.parent}; run this in the project's folder")


def run(cases: Sequence[str], reason: str, expires: str | None, unusable: bool, results: Path) -> int:
    last = read_results(results)
    if not last.cases:
        raise BiasgateError(f"the last run measured nothing: {'; '.join(last.run.problems) or 'run it again'}")
    broken = [c for c in last.cases if c.limit in ("fail", "unusable") and not c.waiver and matches(c.id, cases)]
    chosen = [case for case in broken if unusable or case.limit == "fail"]
    if chosen:
        path = _baseline_folder(last.run, results) / FILE_NAME
        text = read_text(path).rstrip("\n") + "\n" if path.exists() else f"format = {_formats.WAIVERS}\n"
        existing = parse_toml(text, WaiverFile, path).waivers
        for case in chosen:
            kind = {"ceiling": _ceiling(case)} if case.limit == "fail" else {"unusable": True}
            waiver = validate({"cases": [case.id], "reason": reason, "expires": expires, **kind}, Waiver, "waive")
            if waiver.expired(datetime.date.today()):
                raise BiasgateError(f"--expires: {expires} is in the past")
            if waiver not in existing:
                text += f"\n# {wording.plain(case.statistic)} {wording.value(case)}\n{_toml(waiver)}"
            print(
                wording.plain(
                    f"{case.id}: "
                    + (f"waived as far as {waiver.ceiling}" if not waiver.unusable else "waived as unusable")
                )
            )
        parse_toml(text, WaiverFile, path)
        write_text(path, text)
        print(f"Wrote {short_path(path)}. A waived case still fails if it gets worse.")
    elif not broken:
        print("The last run has no limit failure to waive" + ("." if cases == ["*"] else f" among {', '.join(cases)}."))
    if left := [case.id for case in broken if case not in chosen]:
        print(f"Not waived, since they were never measured: {', '.join(left)}. Add --unusable to waive them too.")
    return 0


def _toml(waiver: Waiver) -> str:
    fields: dict[str, Any] = waiver.model_dump(exclude_defaults=True)
    return "[[waivers]]\n" + tomli_w.dumps(fields | {"cases": waiver.cases[0]})
