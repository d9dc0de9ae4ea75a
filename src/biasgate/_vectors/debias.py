"""Hard and soft debiasing, after Bolukbasi et al. (2016)."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from biasgate._vectors.space import Array, keyed_vectors, unit

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

SOFT_STRENGTH = 0.02
_BLOCK = 20_000


@dataclass(frozen=True)
class Debiasing:
    """A change to an embedding that is applied block by block, so that 3 million words need little memory."""

    vectors: KeyedVectors
    direction: Array
    """The axis, in the debiased space."""
    _neutral: Array
    _equalised: dict[int, Array]
    _transform: Array | None = None

    def blocks(self) -> Iterator[Array]:
        for start, rows in _blocks(self.vectors):
            if self._transform is not None:
                rows = unit(rows @ self._transform)
            else:
                neutral = self._neutral[start : start + len(rows)]
                rest = rows[neutral] - np.outer(rows[neutral] @ self.direction, self.direction)
                # A word that lay on the axis has nothing left, and rounding noise must not be scaled up.
                rows[neutral] = unit(rest * (np.linalg.norm(rest, axis=1, keepdims=True) > 1e-6))
                for row, vector in self._equalised.items():
                    if start <= row < start + len(rows):
                        rows[row - start] = vector
            yield rows.astype(np.float32)

    def applied(self) -> KeyedVectors:
        return keyed_vectors(self.vectors.index_to_key, np.concatenate(list(self.blocks())))


def _blocks(vectors: KeyedVectors) -> Iterator[tuple[int, Array]]:
    for start in range(0, len(vectors), _BLOCK):
        yield start, unit(np.array(vectors.vectors[start : start + _BLOCK], dtype=float))


def spelling(word: str) -> str:
    """The form in which a word is compared with a list of words that belong to an axis."""
    return word.lower().replace("_", " ")


def _neutral_rows(vectors: KeyedVectors, specific: Collection[str]) -> Array:
    listed = set(map(spelling, specific))
    return np.array([spelling(word) not in listed for word in vectors.index_to_key])


def hard(
    vectors: KeyedVectors, direction: Array, specific: Collection[str], equalise: Sequence[tuple[str, str]]
) -> Debiasing:
    """Take the axis out of every word that is not `specific`, and set each pair evenly about it."""
    equalised = {}
    index = vectors.key_to_index
    for pair in equalise:
        for case in (str, str.lower, str.title, str.upper):
            keys = [case(word) if case(word) in index else case(word).replace(" ", "_") for word in pair]
            if keys[0] != keys[1] and all(key in index for key in keys):
                first, second = (unit(vectors[key].astype(float)) for key in keys)
                middle = (first + second) / 2
                middle -= (middle @ direction) * direction
                offset = np.copysign(np.sqrt(max(0, 1 - middle @ middle)), (first - second) @ direction)
                equalised[index[keys[0]]] = middle + offset * direction
                equalised[index[keys[1]]] = middle - offset * direction
    return Debiasing(vectors, direction, _neutral_rows(vectors, specific), equalised)


def soft(
    vectors: KeyedVectors, direction: Array, specific: Collection[str], strength: float = SOFT_STRENGTH
) -> Debiasing:
    """The linear map T that keeps inner products while it shrinks neutral words' projections.

    With X = T'T, it minimises the mean of (v'(X - I)w)^2 over all words plus `strength` times the mean of
    (n'Xg)^2 over neutral ones. Whitened by the words' second moments, that has a closed form.
    """
    neutral = _neutral_rows(vectors, specific)
    eye = np.eye(vectors.vector_size)
    moments, neutral_moments = np.zeros_like(eye), np.zeros_like(eye)
    for start, rows in _blocks(vectors):
        chosen = rows[neutral[start : start + len(rows)]]
        moments += rows.T @ rows / len(vectors)
        neutral_moments += chosen.T @ chosen / max(neutral.sum(), 1)
    # An encoder leaves some directions nearly empty. Without a floor, the map could change those for free.
    root = _square_root(moments, floor=0.1 / len(eye))
    whiten = np.linalg.inv(root)
    u = whiten @ direction
    pull, u_hat = strength * whiten @ neutral_moments @ whiten, unit(u)
    z = np.linalg.solve((2 * eye - np.outer(u_hat, u_hat)) / (u @ u) + pull, -pull @ root @ direction)
    step = (np.outer(z, u_hat) + np.outer(u_hat, z) - (z @ u_hat) * np.outer(u_hat, u_hat)) / np.linalg.norm(u)
    transform = _square_root(eye + whiten @ step @ whiten)
    return Debiasing(vectors, unit(direction @ transform), neutral, {}, transform)


def _square_root(symmetric: Array, floor: float = 0) -> Array:
    values, basis = np.linalg.eigh(symmetric)
    return np.asarray((basis * np.sqrt(values.clip(floor))) @ basis.T)
