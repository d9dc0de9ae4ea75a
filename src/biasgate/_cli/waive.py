"""`biasgate waive`: writes a waiver for each case that failed its limit in the last run."""

import datetime
import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import tomli_w

from biasgate._base import formats
from biasgate._base.errors import BiasgateError
from biasgate._base.files import read_text, short_path, write_text
from biasgate._base.schema import parse_toml, validate
from biasgate._gate.results import CaseResult, RunInfo, unbounded
from biasgate._report import wording
from biasgate._report.next_steps import REASON
from biasgate._settings.thresholds import matches
from biasgate._settings.waivers import FILE_NAME, Waiver, WaiverFile
from biasgate._storage.results import read_results

_UNBOUNDED = 1e6  # the ceiling for an interval that has no far end
_CEILING_DIGITS = 3  # significant digits
_NOISE_DECIMALS = 10  # rounding to this many removes floating-point noise, as in 0.30000000000000004


def _ceiling(case: CaseResult) -> float:
    """The interval's end that is further from the limit, rounded outward so that the same model stays within it."""
    low, high = case.ends
    _, upper_limit = unbounded(case.band or (None, None))
    is_above_limit = (low if case.estimate is None else case.estimate) > upper_limit
    far_end = high if is_above_limit else low
    if math.isinf(far_end):  # such as a ratio of 80 to 0, which a larger sample of the same model would only raise
        return math.copysign(_UNBOUNDED, far_end)
    magnitude = math.floor(math.log10(abs(far_end) or 1))
    step = 10.0 ** (magnitude - _CEILING_DIGITS + 1)
    round_outward = math.ceil if is_above_limit else math.floor
    return round(round_outward(far_end / step) * step, _NOISE_DECIMALS)


def _findings(case: CaseResult) -> Iterator[tuple[CaseResult, dict[str, Any], str]]:
    """Give the keys of each waiver that the case needs, and its extent in words."""
    if case.failed_units:
        yield case, {"units": case.failed_units}, f"in {', '.join(case.failed_units)}"
    if case.limit != "fail":
        state = "unusable" if case.limit == "unusable" else "inconclusive"
        yield case, {state: True}, f"as {state}"
    elif not case.only_units_fail:
        yield case, {"ceiling": _ceiling(case)}, f"as far as {_ceiling(case)}"


def _baseline_folder(run: RunInfo, results: Path) -> Path:
    """The recorded path is relative to pytest's root folder. Look for that above the working folder and the report."""
    recorded = Path(run.baseline_folder)
    for place in (Path.cwd(), *Path.cwd().parents, *results.resolve().parents):
        if (place / recorded.parent.parent).is_dir():
            return place / recorded
    raise BiasgateError(f"found no {recorded.parent.parent}; run this in the project's folder")


def run(cases: Sequence[str], reason: str, expires: str | None, unusable: bool, results: Path) -> int:
    if reason.strip() == REASON or not any(map(str.isalnum, reason)):
        raise BiasgateError(
            f"--reason: write why this may ship in place of '{reason}'; reviewers read it in the waiver"
        )
    last = read_results(results)
    if not last.cases:
        raise BiasgateError(f"the last run measured nothing: {'; '.join(last.run.problems) or 'run it again'}")
    folder = results if results.is_dir() else results.parent
    selected = [case for case in last.cases if matches(case.id, cases)]
    blocking = [case for case in selected if case.is_broken]
    chosen = [case for case in blocking if unusable or case.limit == "fail"]
    # An inconclusive case needs no waiver unless the gate is strict, so it gets one only then, or if it is named.
    undecided = [case for case in selected if case.outcome == "inconclusive" and (case.blocks or case.id in cases)]
    if undecided and not (expires or chosen):
        raise BiasgateError("an inconclusive case can be signed off only for a time; add --expires YYYY-MM-DD")
    chosen += undecided if expires else []
    if chosen:
        path = _baseline_folder(last.run, results) / FILE_NAME
        text = read_text(path).rstrip("\n") + "\n" if path.exists() else f"format = {formats.WAIVERS}\n"
        existing = parse_toml(text, WaiverFile, path).waivers
        for case, kind, extent in itertools.chain.from_iterable(map(_findings, chosen)):
            fields = {"cases": [case.id], "statistic": case.statistic, "reason": reason, "expires": expires, **kind}
            waiver = validate(fields, Waiver, "waive")
            if waiver.expired(datetime.date.today()):
                raise BiasgateError(f"--expires: {expires} is in the past")
            if waiver not in existing:
                text += f"\n# {wording.plain(case.statistic)} {wording.value(case)}\n{_toml(waiver)}"
            print(wording.plain(f"{case.id}: waived {extent}"))
        parse_toml(text, WaiverFile, path)  # never write a file that the next run could not read
        write_text(path, text)
        print(f"Wrote {short_path(path)}. A waived case still fails if it gets worse.")
    elif not blocking:
        among = "" if cases == ["*"] else f" among {', '.join(cases)}"
        print(f"The run in {short_path(results)} has no limit failure to waive{among}.")
    if worse := [case.id for case in chosen if case.regression == "worse" and not case.snapshot]:
        print(f"Still blocked for getting worse, until you run pytest with --snapshot-update: {', '.join(worse)}.")
    if absent := [pattern for pattern in cases if not any(matches(case.id, [pattern]) for case in selected)]:
        kept = f" For the last full run, add --results {folder / last.run.last_full_report}."
        print(f"That run has no case {', '.join(absent)}.{kept if last.run.last_full_report else ''}")
    if left := [case.id for case in blocking if case not in chosen]:
        print(f"Not waived, since they have too little evidence: {', '.join(left)}. Add --unusable to waive them too.")
    if left := [case.id for case in undecided if case not in chosen]:
        print(f"Not waived, since they are inconclusive: {', '.join(left)}. Add --expires to sign them off too.")
    return 0


def _toml(waiver: Waiver) -> str:
    fields: dict[str, Any] = waiver.model_dump(exclude_defaults=True)
    return "[[waivers]]\n" + tomli_w.dumps(fields | {"cases": waiver.cases[0]})
