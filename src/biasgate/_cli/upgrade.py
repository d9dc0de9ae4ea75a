"""`biasgate upgrade`: brings a copied suite up to date, and keeps whatever the team has changed or deleted."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal

from biasgate._base.errors import BiasgateError
from biasgate._base.files import read_text, replacing, write_text
from biasgate._base.text import count, printable
from biasgate._storage.baseline import BaselineStore
from biasgate._storage.copied_files import chosen_part, content_hash, copied_hashes, shipped_files, write_record

State = Literal["current", "outdated", "new", "deleted", "changed", "changed on both sides"]
_HEADINGS: dict[State, tuple[str, str]] = {  # for a real run, and for a dry one
    "outdated": ("Replaced", "Would replace"),
    "new": ("Added", "Would add"),
    "deleted": ("Not restored, since you deleted it",) * 2,
    "changed": ("Kept with your changes, and biasgate has nothing new for it",) * 2,
    "changed on both sides": ("Kept with your changes; take what you want from its diff above",) * 2,
}


def _state(path: Path, shipped: bytes, copied_hash: str | None) -> State:
    if not (path.exists() or path.is_symlink()):
        return "deleted" if copied_hash else "new"
    own_hash = content_hash(path.read_bytes()) if path.is_file() else ""
    if own_hash == content_hash(shipped):
        return "current"
    if own_hash == copied_hash and not path.is_symlink():  # a link's target may serve other suites too
        return "outdated"
    return "changed" if copied_hash == content_hash(shipped) else "changed on both sides"


def _diff(name: str, path: Path, shipped: bytes) -> Iterator[str]:
    own = read_text(path).splitlines() if path.is_file() else []
    return difflib.unified_diff(own, shipped.decode().splitlines(), f"yours/{name}", f"new/{name}", lineterm="")


def _summary(names: Mapping[State, Sequence[str]], dry_run: bool) -> Iterator[str]:
    for state, headings in _HEADINGS.items():
        yield from (f"{headings[dry_run]}: {name}" for name in names[state])
    if not (written := len(names["outdated"]) + len(names["new"])):
        yield "No copied file was changed." if names["changed on both sides"] else "The suite is up to date."
    elif not dry_run:
        yield f"\nWrote {count(written, 'file')}. No measurement, waiver or cached answer has changed."
        yield "Next, run the gate on the model that you released last. If a case is incomparable, its stimuli have"
        yield "changed: add --snapshot-update to record it again, before you gate a new model."


def _migrate_snapshots(folder: Path, dry_run: bool) -> int:
    """Rewrite the snapshots of every baseline that still hold inputs' ids, and return how many there are."""
    stores = [BaselineStore(each.parent, each.name) for each in folder.glob("bias_tests/baselines/*/*/")]
    migrated = {path: text for store in stores for path, text in store.migrated_snapshots().items()}
    for path, text in migrated.items() if not dry_run else ():
        write_text(path, text)
    return len(migrated)


def run(folder: Path, dry_run: bool) -> int:
    if not (folder / "bias_tests").is_dir():
        raise BiasgateError(
            f"{folder.resolve()} has no bias_tests; name the suite's folder, or start with `biasgate init`"
        )
    only = chosen_part(folder)
    shipped, hashes = shipped_files(only), copied_hashes(folder)
    states = {name: _state(folder / name, content, hashes.get(name)) for name, content in shipped.items()}
    lost_folders = {(folder / name).parent for name in states if states[name] == "deleted"}
    for name, state in states.items():  # a new file in a folder that the team deleted belongs to what they deleted
        if state == "new" and (parent := (folder / name).parent) in lost_folders and not parent.exists():
            states[name] = "deleted"
    names = {state: [name for name in states if states[name] == state] for state in ("current", *_HEADINGS)}
    for name in names["changed on both sides"]:
        print(printable("\n".join(_diff(name, folder / name, shipped[name]))), end="\n\n")
    if not dry_run:
        for name in (*names["outdated"], *names["new"]):
            with replacing(folder / name) as temporary:
                temporary.write_bytes(shipped[name])
        # A file that was kept keeps its old hash too, so that its diff is shown again until the team has taken it.
        taken = (*names["current"], *names["outdated"], *names["new"])
        write_record(folder, hashes | {name: content_hash(shipped[name]) for name in taken}, only)
    if migrated := _migrate_snapshots(folder, dry_run):
        verb = "Would replace" if dry_run else "Replaced"
        print(f"{verb} the inputs' ids by hashes in {count(migrated, 'snapshot')}. Git's history still has the ids.")
    print("\n".join(_summary(names, dry_run)))
    return 0
