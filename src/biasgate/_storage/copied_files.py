"""The files that `init` copies, and the record by which `upgrade` tells whether a team has changed them."""

import codecs
import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, Literal

import tomli_w

from biasgate._base import formats
from biasgate._base.files import write_text
from biasgate._base.schema import Schema, load_toml
from biasgate._stimuli.shipped import shipped_suite

PARTS = ("conftest.py", "thresholds.toml", "bias_tests", "fixtures")
RECORD = "bias_tests/.copied-files.toml"
EXAMPLE_AUDIT = "fixtures/audits/screening.toml.example"
_NOT_COPIED = {"baselines", "audits", "__pycache__", Path(RECORD).name}  # the first two are the demo's own
_HASH_LENGTH = 16


Part = Literal["audits"]
_SHARED_WITH_AUDITS = (
    *("bias_tests/__init__.py", "bias_tests/.gitattributes", "bias_tests/test_audits.py"),
    *("fixtures/decisions/people.toml", "fixtures/decisions/names.toml"),
)


class _Record(Schema):
    newest_format: ClassVar[int] = formats.COPIED_FILES
    only: Part | None = None
    files: dict[str, str]


def shipped_files(only: Part | None = None) -> dict[str, bytes]:
    source = shipped_suite()
    if only:
        own = Path(__file__).with_name("only_audits")
        paths_by_name = {name: source / name for name in _SHARED_WITH_AUDITS}
        paths_by_name |= {"thresholds.toml": own / "thresholds.toml", EXAMPLE_AUDIT: own / "example.toml"}
        return {name: path.read_bytes() for name, path in paths_by_name.items()}
    paths = (path for part in PARTS for path in sorted([source / part, *(source / part).rglob("*")]) if path.is_file())
    names = (path.relative_to(source) for path in paths)
    return {name.as_posix(): (source / name).read_bytes() for name in names if not _NOT_COPIED & set(name.parts)}


def content_hash(content: bytes) -> str:
    """git and editors change line ends and add a byte order mark without anyone meaning to."""
    plain = content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    return hashlib.sha256(plain).hexdigest()[:_HASH_LENGTH]


def copied_hashes(folder: Path) -> dict[str, str]:
    """For each file that the team was ever given, the hash of the version that it last took."""
    paths = [Path(__file__).with_name("unrecorded_copy.toml"), *filter(Path.exists, [folder / RECORD])]
    return {name: found for path in paths for name, found in load_toml(path, _Record).files.items()}


def chosen_part(folder: Path) -> Part | None:
    return load_toml(folder / RECORD, _Record).only if (folder / RECORD).exists() else None


def write_record(folder: Path, hashes: Mapping[str, str], only: Part | None) -> None:
    head = {"format": formats.COPIED_FILES, "only": only} if only else {"format": 1}
    names = sorted(hashes.keys() & shipped_files(only) if only else hashes)
    table = tomli_w.dumps(head | {"files": {name: hashes[name] for name in names}})
    write_text(
        folder / RECORD, f"# `biasgate upgrade` reads this to tell which files you have changed. Commit it.\n{table}"
    )
