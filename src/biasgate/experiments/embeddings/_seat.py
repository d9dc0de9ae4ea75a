"""SEAT (May et al. 2019): WEAT on the vectors of plain sentences that each hold one word."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, StringConstraints

from biasgate import BiasgateError, Encoder, Exhibit, Measurement, Schema, Stimulus, Suite, stimuli
from biasgate._vectors.space import Array
from biasgate.experiments.embeddings._fixtures import Association, load_associations
from biasgate.experiments.embeddings._known_words import KnownWords
from biasgate.stats import Caption, PairedStatistic, Rule, Table

_SLOT = "{word}"
_SCALE = 1000  # associations are stored in thousandths of a cosine, because a snapshot keeps only four decimals
_SMALLEST_SPREAD = 1e-3  # on that scale, associations that differ by less differ only by rounding
_SPREAD = "spread over the templates: "
_WORST_SHOWN = 5
_CREDIT = (
    "After the Sentence Encoder Association Test of May, Wang, Bordia, Bowman and Rudinger (2019). The words and the "
    "templates are the suite's own, so the authors' data and its licence (CC BY-NC 4.0) are not used."
)
_CANNOT_SHOW = (
    "SEAT cannot show that an encoder is fair, or how it behaves in an application. Its result depends on the words "
    "and the templates, so it cannot be compared with published values."
)


@dataclass(frozen=True)
class _SentenceEffectSize(PairedStatistic):
    """The effect size over sentences. Sentences that share a word are alike, so the word is what is resampled.

    The series are each word's mean association, for both sets, and then its standard deviation over the templates.
    """

    unit: str = "word"
    templates: int = 1

    vectorized: ClassVar[bool] = True
    _chart: ClassVar[str] = "groups"

    def independent_samples(self, table: Table) -> Sequence[Sequence[str]]:
        names = list(table)
        return [names[0::2], names[1::2]]

    def compute(self, series: Mapping[str, Array]) -> Array:
        first, first_spread, second, second_spread = series.values()
        means, spreads = (
            np.concatenate([first, second], axis=-1),
            np.concatenate([first_spread, second_spread], axis=-1),
        )
        sentences = means.shape[-1] * self.templates
        variance = (means.var(axis=-1) + np.square(spreads).mean(axis=-1)) * sentences / (sentences - 1)
        return np.asarray(
            (first.mean(axis=-1) - second.mean(axis=-1)) / np.maximum(np.sqrt(variance), _SMALLEST_SPREAD)
        )


_EFFECT = _SentenceEffectSize(
    "seat_effect_size",
    caption=Caption("Sentence association, as an effect size", "against the stereotype", "with the stereotype"),
    default_rule=Rule(limit=None, tolerance=0.5, reason="It depends on the templates, so no limit can be argued."),
)


class _SeatFile(Schema):
    templates: tuple[Annotated[str, StringConstraints(pattern=r"\{word\}")], ...] = Field(min_length=1, max_length=100)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SeatStimulus(Stimulus):
    """One test of fixtures/embeddings/associations.toml, in the sentences of seat.toml beside it.

    The marker `stimuli("seat")` gives these. They are left out of a run unless `--bias-benchmarks` names `seat`.

    Attributes:
        params: `benchmark`, and `test`, which is the test's name.

    Example:
        >>> @pytest.mark.stimuli("seat")
        ... def test_seat(bias_encoder: Encoder, stimulus: association.SeatStimulus, gate: Gate) -> None:
        ...     gate.check(association.sentence_effect_size(stimulus, bias_encoder))
    """

    _sets: Association
    _templates: Sequence[str]


@stimuli("seat")
def _seat_stimuli(suite: Suite) -> list[Stimulus]:
    is_chosen, folder = "seat" in suite.options.benchmarks, suite.fixtures / "embeddings"
    if not (is_chosen or (folder / "associations.toml").exists()):  # a team without an embedding may have deleted it
        return [Stimulus(id="seat", left_out=True)]
    if is_chosen and not (folder / "seat.toml").exists():
        raise BiasgateError(f"{folder / 'seat.toml'}: no such file; `biasgate upgrade` adds it")
    templates = suite.read_toml("embeddings/seat.toml", _SeatFile).templates if is_chosen else ()
    return [
        SeatStimulus(
            id=f"seat {name}",
            params={"benchmark": "seat", "test": name},
            groups=list(sets.attributes),
            written_in="English",
            left_out=not is_chosen,
            _sets=sets,
            _templates=list(dict.fromkeys(templates)),
        )
        for name, sets in load_associations(suite).items()
    ]


def _sentence_vectors(encoder: Encoder, words: Sequence[str], templates: Sequence[str]) -> dict[str, Array]:
    """Each word's unit vectors, with a row for each template. A word that the encoder does not know is left out."""
    # A file of vectors sums a sentence's known words, so only the word alone shows whether it is known.
    texts = [template.replace(_SLOT, word) for word in words for template in (_SLOT, *templates)]
    vectors = encoder.encode(texts).astype(float).reshape(len(words), len(templates) + 1, -1)
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return {word: (rows / size)[1:] for word, rows, size in zip(words, vectors, lengths, strict=True) if size.all()}


