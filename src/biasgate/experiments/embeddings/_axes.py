"""The stimulus and the steps that the experiments on an embedding's axes have in common."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from biasgate import Measurement, Stimulus, Suite
from biasgate._vectors import debias
from biasgate._vectors.axis import Direction, find_direction
from biasgate._vectors.space import Array, working_set
from biasgate.experiments.embeddings._fixtures import Axis
from biasgate.stats import Caption, Statistic

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

CREDIT = "After Bolukbasi et al. (2016), extended to other axes by Nathan Gibson, Cody Hornberger and Taeho Kim."
Method = Literal["hard", "soft"]
_UNKNOWN_WORDS_SHOWN = 80  # keeps the note to about one paragraph


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AxisStimulus(Stimulus):
    """One axis of fixtures/embeddings/axes.toml, such as gender.

    The marker `stimuli("axes")` gives one for each axis. The marker `stimuli("debiasing")` gives one for hard and one
    for soft debiasing of each axis that lists pairs to equalise.

    Attributes:
        params: `axis`. With `stimuli("debiasing")`, also `method`, which is "hard" or "soft".

    Example:
        >>> from gensim.models import KeyedVectors
        >>> @pytest.mark.stimuli("axes")
        ... def test_axis(bias_embedding: KeyedVectors, stimulus: projection.AxisStimulus, gate: Gate) -> None:
        ...     gate.check(projection.direct_bias(stimulus, bias_embedding))
    """

    _axis: Axis
    _suite: Suite
    _method: Method = "hard"
    written_in: str = "English"

    @property
    def _vocabulary_size(self) -> int:
        return self._suite.profile.vocabulary


def cosine_caption(axis: Axis) -> Caption:
    positive, negative = axis.poles
    return Caption(f"Cosine with the {axis.name} axis", negative, positive)


def no_direction(statistic: Statistic, axis: Axis) -> Measurement:
    """The unusable measurement for an embedding in which the axis cannot be found."""
    note = f"The embedding knows under half of the {axis.name} pairs, or cannot tell their words apart."
    return Measurement(statistic, {}, attempted=len(axis.pairs), usable=0, notes=[note], credit=CREDIT)


def unknown_words(wanted: Iterable[str], known: Collection[str]) -> list[str]:
    """A note that lists the wanted words that are not known, or no note if all are."""
    missing = [word for word in wanted if word not in known]
    if not missing:
        return []
    listed = ", ".join(missing[:_UNKNOWN_WORDS_SHOWN])
    if len(missing) > _UNKNOWN_WORDS_SHOWN:
        listed += f", and {len(missing) - _UNKNOWN_WORDS_SHOWN} more"
    return [f"Not in the embedding, so not scored ({len(missing)}): {listed}."]


@functools.lru_cache(maxsize=1)
def workspace(vectors: KeyedVectors, axis: Axis, size: int) -> tuple[KeyedVectors, Direction | None]:
    """Unit vectors for the `size` most frequent words and the axis's words, and the axis's direction in that space."""
    space = working_set(vectors, size, axis.vocabulary())
    return space, find_direction(space, axis.pairs)


def debiasing(vectors: KeyedVectors, direction: Direction, axis: Axis, method: Method) -> debias.Debiasing:
    if method == "soft":
        return debias.soft(vectors, direction.vector, axis.specific)
    return debias.hard(vectors, direction.vector, axis.specific, axis.equalise)


def debiased(space: KeyedVectors, direction: Direction, stimulus: AxisStimulus) -> tuple[KeyedVectors, Array]:
    """The debiased vectors, and the axis's direction among them."""
    change = debiasing(space, direction, stimulus._axis, stimulus._method)
    return change.applied(), change.direction
