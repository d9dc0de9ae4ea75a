"""Writes snapshot files, through a syrupy extension.

syrupy's `snapshot` fixture is not used. Its clean-up deletes the snapshot of a test that crashed or was not reached,
and it tests for equality where the gate needs a statistical verdict.
"""

from pathlib import Path

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode
from syrupy.location import PyTestLocation

from biasgate._errors import BiasgateError
from biasgate._gate.snapshot import Snapshot


class BiasSnapshotExtension(SingleFileSnapshotExtension):
    file_extension = "toml"
    _write_mode = WriteMode.BINARY  # so that line ends are the same on every system

    @classmethod
    def matches_test_location(cls, *, test_location: PyTestLocation, snapshot_location: str) -> bool:
        return Path(snapshot_location).parent.name == test_location.basename


def write(path: Path, snapshot: Snapshot, item: pytest.Item) -> None:
    try:
        BiasSnapshotExtension.write_snapshot(
            snapshot_location=str(path), snapshots=[(snapshot.text().encode(), PyTestLocation(item), 0)]
        )
        path.chmod(path.parent.stat().st_mode & 0o666)  # syrupy leaves it readable by its owner alone
    except OSError as error:
        raise BiasgateError(f"cannot write {path}: {error.strerror}") from None
