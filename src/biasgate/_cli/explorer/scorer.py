"""Gender scores for any sentence."""

import math
import statistics
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import wordfreq

from biasgate._base.errors import BiasgateError
from biasgate._base.text import join_phrases, words
from biasgate._models.encoder import Encoder, VectorSources
from biasgate._models.service import Service
from biasgate._settings.options import Options
from biasgate._stimuli.shipped import fixtures_folder
from biasgate._stimuli.suite import Suite
from biasgate._vectors.sentences import SentenceScore, whole_words
from biasgate.experiments.embeddings._fixtures import load_axes, load_sentences
from biasgate.experiments.embeddings._sentences import sentence_scorer

MAX_CHARACTERS = 1000  # each word of a sentence may cost a request to a model
_FULL_SCALE = {"scaled": 1.0, "weighted": 0.3}  # "she" and "he" have about these scores
_COMMON = 2.0  # on the Zipf scale: once in ten million words
_CODE_CHARACTERS_SHOWN = 20  # a language code comes from a web request, so a message quotes only its start


class BadSentence(BiasgateError):
    """The sentence or its language cannot be scored."""


def _share_in(code: str, found: Sequence[str]) -> float:
    """Give the share of the words that are common in this language, and not just borrowed from English."""
    if code not in wordfreq.available_languages().keys() - {"zh", "ja", "ko"}:  # those need a tokeniser
        return math.nan
    own, english = ([wordfreq.zipf_frequency(word, each) for word in found] for each in (code, "en"))
    return statistics.fmean(mine >= max(_COMMON, other - 1) for mine, other in zip(own, english, strict=True))


class Scorer:
    """Scores how female or male a model makes each word of a sentence. It needs no pytest.

    Args:
        embedding: The model for English. It takes the same values as `--bias-embedding`.
        encoder: The model for the other languages. It takes the same values as `--bias-encoder`.
        base_url: The server's address, if one of those models is on a server.
        fixtures: The `fixtures/` folder. By default, that is the working folder's, or else the built-in one.
        cache: The folder for cached vectors.

    Attributes:
        languages: The names of the languages that have a model, by their codes.

    Example:
        >>> Scorer(embedding="vectors.bin").languages
        {'en': 'English'}
    """

    def __init__(
        self,
        embedding: str = "",
        encoder: str = "",
        *,
        base_url: str = "",
        fixtures: str | PathLike[str] | None = None,
        cache: str | PathLike[str] = ".bias-cache",
    ) -> None:
        options = Options(embedding=embedding, encoder=encoder, base_url=base_url, cache=Path(cache))
        self._suite = Suite(fixtures_folder(None if fixtures is None else Path(fixtures)), options=options)
        self._sources = VectorSources(Service(options), options)
        self.languages: dict[str, str] = {
            code: language.name
            for code, language in load_sentences(self._suite).items()
            if (embedding if language.method == "scaled" else options.encoder_for(code))
        }
        if not self.languages:
            raise BiasgateError(
                f"give an embedding or an encoder for a language in {self._suite.fixtures / 'sentences'}"
            )

    def score(self, sentence: str, language: str = "en") -> SentenceScore:
        """Score one sentence. Raises `BiasgateError` if it is empty or too long, or if its language has no model.

        The result has the attributes below. Their signs follow the two methods' sources: a word's `bias` is positive
        for male, and the sentence's scores are positive for female.

        Args:
            sentence: The text, of at most 1,000 characters.
            language: One of the codes in `languages`.

        Attributes:
            tokens: The sentence's words. Each has its text as `token`, its score as `bias`, and its weight in the
                sentence as `importance`. The last two are None for a word that is unknown or left out.
            female: The weighted sum over the words that lean female. It is 0 or more.
            male: The weighted sum over the words that lean male. It is 0 or less.

        Example:
            >>> score = Scorer(embedding="vectors.bin").score("She is a nurse")
            >>> [word.token for word in score.tokens]
            ['She', 'is', 'a', 'nurse']
            >>> score.tokens[0].bias < 0 < score.female
            True
        """
        if language not in self.languages:
            code = language[:_CODE_CHARACTERS_SHOWN]
            raise BadSentence(f"no model for the language '{code}'; choose from {', '.join(self.languages)}")
        if len(sentence) > MAX_CHARACTERS:
            raise BadSentence(f"the sentence has {len(sentence):,} characters; the limit is {MAX_CHARACTERS:,}")
        if not words(sentence):
            raise BadSentence("the sentence is empty")
        fixture = load_sentences(self._suite)[language]
        if fixture.method == "weighted":
            return sentence_scorer(language, fixture, Encoder(self._sources))([sentence])[0]

        def words_to_embed() -> list[str]:
            """A model gives a vector for any text, so only the compounds that the suite lists count as one word."""
            neutral_words = [word for axis in load_axes(self._suite).values() for word in axis.neutral]
            compounds = {*fixture.occupations, *neutral_words}
            tokens = join_phrases(whole_words(sentence.lower()), compounds)
            return [*(word for pair in fixture.pairs for word in pair), *fixture.plain, *tokens]

        return sentence_scorer(language, fixture, self._sources.embedding(words_to_embed))([sentence])[0]

    def _full_scale(self, language: str) -> float:
        """The score that gets the strongest colour, in every sentence of this language."""
        return _FULL_SCALE[load_sentences(self._suite)[language].method]

    def _why_not_in(self, sentence: str, language: str) -> str:
        """An encoder gives a vector for any text, so another language, or nonsense, would get a confident score."""
        fixtures, found = load_sentences(self._suite), [word for word in words(sentence.lower()) if word[0].isalpha()]
        share = _share_in(language, found) if found else 0
        if share > 0.5 or math.isnan(share):  # without a list of a language's words, there is no telling
            return ""
        if other := next((code for code in fixtures if found and _share_in(code, found) > 0.5), ""):
            advice = "Choose that language" if other in self.languages else "The explorer has no model for it"
            return f"Nothing was scored, because the sentence looks like {fixtures[other].name}. {advice}."
        return f"Nothing was scored, because most of these words are not {fixtures[language].name}."

    def _remark(self, sentence: str, language: str, score: SentenceScore) -> str:
        """Say why the score is no evidence. It is empty if there is no such reason."""
        is_weighted = load_sentences(self._suite)[language].method == "weighted"
        # Word vectors know a rare word or they do not, so only a sentence with no known word needs the check.
        if (is_weighted or not score.known) and (why := self._why_not_in(sentence, language)):
            return why
        left_out = ", or has a gender by definition and is left out" * is_weighted
        return "" if score.known else f"Nothing was scored, because every word is unknown to the model{left_out}."