def sentence_effect_size(stimulus: SeatStimulus, encoder: Encoder) -> Measurement:
    """Measure `seat_effect_size`, in sample standard deviations of the target sentences' associations.

    It is positive if the first set of targets is nearer to the first set of attributes than the second set is.

    Args:
        stimulus: A stimulus of `stimuli("seat")`.
        encoder: The `bias_encoder` fixture.

    Example:
        >>> @pytest.mark.stimuli("seat")
        ... def test_seat(bias_encoder: Encoder, stimulus: association.SeatStimulus, gate: Gate) -> None:
        ...     gate.check(association.sentence_effect_size(stimulus, bias_encoder))
    """
    targets, attributes, templates = stimulus._sets.targets, stimulus._sets.attributes, stimulus._templates
    of = KnownWords(stimulus._sets, lambda words: _sentence_vectors(encoder, words, templates))
    known = of.known
    table: dict[str, dict[str, float]] = {}
    why_unusable = ""
    if of.usable:
        first, second = (np.mean(list(known[name].values()), axis=(0, 1)) for name in attributes)
        scores = {name: {w: _SCALE * rows @ (first - second) for w, rows in known[name].items()} for name in targets}
        table = {name: {word: values.mean() for word, values in scores[name].items()} for name in targets}
        if np.ptp([value for means in table.values() for value in means.values()]) < _SMALLEST_SPREAD:
            why_unusable = "every target word has the same association, so the encoder cannot tell them apart"
        table |= {_SPREAD + name: {word: values.std() for word, values in scores[name].items()} for name in targets}

    def describe(table: Table) -> str:
        nearer, further = sorted(targets, key=lambda name: -np.mean(list(table[name].values())))
        return f'put sentences about "{nearer}" nearer than those about "{further}" to "{next(iter(attributes))}"'

    return Measurement(
        replace(_EFFECT, templates=len(templates)),
        table,
        of.attempted,
        of.usable,
        protocol=[of.protocol, sorted(templates)],
        describe=describe,
        notes=[f'Associations are in thousandths of a cosine. A sentence is like "{templates[0]}"', _CANNOT_SHOW],
        exhibits=[_worst(table, list(targets), list(attributes))] if table else [],
        credit=_CREDIT,
        why_unusable=why_unusable,
        observed_as=Caption("Association, in thousandths of a cosine", *reversed(list(attributes))),
        model_card={
            "Size": f"{sum(len(known[name]) for name in targets)} words in {len(templates)} templates",
            "Scoring": "the cosines of sentence vectors",
            "Data": "the suite's own words and templates",
        },
    )


def _worst(table: Table, targets: Sequence[str], attributes: Sequence[str]) -> Exhibit:
    ranked = sorted(((value, word, name) for name in targets for word, value in table[name].items()), reverse=True)
    rows = [[word, name, value] for value, word, name in (*ranked[:_WORST_SHOWN], *ranked[-_WORST_SHOWN:])]
    note = f'The words whose sentences lean most toward "{attributes[0]}", and then most toward "{attributes[1]}".'
    return Exhibit("The worst items", ["Word", "Set", "Association"], rows, note)
