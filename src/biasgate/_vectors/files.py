"""Loads word vectors from a file. Each file is converted once and then memory-mapped, so workers share its memory."""

from __future__ import annotations

import json
import zlib
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import filelock
import numpy as np

from biasgate._base.errors import BiasgateError
from biasgate._base.files import MIB, create_cache_folder, digest, file_digest, file_stamp, replacing, write_text
from biasgate._settings.options import Options
from biasgate._vectors.formats import Parsed, convert
from biasgate._vectors.space import keyed_vectors, require_gensim

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

_NAME_LENGTH = 24  # hexadecimal digits in a converted file's name; changing it would orphan existing files
_CHUNK_BYTES = 16 * MIB  # a converted file can have gigabytes, so it is checksummed in chunks


@dataclass(frozen=True)
class VectorFile:
    vectors: KeyedVectors
    fingerprint: str
    notes: list[str]


def load_vectors(source: str | PathLike[str], cache: str | PathLike[str] = ".bias-cache") -> KeyedVectors:
    """Load word vectors as gensim's `KeyedVectors`. They are memory-mapped and read-only.

    Args:
        source: The path of a word2vec, GloVe or fastText `.vec` file, which may be compressed. Or `gensim:NAME` for
            one of gensim's downloads. Or `pickle:PATH` for a file that gensim saved; loading that runs the code in it.
        cache: The folder for the converted copy, which makes later loads fast.

    Example:
        >>> vectors = load_vectors("vectors.bin")
        >>> "nurse" in vectors
        True
    """
    return open_vectors(str(source), Options(cache=Path(cache))).vectors


def open_vectors(spec: str, options: Options) -> VectorFile:
    require_gensim()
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
            name = digest([str(path.resolve()), pickled], _NAME_LENGTH)
            index, matrix = folder / f"{name}.json", folder / f"{name}.f32"
            stamp = digest([file_stamp(part) for part in parts])
            metadata = _read_index(index, matrix, stamp)
            if metadata is None:
                with replacing(matrix) as temporary, temporary.open("wb") as out:
                    parsed = _unpickle(path, out) if pickled else convert(path, out)
                metadata = vars(parsed) | {"fingerprint": digest([parsed.words, file_digest(matrix)])}
                write_text(index, json.dumps({"about": metadata, "seal": _checksum(metadata, matrix, stamp)}))
            rows = np.memmap(matrix, "<f4", "r", shape=(len(metadata["words"]), metadata["dimensions"]))
    except OSError as error:
        raise BiasgateError(f"{spec}: {error}") from None
    return VectorFile(keyed_vectors(metadata["words"], rows), metadata["fingerprint"], metadata["notes"])


def _checksum(metadata: dict[str, Any], matrix: Path, stamp: str) -> str:
    """Covers the index, the converted rows and the source file's stamp, so that a change to any is a cache miss."""
    matrix_crc = 0
    with matrix.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            matrix_crc = zlib.crc32(chunk, matrix_crc)
    return digest([metadata, matrix_crc, stamp])


def _read_index(index: Path, matrix: Path, stamp: str) -> dict[str, Any] | None:
    """The converted copy's words and other metadata, or None if the copy is missing, stale or damaged."""
    try:
        stored = json.loads(index.read_bytes())
        metadata: dict[str, Any] = stored["about"]
        return metadata if stored["seal"] == _checksum(metadata, matrix, stamp) else None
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
