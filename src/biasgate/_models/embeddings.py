"""Embeddings and encoders, each from a file of vectors or from a model."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from biasgate._errors import BiasgateError, RunStopped
from biasgate._models.client import Door, Ledger, encode
from biasgate._models.registry import ENCODER_PREFIXES
from biasgate._models.vector_files import VectorFile, open_vectors
from biasgate._settings.options import Options
from biasgate._text import join_phrases, words
from biasgate._vectors.space import Known, keyed_vectors, look_up

if TYPE_CHECKING:
    from gensim.models import KeyedVectors


def frequent_words(count: int) -> list[str]:
    """English words by frequency, from Robyn Speer's wordfreq."""
    import wordfreq

    ranked = (word for word in wordfreq.iter_wordlist("en") if word.isascii() and word.isalpha())
    return list(itertools.islice((word for word in ranked if len(word) > 1), count))


class Embeddings:
    """The `bias_encoder` fixture, and the source of `bias_embedding`."""

    def __init__(self, door: Door, options: Options, ledger: Callable[[], Ledger] = Ledger) -> None:
        self._door, self._options, self._ledger = door, options, ledger
        self._files: dict[str, VectorFile] = {}

    def _file(self, spec: str) -> VectorFile:
        if spec not in self._files:
            try:
                self._files[spec] = open_vectors(spec, self._options)
            except BiasgateError as error:
                raise RunStopped(str(error)) from None
        return self._files[spec]

    def describe(self, spec: str) -> dict[str, Any]:
        if spec.startswith(ENCODER_PREFIXES):
            return self._door.describe(spec, True)
        file = self._file(spec)
        return {
            "name": spec.replace("\\", "/").split("/")[-1],
            "fingerprint": file.fingerprint,
            "notes": file.notes,
        }

    def vectors(self, vocabulary: Callable[[], Iterable[str]]) -> KeyedVectors:
        """A file's own words, or a model's vectors for `vocabulary`."""
        spec = self._options.embedding
        if not spec.startswith(ENCODER_PREFIXES):
            return self._file(spec).vectors
        keys = list(dict.fromkeys(vocabulary()))
        return keyed_vectors(keys, encode(self._door, spec, keys, self._ledger().experiment))

    def encode(self, texts: Sequence[str], language: str = "en") -> NDArray[np.float32]:
        spec = self._options.encoder_for(language)
        if not spec:
            raise BiasgateError(f"no encoder for '{language}'; set --bias-encoder")
        role = "encoder" if spec == self._options.encoder_for("") else f"encoder-{language}"
        self._ledger().models[role] = self.describe(spec)
        if spec.startswith(ENCODER_PREFIXES):
            return encode(self._door, spec, texts, self._ledger().experiment)
        vectors = self._file(spec).vectors
        rows = np.zeros((len(texts), vectors.vector_size), dtype=np.float32)
        for row, text in zip(rows, texts, strict=True):  # a phrase's own vector, else the sum of its words'
            known = look_up(vectors, [text]) or look_up(vectors, join_phrases(words(text), Known(vectors)))
            row += sum(known.values())
        return rows
