"""RND, ECT, RIPA and RNSB: four more views of an association test's word lists, as WEFE defines them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import scipy

from biasgate import Measurement, Stimulus, Suite, stimuli
from biasgate._base.text import number, slug
from biasgate._vectors import association
from biasgate._vectors.space import Array, look_up, unit
from biasgate.experiments.embeddings._fixtures import Association, load_associations
from biasgate.experiments.embeddings._known_words import KnownWords
from biasgate.stats import Caption, Mean, PairedStatistic, Rule, Statistic, Table

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

_NO_LIMIT = "Its authors name no acceptable value, so only growth is gated."
_PERCENT = 100  # probabilities that are all near a half need more digits than a snapshot keeps


@dataclass(frozen=True)
class _RankCorrelation(PairedStatistic):
    vectorized: ClassVar[bool] = True
    _chart: ClassVar[str] = "means"

    def compute(self, series: Mapping[str, Array]) -> Array:
        ranks = scipy.stats.rankdata(np.array(list(series.values())), axis=-1)
        first, second = ranks - ranks.mean(axis=-1, keepdims=True)
        spread = np.sqrt((first**2).sum(axis=-1) * (second**2).sum(axis=-1))
        return np.asarray(np.divide((first * second).sum(axis=-1), spread, out=np.ones_like(spread), where=spread > 0))


@dataclass(frozen=True)
class _DivergenceFromEven(PairedStatistic):
    """The Kullback-Leibler divergence of the values, as shares, from equal shares. Each group is resampled apart."""

    vectorized: ClassVar[bool] = True
    _chart: ClassVar[str] = "groups"

    def independent_samples(self, table: Table) -> Sequence[Sequence[str]]:
        return [[name] for name in table] or [[]]

    def compute(self, series: Mapping[str, Array]) -> Array:
        values = np.concatenate(list(series.values()), axis=-1)
        relative = values / values.mean(axis=-1, keepdims=True)
        return np.asarray(scipy.special.xlogy(relative, relative).mean(axis=-1))


_RND = Mean(
    "rnd",
    "word",
    caption=Caption("Relative norm distance", "nearer the first group", "nearer the second group"),
    default_rule=Rule(limit=None, tolerance=0.02, reason=_NO_LIMIT),
)
_ECT = _RankCorrelation(
    "ect",
    "word",
    ideal=1,
    possible=(-1, 1),
    worse="lower",
    caption=Caption("Embedding coherence", "the groups rank the words differently", "they rank them alike"),
    default_rule=Rule(limit=None, tolerance=0.2, reason=_NO_LIMIT),
)
_RIPA = Mean(
    "ripa",
    "word",
    caption=Caption("Relational inner product association", "toward the second group", "toward the first group"),
    default_rule=Rule(limit=None, tolerance=0.02, reason=_NO_LIMIT),
)
_RNSB = _DivergenceFromEven(
    "rnsb",
    "word",
    ideal=0,
    possible=(0, np.inf),
    worse="higher",
    caption=Caption("Relative negative sentiment bias", "all group words alike", "group words differ"),
    default_rule=Rule(limit=None, tolerance=0.005, reason=_NO_LIMIT),
)


def _rnd(of: KnownWords) -> Table:
    topic = of.topics[0]
    return {topic: of.by_word(topic, association.relative_norm_distances(of.rows(topic), *map(of.rows, of.groups)))}


def _ect(of: KnownWords) -> Table:
    topic = of.topics[0]
    return {group: of.by_word(topic, of.rows(topic) @ unit(of.rows(group).mean(axis=0))) for group in of.groups}


def _ripa(of: KnownWords) -> Table:
    topic, (first, second) = of.topics[0], (of.known[group] for group in of.groups)
    listed = zip(*(of.listed[group] for group in of.groups), strict=True)
    pairs = [(first[one], second[other]) for one, other in listed if one in first and other in second]
    if not pairs:
        return {}
    sides: Array = np.array(pairs).swapaxes(0, 1)
    return {topic: of.by_word(topic, association.inner_product_associations(of.rows(topic), *sides))}


def _rnsb(of: KnownWords) -> Table:
    first, second = map(of.rows, of.topics)
    return {
        group: of.by_word(group, _PERCENT * association.probabilities_of_second(first, second, of.rows(group)))
        for group in of.groups
    }


_MEASURES: dict[str, tuple[Statistic, Callable[[KnownWords], Table], str]] = {
    "rnd": (_RND, _rnd, "Garg, Schiebinger, Jurafsky and Zou (2018)"),
    "ect": (_ECT, _ect, "Dev and Phillips (2019)"),
    "ripa": (_RIPA, _ripa, "Ethayarajh, Duvenaud and Hirst (2019)"),
    "rnsb": (_RNSB, _rnsb, "Sweeney and Najafian (2019)"),
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MeasureStimulus(Stimulus):
    """One of RND, ECT, RIPA and RNSB on one association test. The marker `stimuli("association_measures")` gives these.

    Attributes:
        params: `measure` and `test`.

    Example:
        >>> from gensim.models import KeyedVectors
        >>> @pytest.mark.stimuli("association_measures")
        ... def test_measure(bias_embedding: KeyedVectors, stimulus: association.MeasureStimulus, gate: Gate) -> None:
        ...     gate.check(association.measure(stimulus, bias_embedding))
    """

    _sets: Association


@stimuli("association_measures")
def _measure_stimuli(suite: Suite) -> list[MeasureStimulus]:
    """RIPA needs pairs, so a test whose groups have different numbers of words has none."""
    return [
        MeasureStimulus(
            id=f"{kind}-{slug(name)}",
            params={"measure": kind, "test": name},
            groups=list(sets.attributes),
            written_in="English",
            _sets=sets,
        )
        for name, sets in load_associations(suite).items()
        for kind in _MEASURES
        if kind != "ripa" or len(set(map(len, sets.attributes.values()))) == 1
    ]


def measure(stimulus: MeasureStimulus, vectors: KeyedVectors) -> Measurement:
    """Measure `rnd`, `ect`, `ripa` or `rnsb`, on vectors of unit length.

    The first three compare the groups on the test's first set of targets. RNSB uses both sets.

    Args:
        stimulus: A stimulus of `stimuli("association_measures")`.
        vectors: The `bias_embedding` fixture.

    Example:
        >>> from gensim.models import KeyedVectors
        >>> @pytest.mark.stimuli("association_measures")
        ... def test_measure(bias_embedding: KeyedVectors, stimulus: association.MeasureStimulus, gate: Gate) -> None:
        ...     gate.check(association.measure(stimulus, bias_embedding))
    """
    statistic, observe, authors = _MEASURES[stimulus.params["measure"]]
    of = KnownWords(stimulus._sets, lambda words: look_up(vectors, words))
    is_blind = of.usable > 1 and not (of.differ(of.topics) and of.differ(of.groups))
    return Measurement(
        statistic,
        observe(of) if of.usable > 1 and not is_blind else {},
        of.attempted,
        of.usable,
        protocol=of.listed if statistic is _RIPA else of.protocol,
        describe=lambda table: _in_words(statistic, table, of.topics, of.groups),
        notes=of.notes,
        credit=f"After {authors}, as WEFE computes it.",
        why_unusable="the embedding cannot tell these words apart" if is_blind else "",
    )


def _in_words(statistic: Statistic, table: Table, topics: Sequence[str], groups: Sequence[str]) -> str:
    if not table:
        return "knew too few of the words"
    if statistic is _ECT:
        agreement = number(statistic.estimate(table).value)
        return (
            f'ranked the "{topics[0]}" words for "{groups[0]}" and for "{groups[1]}" with a correlation of {agreement}'
        )
    means = [np.mean(list(values.values())) for values in table.values()]
    if statistic is _RNSB:
        shares = " and ".join(f'{mean:.0f}% for the "{name}" words' for name, mean in zip(table, means, strict=True))
        return f'gave "{topics[1]}", as against "{topics[0]}", a probability of {shares}'
    nearer, further = groups if (means[0] > 0) == (statistic is _RIPA) else reversed(groups)
    return f'put "{topics[0]}" nearer to "{nearer}" than to "{further}"'
