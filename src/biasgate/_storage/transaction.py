"""Changes several files of a baseline so that all of them change, or none does.

A journal with their old contents is written first and deleted last. A journal that is still there belongs to an update
that was killed, and the next run puts the old contents back.
"""

import base64
import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path

from biasgate._base import formats
from biasgate._base.errors import BiasgateError
from biasgate._base.files import replacing, write_text

_JOURNAL = ".unfinished-update.json"


def write_together(folder: Path, texts: Mapping[Path, str], write: Callable[[Path, str], None]) -> None:
    """Write these files, which are inside `folder`, each with a call to `write`."""
    if not texts:
        return
    files = {
        path.relative_to(folder).as_posix(): {
            "before": base64.b64encode(path.read_bytes()).decode() if path.is_file() else None,
            "after": _checksum(text.encode(errors="replace")),
        }
        for path, text in texts.items()
    }
    write_text(folder / _JOURNAL, json.dumps({"format": formats.UNFINISHED_UPDATE, "files": files}))
    try:
        for path, text in texts.items():
            write(path, text)
    except BaseException:
        undo_unfinished(folder)
        raise
    (folder / _JOURNAL).unlink()


def is_unfinished(folder: Path) -> bool:
    return (folder / _JOURNAL).exists()


def undo_unfinished(folder: Path) -> None:
    """Put back the files that an unfinished update wrote. One that has changed since, as by a checkout, is left."""
    journal = folder / _JOURNAL
    if not journal.exists():
        return
    try:
        stored = json.loads(journal.read_bytes())
        formats.check_version(stored["format"], formats.UNFINISHED_UPDATE, journal)
        for name, versions in stored["files"].items():
            path = folder / name
            is_inside = path.resolve().is_relative_to(folder.resolve())
            if is_inside and path.is_file() and _checksum(path.read_bytes()) == versions["after"]:
                _put_back(path, versions["before"])
        for temporary in folder.rglob(".*.tmp"):
            temporary.unlink()
        journal.unlink()
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise BiasgateError(
            f"{journal}: an update did not finish, and cannot be undone ({error}). Restore its folder from git, and "
            "delete this file."
        ) from None


def _put_back(path: Path, before: str | None) -> None:
    if before is None:
        path.unlink()
        return
    with replacing(path) as temporary:
        temporary.write_bytes(base64.b64decode(before))


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
