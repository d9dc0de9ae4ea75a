"""Writes snapshot files, through a syrupy extension.

syrupy's `snapshot` fixture is not used. Its clean-up deletes the snapshot of a test that crashed or was not reached,
and it tests for equality where the gate needs a statistical verdict.
"""

from pathlib import Path

from syrupy.data import Snapshot, SnapshotCollection
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from biasgate._base.errors import BiasgateError


class BiasSnapshotExtension(SingleFileSnapshotExtension):
    file_extension = "toml"
    _write_mode = WriteMode.BINARY  # so that line ends are the same on every system


def write(path: Path, text: str) -> None:
    collection = SnapshotCollection(location=str(path))
    collection.add(Snapshot(name=path.stem, data=text.encode(errors="replace")))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        BiasSnapshotExtension.write_snapshot_collection(snapshot_collection=collection)
        path.chmod(path.parent.stat().st_mode & 0o666)  # syrupy leaves it readable by its owner alone
    except OSError as error:
        raise BiasgateError(f"cannot write {path}: {error.strerror}") from None
