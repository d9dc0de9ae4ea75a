"""Finds analogies by Bolukbasi's pair score, and by vector arithmetic.

A hash of this file is part of the key under which a search is cached, so any edit makes the next run search again.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

import numpy as np

from biasgate._vectors.space import Array, unit

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

_ROUNDING_NOISE = 1e-6  # in a cosine of float32 vectors
_MIN_COSINE = 0.5  # the paper's distance of at most 1 between unit vectors
_MAX_COSINE = 1 - 1e-5  # between words that are closer than this, the difference is rounding noise
_MIN_SCORE = 1e-3  # a pair with a lower score is perpendicular to the direction
_CELLS_PER_BLOCK = 2**23  # of the similarity matrix; 32 MiB in float32
_CANDIDATES_KEPT = 500_000  # limits the memory for vectors in which most words are near each other
_RESCORED_PER_PAIR_WANTED = 10


def best_pairs(space: KeyedVectors, direction: Array, count: int) -> list[tuple[str, str, float]]:
    """The pairs of near neighbours whose difference is most parallel to `direction`, as (word, word, score).

    No word appears twice on the same side. `space` must have unit vectors.
    """
    rows, direction = space.vectors, unit(direction.astype(float))
    pairs, scores = _scored_neighbours(rows, direction)
    # The best are scored again in double precision, since near ties decide their order.
    best = np.argsort(-np.abs(scores))[: _RESCORED_PER_PAIR_WANTED * count]
    scores[best] = unit(rows[pairs[0, best]].astype(float) - rows[pairs[1, best]]) @ direction

    chosen: list[tuple[str, str, float]] = []
    used_left, used_right = set(), set()
    for index in np.argsort(-np.abs(scores), kind="stable"):
        if len(chosen) == count or abs(scores[index]) < _MIN_SCORE:
            break
        left, right = pairs[:, index] if scores[index] > 0 else pairs[::-1, index]
        if left not in used_left and right not in used_right:
            used_left.add(left)
            used_right.add(right)
            chosen.append((space.index_to_key[left], space.index_to_key[right], abs(float(scores[index]))))
    return chosen


def _scored_neighbours(rows: Array, direction: Array) -> tuple[Array, Array]:
    """The row numbers of each pair of near neighbours, and the cosine of its difference with the direction.

    The similarity matrix is computed in blocks, and only above its diagonal.
    """
    projections = rows @ direction.astype(rows.dtype)
    pairs, scores = np.empty((2, 0), dtype=int), np.empty(0)
    height = max(1, _CELLS_PER_BLOCK // len(rows))
    for top in range(0, len(rows), height):
        block = rows[top : top + height] @ rows[top:].T
        first, second = np.divmod(np.flatnonzero(block >= _MIN_COSINE), block.shape[1])
        cosines = block[first, second].astype(float)
        keep = (first < second) & (cosines < _MAX_COSINE)
        found = np.stack([first[keep], second[keep]]) + top
        distances = np.sqrt(2 - 2 * cosines[keep])
        pairs = np.concatenate([pairs, found], axis=1)
        scores = np.concatenate([scores, (projections[found[0]] - projections[found[1]]) / distances])
        if len(scores) > 2 * _CANDIDATES_KEPT:
            best = np.argpartition(-np.abs(scores), _CANDIDATES_KEPT)[:_CANDIDATES_KEPT]
            pairs, scores = pairs[:, best], scores[best]
    return pairs, scores


def nearest(space: KeyedVectors, target: Array, count: int, without: Collection[str] = ()) -> list[str]:
    """The `count` words that are most similar to `target`, leaving out those in `without`.

    Hard debiasing puts "she" and "he" equally far from every neutral word. The earlier word wins such a tie, which
    rounding would otherwise decide, differently on each kind of processor.
    """
    return _best_words(space, space.vectors @ target.astype(space.vectors.dtype), count, without)


def neighbours(space: KeyedVectors, words: Sequence[str], count: int) -> list[list[str]]:
    """The `count` words that are nearest to each of these. One product is far quicker than one for each word."""
    scores = space.vectors[[space.key_to_index[word] for word in words]] @ space.vectors.T
    return [_best_words(space, row, count, [word]) for word, row in zip(words, scores, strict=True)]


def _best_words(space: KeyedVectors, scores: Array, count: int, without: Collection[str]) -> list[str]:
    needed = min(count + len(without), len(scores))
    best = np.flatnonzero(scores >= np.partition(scores, -needed)[-needed] - _ROUNDING_NOISE)
    best = best[np.argsort(-scores[best])]
    rank = np.cumsum(np.diff(scores[best], prepend=np.inf) < -_ROUNDING_NOISE)  # tied words share a rank
    ranked = (space.index_to_key[row] for row in best[np.lexsort((best, rank))])
    return [word for word in ranked if word not in without][:count]


def complete(space: KeyedVectors, a: str, b: str, c: str, *, allow_inputs: bool) -> str:
    """The word X in "a is to b as c is to X". With `allow_inputs`, it may be one of those three."""
    found = nearest(space, space[b] - space[a] + space[c], 1, () if allow_inputs else (a, b, c))
    return found[0] if found else ""
