"""Keeps an old report from being taken for a new run's, where the new one cannot be written, as on a full disk."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from biasgate._base.errors import NewerFormat

OVERVIEWS = ("results.json", "summary.md", "cases.csv", "index.html", "model-card.md")
"""The files of a report that tell of the whole run."""
OUTDATED = "outdated-"


@contextmanager
def set_aside_on_failure(folder: Path) -> Iterator[None]:
    """If the block cannot replace the report, rename the old one's files, which needs no space.

    A report that was set aside is put back first, so that the block can keep it as it would keep any other.
    """
    for name in OVERVIEWS:
        with suppress(OSError):
            if (folder / name).exists():
                (folder / f"{OUTDATED}{name}").unlink()
            else:
                (folder / f"{OUTDATED}{name}").rename(folder / name)
    try:
        yield
    except NewerFormat:  # such a file is never touched, and this biasgate cannot pass it either
        raise
    except BaseException:
        for name in OVERVIEWS:
            _set_aside(folder / name)
        raise


def _set_aside(path: Path) -> None:
    try:
        path.replace(path.with_name(f"{OUTDATED}{path.name}"))
    except OSError:  # it is not there, or the folder has no room even for another name
        with suppress(OSError):
            path.unlink()
