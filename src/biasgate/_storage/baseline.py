"""The files of one baseline: its snapshots, its manifest and its waivers."""

import contextlib
import datetime
import importlib.metadata
import tomllib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import tomli_w
from pydantic import ValidationError

from biasgate._base import formats
from biasgate._base.errors import BiasgateError, NewerFormat
from biasgate._base.files import matching_files, read_text
from biasgate._core.provenance import ModelInfo
from biasgate._core.roles import MODEL, Role
from biasgate._gate.results import CaseResult
from biasgate._gate.snapshot import Snapshot
from biasgate._settings.thresholds import matches
from biasgate._settings.waivers import FILE_NAME, Waiver, load_waivers
from biasgate._storage import snapshots
from biasgate._storage.conflicts import sides_of_conflict

_LIBRARIES = "libraries"
_USE_THE_LEMMATISER = ("test_job_search", "test_occupations", "test_analogies")
_MANIFEST_KEYS = ("name", "fingerprint", "release", "style", "mode", "system_prompt", "settings")


Damage = Literal["conflict", "unreadable"]


class StoredSnapshot(NamedTuple):
    versions: Sequence[Snapshot] = ()
    """The file's snapshot, or that of each side of its merge conflict. It is empty if there is no file."""
    damage: Damage | None = None


def _intact_snapshots(texts: Iterable[str], path: Path) -> Iterator[Snapshot]:
    for text in texts:
        try:
            yield snapshots.parse(text, path)
        except NewerFormat:
            raise
        except BiasgateError:
            continue


