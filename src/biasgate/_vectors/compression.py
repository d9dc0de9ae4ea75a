"""Opens a file that may be compressed, and refuses one that expands far more than word vectors can."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

from biasgate._base.errors import BiasgateError
from biasgate._base.files import MIB

_MAX_EXPANSION = 100  # real vectors expand 1 to 4 times
_FREE_BYTES = 16 * MIB  # a small file may expand more
_BUFFER_BYTES = 32 * MIB  # so much is unpacked, and checked, before any of it is parsed
_UNPACKERS: dict[bytes, tuple[str, Callable[[IO[bytes]], Any]]] = {
    b"\x1f\x8b": ("gzip", gzip.open),
    b"BZh": ("bzip2", bz2.open),
    b"\xfd7zXZ\x00": ("xz", lzma.open),
}


class Opened(NamedTuple):
    file: "io.BufferedReader[Any]"
    most_bytes: int
    """The most that it can hold."""


@contextmanager
def opened(path: Path) -> Iterator[Opened]:
    size = path.stat().st_size
    with io.BufferedReader(io.FileIO(path), _BUFFER_BYTES) as raw:
        magic = next(filter(raw.peek().startswith, _UNPACKERS), None)
        if magic is None:
            yield Opened(raw, size)
        else:
            with io.BufferedReader(_Unpacking(path, raw, *_UNPACKERS[magic]), _BUFFER_BYTES) as file:
                yield Opened(file, _FREE_BYTES + _MAX_EXPANSION * size)


class _Unpacking(io.RawIOBase):
    def __init__(self, path: Path, packed: IO[bytes], kind: str, unpacker: Callable[[IO[bytes]], Any]) -> None:
        self._path, self._packed, self._kind, self._unpacked = path, packed, kind, unpacker(packed)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            length = int(self._unpacked.readinto(buffer))
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            raise BiasgateError(f"{self._path}: the {self._kind} file is truncated or damaged ({error})") from None
        if self._unpacked.tell() > _FREE_BYTES + _MAX_EXPANSION * self._packed.tell():
            raise BiasgateError(
                f"{self._path}: expands to more than {_MAX_EXPANSION} times its size, which is the limit; "
                "if it does hold word vectors, unpack it first"
            )
        return length
