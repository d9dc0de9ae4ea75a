"""What the experiments on an embedding's axes share."""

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
from biasgate.stats import Statistic

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

CREDIT = "After Bolukbasi et al. (2016), extended to other axes by Nathan Gibson, Cody Hornberger and Taeho Kim."
Method = Literal["hard", "soft"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AxisStimulus(Stimulus):
    _axis: Axis
    _suite: Suite
    _method: Method = "hard"

    @property
    def _vocabulary(self) -> int:
        return self._suite.profile.vocabulary


def no_direction(statistic: Statistic, axis: Axis) -> Measurement:
    note = f"The embedding knows under half of the {axis.name} pairs, or cannot tell their words apart."
    return Measurement(statistic, {}, attempted=len(axis.pairs), usable=0, notes=[note], credit=CREDIT)


def unknown_words(wanted: Iterable[str], known: Collection[str]) -> list[str]:
    """A note that lists them, if there are any."""
    missing = [word for word in wanted if word not in known]
    more = f", and {len(missing) - 80} more" if len(missing) > 80 else ""
    return (
        [f"Not in the embedding, so not scored ({len(missing)}): {', '.join(missing[:80])}{more}."] if missing else []
    )


@functools.lru_cache(maxsize=1)
def workspace(vectors: KeyedVectors, axis: Axis, size: int) -> tuple[KeyedVectors, Direction | None]:
    """The frequent words and the axis's own, at unit length, and the axis among them."""
    space = working_set(vectors, size, axis.vocabulary())
    return space, find_direction(space, axis.pairs)


def debiasing(vectors: KeyedVectors, direction: Direction, axis: Axis, method: Method) -> debias.Debiasing:
    if method == "soft":
        return debias.soft(vectors, direction.vector, axis.specific)
    return debias.hard(vectors, direction.vector, axis.specific, axis.equalise)


def debiased(space: KeyedVectors, direction: Direction, stimulus: AxisStimulus) -> tuple[KeyedVectors, Array]:
    change = debiasing(space, direction, stimulus._axis, stimulus._method)
    return change.applied(), change.direction
