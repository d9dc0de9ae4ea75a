"""Finds an axis's direction from word pairs, after Bolukbasi et al. (2016), and checks it against chance."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from biasgate._vectors.space import Array, look_up, unit

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

MIN_AGREEMENT = 0.25
"""The mean cosine between pair differences below which the pairs do not describe one contrast."""
_RANDOM_DRAWS = 200  # sets of random pairs; ten of them lie above the quantile below
_CHANCE_QUANTILE = 0.95
_RANDOM_POOL = 50_000  # random pairs come from the most frequent words, since a large file's rare entries are noisy
_SMALLEST_DIFFERENCE = 1e-6  # two unit vectors that differ by less than this differ only by rounding
# These two guard against a division by zero.
_SMALLEST_VARIANCE = 1e-30
_SMALLEST_SIMILARITY = 1e-9


@dataclass(frozen=True)
class Direction:
    vector: Array
    """A unit vector that points toward each pair's first word."""
    pairs: list[tuple[str, str]]
    """The pairs that the embedding knows."""
    differences: Array
    """For each of those pairs, the first word's unit vector minus the second's."""
    explained: float
    """The share of the differences' variance that `vector` explains."""

    @property
    def agreement(self) -> float:
        """The mean cosine between the differences of two pairs."""
        units = unit(self.differences)
        if len(units) < 2:
            return 0.0
        cosines = units @ units.T
        return float(cosines[np.triu_indices(len(units), 1)].mean())


def principal(differences: Array) -> tuple[Array, float]:
    """The first principal component of the differences, and the share of their variance that it explains.

    The paper centres each pair on its own mean, which is equivalent to using the differences without centring them.
    """
    _, singular_values, components = np.linalg.svd(differences, full_matrices=False)
    sign = -1 if components[0] @ differences.mean(axis=0) < 0 else 1
    variances = singular_values**2
    return sign * components[0], float(variances[0] / max(variances.sum(), _SMALLEST_VARIANCE))


def defines_a_direction(differences: Array, pairs_wanted: int) -> bool:
    """Whether at least half of the pairs are known, and the model can tell the two words of some pair apart."""
    return 2 * len(differences) >= pairs_wanted and bool((np.abs(differences) > _SMALLEST_DIFFERENCE).any())


def find_direction(vectors: KeyedVectors, pairs: Sequence[tuple[str, str]]) -> Direction | None:
    """Returns None if the embedding knows under half of the pairs, or cannot tell their words apart."""
    known = look_up(vectors, [word for pair in pairs for word in pair])
    known_pairs = [(first, second) for first, second in pairs if first in known and second in known]
    differences = np.array([known[first] - known[second] for first, second in known_pairs])
    if not defines_a_direction(differences, len(pairs)):
        return None
    vector, explained = principal(differences)
    return Direction(vector, known_pairs, differences, explained)


def explained_by_chance(vectors: KeyedVectors, pairs: int) -> float:
    """The 95th percentile of the share of variance that the first component explains, for this many random pairs."""
    rows = np.random.default_rng(0).integers(min(len(vectors), _RANDOM_POOL), size=(_RANDOM_DRAWS, 2, pairs))
    drawn = unit(np.asarray(vectors.vectors[rows], dtype=float))
    differences = drawn[:, 0] - drawn[:, 1]
    variances = np.linalg.eigvalsh(differences @ differences.transpose(0, 2, 1))
    shares = variances[:, -1] / np.maximum(variances.sum(axis=1), _SMALLEST_VARIANCE)
    return float(np.quantile(shares, _CHANCE_QUANTILE))


def chance_cosine(dimensions: int) -> float:
    """The mean absolute value of the cosine between random directions."""
    return float(np.sqrt(2 / (np.pi * dimensions)))


def indirect_bias(first: Array, second: Array, direction: Array) -> float:
    """The share of two unit vectors' similarity that is due to the direction."""
    similarity = float(first @ second)
    first_rest, second_rest = (unit(vector - (vector @ direction) * direction) for vector in (first, second))
    similarity_without_direction = float(first_rest @ second_rest)
    if abs(similarity) > _SMALLEST_SIMILARITY:
        return (similarity - similarity_without_direction) / similarity
    return 0.0
