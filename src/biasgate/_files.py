"""Reading files as people save them, and writing them so that an interrupt loses nothing."""

import codecs
import hashlib
import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from biasgate._errors import BiasgateError

MIB = 2**20


def read_text(path: Path, max_bytes: int = 16 * MIB) -> str:
    """The file's text with Unix line ends, from UTF-8, UTF-16 or the Windows code page that Excel uses."""
    try:
        if path.stat().st_size > max_bytes:
            raise BiasgateError(f"{path}: larger than the limit of {max_bytes // MIB} MiB for such a file")
        data = path.read_bytes()
    except OSError as error:
        raise BiasgateError(f"{path}: {error.strerror}") from None
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ("utf-16",) if utf16 else ("utf-8-sig", "cp1252"):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text.replace("\r\n", "\n").replace("\r", "\n")
    raise BiasgateError(f"{path}: not a text file; save it as UTF-8 text")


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


def digest(value: object, length: int = 12) -> str:
    """A stable hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:length]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_stamp(path: Path) -> tuple[str, int, int, int]:
    """Changes whenever the file's content may have, and costs no reading."""
    stat = path.stat()
    return str(path.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
