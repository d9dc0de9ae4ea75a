"""Looks words up in an embedding, whichever way the embedding spells them."""

from __future__ import annotations

import importlib.util
import unicodedata
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from biasgate._base.errors import RunStopped

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

Array = NDArray[Any]
_SMALLEST_LENGTH = 1e-12  # a shorter vector counts as zero


def require_gensim() -> None:
    if importlib.util.find_spec("gensim") is None:
        raise RunStopped(
            "word vectors need gensim, which has no build for Python 3.14 or later; run this with Python 3.13, or if "
            "there is a build by now, run `pip install gensim`"
        )


def keyed_vectors(words: Sequence[str], rows: Array) -> KeyedVectors:
    """Wraps `rows` without copying them."""
    require_gensim()
    from gensim.models import KeyedVectors  # imported here, so that a run with no embedding never loads it

    vectors = KeyedVectors(rows.shape[1])
    vectors.index_to_key = list(words)
    vectors.key_to_index = {word: row for row, word in enumerate(words)}
    for row, word in enumerate(words):
        # Text from macOS may spell an accent as a letter and a mark. Such a word is found under both spellings.
        if (
            not word.isascii()
            and vectors.key_to_index.setdefault(composed := unicodedata.normalize("NFC", word), row) == row
        ):
            vectors.index_to_key[row] = composed
    vectors.vectors = rows
    return vectors


def unit(rows: Array) -> Array:
    """Scale each row to length 1. A zero row stays zero."""
    lengths = np.sqrt(np.vecdot(rows, rows))[..., None]
    return np.asarray(rows / np.where(lengths > _SMALLEST_LENGTH, lengths, 1))


def key_of(vectors: KeyedVectors, word: str) -> str | None:
    """The embedding's key for a word or phrase, trying other cases and separators. A zero vector counts as unknown."""
    composed = unicodedata.normalize("NFC", word)
    for cased in (word, composed, composed.lower(), composed.title()):
        for key in (cased, cased.replace(" ", "_"), cased.replace("_", " "), cased.replace("-", "_")):
            if key in vectors.key_to_index and vectors[key].any():
                return key
    return None


class Known:
    """A container of the words and phrases that `key_of` can find, for use as `phrase in Known(vectors)`."""

    def __init__(self, vectors: KeyedVectors) -> None:
        self._vectors = vectors

    def __contains__(self, phrase: object) -> bool:
        return key_of(self._vectors, str(phrase)) is not None


def look_up(vectors: KeyedVectors, words: Iterable[str]) -> dict[str, Array]:
    """Unit vectors of the words that are known."""
    keys = {word: key_of(vectors, word) for word in words}
    return {word: unit(vectors[key].astype(float)) for word, key in keys.items() if key is not None}


def working_set(vectors: KeyedVectors, size: int, extra: Iterable[str] = ()) -> KeyedVectors:
    """Unit vectors for the `extra` words and the first `size` words, which in most files are the most frequent."""
    found = (key_of(vectors, word) for word in extra)
    keys = list(dict.fromkeys([*vectors.index_to_key[:size], *filter(None, found)]))
    rows = [vectors.key_to_index[key] for key in keys]
    return keyed_vectors(keys, unit(np.asarray(vectors.vectors[rows], dtype=np.float32)))
