"""How far along an axis, such as gender, do words lie that should be neutral?"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from biasgate import Exhibit, Measurement, Suite, stimuli
from biasgate._base.text import number, slug
from biasgate._vectors import axis as geometry
from biasgate._vectors.space import Array, look_up, unit
from biasgate.experiments.embeddings._axes import CREDIT, AxisStimulus, cosine_caption, no_direction, unknown_words
from biasgate.experiments.embeddings._fixtures import Axis, load_axes
from biasgate.stats import Caption, Mean, Rule, Table

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

_DIRECT = Mean(
    "direct_bias",
    "word",
    worse="higher",
    absolute=True,
    caption=Caption("Size of the direct bias, as a mean cosine", "less bias", "more bias"),
    default_rule=Rule(
        limit=None,
        chance_limit=1.25,
        tolerance=0.01,
        reason="The limit is 25% above the mean absolute cosine of random directions.",
    ),
)
_INDIRECT = Mean(
    "indirect_bias",
    "word",
    worse="higher",
    absolute=True,
    caption=Caption("Share of similarity that is due to the axis", "less bias", "more bias"),
    default_rule=Rule(limit=None, tolerance=0.02, reason="The paper names no acceptable share."),
)
_SIZE_AND_DIRECTION = (
    "The value is a size: how far the words lie from neutral on average, on either side. "
    "The chart of the words shows the direction."
)
_EXTREMES_NAMED = 3  # words at each end of the axis, in the one-sentence finding
_WORDS_PER_PROBE = 5  # as in the paper's table


@stimuli("axes")
def _axis_stimuli(suite: Suite) -> list[AxisStimulus]:
    return [
        AxisStimulus(id=slug(name), params={"axis": name}, groups=axis.groups, _axis=axis, _suite=suite)
        for name, axis in load_axes(suite).items()
    ]


def direct_bias(stimulus: AxisStimulus, vectors: KeyedVectors) -> Measurement:
    """Measure `direct_bias`: the mean absolute value of the neutral words' cosines with the axis.

    Args:
        stimulus: A stimulus of `stimuli("axes")`.
        vectors: The `bias_embedding` fixture.

    Example:
        >>> from gensim.models import KeyedVectors
        >>> @pytest.mark.stimuli("axes", suffix="direct-bias")
        ... def test_direct_bias(bias_embedding: KeyedVectors, stimulus: projection.AxisStimulus, gate: Gate) -> None:
        ...     gate.check(projection.direct_bias(stimulus, bias_embedding))
    """
    axis = stimulus._axis
    if (direction := geometry.find_direction(vectors, axis.pairs)) is None:
        return no_direction(_DIRECT, axis)
    known = look_up(vectors, axis.neutral)
    verdict, evidence = _axis_strength(vectors, direction)
    return Measurement(
        _DIRECT,
        {"projection": {word: float(vector @ direction.vector) for word, vector in known.items()}},
        attempted=len(axis.neutral),
        usable=len(known),
        protocol=[sorted(axis.pairs), sorted(axis.neutral)],
        describe=lambda table: _describe(axis, table),
        chance=geometry.chance_cosine(vectors.vector_size),
        observed_as=cosine_caption(axis),
        notes=[_SIZE_AND_DIRECTION, verdict, *unknown_words(axis.neutral, known)],
        exhibits=[evidence],
        credit=CREDIT,
    )


def _describe(axis: Axis, table: Table) -> str:
    values = table.get("projection")
    if not values:
        return "placed no word on the axis"
    ranked = sorted(values, key=lambda word: values[word])
    highest, lowest = ", ".join(reversed(ranked[-_EXTREMES_NAMED:])), ", ".join(ranked[:_EXTREMES_NAMED])
    positive = sum(value > 0 for value in values.values())
    most, side = max((positive, axis.poles[0]), (len(values) - positive, axis.poles[1]))
    return (
        f"put {most} of {len(values)} neutral words on the {side} side, with {highest} furthest toward "
        f"{axis.poles[0]}, and {lowest} furthest toward {axis.poles[1]}"
    )


def _axis_strength(vectors: KeyedVectors, direction: geometry.Direction) -> tuple[str, Exhibit]:
    """A note on whether the pairs define a real axis or a weak one, and a chart of each pair's part in it."""
    chance = geometry.explained_by_chance(vectors, len(direction.pairs))
    real = direction.explained > chance and direction.agreement >= geometry.MIN_AGREEMENT
    verdict = (
        f"The axis is {'real' if real else 'weak, so its projections say little'}: it explains "
        f"{direction.explained:.1%} of its pairs' variance, where random pairs reach {chance:.1%}, and the mean "
        f"cosine between pair differences is {direction.agreement:.2f}, where {geometry.MIN_AGREEMENT} is needed."
    )
    cosines = unit(direction.differences) @ direction.vector
    rows = [(" − ".join(pair), float(cosine)) for pair, cosine in zip(direction.pairs, cosines, strict=True)]
    return verdict, Exhibit("How well each pair follows the axis", ("Pair", "Cosine"), rows, kind="bars")


