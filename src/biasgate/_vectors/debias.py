"""Hard and soft debiasing, after Bolukbasi et al. (2016)."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from biasgate._base.threads import on_one_thread
from biasgate._vectors.space import Array, keyed_vectors, unit

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

SOFT_STRENGTH = 0.02
"""The weight of shrinking the neutral words' projections, relative to that of keeping all inner products."""
_BLOCK_WORDS = 500  # they stay in the processor's cache, at 1.2 MB in double precision and 300 dimensions
_SMALLEST_LENGTH = 1e-6  # a shorter remainder of a unit vector is rounding noise
_MOMENT_FLOOR = 0.1  # the least second moment of any direction, as a share of the mean over all directions


@dataclass(frozen=True)
class Debiasing:
    """A change to an embedding that is applied block by block, so that 3 million words need little memory."""

    vectors: KeyedVectors
    direction: Array
    """The axis's direction in the debiased space."""
    _neutral: Array
    """For each word, whether it should lose its component along the axis."""
    _equalised: dict[int, Array]
    """The new vectors of the equalised words, by row."""
    _transform: Array | None = None
    """The linear map of soft debiasing, or None for hard debiasing."""

    def blocks(self) -> Iterator[Array]:
        """The debiased unit vectors, in order."""
        for start, rows in _blocks(self.vectors):
            if self._transform is not None:
                rows = unit(rows @ self._transform)
            else:
                neutral = self._neutral[start : start + len(rows)]
                rows -= np.outer(rows @ self.direction * neutral, self.direction)
                # A word that lay on the axis has only rounding noise left, which must not be scaled up to length 1.
                rows[np.vecdot(rows, rows) <= _SMALLEST_LENGTH**2] *= 0
                rows = unit(rows)
                for row, vector in self._equalised.items():
                    if start <= row < start + len(rows):
                        rows[row - start] = vector
            yield rows.astype(np.float32)

    @on_one_thread
    def applied(self) -> KeyedVectors:
        return keyed_vectors(self.vectors.index_to_key, np.concatenate(list(self.blocks())))


def _blocks(vectors: KeyedVectors) -> Iterator[tuple[int, Array]]:
    for start in range(0, len(vectors), _BLOCK_WORDS):
        yield start, unit(np.array(vectors.vectors[start : start + _BLOCK_WORDS], dtype=float))


def spelling(word: str) -> str:
    """The form in which a word is compared with a list of words that belong to an axis."""
    return word.lower().replace("_", " ")


def _neutral_rows(vectors: KeyedVectors, specific: Collection[str]) -> Array:
    listed = set(map(spelling, specific))
    return np.array([spelling(word) not in listed for word in vectors.index_to_key])


def hard(
    vectors: KeyedVectors, direction: Array, specific: Collection[str], equalise: Sequence[tuple[str, str]]
) -> Debiasing:
    """Project the axis out of every word that is not `specific`, and make each pair in `equalise` symmetric."""
    equalised = {}
    index = vectors.key_to_index
    for pair in equalise:
        for change_case in (str, str.lower, str.title, str.upper):  # a file may hold the pair in several cases
            keys = [word if word in index else word.replace(" ", "_") for word in map(change_case, pair)]
            if keys[0] != keys[1] and all(key in index for key in keys):
                first, second = (unit(vectors[key].astype(float)) for key in keys)
                middle = (first + second) / 2
                middle -= (middle @ direction) * direction
                # The two words move along the axis, each to its old side, until they have length 1.
                distance = np.sqrt(max(0, 1 - middle @ middle))
                offset = np.copysign(distance, (first - second) @ direction)
                equalised[index[keys[0]]] = middle + offset * direction
                equalised[index[keys[1]]] = middle - offset * direction
    return Debiasing(vectors, direction, _neutral_rows(vectors, specific), equalised)


@on_one_thread
def soft(
    vectors: KeyedVectors, direction: Array, specific: Collection[str], strength: float = SOFT_STRENGTH
) -> Debiasing:
    """Find the linear map T that best keeps inner products while it shrinks the neutral words' projections.

    Let X = T'T, and let g be the direction. The loss is the mean of (v'(X - I)w)^2 over all pairs of words v and w,
    plus `strength` times the mean of (n'Xg)^2 over the neutral words n. After whitening by the words' second moments,
    the first term is the squared Frobenius norm of the change to X, so the minimum has a closed form.
    """
    neutral = _neutral_rows(vectors, specific)
    identity = np.eye(vectors.vector_size)
    of_neutral, of_specific = np.zeros_like(identity), np.zeros_like(identity)
    for start, rows in _blocks(vectors):
        is_neutral = neutral[start : start + len(rows)]
        for total, part in ((of_neutral, rows[is_neutral]), (of_specific, rows[~is_neutral])):
            total += part.T @ part
    moments, neutral_moments = (of_neutral + of_specific) / len(vectors), of_neutral / max(neutral.sum(), 1)
    # An encoder leaves some directions nearly empty. Without a floor, the map could change those at no cost.
    root = _square_root(moments, floor=_MOMENT_FLOOR / vectors.vector_size)
    whiten = np.linalg.inv(root)
    axis = whiten @ direction  # from here to `step`, everything is in the whitened space
    unit_axis = unit(axis)
    onto_axis = np.outer(unit_axis, unit_axis)
    penalty = strength * whiten @ neutral_moments @ whiten
    # The second term depends only on how the change moves the axis, so solve for that shift first.
    cost_of_shift = (2 * identity - onto_axis) / (axis @ axis)
    shift = np.linalg.solve(cost_of_shift + penalty, -penalty @ root @ direction)
    # This is the smallest symmetric matrix that maps the axis to that shift.
    symmetric = np.outer(shift, unit_axis) + np.outer(unit_axis, shift) - (shift @ unit_axis) * onto_axis
    step = symmetric / np.linalg.norm(axis)
    transform = _square_root(identity + whiten @ step @ whiten)
    return Debiasing(vectors, unit(direction @ transform), neutral, {}, transform)


def _square_root(symmetric: Array, floor: float = 0) -> Array:
    """The square root of a symmetric matrix, after raising its eigenvalues to at least `floor`."""
    eigenvalues, eigenvectors = np.linalg.eigh(symmetric)
    return np.asarray((eigenvectors * np.sqrt(eigenvalues.clip(floor))) @ eigenvectors.T)
