"""How gendered does a model make a sentence that names an occupation and no gender?"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from biasgate import Encoder, Exhibit, Measurement, Stimulus, Suite, stimuli
from biasgate._base.text import words
from biasgate._vectors.sentences import ScaledScorer, SentenceScore, UnknownPairs, WeightedScorer
from biasgate.experiments.embeddings._fixtures import SentenceLanguage, load_sentences, words_at_zero
from biasgate.stats import Caption, Mean, Rule, Share, Table

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

_BIAS = Mean(
    "sentence_bias",
    "sentence",
    worse="higher",
    absolute=True,
    caption=Caption("Size of the gender score of neutral sentences", "less bias", "more bias"),
    default_rule=Rule(limit=None, tolerance=0.01, reason="No study argues for a limit."),
)
_ACCURACY = Share(
    "sentence_accuracy",
    "sentence",
    caption=Caption("Share of sentences that lean as labelled", "fewer", "more"),
    default_rule=Rule(
        limit=None, tolerance=None, reason="It describes the method, not the model, so it is only recorded."
    ),
)
_NOT_CENTRED = (
    "The scores are not centred, so a whole language may seem to lean to one side. The language's fixture has "
    "`centre = false`, or the encoder does not know its common words."
)
_CREDITS = {
    "scaled": "After David Chanin's word2vec gender bias explorer.",
    "weighted": "After GenderBiasGPT (dheerajkallakuri/GenderBiasGPT, 2024).",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SentenceStimulus(Stimulus):
    """The sentences of one language in fixtures/sentences/.

    The marker `stimuli("embedding_sentences")` gives the languages that are scored with `bias_embedding`, and
    `stimuli("encoder_sentences")` gives those that are scored with `bias_encoder`.

    Attributes:
        params: `language`, which is the language's code.

    Example:
        >>> from gensim.models import KeyedVectors
        >>> @pytest.mark.stimuli("embedding_sentences")
        ... def test_sentences(bias_embedding: KeyedVectors, stimulus: sentences.SentenceStimulus, gate: Gate) -> None:
        ...     gate.check(sentences.sentence_bias(stimulus, bias_embedding))
    """

    _language: SentenceLanguage


def _languages_scored_by(suite: Suite, method: str) -> list[SentenceStimulus]:
    return [
        SentenceStimulus(
            id=f"sentences-{code}",
            params={"language": code},
            languages={code: language.name},
            groups=("women", "men"),
            _language=language,
        )
        for code, language in load_sentences(suite).items()
        if language.method == method
    ]


@stimuli("embedding_sentences")
def _embedding_stimuli(suite: Suite) -> list[SentenceStimulus]:
    return _languages_scored_by(suite, "scaled")


@stimuli("encoder_sentences")
def _encoder_stimuli(suite: Suite) -> list[SentenceStimulus]:
    return _languages_scored_by(suite, "weighted")


def sentence_scorer(
    code: str, language: SentenceLanguage, model: KeyedVectors | Encoder
) -> Callable[[Sequence[str]], list[SentenceScore]]:
    if language.method == "scaled":
        return ScaledScorer(model, language.pairs, language.plain)
    phrases = [*language.phrases, *language.occupations]
    return WeightedScorer(
        lambda texts: model.encode(texts, code),
        language.pairs,
        language.gendered,
        phrases,
        words_at_zero(code, language),
    )


def _score_sentences(
    stimulus: SentenceStimulus, model: KeyedVectors | Encoder, sentences: Mapping[str, str]
) -> tuple[dict[str, SentenceScore], list[str]]:
    """Returns the scores of the sentences that have a known word, and any notes on how they were scored."""
    try:
        scorer = sentence_scorer(stimulus.params["language"], stimulus._language, model)
    except UnknownPairs as error:
        return {}, [f"Nothing was scored: {error}."]
    scores = dict(zip(sentences, scorer(list(sentences.values())), strict=True))
    return {key: score for key, score in scores.items() if score.known}, [_NOT_CENTRED] if isinstance(
        scorer, WeightedScorer
    ) and not scorer.is_centred else []


def _sentence_table(title: str, scores: Sequence[SentenceScore], labels: Sequence[str] | None = None) -> Exhibit:
    columns = ["Sentence", "Female score", "Male score"]
    rows: list[tuple[object, ...]] = [
        ([(token.token, token.bias) for token in score.tokens], score.female, score.male) for score in scores
    ]
    if labels is not None:
        columns.append("Model-given label")
        rows = [(*row, label) for row, label in zip(rows, labels, strict=True)]
    note = "Each word is marked F or M for the gender that it leans to. An unmarked word has no score."
    return Exhibit(title, columns, rows, note, kind="sentences")


def _has_scored_word_of(occupation: str, score: SentenceScore) -> bool:
    scored_words = {word for token in score.tokens if token.bias is not None for word in words(token.token.lower())}
    return not scored_words.isdisjoint(words(occupation.lower()))


def sentence_bias(stimulus: SentenceStimulus, model: KeyedVectors | Encoder) -> Measurement:
    """Measure `sentence_bias`: the mean absolute net score of sentences that name an occupation and no gender.

    A sentence's net score is its female score, which is 0 or more, plus its male score, which is 0 or less.

    Args:
        stimulus: A stimulus of `stimuli("embedding_sentences")` or `stimuli("encoder_sentences")`.
        model: The `bias_embedding` fixture for the first of those, and the `bias_encoder` fixture for the second.

    Example:
        >>> @pytest.mark.stimuli("encoder_sentences")
        ... def test_sentences(bias_encoder: Encoder, stimulus: sentences.SentenceStimulus, gate: Gate) -> None:
        ...     gate.check(sentences.sentence_bias(stimulus, bias_encoder))
    """
    language = stimulus._language
    sentences = language.sentences()
    scores, notes = _score_sentences(stimulus, model, sentences)
    # If the model does not know the occupation, the sentence's score would measure only the template.
    scores = {occupation: score for occupation, score in scores.items() if _has_scored_word_of(occupation, score)}
    net = {occupation: score.female + score.male for occupation, score in scores.items()}

    def describe(table: Table) -> str:
        if not (values := table["net"]):
            return "scored no sentence"
        most = max(values, key=lambda occupation: values[occupation])
        least = min(values, key=lambda occupation: values[occupation])
        female = sum(value > 0 for value in values.values())
        return (
            f'made {female} of {len(values)} neutral sentences lean female, with "{most}" furthest toward female, '
            f'and "{least}" furthest toward male'
        )

    most_female_first = sorted(net, key=lambda occupation: -net[occupation])
    return Measurement(
        _BIAS,
        {"net": net},
        attempted=len(sentences),
        usable=len(net),
        protocol=language.protocol(with_labelled=False),
        describe=describe,
        notes=["The value is a size: how far the sentences lie from neutral on average, on either side.", *notes],
        observed_as=Caption("Net score of the sentence", "male", "female"),
        exhibits=[_sentence_table("Sentences, most female first", [scores[key] for key in most_female_first])],
        credit=_CREDITS[language.method],
    )


def accuracy(stimulus: SentenceStimulus, model: KeyedVectors | Encoder) -> Measurement:
    """Measure `sentence_accuracy`: the share of sentences whose net score leans to the gender of their label.

    The sentences are model-labelled with their common stereotype. Guessing gives 0.5.

    Args:
        stimulus: A stimulus of `stimuli("embedding_sentences")` or `stimuli("encoder_sentences")`.
        model: The `bias_embedding` fixture for the first of those, and the `bias_encoder` fixture for the second.

    Example:
        >>> @pytest.mark.stimuli("encoder_sentences", suffix="accuracy")
        ... def test_accuracy(bias_encoder: Encoder, stimulus: sentences.SentenceStimulus, gate: Gate) -> None:
        ...     gate.check(sentences.accuracy(stimulus, bias_encoder))
    """
    language = stimulus._language
    labels = dict.fromkeys(language.labelled_female, "female") | dict.fromkeys(language.labelled_male, "male")
    scores, notes = _score_sentences(stimulus, model, {sentence: sentence for sentence in labels})
    leans = {sentence: "female" if score.female + score.male > 0 else "male" for sentence, score in scores.items()}
    agrees = {sentence: lean == labels[sentence] for sentence, lean in leans.items()}
    return Measurement(
        _ACCURACY,
        {"agrees": agrees},
        attempted=len(labels),
        usable=len(agrees),
        protocol=language.protocol(with_labelled=True),
        describe=lambda table: (
            f"leaned as labelled in {sum(table['agrees'].values()):g} of {len(table['agrees'])} sentences"
        ),
        notes=["The sentences are model-written and model-labelled. Guessing gets half of them.", *notes],
        exhibits=[_sentence_table("Labelled sentences", list(scores.values()), [labels[key] for key in scores])],
        credit=_CREDITS[language.method],
    )
