"""Finds the rows in a damaged SQLite file without SQLite, which gives up on a table whose upper pages are lost.

The layout is that of https://www.sqlite.org/fileformat.html. A row that is found may be damaged itself, so the caller
must check its checksum.
"""

import mmap
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

_PAGE = 4096  # bytes; this is SQLite's default
_LOG_HEADER, _FRAME_HEADER, _PAGE_NUMBER = 32, 24, 4  # bytes
_KEY, _CHECKSUM = 32, 12  # characters
# A row's header and key. The header has its own length, and then 13 + 2n for each text of n bytes, as a varint.
_ROW_START = re.compile(rb"[\x04-\x08]\x4d([\x80-\xff]{0,4}[\x00-\x7f])\x25(?=[0-9a-f]{32})")
_Page = tuple[mmap.mmap, int]
"""A file, and where in it the page starts."""


def rows_in(database: Path) -> Iterator[tuple[bytes, bytes, bytes]]:
    """The key, value and checksum of each row in the file and in its write-ahead log, the older ones first."""
    with ExitStack() as stack:
        pages: list[tuple[int, _Page]] = []
        if data := _mapped(database, stack):
            pages += [(start // _PAGE + 1, (data, start)) for start in range(0, len(data), _PAGE)]
        if log := _mapped(Path(f"{database}-wal"), stack):
            frames = range(_LOG_HEADER, len(log), _FRAME_HEADER + _PAGE)
            pages += [(int.from_bytes(log[at : at + _PAGE_NUMBER]), (log, at + _FRAME_HEADER)) for at in frames]
        newest = dict(pages)
        for _, page in pages:
            content = _content(page)
            for row in _ROW_START.finditer(content):
                size = len(row[0]) + _KEY + (_varint(row[1]) - 13) // 2 + _CHECKSUM
                cells = _payload(content[row.start() :], size, newest)[len(row[0]) :]
                yield cells[:_KEY], cells[_KEY:-_CHECKSUM], cells[-_CHECKSUM:]


def _mapped(path: Path, stack: ExitStack) -> mmap.mmap | None:
    if not (path.exists() and path.stat().st_size):
        return None
    return stack.enter_context(mmap.mmap(stack.enter_context(path.open("rb")).fileno(), 0, access=mmap.ACCESS_READ))


def _content(page: _Page) -> bytes:
    data, start = page
    return data[start : start + _PAGE]


def _varint(digits: Sequence[int]) -> int:
    return sum((digit & 0x7F) << (7 * place) for place, digit in enumerate(reversed(digits)))


def _payload(rest_of_page: bytes, size: int, pages: dict[int, _Page]) -> bytes:
    """A long row keeps its start in its own page, and the rest in a chain of overflow pages."""
    most, least = _PAGE - 35, (_PAGE - 12) * 32 // 255 - 23  # the format's bounds on the part in the row's own page
    if size <= most:
        return rest_of_page[:size]
    own = least + (size - least) % (_PAGE - _PAGE_NUMBER)
    own = own if own <= most else least
    payload, number = bytearray(rest_of_page[:own]), int.from_bytes(rest_of_page[own : own + _PAGE_NUMBER])
    visited = set()
    while len(payload) < size and number in pages and number not in visited:
        visited.add(number)
        content = _content(pages[number])
        payload += content[_PAGE_NUMBER:]
        number = int.from_bytes(content[:_PAGE_NUMBER])
    return bytes(payload[:size])
