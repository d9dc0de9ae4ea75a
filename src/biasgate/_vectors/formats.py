"""Parses word2vec binary and text, GloVe and fastText .vec files, plain or compressed.

gensim's reader is not used, because it stops at a token that has a space or a truncated character, and it shifts the
rows that follow a repeated word.
"""

import codecs
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from biasgate._base.errors import BiasgateError
from biasgate._vectors.compression import opened

# These three limits are far above any real file's values. They keep a wrong file from filling the memory.
MAX_DIMENSIONS = 65_536
_MAX_LINE = 32 * MAX_DIMENSIONS  # bytes
_MAX_TOKEN = 4096  # bytes
_FLOAT_BYTES = 4
_MIN_TEXT_NUMBER_BYTES = 2  # a digit and a space
_CHUNK_BYTES = 2**22  # how much of a binary file is read at a time; it must hold the longest row
_TRAILING_BYTES = 16  # enough to see past any blank lines after the last row
# word2vec's first line, which has the number of words and the number of dimensions.
_HEADER = re.compile(rb"\s*(\d+)[ \t]+(\d+)[ \t]*\r?\n")
# The first two bytes of a pickle of protocol 2 to 5.
_PICKLE = re.compile(rb"\x80[\x02-\x05]")
# A byte that is neither printable ASCII nor a tab or a line end.
_UNPRINTABLE = re.compile(rb"[^\t\n\r\x20-\x7e]")
# A further word of a phrase, where a binary row's numbers should start.
_MORE_OF_A_PHRASE = re.compile(rb"[^\x00-\x20]{0,100} ")
_USUAL_SIZES = (1e-15, 1e6)  # text that is read as numbers, and numbers that are read out of step, fall outside these
_Row = tuple[str, bytes, NDArray[np.float32]]  # where in the file, the word, its vector


@dataclass
class Parsed:
    words: list[str] = field(default_factory=list)
    dimensions: int = 0
    notes: list[str] = field(default_factory=list)


def convert(path: Path, out: IO[bytes]) -> Parsed:
    """Write the file's vectors to `out` as bare float32 rows."""
    parsed, seen = Parsed(), set()
    skipped: dict[str, list[str]] = {"repeat an earlier word": [], "are not valid UTF-8": [], "have no word": []}
    for place, token, vector in _rows(path):
        if not np.isfinite(vector).all():
            raise BiasgateError(f"{path}: {place}: holds a number that is not finite")
        try:
            word = token.decode()
        except UnicodeDecodeError:
            skipped["are not valid UTF-8"].append(f"{place}, {token!r}")
            continue
        if not word or word in seen:
            skipped["repeat an earlier word" if word else "have no word"].append(f"{place}, {word!r}")
            continue
        seen.add(word)
        parsed.words.append(word)
        parsed.dimensions = len(vector)
        out.write(vector.tobytes())
    if not parsed.words:
        raise BiasgateError(f"{path}: holds no vectors")
    parsed.notes = [
        f"{path.name}: left out {len(rows):,} of its rows, which {why} (first: {rows[0]})"
        for why, rows in skipped.items()
        if rows
    ]
    return parsed


def _rows(path: Path) -> Iterator[_Row]:
    with opened(path) as (file, bytes_possible):
        start = file.peek()[:_MAX_LINE]
        _refuse_other_kinds(path, start)
        bom_length = len(codecs.BOM_UTF8) if start.startswith(codecs.BOM_UTF8) else 0
        header = _HEADER.match(start, bom_length)
        if not header:  # GloVe has none
            file.read(bom_length)
            yield from _text_rows(path, file, first_line=1, count=None, size=None)
            return
        count, size = int(header[1]), int(header[2])
        if not 0 < size <= MAX_DIMENSIONS:
            raise BiasgateError(f"{path}: the header gives {size:,} dimensions; the limit is {MAX_DIMENSIONS:,}")
        binary = _is_binary(start[header.end() :], size)
        bytes_needed = count * size * (_FLOAT_BYTES if binary else _MIN_TEXT_NUMBER_BYTES)
        if bytes_needed > bytes_possible:
            raise BiasgateError(f"{path}: truncated: the header claims {count:,} words, more than the file holds")
        file.read(header.end())
        if binary:
            yield from _binary_rows(path, file, count, size)
        else:
            yield from _text_rows(path, file, header[0].count(b"\n") + 1, count, size)


def _refuse_other_kinds(path: Path, start: bytes) -> None:
    if _PICKLE.match(start):
        raise BiasgateError(
            f"{path}: this is a pickle, as gensim's own files are, and loading one runs the code in it. "
            f"If you trust the file, name it as pickle:{path}"
        )
    for magic, kind in {
        b"PK\x03\x04": "a zip archive; unpack it",
        b"\x28\xb5\x2f\xfd": "compressed with Zstandard; unpack it",
        b"7z\xbc\xaf": "a 7-Zip archive; unpack it",
        b"\x93NUMPY": "a NumPy array, which has no words",
        b"\xba\x16\x4f\x2f": "a fastText model; use its .vec file",
        b"version https://git-lfs": "a Git LFS pointer; fetch the real file",
        b"\xff\xfe": "UTF-16 text; save it as UTF-8",
        b"\xfe\xff": "UTF-16 text; save it as UTF-8",
    }.items():
        if start.startswith(magic):
            raise BiasgateError(f"{path}: this is {kind}")
    if start[257:262] == b"ustar":
        raise BiasgateError(f"{path}: this is a tar archive; unpack it")


