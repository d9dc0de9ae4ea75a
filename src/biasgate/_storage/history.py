"""history.jsonl, which has a line for each recorded release.

Each line stands alone, and the reader sorts them and joins those of one release. So any merge of two versions of the
file is right, even one that still has its conflict marks.
"""

import datetime
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from biasgate._base import formats
from biasgate._base.files import MIB, digest, read_text
from biasgate._gate.results import CaseResult, Interval, PastValue, Record, Results

FILE_NAME = "history.jsonl"
_RELEASES_IN_RESULTS = 24
_MAX_BYTES = 256 * MIB


class _Value(Interval):
    statistic: str


class Release(Record):
    format: int = formats.HISTORY
    release: str
    """The labels that the team gave it, if any."""
    date: str
    """When it was first recorded. This tells one release from another."""
    models: dict[str, str]
    """A hash of the model in each role. It is empty for one that has no fingerprint and no label."""
    cases: dict[str, _Value]

    def joined_with(self, later: "Release") -> "Release":
        return self.model_copy(update={"models": self.models | later.models, "cases": self.cases | later.cases})

    def is_continued_by(self, later: "Release") -> bool:
        """Tell whether a later update, such as another shard's, recorded more of the same release."""
        shared = self.models.keys() & later.models.keys()
        if self.release != later.release or not all(self.models[r] == later.models[r] != "" for r in shared):
            return False
        return bool(shared or self.release) or self.date[:10] == later.date[:10]


def _parsed(lines: Sequence[str], path: Path) -> Iterator[Release | str]:
    """Yield each release, or else the text of a line that is damaged."""
    for line in lines:
        if line.strip() and not line.startswith(("<<<<<<<", "|||||||", "=======", ">>>>>>>")):
            try:
                stored = json.loads(line)
                if isinstance(stored, dict) and isinstance(version := stored.get("format"), int) and version > 0:
                    formats.check_version(version, formats.HISTORY, path)
                yield Release.model_validate(stored)
            except (ValueError, RecursionError):
                yield line


class History:
    def __init__(self, profile_folder: Path) -> None:
        self.path = profile_folder / FILE_NAME
        lines = read_text(self.path, _MAX_BYTES).split("\n") if self.path.exists() else []
        by_date: dict[str, Release] = {}
        self.damaged: list[str] = []
        for entry in _parsed(lines, self.path):
            if isinstance(entry, str):
                self.damaged.append(entry)
            else:
                by_date[entry.date] = by_date.get(entry.date, entry).joined_with(entry)
        self._releases = [by_date[date] for date in sorted(by_date)]

    def text_after(self, results: Results) -> str | None:
        """Give the file's text after an update, or None if that wrote no snapshot. Damaged lines are kept."""
        if not any(case.snapshot == "written" for case in results.cases):
            return None
        now, releases = _release_of(results), list(self._releases)
        if releases and releases[-1].is_continued_by(now):
            now = releases.pop().joined_with(now)
        return "".join(f"{line}\n" for line in (*self.damaged, *(each.to_json() for each in (*releases, now))))

    def added_to(self, results: Results) -> Results:
        """Give each case its earlier values. The release that the run itself measured is not one of those."""
        earlier = self._releases
        if earlier and earlier[-1].is_continued_by(_release_of(results)):
            earlier = earlier[:-1]
        cases = [case.model_copy(update={"history": _past_values(case, earlier)}) for case in results.cases]
        return results.model_copy(update={"cases": cases})


def _past_values(case: CaseResult, releases: Sequence[Release]) -> list[PastValue]:
    return [
        PastValue(release=each.release, date=each.date, estimate=value.estimate, low=value.low, high=value.high)
        for each in releases
        if (value := each.cases.get(case.id)) and value.statistic == case.statistic
    ][-_RELEASES_IN_RESULTS:]


def _release_of(results: Results) -> Release:
    run = results.run
    models = {role: model for role, model in run.models.items() if not role.is_instrument}
    labels = [run.release] if run.release else sorted({model.release for model in models.values()} - {""})
    recorded = (case for case in results.cases if case.snapshot in ("written", "unchanged") and case.has_value)
    return Release(
        release=", ".join(labels),
        date=datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds"),
        models={role: model.fingerprint and digest(model.identity) for role, model in models.items()},
        cases={
            case.id: _Value(statistic=case.statistic or "", estimate=case.estimate, low=case.low, high=case.high)
            for case in sorted(recorded, key=lambda case: case.id)
        },
    )
