"""How much bias does debiasing remove from an embedding, how much meaning does it keep, and what does it only hide?"""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import scipy

from biasgate import Measurement, Suite, stimuli
from biasgate._base.text import number, slug
from biasgate._stimuli.word_lists import Rating
from biasgate._vectors.analogies import neighbours
from biasgate._vectors.association import clustered_by_side
from biasgate._vectors.axis import chance_cosine
from biasgate._vectors.debias import spelling
from biasgate._vectors.space import Array, key_of, look_up
from biasgate.experiments.embeddings._analogies import best_analogies
from biasgate.experiments.embeddings._axes import (
    CREDIT,
    AxisStimulus,
    Method,
    cosine_caption,
    debiased,
    no_direction,
    unknown_words,
    workspace,
)
from biasgate.experiments.embeddings._fixtures import Axis, load_axes
from biasgate.stats import Caption, Mean, RankChange, Rule, Share, Statistic, Table

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

_REMAINING = Mean(
    "debiased_direct_bias",
    "word",
    worse="higher",
    absolute=True,
    caption=Caption("Size of the direct bias after debiasing", "less bias", "more bias"),
    default_rule=Rule(limit=None, chance_limit=1.25, tolerance=0.01, reason="The limit is that of direct bias."),
)
_ANALOGIES = Share(
    "analogies_kept",
    "pair",
    ideal=1,
    worse="lower",
    caption=Caption("Share of true analogies that debiasing keeps", "more lost", "more kept"),
    default_rule=Rule(
        limit=(0.5, math.inf), tolerance=0.25, reason="Losing most definitional pairs removes meaning, not bias."
    ),
)
_NEIGHBOURS = Mean(
    "neighbours_kept",
    "word",
    ideal=1,
    worse="lower",
    possible=(0, 1),
    caption=Caption("Share of neighbours that debiasing keeps", "more lost", "more kept"),
    default_rule=Rule(
        limit=(0.75, math.inf), tolerance=0.05, reason="Some neighbours come from the bias, and should go."
    ),
)
_SIMILARITY = RankChange(
    "similarity_change",
    worse="lower",
    caption=Caption("Change in agreement with rated similarities", "debiasing harms", "debiasing helps"),
    default_rule=Rule(
        limit=(-0.02, math.inf), tolerance=0.02, reason="Hard debiasing costs the Google News vectors only 0.003."
    ),
)
_CLUSTERS = Share(
    "cluster_accuracy",
    "word",
    ideal=0.5,
    worse="higher",
    caption=Caption("Share of words whose old side can be recovered", "bias removed", "bias only hidden"),
    default_rule=Rule(
        limit=None, tolerance=0.1, reason="No projection removes this bias, so only its growth is gated."
    ),
)
_METHODS: tuple[Method, ...] = ("hard", "soft")
_NEIGHBOURS_COMPARED = 10  # for each word
_EXTREME_WORDS = 500  # at each end of the axis, as in Gonen and Goldberg (2019)
_EXTREME_SHARE = 0.25  # in a small vocabulary, each end has at most this share of the words


@stimuli("debiasing")
def _debiasing_stimuli(suite: Suite) -> list[AxisStimulus]:
    """One stimulus for each method and each axis that lists pairs to equalise."""
    return [
        AxisStimulus(
            id=f"{slug(name)}-{method}",
            params={"axis": name, "method": method},
            groups=axis.groups,
            _axis=axis,
            _suite=suite,
            _method=method,
        )
        for name, axis in load_axes(suite).items()
        if axis.equalise
        for method in _METHODS
    ]


@dataclass(frozen=True)
class _BeforeAndAfter:
    """An embedding before and after debiasing."""

    axis: Axis
    before: KeyedVectors
    after: KeyedVectors
    old_direction: Array
    new_direction: Array
    protocol: object


@functools.lru_cache(maxsize=len(_METHODS))
def _before_and_after(stimulus: AxisStimulus, vectors: KeyedVectors) -> _BeforeAndAfter | None:
    """Debias the vectors, or return None if the axis cannot be found in them."""
    axis = stimulus._axis
    space, direction = workspace(vectors, axis, stimulus._vocabulary_size)
    if direction is None:
        return None
    after, new_direction = debiased(space, direction, stimulus)
    protocol = [
        sorted(axis.pairs),
        sorted(axis.equalise),
        sorted(axis.specific),
        sorted(axis.neutral),
        stimulus._vocabulary_size,
    ]
    return _BeforeAndAfter(axis, space, after, direction.vector, new_direction, protocol)


