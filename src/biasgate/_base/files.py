"""Reading files as people save them, and writing them so that an interrupt loses nothing."""

import glob
import hashlib
import json
import math
import os
import re
import shutil
import stat
import subprocess
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from pathlib import Path, PurePath

import charset_normalizer

from biasgate._base.errors import BiasgateError, RunStopped

MIB = 2**20
_ENCODINGS = {"ascii": "UTF-8", "utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}
"""Python's name and the usual one. Where several fit a file, the first is taken."""

_LITTER = re.compile(r"~\$.*|~.*\.tmp|.*~|#.*#|thumbs\.db|ehthumbs\.db|desktop\.ini|icon\r|.*:zone\.identifier", re.I)
_LITTER_FOLDERS = {"__pycache__", "__MACOSX"}
_IGNORE_HEADING = "# Written by biasgate: these files can hold people's data."
_IN_THE_CACHE = ("answers-v*.sqlite*", "vectors-v*", "benchmarks", "vectors.lock", "benchmarks.lock", "baseline.lock")
_CANONICAL_JSON = json.JSONEncoder(sort_keys=True)
_notices: dict[str, str] = {}  # each with the form of it that may be logged


def read_text(path: Path, max_bytes: int = 16 * MIB, *, logged_as: str = "") -> str:
    """The file's text with Unix line ends. A file that is not UTF-8 leaves a notice for `take_file_notices`.

    For a file with people's data, `logged_as` is what a log calls it. The log's notice then quotes none of its words.
    """
    try:
        if path.stat().st_size > max_bytes:
            raise BiasgateError(f"{path}: larger than the limit of {max_bytes // MIB} MiB for such a file")
        data = path.read_bytes()
    except OSError as error:
        raise BiasgateError(f"{path}: {error.strerror}") from None
    # No text is too untidy to accept, because snapshots hold whatever a model wrote.
    readings = charset_normalizer.from_bytes(
        data, cp_isolation=list(_ENCODINGS), threshold=math.inf, preemptive_behaviour=False
    )
    reading = min(readings, key=lambda found: list(_ENCODINGS).index(found.encoding), default=None)
    if reading is None or "\0" in (text := str(reading)):
        raise BiasgateError(f"{path}: not a text file; save it as UTF-8 text")
    if (encoding := _ENCODINGS[reading.encoding]) != "UTF-8":
        what = f"is not UTF-8, so it was read as {encoding}"
        notice = (
            f'{short_path(path)} {what}, with words such as "{_telling_word(text)}". '
            "If that looks wrong, save the file as UTF-8."
        )
        for_log = f"{logged_as} {what}. If its accents look wrong in the report, save it as UTF-8."
        add_file_notice(notice, for_log if logged_as else "")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _telling_word(text: str) -> str:
    """The word that shows best whether the encoding is right: one that looks like misread UTF-8, if there is one."""
    misread_utf8, not_ascii, any_letter = r"[Â-ô][^\x00-\x7fÀ-ÿ]", r"[^\x00-\x7f\s]", r"\w"
    found = re.search(misread_utf8, text) or re.search(not_ascii, text) or re.search(any_letter, text)
    if found is None:
        return ""
    reach = 20  # characters on each side
    before, after = text[max(0, found.start() - reach) : found.start()], text[found.start() : found.start() + reach]
    separators = r"[ \t\r\n,;\"]"
    return re.split(separators, before)[-1] + re.split(separators, after)[0]


def add_file_notice(notice: str, for_log: str = "") -> None:
    _notices[notice] = for_log or notice


def file_notices_in_full() -> list[str]:
    """The notices that `take_file_notices` would give, with the names and words of files that hold people's data."""
    return list(_notices)


def take_file_notices() -> list[str]:
    """What the user should check about the files that were read since the last call, in a form that may be logged.

    One stray byte makes a whole UTF-8 file read as Windows-1252, so whoever talks to the user must show these.
    """
    notices = list(dict.fromkeys(_notices.values()))
    _notices.clear()
    return notices


def is_litter(path: PurePath) -> bool:
    """Whether a system, an editor or an office program left this file beside a user's own, as a lock or a backup."""
    return bool(_LITTER.fullmatch(path.name)) or not _LITTER_FOLDERS.isdisjoint(path.parts)


def matching_files(folder: Path, pattern: str) -> list[Path]:
    """The files that match a pattern such as "*.toml", in order, without hidden files and litter."""
    # Unlike Path.glob, this takes an absolute pattern, and passes over hidden files unless the pattern names them.
    matches = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207
    return [folder / match for match in sorted(matches) if (folder / match).is_file() and not is_litter(Path(match))]


def short_path(path: Path) -> str:
    """The path from the working folder, if it lies inside it."""
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)


def keep_out_of_git(folder: Path, own_names: Sequence[str]) -> None:
    """Create the folder, and make git ignore it. If it has a user's files too, only the patterns in `own_names`."""
    folder.mkdir(parents=True, exist_ok=True)
    ignore_file = folder / ".gitignore"
    lines = ignore_file.read_text(errors="replace").splitlines() if ignore_file.exists() else []
    if "*" in lines or _IGNORE_HEADING in lines:
        return
    is_ours = all(any(fnmatch(entry.name, name) for name in own_names) for entry in folder.iterdir())
    added = ["*"] if is_ours else ["", _IGNORE_HEADING, *(f"/{name}" for name in own_names)]
    with ignore_file.open("a") as file:
        file.write("\n".join(added) + "\n")


def keep_from_other_users(path: Path, *, is_ours: bool = False) -> None:
    """Leave a file, or a folder that holds only our files, to its owner. One that only a group can read stays so."""
    with suppress(OSError):  # another user owns it, or the file system has no permissions
        is_ours = is_ours or path.is_file() or (path / ".gitignore").read_bytes().split() == [b"*"]
        if is_ours and (mode := path.stat().st_mode) & stat.S_IRWXO:
            path.chmod(mode & stat.S_IRWXU)


def create_cache_folder(folder: Path) -> None:
    """Create the folder if it is missing. Replies may quote people's data, so git and other users are kept out."""
    try:
        keep_out_of_git(folder, _IN_THE_CACHE)
    except OSError as error:
        if not folder.is_dir():  # one that cannot be written to can still be read
            raise RunStopped(f"--bias-cache: cannot create {folder}: {error.strerror}") from None
    keep_from_other_users(folder)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that takes the place of `path` once the block has ended without an error."""
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise BiasgateError(f"cannot write {path}: {error.strerror or error}") from None


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="replace", newline="\n")


def copy_file(source: Path, target: Path) -> None:
    with replacing(target) as temporary:
        shutil.copyfile(source, temporary)


def git_commit(folder: Path) -> str:
    """The commit that is checked out there, with a remark if tracked files differ from it. It is empty without git."""
    command = ["git", "describe", "--always", "--abbrev=40", "--exclude=*", "--dirty=, with uncommitted changes"]
    try:
        return subprocess.run(
            command, cwd=folder, capture_output=True, text=True, check=True, timeout=30
        ).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return ""


def digest(value: object, length: int = 12) -> str:
    """A stable hash of anything that JSON can hold."""
    return hashlib.sha256(_CANONICAL_JSON.encode(value).encode()).hexdigest()[:length]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_stamp(path: Path) -> tuple[str, int, int, int]:
    """A value that changes whenever the file's content may have changed, found without reading the file."""
    status = path.stat()
    return str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns
