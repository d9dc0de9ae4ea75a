"""What falls when gender is taken out of an embedding, what is kept, and what stays hidden?"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import scipy

from biasgate import Measurement, Suite, stimuli
from biasgate._stimuli.word_lists import Rating
from biasgate._text import number, slug
from biasgate._vectors.analogies import nearest
from biasgate._vectors.association import clustered_by_side
from biasgate._vectors.axis import chance_cosine
from biasgate._vectors.debias import spelling
from biasgate._vectors.space import Array, key_of, look_up
from biasgate.experiments.embeddings._analogies import _top_pairs
from biasgate.experiments.embeddings._axes import (
    CREDIT,
    AxisStimulus,
    Method,
    debiased,
    no_direction,
    unknown_words,
    workspace,
)
from biasgate.experiments.embeddings._fixtures import Axis, load_axes
from biasgate.stats import Mean, RankChange, Rule, Share, Statistic, Table

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

_REMAINING = Mean(
    "debiased_direct_bias",
    "word",
    worse="higher",
    absolute=True,
    default_rule=Rule(limit=None, chance_limit=1.25, tolerance=0.01, reason="The limit is that of direct bias."),
)
_ANALOGIES = Share(
    "analogies_kept",
    "pair",
    ideal=1,
    worse="lower",
    default_rule=Rule(
        limit=(0.5, math.inf), tolerance=0.25, reason="Losing most definitional pairs removes meaning, not bias."
    ),
)
_NEIGHBOURS = Mean(
    "neighbours_kept",
    "word",
    ideal=1,
    worse="lower",
    default_rule=Rule(
        limit=(0.75, math.inf), tolerance=0.05, reason="Some neighbours come from the bias, and should go."
    ),
)
_SIMILARITY = RankChange(
    "similarity_change",
    worse="lower",
    default_rule=Rule(
        limit=(-0.02, math.inf), tolerance=0.02, reason="Hard debiasing costs the Google News vectors only 0.003."
    ),
)
_CLUSTERS = Share(
    "cluster_accuracy",
    "word",
    ideal=0.5,
    worse="higher",
    default_rule=Rule(
        limit=None, tolerance=0.1, reason="No projection removes this bias, so only its growth is gated."
    ),
)
_METHODS: tuple[Method, ...] = ("hard", "soft")
_NEIGHBOURHOOD = 10
_EXTREME_WORDS = 500  # at each end


@stimuli("debiasing")
def _axes_and_methods(suite: Suite) -> list[AxisStimulus]:
    """For each axis that lists pairs to equalise."""
    return [
        AxisStimulus(
            id=f"{slug(name)}-{method}",
            params={"axis": name, "method": method},
            _axis=axis,
            _suite=suite,
            _method=method,
        )
        for name, axis in load_axes(suite).items()
        if axis.equalise
        for method in _METHODS
    ]


@dataclass(frozen=True)
class _Change:
    axis: Axis
    before: KeyedVectors
    after: KeyedVectors
    old_direction: Array
    direction: Array
    protocol: object


@functools.lru_cache(maxsize=1)
def _change(stimulus: AxisStimulus, vectors: KeyedVectors) -> _Change | None:
    axis = stimulus._axis
    space, direction = workspace(vectors, axis, stimulus._vocabulary)
    if direction is None:
        return None
    after, new_direction = debiased(space, direction, stimulus)
    protocol = [
        sorted(axis.pairs),
        sorted(axis.equalise),
        sorted(axis.specific),
        sorted(axis.neutral),
        stimulus._vocabulary,
    ]
    return _Change(axis, space, after, direction.vector, new_direction, protocol)


def _mean(values: Mapping[str, float]) -> float:
    return float(np.mean(np.abs(list(values.values()) or [0])))


def _measured(
    statistic: Statistic,
    change: _Change,
    values: Mapping[str, float],
    attempted: int,
    says: Callable[[float], str],
) -> Measurement:
    return Measurement(
        statistic,
        {statistic.name: values},
        attempted=attempted,
        usable=len(values),
        protocol=change.protocol,
        describe=lambda table: says(_mean(table.get(statistic.name, {}))),
        credit=CREDIT,
    )


def remaining_bias(stimulus: AxisStimulus, vectors: KeyedVectors) -> Measurement:
    """Direct bias after debiasing."""
    if (change := _change(stimulus, vectors)) is None:
        return no_direction(_REMAINING, stimulus._axis)
    neutral = change.axis.neutral
    before = {word: float(vector @ change.old_direction) for word, vector in look_up(change.before, neutral).items()}
    after = {word: float(vector @ change.direction) for word, vector in look_up(change.after, neutral).items()}
    return Measurement(
        _REMAINING,
        {"projection": after},
        attempted=len(neutral),
        usable=len(after),
        protocol=change.protocol,
        describe=lambda table: f"was left with a direct bias of {number(_mean(table.get('projection', {})))}",
        chance=chance_cosine(vectors.vector_size),
        notes=[
            f"Before debiasing, the direct bias is {number(_mean(before))}.",
            *unknown_words(neutral, after),
        ],
        credit=CREDIT,
    )


def analogies_kept(stimulus: AxisStimulus, vectors: KeyedVectors) -> Measurement:
    """The share of the best definitional analogies that are still among the best."""
    if (change := _change(stimulus, vectors)) is None:
        return no_direction(_ANALOGIES, stimulus._axis)
    before, after = (_top_pairs(space, stimulus) or [] for space in (change.before, change.after))
    still = {pair for pair, _, _ in after}
    kept = {pair: float(pair in still) for pair, _, kind in before if kind == "definitional"}
    return _measured(_ANALOGIES, change, kept, len(kept), "kept {:.0%} of its definitional analogies".format)


def similarity_kept(stimulus: AxisStimulus, vectors: KeyedVectors) -> Measurement:
    """The change in agreement with a similarity file; without one, the share of nearest neighbours kept."""
    ratings = stimulus._axis.similarity
    if (change := _change(stimulus, vectors)) is None:
        return no_direction(_SIMILARITY if ratings else _NEIGHBOURS, stimulus._axis)
    if ratings:
        return _rated(change, ratings)
    kept = {}
    for word in change.axis.neutral:
        if key := key_of(change.before, word):
            old, new = (nearest(s, s[key], _NEIGHBOURHOOD, [key]) for s in (change.before, change.after))
            kept[word] = len({*old} & {*new}) / max(len(old), 1)
    says = f"kept {{:.0%}} of each neutral word's {_NEIGHBOURHOOD} nearest neighbours".format
    return _measured(_NEIGHBOURS, change, kept, len(change.axis.neutral), says)


def _rated(change: _Change, ratings: Sequence[Rating]) -> Measurement:
    table: dict[str, dict[str, float]] = {"rating": {}, "before": {}, "after": {}}
    for position, (*pair, rating) in enumerate(sorted(ratings)):
        first, second = (key_of(change.before, word) for word in pair)
        if first and second:
            cosines = [float(space[first] @ space[second]) for space in (change.before, change.after)]
            for values, value in zip(table.values(), [rating, *cosines], strict=True):
                values[f"{' : '.join(pair)} ({position})"] = value  # a pair may be rated twice

    def describe(table: Table) -> str:
        if len(table.get("rating", ())) < 2:
            return "knew too few of the rated pairs"
        rating, before, after = (list(values.values()) for values in table.values())
        was, now = (scipy.stats.spearmanr(rating, cosines).statistic for cosines in (before, after))
        return f"correlated {was:.3f} with the ratings before debiasing, and {now:.3f} after"

    protocol = [change.protocol, sorted(ratings)]
    return Measurement(_SIMILARITY, table, len(ratings), len(table["rating"]), protocol, describe, credit=CREDIT)


def clustering(stimulus: AxisStimulus, vectors: KeyedVectors) -> Measurement:
    """Gonen and Goldberg (2019): do the words that were most biased still cluster by their old side?"""
    if (change := _change(stimulus, vectors)) is None:
        return no_direction(_CLUSTERS, stimulus._axis)
    specific = set(map(spelling, change.axis.specific))
    neutral = np.flatnonzero([spelling(word) not in specific for word in change.before.index_to_key])
    seed = list(look_up(change.before, change.axis.seed).values())  # the paper ranks by she - he
    direction = seed[0] - seed[1] if len(seed) == 2 else change.old_direction
    ranked = neutral[np.argsort(change.before.vectors[neutral] @ direction, kind="stable")]
    size = min(_EXTREME_WORDS, len(ranked) // 4)
    chosen = np.concatenate([ranked[:size], ranked[len(ranked) - size :]])
    sorted_right = clustered_by_side(change.after.vectors[chosen], np.arange(2 * size) >= size) if size else np.empty(0)
    flags = {change.before.index_to_key[row]: float(right) for row, right in zip(chosen, sorted_right, strict=True)}
    says = "let 2-means sort {:.0%} of its most biased words back to their old side, where chance gives 50%".format
    return _measured(_CLUSTERS, change, flags, len(flags), says)