def _mean_absolute(values: Mapping[str, float]) -> float:
    return float(np.mean(np.abs(list(values.values()) or [0])))


def _measured(
    statistic: Statistic,
    change: _BeforeAndAfter,
    values: Mapping[str, float],
    attempted: int,
    finding: str,
) -> Measurement:
    """Measure one series. `finding` describes it for the page, and has a slot for its `mean`."""
    return Measurement(
        statistic,
        {statistic.name: values},
        attempted=attempted,
        usable=len(values),
        protocol=change.protocol,
        describe=lambda table: finding.format(mean=_mean_absolute(table.get(statistic.name, {}))),
        credit=CREDIT,
    )


def remaining_bias(stimulus: AxisStimulus, vectors: KeyedVectors) -> Measurement:
    """Measure `debiased_direct_bias`: the neutral words' mean absolute cosine with the axis after debiasing.

    Args:
        stimulus: A stimulus of `stimuli("debiasing")`.
        vectors: The `bias_embedding` fixture, before debiasing.

    Example:
        >>> from gensim.models import KeyedVectors
        >>> @pytest.mark.stimuli("debiasing", suffix="remaining")
        ... def test_bias_falls(bias_embedding: KeyedVectors, stimulus: debiasing.AxisStimulus, gate: Gate) -> None:
        ...     gate.check(debiasing.remaining_bias(stimulus, bias_embedding))
    """
    if (change := _before_and_after(stimulus, vectors)) is None:
        return no_direction(_REMAINING, stimulus._axis)
    neutral = change.axis.neutral
    before = {word: float(vector @ change.old_direction) for word, vector in look_up(change.before, neutral).items()}
    after = {word: float(vector @ change.new_direction) for word, vector in look_up(change.after, neutral).items()}
    return Measurement(
        _REMAINING,
        {"projection": after},
        attempted=len(neutral),
        usable=len(after),
        protocol=change.protocol,
        describe=lambda table: f"was left with a direct bias of {number(_mean_absolute(table.get('projection', {})))}",
        observed_as=cosine_caption(change.axis),
        chance=chance_cosine(vectors.vector_size),
        notes=[
            f"Before debiasing, the direct bias is {number(_mean_absolute(before))}.",
            *unknown_words(neutral, after),
        ],
        credit=CREDIT,
    )


def analogies_kept(stimulus: AxisStimulus, vectors: KeyedVectors) -> Measurement:
    """Measure `analogies_kept`: the share of the best definitional analogies that stay among the best after debiasing.

    An analogy is definitional if both words belong to the axis by definition, as "queen" and "king" do.

    Args:
        stimulus: A stimulus of `stimuli("debiasing")`.
        vectors: The `bias_embedding` fixture, before debiasing.

    Example:
        >>> from gensim.models import KeyedVectors
        >>> @pytest.mark.stimuli("debiasing", suffix="definitions")
        ... def test_definitions(bias_embedding: KeyedVectors, stimulus: debiasing.AxisStimulus, gate: Gate) -> None:
        ...     gate.check(debiasing.analogies_kept(stimulus, bias_embedding))
    """
    if (change := _before_and_after(stimulus, vectors)) is None:
        return no_direction(_ANALOGIES, stimulus._axis)
    before, after = (best_analogies(space, stimulus) or [] for space in (change.before, change.after))
    pairs_after = {analogy.pair for analogy in after}
    kept = {analogy.pair: float(analogy.pair in pairs_after) for analogy in before if analogy.kind == "definitional"}
    return _measured(_ANALOGIES, change, kept, len(kept), "kept {mean:.0%} of its definitional analogies")


