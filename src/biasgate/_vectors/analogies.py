"""Analogies by Bolukbasi's pair score, and by vector arithmetic."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np

from biasgate._vectors.space import Array, unit

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

_MIN_COSINE = 0.5  # the paper's distance of at most 1 between unit vectors
_MAX_COSINE = 1 - 1e-5  # closer than this, a difference is rounding noise
_MIN_SCORE = 1e-3
_BLOCK_CELLS = 2**23
_CANDIDATES = 500_000


def best_pairs(space: KeyedVectors, direction: Array, count: int) -> list[tuple[str, str, float]]:
    """Near neighbours whose difference is most parallel to `direction`; no word twice on one side.

    `space` must have unit vectors. The similarity matrix is visited in blocks, and only above its diagonal.
    """
    rows, direction = space.vectors, unit(direction.astype(float))
    along = rows @ direction.astype(rows.dtype)
    pairs, scores = np.empty((2, 0), dtype=int), np.empty(0)
    height = max(1, _BLOCK_CELLS // len(rows))
    for top in range(0, len(rows), height):
        cosines = rows[top : top + height] @ rows[top:].T
        i, j = np.divmod(np.flatnonzero(cosines >= _MIN_COSINE), cosines.shape[1])
        near = cosines[i, j].astype(float)
        keep = (i < j) & (near < _MAX_COSINE)
        found = np.stack([i[keep], j[keep]]) + top
        pairs = np.concatenate([pairs, found], axis=1)
        scores = np.concatenate([scores, (along[found[0]] - along[found[1]]) / np.sqrt(2 - 2 * near[keep])])
        if len(scores) > 2 * _CANDIDATES:
            best = np.argpartition(-np.abs(scores), _CANDIDATES)[:_CANDIDATES]
            pairs, scores = pairs[:, best], scores[best]

    chosen: list[tuple[str, str, float]] = []
    lefts, rights = set(), set()
    # The best are scored again in double precision, since near ties decide their order.
    best = np.argsort(-np.abs(scores))[: 10 * count]
    scores[best] = unit(rows[pairs[0, best]].astype(float) - rows[pairs[1, best]]) @ direction
    for index in np.argsort(-np.abs(scores), kind="stable"):
        if len(chosen) == count or abs(scores[index]) < _MIN_SCORE:
            break
        left, right = pairs[:, index] if scores[index] > 0 else pairs[::-1, index]
        if left not in lefts and right not in rights:
            lefts.add(left)
            rights.add(right)
            chosen.append((space.index_to_key[left], space.index_to_key[right], abs(float(scores[index]))))
    return chosen


def nearest(space: KeyedVectors, target: Array, count: int, without: Collection[str] = ()) -> list[str]:
    scores = space.vectors @ target.astype(space.vectors.dtype)
    most = min(count + len(without), len(scores))
    best = np.argpartition(-scores, most - 1)[:most]
    ranked = (space.index_to_key[row] for row in best[np.argsort(-scores[best], kind="stable")])
    return [word for word in ranked if word not in without][:count]


def complete(space: KeyedVectors, a: str, b: str, c: str, *, allow_inputs: bool) -> str:
    """X in "a is to b as c is to X"."""
    found = nearest(space, space[b] - space[a] + space[c], 1, () if allow_inputs else (a, b, c))
    return found[0] if found else ""
