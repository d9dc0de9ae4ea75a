"""Records a baseline when an update has ended. Its snapshots, manifest and scorecard change together or not at all."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import filelock

from biasgate._base.errors import BiasgateError
from biasgate._base.files import create_cache_folder
from biasgate._gate.results import Results
from biasgate._plugin import snapshots
from biasgate._report import scorecard
from biasgate._storage import transaction
from biasgate._storage.baseline import BaselineStore
from biasgate._storage.history import History


def undo_killed_update(store: BaselineStore, cache: Path) -> list[str]:
    """Undo an update that was killed as it wrote the baseline. Returns a notice if there was one."""
    if transaction.is_unfinished(store.profile_folder):
        with _baseline_lock(cache):
            if transaction.is_unfinished(store.profile_folder):  # it may only have been another run's, still writing
                transaction.undo_unfinished(store.profile_folder)
                return ["an earlier update was ended as it wrote the baseline, so its changes were undone"]
    return []


def record_update(results: Results, new_snapshots: Mapping[str, str], store: BaselineStore, cache: Path) -> Results:
    """`new_snapshots` has their texts by case id. Returns the results, corrected if nothing was recorded."""
    if results.was_cut_short:
        return _not_recorded(results)
    try:
        with _baseline_lock(cache):
            transaction.write_together(store.profile_folder, _files(results, new_snapshots, store), snapshots.write)
    except (BiasgateError, OSError) as error:
        return _not_recorded(results, str(error))
    return results


def _files(results: Results, new_snapshots: Mapping[str, str], store: BaselineStore) -> dict[Path, str]:
    files = store.migrated_snapshots()
    for case in results.cases:
        if case.id in new_snapshots:
            files[store.snapshot_path(case.module, case.id)] = new_snapshots[case.id]
    if manifest := store.updated_manifest(results.run.models, results.cases):
        files[store.manifest_path] = manifest
    history = History(store.profile_folder)
    if lines := history.text_after(results):
        files[history.path] = lines
    recorded = {*new_snapshots, *(case for _, case in store.snapshots())}
    if card := scorecard.updated_scorecard(results, scorecard.read_scorecard(store.profile_folder), recorded):
        files[store.profile_folder / scorecard.FILE_NAME] = card
    return files


def _not_recorded(results: Results, *problems: str) -> Results:
    notices = [*results.run.notices, "the update did not finish, so the baseline is as it was"]
    run = results.run.model_copy(update={"notices": notices, "problems": [*results.run.problems, *problems]})
    return Results(run=run, cases=[case.model_copy(update={"snapshot": None}) for case in results.cases])


@contextmanager
def _baseline_lock(cache: Path) -> Iterator[None]:
    """Keeps apart the shards that update one checkout at the same time. It is in the cache, which git ignores."""
    create_cache_folder(cache)
    with filelock.FileLock(cache / "baseline.lock"):
        yield
