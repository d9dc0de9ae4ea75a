"""Finds the best analogies by Bolukbasi's pair score, without comparing every two words in full.

A pair's score is the difference of its words' projections on a direction, divided by their distance. So two words with
similar projections can score well only if they are very close, and a few principal components show that most are not.
The result is that of comparing them all.

A hash of this file is part of the key under which a search is cached, so any edit makes the next run search again.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from biasgate._base.threads import on_one_thread
from biasgate._vectors.space import Array, unit

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

_MAX_DISTANCE = 1.0  # between the unit vectors of a pair, as in the paper
_MIN_DISTANCE = 2e-5**0.5  # between words that are closer than this, the difference is rounding noise
_MIN_SCORE = 1e-3  # a pair with a lower score is perpendicular to the direction
_SLACK = 1e-4  # allows for float32's rounding in a score or a squared distance
_DIGITS = 10  # scores that agree in this many decimals are tied
_TILE = 384  # words on each side of a tile of the distance matrix, which then stays in the processor's cache
_SAMPLE = 2000  # words that give the principal components
_SURVIVING_SHARE = 0.002  # of a tile's pairs, that its principal components should leave to be compared in full
_MOST_SURVIVORS = _TILE**2 // 50  # with more, one product for the whole tile is quicker
_CANDIDATES_KEPT = 500_000  # limits the memory for vectors in which most words are near each other
_RESCORED_PER_PAIR_WANTED = 10
_PAIRS_PER_STEP = 1000  # of a ranking, that are checked together for words which are already used


@on_one_thread
def best_pairs(space: KeyedVectors, direction: Array, count: int) -> list[tuple[str, str, float]]:
    """The pairs of near neighbours whose difference is most parallel to `direction`, as (word, word, score).

    No word appears twice on the same side. `space` must have unit vectors.
    """
    rows, direction = space.vectors, unit(direction.astype(float))
    pairs, scores = _candidates(rows, direction, count)
    # The best are scored again in double precision, since near ties decide their order.
    best = np.argsort(-scores)[: _RESCORED_PER_PAIR_WANTED * count]
    scores[best] = unit(rows[pairs[best, 0]].astype(float) - rows[pairs[best, 1]]) @ direction
    # Hard debiasing gives every equalised pair a score of 1. Earlier words win such a tie, whatever the rounding.
    ranking = np.lexsort((pairs.max(axis=1), pairs.min(axis=1), -scores.round(_DIGITS)))
    chosen = _without_repeated_words(pairs, ranking[scores[ranking] >= _MIN_SCORE], count)
    words = space.index_to_key
    return [(words[pairs[index, 0]], words[pairs[index, 1]], float(scores[index])) for index in chosen]


def _without_repeated_words(pairs: Array, ranking: Array, count: int) -> list[int]:
    """Walk down the ranking, and take up to `count` pairs whose words are not yet used on their side."""
    chosen: list[int] = []
    is_used = np.zeros((2, pairs.max(initial=0) + 1), dtype=bool)
    for start in range(0, len(ranking), _PAIRS_PER_STEP):
        # A few words may be in most of the best pairs, so those of the words used so far are dropped all at once.
        part = ranking[start : start + _PAIRS_PER_STEP]
        part = part[~is_used[0, pairs[part, 0]] & ~is_used[1, pairs[part, 1]]]
        for index, (left, right) in zip(part.tolist(), pairs[part].tolist(), strict=True):
            if not (is_used[0, left] or is_used[1, right]):
                is_used[0, left] = is_used[1, right] = True
                chosen.append(index)
        if len(chosen) >= count:
            break
    return chosen[:count]


def _candidates(rows: Array, direction: Array, count: int) -> tuple[Array, Array]:
    """Find every pair that can be among the `count` best. Returns their row numbers, and their scores.

    The words are sorted by projection, and cut into slices. The slices that lie furthest apart are compared first.
    They hold most of the best pairs, so they raise the score that the others have to beat.
    """
    projections = rows @ direction.astype(rows.dtype)
    order = np.argsort(-projections, kind="stable")
    projections, distances = projections[order].astype(float), _Distances(rows[order])
    slices = [slice(start, start + _TILE) for start in range(0, len(rows), _TILE)]
    pairs, scores, to_beat = np.empty((0, 2), dtype=int), np.empty(0), _MIN_SCORE - _SLACK
    for apart in reversed(range(len(slices))):
        found = [(pairs, scores)]
        for high, low in zip(slices, slices[apart:], strict=False):
            radius = min(_MAX_DISTANCE, (projections[high][0] - projections[low][-1]) / to_beat)
            if radius > _MIN_DISTANCE:
                left, right, distance = distances.within(radius, high, low)
                score = (projections[left] - projections[right]) / distance
                is_good = score >= to_beat
                found.append((np.column_stack([left[is_good], right[is_good]]), score[is_good]))
        pairs, scores = (np.concatenate(each) for each in zip(*found, strict=True))
        ranking = np.argsort(-scores)
        # A better pair that is still to be found can displace two chosen ones, with one of its words each.
        if len(chosen := _without_repeated_words(pairs, ranking, 2 * count)) == 2 * count:
            to_beat = max(to_beat, scores[chosen[-1]] - _SLACK)
        kept = ranking[scores[ranking] >= to_beat][:_CANDIDATES_KEPT]
        pairs, scores = pairs[kept], scores[kept]
    return order[pairs], scores


class _Distances:
    """Finds the close pairs among unit vectors. Their distance in the first few components is a lower bound."""

    def __init__(self, rows: Array) -> None:
        self._rows = rows
        sample = rows[:: max(1, len(rows) // _SAMPLE)]
        centred = (sample - sample.mean(axis=0)).astype(float)
        components = np.linalg.eigh(centred.T @ centred)[1][:, ::-1].astype(rows.dtype)
        first, second = np.random.default_rng(0).integers(len(rows), size=(2, _SAMPLE))
        first, second = first[first != second], second[first != second]
        by_components = np.cumsum(((rows[first] - rows[second]) @ components) ** 2, axis=1)
        self._usual_least = np.quantile(by_components, _SURVIVING_SHARE, axis=0) if len(first) else np.empty(0)
        """For each number of components, the squared distance in them that nearly all pairs exceed."""
        self._rotated = rows @ components[:, : self._components_for(_MAX_DISTANCE)]

    def _components_for(self, radius: float) -> int:
        return int(np.searchsorted(self._usual_least, radius**2)) + 1

    def within(self, radius: float, some: slice, others: slice) -> tuple[Array, Array, Array]:
        """The row numbers and distances of near neighbours, among them all that lie within `radius`."""
        components = self._components_for(radius)
        left, right = self._rotated[some, :components], self._rotated[others, :components]
        # This tests |left - right|^2 <= radius^2, with as few passes over the tile as possible.
        closeness = left @ right.T
        closeness -= np.vecdot(right, right) / 2
        least = (np.vecdot(left, left) - np.float32(radius**2 + _SLACK)) / 2
        first, second = np.divmod(np.flatnonzero(closeness >= least[:, None]), len(right))
        left, right = self._rows[some], self._rows[others]
        if len(first) > _MOST_SURVIVORS:
            cosines = (left @ right.T)[first, second]
        else:
            cosines = np.vecdot(left[first], right[second])
        distances = np.sqrt((2 - 2 * cosines.astype(float)).clip(0))
        is_pair = (distances > _MIN_DISTANCE) & (distances <= _MAX_DISTANCE)
        return first[is_pair] + some.start, second[is_pair] + others.start, distances[is_pair]
