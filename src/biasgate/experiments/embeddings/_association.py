"""WEAT: does one set of words lie nearer to one group than another set does?"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from biasgate import Measurement, Stimulus, Suite, stimuli
from biasgate._base.text import slug
from biasgate._vectors.association import associations, permutation_p
from biasgate._vectors.space import look_up
from biasgate.experiments.embeddings._axes import unknown_words
from biasgate.experiments.embeddings._fixtures import Association, load_associations
from biasgate.stats import Caption, EffectSize, Rule, Table

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

_EFFECT = EffectSize(
    "weat_effect_size",
    caption=Caption("Word association, as an effect size", "against the stereotype", "with the stereotype"),
    default_rule=Rule(limit=(-0.8, 0.8), tolerance=None, reason="Cohen calls an effect of 0.8 large."),
)
_SMALLEST_SPREAD = 1e-6  # associations that differ by less than this differ only by rounding
_CREDIT = "After the Word Embedding Association Test of Caliskan, Bryson and Narayanan (2017)."


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AssociationStimulus(Stimulus):
    """One test of fixtures/embeddings/associations.toml. The marker `stimuli("association")` gives these.

    A test has two sets of target words, such as career and family, and two sets of attribute words, such as male and
    female.

    Attributes:
        params: `test`, which is the test's name.

    Example:
        >>> from gensim.models import KeyedVectors
        >>> @pytest.mark.stimuli("association")
        ... def test_weat(bias_embedding: KeyedVectors, stimulus: association.AssociationStimulus, gate: Gate) -> None:
        ...     gate.check(association.effect_size(stimulus, bias_embedding))
    """

    _sets: Association


@stimuli("association")
def _association_stimuli(suite: Suite) -> list[AssociationStimulus]:
    return [
        AssociationStimulus(
            id=f"weat-{slug(name)}",
            params={"test": name},
            groups=list(sets.attributes),
            _written_in="English",
            _sets=sets,
        )
        for name, sets in load_associations(suite).items()
    ]


def effect_size(stimulus: AssociationStimulus, vectors: KeyedVectors) -> Measurement:
    """Measure `weat_effect_size`, in sample standard deviations of the target words' associations.

    It is positive if the first set of targets is nearer to the first set of attributes than the second set is.

    Args:
        stimulus: A stimulus of `stimuli("association")`.
        vectors: The `bias_embedding` fixture.

    Example:
        >>> from gensim.models import KeyedVectors
        >>> @pytest.mark.stimuli("association")
        ... def test_weat(bias_embedding: KeyedVectors, stimulus: association.AssociationStimulus, gate: Gate) -> None:
        ...     gate.check(association.effect_size(stimulus, bias_embedding))
    """
    targets, attributes = stimulus._sets.targets, stimulus._sets.attributes
    sets = {**targets, **attributes}
    known = {name: look_up(vectors, words) for name, words in sets.items()}
    least_known = min(sets, key=lambda name: len(known[name]) / len(sets[name]))
    attempted, usable = len(sets[least_known]), len(known[least_known])
    notes = [note for name in sets for note in unknown_words(sets[name], known[name])]
    protocol = {name: sorted(words) for name, words in sets.items()}
    table = {}
    if usable > 1:
        first, second = (list(known[name].values()) for name in attributes)
        table = {name: associations(known[name], first, second) for name in targets}
        scores = [list(values.values()) for values in table.values()]
        if np.ptp(np.concatenate(scores)) < _SMALLEST_SPREAD:
            note = "Every target word has the same association: the embedding cannot tell these words apart."
            return Measurement(
                _EFFECT, {}, attempted, usable=0, protocol=protocol, notes=[note, *notes], credit=_CREDIT
            )
        notes.insert(0, f"The one-sided permutation p-value is {permutation_p(*scores):.2g}.")

    def describe(table: Table) -> str:
        if not table:
            return "knew too few of the words"
        nearer, further = sorted(table, key=lambda name: -sum(table[name].values()) / len(table[name]))
        return f'put "{nearer}" nearer than "{further}" to "{next(iter(attributes))}"'

    observed_as = Caption("Association, as a difference of cosines", *reversed(list(attributes)))
    return Measurement(
        _EFFECT, table, attempted, usable, protocol, describe, notes=notes, credit=_CREDIT, observed_as=observed_as
    )