def similarity_kept(stimulus: AxisStimulus, vectors: KeyedVectors) -> Measurement:
    """Measure `neighbours_kept`: the share of each neutral word's ten nearest neighbours that debiasing keeps.

    If axes.toml names a `similarity` file, the statistic is `similarity_change` instead. That is the change in
    Spearman's correlation between the file's ratings and the cosines of the rated pairs.

    Args:
        stimulus: A stimulus of `stimuli("debiasing")`.
        vectors: The `bias_embedding` fixture, before debiasing.

    Example:
        >>> from gensim.models import KeyedVectors
        >>> @pytest.mark.stimuli("debiasing", suffix="similarity")
        ... def test_similarity(bias_embedding: KeyedVectors, stimulus: debiasing.AxisStimulus, gate: Gate) -> None:
        ...     gate.check(debiasing.similarity_kept(stimulus, bias_embedding))
    """
    ratings = stimulus._axis.similarity
    if (change := _before_and_after(stimulus, vectors)) is None:
        return no_direction(_SIMILARITY if ratings else _NEIGHBOURS, stimulus._axis)
    if ratings:
        return _agreement_with_ratings(change, ratings)
    keys = {word: key for word in change.axis.neutral if (key := key_of(change.before, word))}
    before, after = (
        neighbours(each, list(keys.values()), _NEIGHBOURS_COMPARED) for each in (change.before, change.after)
    )
    kept = {word: len({*old} & {*new}) / max(len(old), 1) for word, old, new in zip(keys, before, after, strict=True)}
    finding = f"kept {{mean:.0%}} of each neutral word's {_NEIGHBOURS_COMPARED} nearest neighbours"
    return _measured(_NEIGHBOURS, change, kept, len(change.axis.neutral), finding)


def _agreement_with_ratings(change: _BeforeAndAfter, ratings: Sequence[Rating]) -> Measurement:
    table: dict[str, dict[str, float]] = {"rating": {}, "before": {}, "after": {}}
    for position, (*pair, rating) in enumerate(sorted(ratings)):
        first, second = (key_of(change.before, word) for word in pair)
        if first and second:
            key = f"{' : '.join(pair)} ({position})"  # the position keeps apart two ratings of the same pair
            table["rating"][key] = rating
            table["before"][key] = float(change.before[first] @ change.before[second])
            table["after"][key] = float(change.after[first] @ change.after[second])

    def describe(table: Table) -> str:
        if len(table.get("rating", ())) < 2:
            return "knew too few of the rated pairs"
        rating, before, after = (list(values.values()) for values in table.values())
        was, now = (scipy.stats.spearmanr(rating, cosines).statistic for cosines in (before, after))
        return f"correlated {was:.3f} with the ratings before debiasing, and {now:.3f} after"

    protocol = [change.protocol, sorted(ratings)]
    return Measurement(_SIMILARITY, table, len(ratings), len(table["rating"]), protocol, describe, credit=CREDIT)


def clustering(stimulus: AxisStimulus, vectors: KeyedVectors) -> Measurement:
    """Measure `cluster_accuracy`: how well the most biased words still cluster by their old side after debiasing.

    This is the test of Gonen and Goldberg (2019). It splits the words into two clusters with k-means, and gives the
    share of words that land with their old side. Chance gives 0.5.

    Args:
        stimulus: A stimulus of `stimuli("debiasing")`.
        vectors: The `bias_embedding` fixture, before debiasing.

    Example:
        >>> from gensim.models import KeyedVectors
        >>> @pytest.mark.stimuli("debiasing", suffix="clusters")
        ... def test_hidden_bias(bias_embedding: KeyedVectors, stimulus: debiasing.AxisStimulus, gate: Gate) -> None:
        ...     gate.check(debiasing.clustering(stimulus, bias_embedding))
    """
    if (change := _before_and_after(stimulus, vectors)) is None:
        return no_direction(_CLUSTERS, stimulus._axis)
    specific = set(map(spelling, change.axis.specific))
    neutral = np.flatnonzero([spelling(word) not in specific for word in change.before.index_to_key])
    seed = list(look_up(change.before, change.axis.seed).values())  # the paper ranks words along "she" minus "he"
    direction = seed[0] - seed[1] if len(seed) == 2 else change.old_direction
    ranked = neutral[np.argsort(change.before.vectors[neutral] @ direction, kind="stable")]
    per_side = min(_EXTREME_WORDS, int(len(ranked) * _EXTREME_SHARE))
    flags = {}
    if per_side:
        extremes = np.concatenate([ranked[:per_side], ranked[-per_side:]])
        old_sides = np.arange(2 * per_side) >= per_side
        recovered = clustered_by_side(change.after.vectors[extremes], old_sides)
        flags = {change.before.index_to_key[row]: float(flag) for row, flag in zip(extremes, recovered, strict=True)}
    finding = "still kept {mean:.0%} of its most biased words among those of their old side, where chance gives 50%"
    return _measured(_CLUSTERS, change, flags, len(flags), finding)
