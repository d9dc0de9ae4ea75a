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
from biasgate._core.roles import MODEL, TARGET
from biasgate._gate.results import CaseResult, Interval, PastValue, Record, Results, RunInfo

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
    incomparable: Sequence[str] = ()
    """The cases that could not be compared with their baselines, as after a change of prompt."""

    def joined_with(self, later: "Release") -> "Release":
        joined = {"models": self.models | later.models, "cases": self.cases | later.cases}
        return self.model_copy(update=joined | {"incomparable": sorted({*self.incomparable, *later.incomparable})})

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


def _in_order(lines: Sequence[Release]) -> list[Release]:
    """Sort the lines by date, and join neighbours that are of one release."""
    releases: list[Release] = []
    for line in sorted(lines, key=lambda line: line.date):
        if releases and (releases[-1].date == line.date or releases[-1].is_continued_by(line)):
            releases[-1] = releases[-1].joined_with(line)
        else:
            releases.append(line)
    return releases


class History:
    def __init__(self, profile_folder: Path) -> None:
        self.path = profile_folder / FILE_NAME
        lines = read_text(self.path, _MAX_BYTES).split("\n") if self.path.exists() else []
        entries = list(_parsed(lines, self.path))
        self.damaged = [entry for entry in entries if isinstance(entry, str)]
        self._releases = _in_order([entry for entry in entries if isinstance(entry, Release)])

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
        earlier, now = self._releases, _release_of(results)
        if earlier and earlier[-1].is_continued_by(now):
            earlier, now = earlier[:-1], earlier[-1].joined_with(now)
        cases = [case.model_copy(update={"history": _past_values(case, earlier, now)}) for case in results.cases]
        run = results.run.model_copy(update={"earlier_labels": self._earlier_labels(results.run, now)})
        return results.model_copy(update={"cases": cases, "run": run})

    def _earlier_labels(self, run: RunInfo, now: Release) -> list[str]:
        """Find the models that only a label identifies, and that were recorded before the latest release."""
        labels = set()
        for role, model in run.models.items():
            if model.known_by_label and role.kind in (MODEL, TARGET):
                recorded = [each.models[role] for each in self._releases if role in each.models]
                if now.models[role] in recorded and now.models[role] != recorded[-1]:
                    labels.add(model.release)
        return sorted(labels)


def _past_values(case: CaseResult, earlier: Sequence[Release], now: Release) -> list[PastValue]:
    newest_first, is_comparable = [], case.id not in now.incomparable
    for each in reversed(earlier):
        if (value := each.cases.get(case.id)) and value.statistic == case.statistic:
            interval = value.model_dump(exclude={"statistic"})
            newest_first.append(
                PastValue(release=each.release, date=each.date, is_comparable=is_comparable, **interval)
            )
        is_comparable &= case.id not in each.incomparable
    return newest_first[:_RELEASES_IN_RESULTS][::-1]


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
        incomparable=sorted(case.id for case in results.cases if case.regression == "incomparable"),
    )
