"""Word vectors from a file: converted once, then memory-mapped, so that workers share them."""

from __future__ import annotations

import json
import zlib
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import filelock
import numpy as np

from biasgate._errors import BiasgateError
from biasgate._files import create_cache_folder, digest, file_digest, file_stamp, replacing, write_text
from biasgate._settings.options import Options
from biasgate._vectors.formats import Parsed, convert
from biasgate._vectors.space import keyed_vectors

if TYPE_CHECKING:
    from gensim.models import KeyedVectors


@dataclass(frozen=True)
class VectorFile:
    vectors: KeyedVectors
    fingerprint: str
    notes: list[str]


def load_vectors(source: str | PathLike[str], cache: str | PathLike[str] = ".bias-cache") -> KeyedVectors:
    """Read-only vectors from a path, `gensim:NAME`, or `pickle:PATH` for one of gensim's own files."""
    return open_vectors(str(source), Options(cache=Path(cache))).vectors


def open_vectors(spec: str, options: Options) -> VectorFile:
    create_cache_folder(options.cache)
    folder = options.cache / "vectors-v1"
    try:
        with filelock.FileLock(options.cache / "vectors.lock"):
            pickled = spec.startswith("pickle:")
            path = _download(spec) if spec.startswith("gensim:") else options.find(spec.removeprefix("pickle:"))
            if not path.is_file():
                raise BiasgateError(f"{path}: no such file of word vectors")
            # gensim keeps a large model's arrays in files beside it.
            parts = [path, *(sorted(path.parent.glob(f"{path.name}.*.npy")) if pickled else ())]
            name = digest([str(path.resolve()), pickled], 24)
            index, matrix = folder / f"{name}.json", folder / f"{name}.f32"
            stamp = digest([file_stamp(part) for part in parts])
            about = _read_index(index, matrix, stamp)
            if about is None:
                with replacing(matrix) as temporary, temporary.open("wb") as out:
                    parsed = _unpickle(path, out) if pickled else convert(path, out)
                about = vars(parsed) | {"fingerprint": digest([parsed.words, file_digest(matrix)])}
                write_text(index, json.dumps({"about": about, "seal": _seal(about, matrix, stamp)}))
            rows = np.memmap(matrix, "<f4", "r", shape=(len(about["words"]), about["dimensions"]))
    except OSError as error:
        raise BiasgateError(f"{spec}: {error}") from None
    return VectorFile(keyed_vectors(about["words"], rows), about["fingerprint"], about["notes"])


def _seal(about: dict[str, Any], matrix: Path, stamp: str) -> str:
    """Ties the index to the source file and to the converted rows, so that damage to either is a miss."""
    checksum = 0
    with matrix.open("rb") as file:
        while block := file.read(2**24):
            checksum = zlib.crc32(block, checksum)
    return digest([about, checksum, stamp])


def _read_index(index: Path, matrix: Path, stamp: str) -> dict[str, Any] | None:
    try:
        stored = json.loads(index.read_bytes())
        about: dict[str, Any] = stored["about"]
        return about if stored["seal"] == _seal(about, matrix, stamp) else None
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _download(spec: str) -> Path:
    import gensim.downloader

    try:
        return Path(gensim.downloader.load(spec.removeprefix("gensim:"), return_path=True))
    except Exception as error:  # gensim raises bare Exceptions
        raise BiasgateError(f"{spec}: gensim could not fetch it: {error}") from None


def _unpickle(path: Path, out: IO[bytes]) -> Parsed:
    from gensim.models import KeyedVectors

    try:
        loaded = KeyedVectors.load(str(path))
        vectors = getattr(loaded, "wv", loaded)
        rows = np.asarray(vectors.vectors, dtype="<f4")
        parsed = Parsed([str(word) for word in vectors.index_to_key], rows.shape[1])
    except Exception as error:  # unpickling can raise anything
        raise BiasgateError(f"{path}: not a gensim file of word vectors ({error})") from None
    rows.tofile(out)
    return parsed