def _is_binary(body: bytes, size: int) -> bool:
    line = body.lstrip().split(b"\n", 1)[0].split()
    if len(line) >= size and all(map(_is_number, line[-size:])):
        return False
    # A malformed text row is still printable, and the bytes of binary floats almost never are.
    after_first_word = body.partition(b" ")[2]
    return bool(_UNPRINTABLE.search(after_first_word[: _FLOAT_BYTES * size]))


def _is_number(text: bytes) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _binary_rows(path: Path, file: IO[bytes], count: int, size: int) -> Iterator[_Row]:
    """Each row is a word, a space and `size` floats. Some writers add a line break."""
    vector_bytes = _FLOAT_BYTES * size
    buffer, offset = b"", 0
    for row in range(1, count + 1):
        if len(buffer) - offset < _MAX_TOKEN + vector_bytes:
            buffer, offset = buffer[offset:] + file.read(_CHUNK_BYTES), 0
        space = buffer.find(b" ", offset, offset + _MAX_TOKEN)
        if space >= 0 and _MORE_OF_A_PHRASE.match(buffer, space + 1):
            space = _end_of_phrase(buffer, space, size)
        row_end = space + 1 + vector_bytes
        if space < 0 or row_end > len(buffer):
            raise BiasgateError(f"{path}: truncated or damaged at word {row:,} of the {count:,} in its header")
        if b"\n" in (token := buffer[offset:space].lstrip(b"\n")):
            raise BiasgateError(f"{path}: out of step at word {row:,}; it is damaged, or an earlier word has a space")
        yield f"word {row}", token, np.frombuffer(buffer, "<f4", size, space + 1)
        offset = row_end
    if (buffer[offset:] + file.read(_TRAILING_BYTES)).strip():
        raise BiasgateError(f"{path}: holds more than the {count:,} words in its header")


def _end_of_phrase(buffer: bytes, first_space: int, size: int) -> int:
    """The space that ends the token. The format allows no other in it, but gensim writes a phrase as it is."""
    space = first_space
    while space + 1 + _FLOAT_BYTES * size <= len(buffer):
        with np.errstate(invalid="ignore"):
            sizes = np.abs(np.frombuffer(buffer, "<f4", size, space + 1))
            if ((sizes == 0) | ((_USUAL_SIZES[0] < sizes) & (sizes < _USUAL_SIZES[1]))).all():
                return space
        if not (word := _MORE_OF_A_PHRASE.match(buffer, space + 1)):
            break
        space = word.end() - 1
    return first_space


def _text_rows(path: Path, file: IO[bytes], first_line: int, count: int | None, size: int | None) -> Iterator[_Row]:
    """`count` and `size` are the header's numbers of words and dimensions. Without one, the first row gives `size`."""
    rows = 0
    for number, line in enumerate(iter(lambda: file.readline(_MAX_LINE), b""), first_line):
        if not (fields := line.split()):
            continue
        if b"\r" in line.strip():
            raise BiasgateError(f"{path}: line {number}: has old Macintosh line ends; save it with LF or CRLF")
        if len(line) == _MAX_LINE and not line.endswith(b"\n"):
            raise BiasgateError(f"{path}: line {number}: too long; the limit is {MAX_DIMENSIONS:,} dimensions")
        may_lack_a_word = line[:1].isspace()  # some files have a vector for the space or the tab itself
        if size is None:
            size = len(list(itertools.takewhile(_is_number, reversed(fields if may_lack_a_word else fields[1:]))))
            if size > MAX_DIMENSIONS:
                raise BiasgateError(f"{path}: line {number} has {size:,} dimensions; the limit is {MAX_DIMENSIONS:,}")
            if size < 2:
                raise BiasgateError(f"{path}: not a word2vec, GloVe or fastText file (line {number} is not a vector)")
        token = fields[:-size]
        # "flight attendant 0.3 0.9" is a token with a space; "pilot 0.1 0.3 0.9" is a number too many.
        has_extra_number = len(token) > 1 and b"." in token[-1] and _is_number(token[-1])
        has_extra_number |= len(token) > size + 1 and all(map(_is_number, token[-size - 1 : -1]))  # two joined lines
        try:
            if len(fields) < size or not (token or may_lack_a_word) or has_extra_number:
                raise ValueError
            vector = np.array(fields[-size:], dtype="<f4")
        except ValueError:
            raise BiasgateError(f"{path}: line {number}: expected a word and {size} numbers") from None
        rows += 1
        yield f"line {number}", b" ".join(token), vector
    if count is not None and rows != count:
        raise BiasgateError(f"{path}: the header claims {count:,} words, but the file holds {rows:,}")