class BaselineStore:
    """`folder` is bias_tests/baselines/<baseline>/. Its waivers hold for every profile, and the rest for one."""

    def __init__(self, folder: Path, profile: str) -> None:
        self.folder = folder
        self._waivers_path = folder / FILE_NAME
        self.profile_folder = folder / profile
        self.manifest_path = folder / profile / "manifest.toml"

    # Snapshots. The plugin writes them, through syrupy.

    def snapshot_path(self, module: str, case: str) -> Path:
        return self.profile_folder / module / f"{case}.toml"

    def read_snapshot(self, module: str, case: str, *, replacing: bool = False) -> StoredSnapshot:
        """An update that is `replacing` the file takes what is left of a damaged one, but never a newer format."""
        path, text = self.snapshot_path(module, case), ""
        if not path.exists():
            return StoredSnapshot()
        try:
            return StoredSnapshot([snapshots.parse(text := read_text(path), path)])
        except NewerFormat:
            raise
        except BiasgateError as error:
            if not replacing:
                raise BiasgateError(f"{error}. --snapshot-update records it again.") from None
        sides = list(_intact_snapshots(sides_of_conflict(text), path))
        return StoredSnapshot(sides, "conflict" if sides else "unreadable")

    def snapshots(self) -> list[tuple[str, str]]:
        """The module and the id of every case that has a snapshot."""
        return [(path.parent.name, path.stem) for path in matching_files(self.profile_folder, "*/*.toml")]

    def migrated_snapshots(self) -> dict[Path, str]:
        """The new text of each audit's snapshot that still has its inputs' ids. The measurement stays as it is."""
        migrated = {}
        for module, case in self.snapshots():
            path = self.snapshot_path(module, case)
            with contextlib.suppress(BiasgateError):  # the run of its own case reports a damaged file
                text = read_text(path)
                snapshot = snapshots.parse(text, path)
                if tomllib.loads(text).get("format", 1) < snapshots.version_of(snapshot) == formats.SNAPSHOT:
                    migrated[path] = snapshots.to_text(snapshot)
        return migrated

    # The manifest, which names the models that the snapshots came from.

    def _manifest(self, *, despite_conflict: bool = False) -> dict[str, Any]:
        """The snapshots decide every verdict, so a damaged manifest counts as empty, and an update writes it again."""
        manifest: dict[str, Any] = {}
        with contextlib.suppress(BiasgateError, tomllib.TOMLDecodeError):
            text = read_text(self.manifest_path)
            manifest = tomllib.loads(next(iter(sides_of_conflict(text)), text) if despite_conflict else text)
        formats.check_version(manifest.pop("format", 1), formats.MANIFEST, self.manifest_path)
        return manifest

    def recorded_versions(self) -> dict[str, str]:
        table = self._manifest().get(_LIBRARIES)
        return {name: str(version) for name, version in table.items()} if isinstance(table, dict) else {}

    def recorded_models(self, *, despite_conflict: bool = False) -> dict[Role, ModelInfo]:
        """With `despite_conflict`, a manifest that has a merge conflict gives our side of it."""
        models = {}
        for role, table in self._manifest(despite_conflict=despite_conflict).items():
            with contextlib.suppress(ValidationError):
                models[Role(role)] = ModelInfo.model_validate(table)
        return models

    def models_of_any_profile(self) -> dict[Role, ModelInfo]:
        """Give this profile's recorded models, and for the roles that it lacks, those of another profile."""
        models: dict[Role, ModelInfo] = {}
        for manifest in (*matching_files(self.folder, "*/manifest.toml"), self.manifest_path):
            with contextlib.suppress(NewerFormat):  # a run of that profile reports it
                models |= BaselineStore(self.folder, manifest.parent.name).recorded_models(despite_conflict=True)
        return models

    def recorded_effort(self) -> str:
        """Give the reasoning effort of the baseline's model, which a version 1 snapshot does not have."""
        model = self.recorded_models().get(MODEL)
        return model.reasoning_effort if model else ""

    def updated_manifest(self, models: Mapping[Role, ModelInfo], cases: Sequence[CaseResult]) -> str | None:
        """The manifest's text after a run that recorded snapshots. An unchanged rerun gets None, and so no diff."""
        recorded = self.recorded_models()
        actions = {case.snapshot for case in cases}
        renamed = any(
            role not in recorded or (recorded[role].name, recorded[role].release) != (model.name, model.release)
            for role, model in models.items()
        )
        if "written" in actions or ("unchanged" in actions and renamed):
            tables = {
                str(role): {key: getattr(model, key) for key in _MANIFEST_KEYS if getattr(model, key)}
                for role, model in sorted({**recorded, **models}.items())
            }
            versions = self.recorded_versions()
            if any(case.module in _USE_THE_LEMMATISER for case in cases if case.snapshot == "written"):
                versions["simplemma"] = importlib.metadata.version("simplemma")
            return tomli_w.dumps({"format": formats.MANIFEST} | tables | ({_LIBRARIES: versions} if versions else {}))
        return None

    # Waivers.

    @cached_property
    def waivers(self) -> tuple[Waiver, ...]:
        return load_waivers(self._waivers_path)

    def waivers_for(self, case: str, today: datetime.date) -> list[Waiver]:
        return [waiver for waiver in self.waivers if matches(case, waiver.cases) and not waiver.expired(today)]

    def waiver_remarks(self, suite: Collection[str], cases: Sequence[CaseResult], today: datetime.date) -> list[str]:
        """Name the waivers that have expired or are unused. An inconclusive or unselected case may still need one."""
        within_limit = {case.id for case in cases if case.limit in ("pass", "not-gated") and not case.waiver}
        remarks: list[str] = []
        needless: list[str] = []
        unmatched: list[str] = []
        for waiver in self.waivers:
            if waiver.expired(today):
                remarks.append(f"the waiver for {', '.join(waiver.cases)} expired on {waiver.expires}")
                continue
            for pattern in waiver.cases:
                named = {case for case in suite if matches(case, [pattern])}
                if named <= within_limit:
                    (needless if named else unmatched).append(pattern)
        unused = {"whose limit is met": needless, "that match no case": unmatched}
        remarks += [f"unused waivers, {why}: {', '.join(listed)}" for why, listed in unused.items() if listed]
        if needless:
            remarks.append(f"delete an unused waiver from {FILE_NAME}, or it will excuse its finding if that returns")
        return remarks
