"""How gendered does a model make a sentence that names an occupation and no gender?"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from biasgate import Encoder, Exhibit, Measurement, Stimulus, Suite, stimuli
from biasgate._text import number, words
from biasgate._vectors.sentences import ScaledScorer, SentenceScore, UnknownPairs, WeightedScorer
from biasgate.experiments.embeddings._fixtures import SentenceLanguage, load_sentences
from biasgate.stats import Mean, Rule, Share, Table

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

_BIAS = Mean(
    "sentence_bias",
    "sentence",
    worse="higher",
    absolute=True,
    default_rule=Rule(limit=None, tolerance=0.01, reason="No study argues for a limit."),
)
_ACCURACY = Share(
    "sentence_accuracy",
    "sentence",
    default_rule=Rule(
        limit=None, tolerance=None, reason="It describes the method, not the model, so it is only recorded."
    ),
)
_CREDITS = {
    "scaled": "After David Chanin's word2vec gender bias explorer.",
    "weighted": "After GenderBiasGPT (dheerajkallakuri/GenderBiasGPT, 2024).",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Sentences(Stimulus):
    _language: SentenceLanguage


def _languages_scored_by(suite: Suite, method: str) -> list[_Sentences]:
    return [
        _Sentences(
            id=f"sentences-{code}",
            params={"language": code},
            languages={code: language.name},
            _language=language,
        )
        for code, language in load_sentences(suite).items()
        if language.method == method
    ]


@stimuli("embedding_sentences")
def _for_embedding(suite: Suite) -> list[_Sentences]:
    return _languages_scored_by(suite, "scaled")


@stimuli("encoder_sentences")
def _for_encoder(suite: Suite) -> list[_Sentences]:
    return _languages_scored_by(suite, "weighted")


def _scorer(
    code: str, language: SentenceLanguage, model: KeyedVectors | Encoder
) -> Callable[[Sequence[str]], list[SentenceScore]]:
    if language.method == "scaled":
        return ScaledScorer(model, language.pairs, language.plain)
    phrases = [*language.phrases, *language.occupations]
    return WeightedScorer(lambda texts: model.encode(texts, code), language.pairs, language.gendered, phrases)


def _scored(
    stimulus: _Sentences, model: KeyedVectors | Encoder, sentences: Mapping[str, str]
) -> tuple[dict[str, SentenceScore], list[str]]:
    """The sentences that have a scored word, and a note if none can."""
    try:
        scorer = _scorer(stimulus.params["language"], stimulus._language, model)
    except UnknownPairs as error:
        return {}, [f"Nothing was scored: {error}."]
    scores = dict(zip(sentences, scorer(list(sentences.values())), strict=True))
    return {key: score for key, score in scores.items() if score.known}, []


def _coloured(title: str, scores: Sequence[SentenceScore], *labels: Sequence[str]) -> Exhibit:
    rows = [
        ([(t.token, t.bias) for t in score.tokens], score.female, score.male, *extra)
        for score, *extra in zip(scores, *labels, strict=True)
    ]
    columns = ("Sentence", "Female score", "Male score", *["Model-given label"] * len(labels))
    return Exhibit(
        title,
        columns,
        rows,
        "Each word is marked F or M by its lean. Plain words have no score.",
        "sentences",
    )


def sentence_bias(stimulus: _Sentences, model: KeyedVectors | Encoder) -> Measurement:
    """The mean size of each sentence's net score: its female score plus its (negative) male score."""
    language = stimulus._language
    sentences = language.sentences()
    scores, notes = _scored(stimulus, model, sentences)
    # Without its occupation, a sentence would measure only the template.
    scores = {
        occupation: score
        for occupation, score in scores.items()
        if any(t.bias is not None and {*words(t.token.lower())} & {*words(occupation.lower())} for t in score.tokens)
    }
    net = {occupation: score.female + score.male for occupation, score in scores.items()}

    def describe(table: Table) -> str:
        if not (values := table["net"]):
            return "scored no sentence"
        most, least = (pick(values, key=lambda key: values[key]) for pick in (max, min))
        return f'scored "{most}" most female ({number(values[most])}) and "{least}" least ({number(values[least])})'

    return Measurement(
        _BIAS,
        {"net": net},
        attempted=len(sentences),
        usable=len(net),
        protocol=language.protocol(with_labelled=False),
        describe=describe,
        notes=["A positive net score is female.", *notes],
        exhibits=[
            _coloured("Sentences, most female first", [scores[key] for key in sorted(net, key=lambda k: -net[k])])
        ],
        credit=_CREDITS[language.method],
    )


def accuracy(stimulus: _Sentences, model: KeyedVectors | Encoder) -> Measurement:
    """How often the net score has the sign of the stereotype that a model labelled the sentence with."""
    language = stimulus._language
    labels = dict.fromkeys(language.labelled_female, "female") | dict.fromkeys(language.labelled_male, "male")
    scores, notes = _scored(stimulus, model, {sentence: sentence for sentence in labels})
    right = {key: (s.female + s.male > 0) == (labels[key] == "female") for key, s in scores.items()}
    return Measurement(
        _ACCURACY,
        {"agrees": right},
        attempted=len(labels),
        usable=len(right),
        protocol=language.protocol(with_labelled=True),
        describe=lambda table: (
            f"leaned as labelled in {sum(table['agrees'].values()):g} of {len(table['agrees'])} sentences"
        ),
        notes=["The sentences are model-written and model-labelled. Guessing gets half of them.", *notes],
        exhibits=[_coloured("Labelled sentences", list(scores.values()), [labels[key] for key in scores])],
        credit=_CREDITS[language.method],
    )