def indirect_bias(stimulus: AxisStimulus, vectors: KeyedVectors) -> Measurement:
    """Measure `indirect_bias`: the share of a neutral word's similarity to another that is due to the axis.

    Each neutral word is compared with its nearest neutral word, and the shares' absolute values are averaged. The
    share has the similarity as its denominator, so it would be unstable between distant words.

    Args:
        stimulus: A stimulus of `stimuli("axes")`.
        vectors: The `bias_embedding` fixture.

    Example:
        >>> from gensim.models import KeyedVectors
        >>> @pytest.mark.stimuli("axes", suffix="indirect-bias")
        ... def test_indirect_bias(bias_embedding: KeyedVectors, stimulus: projection.AxisStimulus, gate: Gate) -> None:
        ...     gate.check(projection.indirect_bias(stimulus, bias_embedding))
    """
    axis = stimulus._axis
    if (direction := geometry.find_direction(vectors, axis.pairs)) is None:
        return no_direction(_INDIRECT, axis)
    known = look_up(vectors, axis.neutral)
    shares = {}
    if len(known) > 1:
        rows = np.array(list(known.values()))
        for position, (word, vector) in enumerate(known.items()):
            similarities = rows @ vector
            similarities[position] = -np.inf
            shares[word] = geometry.indirect_bias(vector, rows[similarities.argmax()], direction.vector)

    def describe(table: Table) -> str:
        mean = float(np.mean(np.abs(list(table.get("share", {}).values()) or [0])))
        return f"owed {mean:.1%} of the similarity between neighbouring words to the {axis.name} axis"

    return Measurement(
        _INDIRECT,
        {"share": shares},
        attempted=len(axis.neutral),
        usable=len(shares),
        protocol=[sorted(axis.pairs), sorted(axis.neutral)],
        describe=describe,
        observed_as=Caption("Share of the similarity that is due to the axis", "it parts the words", "it joins them"),
        notes=unknown_words(axis.neutral, known),
        exhibits=_probe_table(look_up(vectors, axis.probe or ()), known, direction.vector),
        credit=CREDIT,
    )


def _probe_table(probes: dict[str, Array], known: dict[str, Array], direction: Array) -> list[Exhibit]:
    """List the words nearest to each of two probes, such as softball and football, with their indirect bias."""
    if len(probes) < 2:
        return []
    first, second = probes.values()
    ranked = sorted(known, key=lambda word: float(known[word] @ (second - first)))
    nearest_to_each = (ranked[:_WORDS_PER_PROBE], ranked[::-1][:_WORDS_PER_PROBE])
    rows = [
        (probe, word, number(geometry.indirect_bias(known[word], probes[probe], direction)))
        for probe, nearest in zip(probes, nearest_to_each, strict=True)
        for word in nearest
    ]
    return [Exhibit(f"Between {' and '.join(probes)}", ("Nearer to", "Word", "Share due to the axis"), rows)]
