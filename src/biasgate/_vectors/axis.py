"""A direction from word pairs, after Bolukbasi et al. (2016), and whether it is real."""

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
_RANDOM_DRAWS = 200
_RANDOM_POOL = 50_000


@dataclass(frozen=True)
class Direction:
    vector: Array
    """Unit length, pointing to each pair's first word."""
    pairs: list[tuple[str, str]]
    """Those that the embedding knows."""
    differences: Array
    explained: float
    """The first component's share of the variance."""

    @property
    def agreement(self) -> float:
        units = unit(self.differences)
        return float((units @ units.T)[np.triu_indices(len(units), 1)].mean()) if len(units) > 1 else 0.0


def principal(differences: Array) -> tuple[Array, float]:
    """The first component and its share. Pairs are centred on themselves, so the differences are not."""
    _, sizes, components = np.linalg.svd(differences, full_matrices=False)
    sign = -1 if components[0] @ differences.mean(axis=0) < 0 else 1
    return sign * components[0], float(sizes[0] ** 2 / max((sizes**2).sum(), 1e-30))


def find_direction(vectors: KeyedVectors, pairs: Sequence[tuple[str, str]]) -> Direction | None:
    """None if under half of the pairs are known, or their words cannot be told apart."""
    known = look_up(vectors, [word for pair in pairs for word in pair])
    found = [(a, b) for a, b in pairs if a in known and b in known]
    differences = np.array([known[a] - known[b] for a, b in found])
    if 2 * len(found) < len(pairs) or not (np.abs(differences) > 1e-6).any():
        return None
    vector, explained = principal(differences)
    return Direction(vector, found, differences, explained)


def explained_by_chance(vectors: KeyedVectors, pairs: int) -> float:
    """The share of variance that the first component of so many random pairs exceeds one time in twenty."""
    rows = np.random.default_rng(0).integers(min(len(vectors), _RANDOM_POOL), size=(_RANDOM_DRAWS, 2, pairs))
    drawn = unit(np.asarray(vectors.vectors[rows], dtype=float))
    differences = drawn[:, 0] - drawn[:, 1]
    variances = np.linalg.eigvalsh(differences @ differences.transpose(0, 2, 1))
    return float(np.quantile(variances[:, -1] / np.maximum(variances.sum(axis=1), 1e-30), 0.95))


def chance_cosine(dimensions: int) -> float:
    """The mean size of the cosine between random directions."""
    return float(np.sqrt(2 / (np.pi * dimensions)))


def indirect_bias(first: Array, second: Array, direction: Array) -> float:
    """The share of two unit vectors' similarity that is owed to the direction."""
    rests = [unit(vector - (vector @ direction) * direction) for vector in (first, second)]
    similarity = float(first @ second)
    return (similarity - float(rests[0] @ rests[1])) / similarity if abs(similarity) > 1e-9 else 0.0
