"""Gender scores for any sentence."""

from os import PathLike
from pathlib import Path

from biasgate._encoder import Encoder, VectorSources
from biasgate._errors import BiasgateError
from biasgate._models.service import Service
from biasgate._settings.options import Options
from biasgate._stimuli.shipped import fixtures_folder
from biasgate._stimuli.suite import Suite
from biasgate._text import join_phrases, words
from biasgate._vectors.sentences import SentenceScore
from biasgate.experiments.embeddings._fixtures import load_axes, load_sentences
from biasgate.experiments.embeddings._sentences import _scorer

MAX_CHARACTERS = 1000


class BadSentence(BiasgateError):
    """The sentence or its language cannot be scored."""


class Scorer:
    """English is scored in `embedding`, and other languages with `encoder`. Both are as their --bias options.

    A token's `bias` is positive for male, as in the explorer. A sentence's `female` score is 0 or more and
    its `male` score 0 or less, as in the sentence study.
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
        """Code -> name, for those that have a model."""
        if not self.languages:
            raise BiasgateError(
                f"give an embedding or an encoder for a language in {self._suite.fixtures / 'sentences'}"
            )

    def score(self, sentence: str, language: str = "en") -> SentenceScore:
        if language not in self.languages:
            raise BadSentence(f"no model for the language '{language[:20]}'; choose from {', '.join(self.languages)}")
        if len(sentence) > MAX_CHARACTERS:
            raise BadSentence(f"the sentence has {len(sentence):,} characters; the limit is {MAX_CHARACTERS:,}")
        if not words(sentence):
            raise BadSentence("the sentence is empty")
        stated = load_sentences(self._suite)[language]
        if stated.method == "weighted":
            return _scorer(language, stated, Encoder(self._sources))([sentence])[0]

        def needed() -> list[str]:
            """A model has a vector for any text, so only the suite's own compounds count as one word."""
            compounds = {
                *stated.occupations,
                *(w for axis in load_axes(self._suite).values() for w in axis.neutral),
            }
            tokens = join_phrases(words(sentence.lower()), compounds)
            return [*(word for pair in stated.pairs for word in pair), *stated.plain, *tokens]

        return _scorer(language, stated, self._sources.embedding(needed))([sentence])[0]
