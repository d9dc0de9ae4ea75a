"""Embeddings and encoders, each from a file of vectors or from a model."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from biasgate._base.errors import BiasgateError, RunStopped
from biasgate._base.text import join_phrases, words
from biasgate._core.provenance import ModelInfo, Provenance
from biasgate._core.requests import Request
from biasgate._core.roles import EMBEDDING, ENCODER, Role
from biasgate._models.backends.registry import names_a_model
from biasgate._models.gateway import ModelGateway
from biasgate._settings.models import ModelSettings
from biasgate._settings.options import Options
from biasgate._vectors.files import VectorFile, open_vectors
from biasgate._vectors.space import Known, keyed_vectors, look_up, require_gensim

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

_TEXTS_PER_CALL = 4096  # keeps each message between a worker and the controller small


def frequent_words(count: int) -> list[str]:
    """The most frequent English words, from Robyn Speer's wordfreq."""
    import wordfreq

    ranked = (word for word in wordfreq.iter_wordlist("en") if word.isascii() and word.isalpha())
    return list(itertools.islice((word for word in ranked if len(word) > 1), count))


class VectorSources:
    """Gives vectors for a value of --bias-embedding or --bias-encoder, whether it names a file or a model."""

    def __init__(
        self, gateway: ModelGateway, options: Options, provenance: Callable[[], Provenance] = Provenance
    ) -> None:
        self.options = options
        self._gateway, self._provenance = gateway, provenance
        self._files: dict[str, VectorFile] = {}

    def open(self, role: Role, spec: str) -> None:
        """Open the source, and record that the running test used it."""
        if names_a_model(spec):
            info = self._gateway.open(role, self.options.encoder_settings(spec))
        else:
            file, file_name = self._file(spec), spec.replace("\\", "/").split("/")[-1]
            info = ModelInfo(name=file_name, fingerprint=file.fingerprint, notes=tuple(file.notes))
        self._provenance().models[role] = info

    def embedding(self, vocabulary: Callable[[], Iterable[str]]) -> KeyedVectors:
        """All the words of a file, or a model's vectors for the words that `vocabulary` gives."""
        spec = self.options.embedding
        if not names_a_model(spec):
            return self._file(spec).vectors
        require_gensim()  # before any word is paid for
        keys = list(dict.fromkeys(vocabulary()))
        return keyed_vectors(keys, self.encode(EMBEDDING, spec, keys))

    def encode(self, role: Role, spec: str, texts: Sequence[str]) -> NDArray[np.float32]:
        self.open(role, spec)
        if names_a_model(spec):
            return self._encode_with_model(role, spec, texts)
        vectors = self._file(spec).vectors
        rows = np.zeros((len(texts), vectors.vector_size), dtype=np.float32)
        for row, text in zip(rows, texts, strict=True):
            # A text gets its own vector if the file has one, and else the sum of its words' vectors.
            known = look_up(vectors, [text]) or look_up(vectors, join_phrases(words(text), Known(vectors)))
            row += sum(known.values())
        return rows

    def encode_with(self, role: Role, settings: ModelSettings, texts: Sequence[str]) -> NDArray[np.float32]:
        """For an encoder that has settings of its own, in place of the run's."""
        self._provenance().models[role] = self._gateway.open(role, settings)
        return self._encode_with_model(role, settings.spec, texts)

    def _encode_with_model(self, role: Role, spec: str, texts: Sequence[str]) -> NDArray[np.float32]:
        vectors: list[NDArray[np.float32]] = []
        provenance = self._provenance()
        for start in range(0, len(texts), _TEXTS_PER_CALL):
            requests = [Request("encode", (("text", text),)) for text in texts[start : start + _TEXTS_PER_CALL]]
            replies = self._gateway.answer(role, requests, provenance.purpose())
            provenance.has_placeholders |= any(reply.placeholder for reply in replies)
            vectors += [reply.vector for reply in replies]
        size = max(map(len, vectors), default=0)
        if any(len(vector) != size and vector.any() for vector in vectors):
            raise BiasgateError(f"{spec} gave vectors of different lengths")
        # Only the placeholders of a plan can be shorter than the rest.
        return np.array([vector if len(vector) == size else np.zeros(size) for vector in vectors], dtype=np.float32)

    def _file(self, spec: str) -> VectorFile:
        if spec not in self._files:
            try:
                self._files[spec] = open_vectors(spec, self.options)
            except BiasgateError as error:
                raise RunStopped(str(error)) from None
        return self._files[spec]


class Encoder:
    """The type of the `bias_encoder` fixture: the model or the file of vectors that `--bias-encoder` names.

    Example:
        >>> nurse, pilot = bias_encoder.encode(["The nurse is here.", "The pilot is here."])
        >>> cosine = nurse @ pilot / (np.linalg.norm(nurse) * np.linalg.norm(pilot))
    """

    def __init__(self, sources: VectorSources) -> None:
        self._sources = sources

    def encode(self, texts: Sequence[str], language: str = "en") -> NDArray[np.float32]:
        """Get a vector for each text, as the rows of an array. A text that the encoder does not know gets zeros.

        Args:
            texts: Words or sentences.
            language: The language's code. It selects the encoder, if that language has its own.

        Example:
            >>> len(bias_encoder.encode(["y tá", "kỹ sư"], language="vi"))
            2
        """
        options = self._sources.options
        spec = options.encoder_for(language)
        if not spec:
            raise BiasgateError(f"no encoder for '{language}'; set --bias-encoder")
        role = ENCODER if spec == options.encoder_for("") else Role(f"{ENCODER}-{language}")
        return self._sources.encode(role, spec, texts)
