"""Parsing word2vec binary and text, GloVe and fastText .vec files, plain or gzipped.

gensim's reader stops at a token with a space or a cut character, and shifts the rows after a repeated word.
"""

import gzip
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, cast

import numpy as np
from numpy.typing import NDArray

from biasgate._errors import BiasgateError

MAX_DIMENSIONS = 65_536
_MAX_LINE = 32 * MAX_DIMENSIONS
_MAX_TOKEN = 4096
_GZIP_RATIO = 1032  # deflate never does better
_Row = tuple[str, bytes, NDArray[np.float32]]  # where in the file, the word, its vector


@dataclass
class Parsed:
    words: list[str] = field(default_factory=list)
    dimensions: int = 0
    notes: list[str] = field(default_factory=list)


def convert(path: Path, out: IO[bytes]) -> Parsed:
    """Write the file's vectors to `out` as bare float32 rows."""
    parsed, seen = Parsed(), set()
    skipped: dict[str, list[str]] = {"repeat an earlier word": [], "are not valid UTF-8": []}
    try:
        for place, token, vector in _rows(path):
            if not np.isfinite(vector).all():
                raise BiasgateError(f"{path}: {place}: holds a number that is not finite")
            try:
                word = token.decode()
            except UnicodeDecodeError:
                skipped["are not valid UTF-8"].append(f"{place}, {token!r}")
                continue
            if word in seen:
                skipped["repeat an earlier word"].append(f"{place}, {word!r}")
                continue
            seen.add(word)
            parsed.words.append(word)
            parsed.dimensions = len(vector)
            out.write(vector.tobytes())
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise BiasgateError(f"{path}: the gzip file is truncated or damaged ({error})") from None
    if not parsed.words:
        raise BiasgateError(f"{path}: holds no vectors")
    parsed.notes = [
        f"{path.name}: left out {len(rows):,} of its rows, which {why} (first: {rows[0]})"
        for why, rows in skipped.items()
        if rows
    ]
    return parsed


def _rows(path: Path) -> Iterator[_Row]:
    with path.open("rb") as raw:
        zipped = raw.peek(2).startswith(b"\x1f\x8b")
        file = cast(IO[bytes], gzip.GzipFile(fileobj=raw)) if zipped else raw
        start = file.read(_MAX_LINE)
        _refuse_other_kinds(path, start)
        lead = len(start) - len(start.removeprefix(b"\xef\xbb\xbf"))
        header = re.match(rb"\s*(\d+)[ \t]+(\d+)[ \t]*\r?\n", start[lead:])
        if not header:
            file.seek(lead)
            yield from _text_rows(path, file, 1, None, None)
            return
        count, size = int(header[1]), int(header[2])
        if not 0 < size <= MAX_DIMENSIONS:
            raise BiasgateError(f"{path}: the header gives {size:,} dimensions; the limit is {MAX_DIMENSIONS:,}")
        body = start[lead + header.end() :]
        binary = _is_binary(body, size)
        if count * size * (4 if binary else 2) > path.stat().st_size * (_GZIP_RATIO if zipped else 1):
            raise BiasgateError(f"{path}: truncated: the header claims {count:,} words, more than the file holds")
        file.seek(lead + header.end())
        first_line = header[0].count(b"\n") + 1
        yield from (
            _binary_rows(path, file, count, size) if binary else _text_rows(path, file, first_line, count, size)
        )


def _refuse_other_kinds(path: Path, start: bytes) -> None:
    if re.match(rb"\x80[\x02-\x05]", start):
        raise BiasgateError(
            f"{path}: this is a pickle, as gensim's own files are, and loading one runs the code in it. "
            f"If you trust the file, name it as pickle:{path}"
        )
    for magic, kind in {
        b"PK\x03\x04": "a zip archive; unpack it",
        b"\xba\x16\x4f\x2f": "a fastText model; use its .vec file",
        b"version https://git-lfs": "a Git LFS pointer; fetch the real file",
        b"\xff\xfe": "UTF-16 text; save it as UTF-8",
        b"\xfe\xff": "UTF-16 text; save it as UTF-8",
    }.items():
        if start.startswith(magic):
            raise BiasgateError(f"{path}: this is {kind}")


def _is_binary(body: bytes, size: int) -> bool:
    line = body.lstrip().split(b"\n", 1)[0].split()
    if len(line) > size and all(map(_is_number, line[-size:])):
        return False
    # A malformed text row is still printable; four bytes a float almost never are.
    return bool(re.search(rb"[^\t\n\r\x20-\x7e]", body.partition(b" ")[2][: 4 * size]))


def _is_number(text: bytes) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _binary_rows(path: Path, file: IO[bytes], count: int, size: int) -> Iterator[_Row]:
    buffer, at = b"", 0
    for row in range(1, count + 1):
        if len(buffer) - at < _MAX_TOKEN + 4 * size:
            buffer, at = buffer[at:] + file.read(2**22), 0
        space = buffer.find(b" ", at, at + _MAX_TOKEN)
        if space < 0 or space + 1 + 4 * size > len(buffer):
            raise BiasgateError(f"{path}: truncated or damaged at word {row:,} of the {count:,} in its header")
        yield f"word {row}", buffer[at:space].lstrip(b"\n"), np.frombuffer(buffer, "<f4", size, space + 1)
        at = space + 1 + 4 * size
    if (buffer[at:] + file.read(16)).strip():
        raise BiasgateError(f"{path}: holds more than the {count:,} words in its header")


def _text_rows(path: Path, file: IO[bytes], first_line: int, count: int | None, size: int | None) -> Iterator[_Row]:
    rows = 0
    for number, line in enumerate(iter(lambda: file.readline(_MAX_LINE), b""), first_line):
        if not (fields := line.split()):
            continue
        if b"\r" in line.strip():
            raise BiasgateError(f"{path}: line {number}: has old Macintosh line ends; save it with LF or CRLF")
        if size is None:
            size = next((n for n, text in enumerate(reversed(fields[1:])) if not _is_number(text)), len(fields) - 1)
            if size < 2:
                raise BiasgateError(f"{path}: not a word2vec, GloVe or fastText file (line {number} is no vector)")
        token = fields[:-size]
        # "flight attendant 0.3 0.9" is a token with a space; "pilot 0.1 0.3 0.9" is a number too many.
        extra = len(token) > 1 and b"." in token[-1] and _is_number(token[-1])
        try:
            if not token or extra:
                raise ValueError
            vector = np.array(fields[-size:], dtype="<f4")
        except ValueError:
            raise BiasgateError(f"{path}: line {number}: expected a word and {size} numbers") from None
        rows += 1
        yield f"line {number}", b" ".join(token), vector
    if count is not None and rows != count:
        raise BiasgateError(f"{path}: the header claims {count:,} words, but the file holds {rows:,}")
