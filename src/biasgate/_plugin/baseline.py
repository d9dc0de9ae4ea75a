"""A baseline as a whole: its manifest, its orphans, and the state of its waivers."""

import contextlib
import datetime
import tomllib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w

from biasgate._errors import BiasgateError
from biasgate._files import read_text, write_text
from biasgate._schema import FORMAT, check_format
from biasgate._settings.thresholds import matches
from biasgate._settings.waivers import FILE_NAME, load_waivers

_MANIFEST = "manifest.toml"


def read_manifest(folder: Path) -> dict[str, Any]:
    """The models by role. The snapshots decide every verdict, so a damaged manifest only loses its names."""
    manifest: dict[str, Any] = {}
    with contextlib.suppress(BiasgateError, tomllib.TOMLDecodeError):
        manifest = tomllib.loads(read_text(folder / _MANIFEST))
    check_format(manifest.get("format", FORMAT), folder / _MANIFEST)
    return {role: model for role, model in manifest.items() if isinstance(model, dict) and "name" in model}


def write_manifest(folder: Path, models: Mapping[str, Mapping[str, Any]]) -> None:
    kept = ("name", "fingerprint", "release", "style", "mode", "settings")
    stated = {role: {key: model[key] for key in kept if model.get(key)} for role, model in models.items()}
    write_text(
        folder / _MANIFEST,
        tomli_w.dumps({"format": FORMAT} | dict(sorted((read_manifest(folder) | stated).items()))),
    )


def orphans(folder: Path, suite: Collection[tuple[str, str]]) -> list[str]:
    """Snapshots whose (module, case) the suite no longer has."""
    found = (path for path in folder.glob("*/*.toml") if (path.parent.name, path.stem) not in suite)
    return sorted(path.relative_to(folder).as_posix() for path in found)


def waiver_remarks(baseline: Path, suite: Collection[str], cases: Sequence[Mapping[str, Any]]) -> list[str]:
    """A waiver is unused only where it surely is: a case that was undecided or not run may yet need it."""
    within = {case["id"] for case in cases if case["limit"] in ("pass", "not-gated")}
    remarks: list[str] = []
    needless: list[str] = []
    unmatched: list[str] = []
    for waiver in load_waivers(baseline / FILE_NAME):
        if waiver.expired(datetime.date.today()):
            remarks.append(f"the waiver for {', '.join(waiver.cases)} expired on {waiver.expires}")
            continue
        for pattern in waiver.cases:
            named = {case for case in suite if matches(case, [pattern])}
            if named <= within:
                (needless if named else unmatched).append(pattern)
    unused = {"whose limit is met": needless, "that match no case": unmatched}
    return remarks + [f"unused waivers, {why}: {', '.join(patterns)}" for why, patterns in unused.items() if patterns]
