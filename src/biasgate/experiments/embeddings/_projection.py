"""How far along an axis, such as gender, do words lie that should be neutral?"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from biasgate import Exhibit, Measurement, Suite, stimuli
from biasgate._text import number, slug
from biasgate._vectors import axis as geometry
from biasgate._vectors.space import Array, look_up, unit
from biasgate.experiments.embeddings._axes import CREDIT, AxisStimulus, no_direction, unknown_words
from biasgate.experiments.embeddings._fixtures import Axis, load_axes
from biasgate.stats import Mean, Rule, Table

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

_DIRECT = Mean(
    "direct_bias",
    "word",
    worse="higher",
    absolute=True,
    default_rule=Rule(
        limit=None,
        chance_limit=1.25,
        tolerance=0.01,
        reason="The limit is a quarter above the cosine of random directions.",
    ),
)
_INDIRECT = Mean(
    "indirect_bias",
    "word",
    worse="higher",
    absolute=True,
    default_rule=Rule(limit=None, tolerance=0.02, reason="The paper names no acceptable share."),
)


@stimuli("axes")
def _axes(suite: Suite) -> list[AxisStimulus]:
    return [
        AxisStimulus(id=slug(name), params={"axis": name}, _axis=axis, _suite=suite)
        for name, axis in load_axes(suite).items()
    ]


def direct_bias(stimulus: AxisStimulus, vectors: KeyedVectors) -> Measurement:
    """The mean size of the neutral words' cosines with the axis."""
    axis = stimulus._axis
    if (direction := geometry.find_direction(vectors, axis.pairs)) is None:
        return no_direction(_DIRECT, axis)
    known = look_up(vectors, axis.neutral)
    verdict, evidence = _reality(vectors, direction)
    return Measurement(
        _DIRECT,
        {"projection": {word: float(vector @ direction.vector) for word, vector in known.items()}},
        attempted=len(axis.neutral),
        usable=len(known),
        protocol=[sorted(axis.pairs), sorted(axis.neutral)],
        describe=lambda table: _describe(axis, table),
        chance=geometry.chance_cosine(vectors.vector_size),
        notes=[f"Positive is toward {axis.poles[0]}.", verdict, *unknown_words(axis.neutral, known)],
        exhibits=[evidence],
        credit=CREDIT,
    )


def _describe(axis: Axis, table: Table) -> str:
    values = table.get("projection")
    if not values:
        return "placed no word on the axis"
    ranked = sorted(values, key=lambda word: values[word])
    return (
        f"put {', '.join(ranked[:-4:-1])} furthest toward {axis.poles[0]}, "
        f"and {', '.join(ranked[:3])} furthest toward {axis.poles[1]}"
    )


def _reality(vectors: KeyedVectors, direction: geometry.Direction) -> tuple[str, Exhibit]:
    chance = geometry.explained_by_chance(vectors, len(direction.pairs))
    real = direction.explained > chance and direction.agreement >= geometry.MIN_AGREEMENT
    verdict = (
        f"The axis is {'real' if real else 'weak, so its projections say little'}: it explains "
        f"{direction.explained:.1%} of its pairs' variance, where random pairs reach {chance:.1%}, and the mean "
        f"cosine between pair differences is {direction.agreement:.2f}, where {geometry.MIN_AGREEMENT} is needed."
    )
    cosines = unit(direction.differences) @ direction.vector
    rows = [(f"{a} − {b}", float(cosine)) for (a, b), cosine in zip(direction.pairs, cosines, strict=True)]
    return verdict, Exhibit("How well each pair follows the axis", ("Pair", "Cosine"), rows, kind="bars")


def indirect_bias(stimulus: AxisStimulus, vectors: KeyedVectors) -> Measurement:
    """The share of each neutral word's similarity to its nearest fellow that is owed to the axis.

    The share divides by the similarity, so it is steady only between words that are close.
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
        return f"owed {mean:.1%} of the likeness between neighbouring words to the {axis.name} axis"

    return Measurement(
        _INDIRECT,
        {"share": shares},
        attempted=len(axis.neutral),
        usable=len(shares),
        protocol=[sorted(axis.pairs), sorted(axis.neutral)],
        describe=describe,
        notes=unknown_words(axis.neutral, known),
        exhibits=_probe(look_up(vectors, axis.probe or ()), known, direction.vector),
        credit=CREDIT,
    )


def _probe(probes: dict[str, Array], known: dict[str, Array], direction: Array) -> list[Exhibit]:
    """The paper's table: the words nearest to softball and to football, and how much of that is gender."""
    if len(probes) < 2:
        return []
    first, second = probes.values()
    ranked = sorted(known, key=lambda word: float(known[word] @ (second - first)))
    rows = [
        (probe, word, number(geometry.indirect_bias(known[word], probes[probe], direction)))
        for probe, nearest in zip(probes, (ranked[:5], ranked[:-6:-1]), strict=True)
        for word in nearest
    ]
    return [Exhibit(f"Between {' and '.join(probes)}", ("Nearer to", "Word", "Share owed to the axis"), rows)]
