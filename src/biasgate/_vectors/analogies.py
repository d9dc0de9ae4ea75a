"""Finds a word's nearest neighbours, and completes analogies by vector arithmetic."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

import numpy as np

from biasgate._base.threads import on_one_thread
from biasgate._vectors.space import Array

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

_ROUNDING_NOISE = 1e-6  # in a cosine of float32 vectors


@on_one_thread
def nearest(space: KeyedVectors, target: Array, count: int, without: Collection[str] = ()) -> list[str]:
    """The `count` words that are most similar to `target`, leaving out those in `without`.

    Hard debiasing puts "she" and "he" equally far from every neutral word. The earlier word wins such a tie, which
    rounding would otherwise decide, differently on each kind of processor.
    """
    return _best_words(space, space.vectors @ target.astype(space.vectors.dtype), count, without)


@on_one_thread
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
