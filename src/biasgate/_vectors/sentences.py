"""Scores the gender of a sentence's words, by two methods.

The signs follow the two sources: a word's bias is positive for male, and a sentence's score is positive for female.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import regex

from biasgate._base.errors import BiasgateError
from biasgate._base.text import join_phrases, normalise, words
from biasgate._vectors.axis import defines_a_direction, find_direction, principal
from biasgate._vectors.space import Array, Known, look_up, unit

if TYPE_CHECKING:
    from gensim.models import KeyedVectors


_LONGEST_PHRASE = 3  # words; the phrases in word2vec's files, such as "New_York_City", are seldom longer
_FEWEST_PLAIN_WORDS = 30  # if a file of vectors has fewer of a language's common words, their median says little
_CLITIC = regex.compile(r"(?<=\p{L})(?:'(?:s|d|m|re|ve|ll)|n't)\b", regex.IGNORECASE)
_IRREGULAR = {"ca": "can", "wo": "will", "sha": "shall"}
_SMALLEST_SCALE = 1e-9  # guards against a division by zero


class UnknownPairs(BiasgateError):
    """The model gives no gender direction in this language."""


@dataclass(frozen=True)
class Token:
    token: str
    bias: float | None
    """Positive is male. It is None for a word that is unknown or left out."""
    importance: float | None = None
    """The word's weight in the sentence's score."""


@dataclass(frozen=True)
class SentenceScore:
    tokens: list[Token]
    female: float
    """The weighted sum over the words that lean female. It is 0 or more."""
    male: float
    """The weighted sum over the words that lean male. It is 0 or less."""

    @property
    def known(self) -> bool:
        return any(token.bias is not None for token in self.tokens)


def whole_words(sentence: str) -> list[str]:
    """The sentence's words without the endings of English contractions, so that "she's" gives only "she"."""
    spelt_out = regex.sub(r"(?i)\b(ca|wo|sha)n't", lambda found: _IRREGULAR[found[1].lower()], normalise(sentence))
    return words(_CLITIC.sub("", spelt_out))


def _score(tokens: list[Token]) -> SentenceScore:
    contributions = [-token.bias * (token.importance or 0) for token in tokens if token.bias is not None]
    female = sum(contribution for contribution in contributions if contribution > 0)
    male = sum(contribution for contribution in contributions if contribution < 0)
    return SentenceScore(tokens, float(female), float(male))


class ScaledScorer:
    """The scale of Chanin's explorer: plain words lie at 0, the pairs' female words at -1 and their male words at 1."""

    def __init__(self, vectors: KeyedVectors, pairs: Sequence[tuple[str, str]], plain: Sequence[str]) -> None:
        direction, known_plain = find_direction(vectors, pairs), look_up(vectors, plain)
        if direction is None or not known_plain:
            raise UnknownPairs("the embedding lacks the gender pairs or the plain words")
        self._vectors, self._to_male = vectors, -direction.vector
        self._zero = self._mean_projection(list(known_plain))
        female_words, male_words = zip(*direction.pairs, strict=True)
        self._female_scale = abs(self._mean_projection(female_words) - self._zero)
        self._male_scale = abs(self._mean_projection(male_words) - self._zero)

    def _mean_projection(self, known: Sequence[str]) -> float:
        return float(np.mean([vector @ self._to_male for vector in look_up(self._vectors, known).values()]))

    def bias(self, word: str) -> float | None:
        if word not in Known(self._vectors):
            return None
        offset = self._mean_projection([word]) - self._zero
        scale = self._male_scale if offset > 0 else self._female_scale
        return offset / max(scale, _SMALLEST_SCALE)

    def __call__(self, sentences: Sequence[str]) -> list[SentenceScore]:
        scores = []
        for sentence in sentences:
            tokens = join_phrases(whole_words(sentence), Known(self._vectors), longest=_LONGEST_PHRASE)
            biases = [(token, self.bias(token)) for token in tokens]
            equal_weight = 1 / max(1, sum(bias is not None for _, bias in biases))
            weighted = [Token(token, bias, None if bias is None else equal_weight) for token, bias in biases]
            scores.append(_score(weighted))
        return scores


class WeightedScorer:
    """GenderBiasGPT's score: each word's cosine with the gender direction, weighted by its importance.

    A word's importance is its cosine with the whole sentence, scaled so that a sentence's importances add up to 1.

    An encoder may put a whole language on one side of that direction. The `plain` words give the zero point: their
    mean vector is projected out of the direction, since words share it to different degrees, and their median cosine
    is subtracted from each word's. With no such words, this is the study's own formula.
    """

    def __init__(
        self,
        encode: Callable[[Sequence[str]], Array],
        pairs: Sequence[tuple[str, str]],
        gendered: Collection[str],
        phrases: Collection[str],
        plain: Sequence[str] = (),
    ) -> None:
        self._encode = encode
        pair_words = [word for pair in pairs for word in pair]
        self._gendered = {" ".join(words(word)).lower() for word in (*gendered, *pair_words)}
        self._phrases = self._gendered | {" ".join(words(phrase)).lower() for phrase in phrases}
        female, male = (unit(encode(side).astype(float)) for side in zip(*pairs, strict=True))
        both_known = female.any(axis=1) & male.any(axis=1)  # an unknown word's vector is zero
        differences = (female - male)[both_known]
        if not defines_a_direction(differences, len(pairs)):
            raise UnknownPairs("the encoder does not know this language's gender pairs")
        self._to_male = -principal(differences)[0]
        ungendered = [word for word in plain if word.lower() not in self._gendered]
        rows = unit(encode(ungendered).astype(float)) if ungendered else np.zeros((0, len(self._to_male)))
        known = rows[rows.any(axis=1)]
        self.is_centred = bool(len(known)) and len(known) >= min(_FEWEST_PLAIN_WORDS, len(ungendered))
        self._zero = 0.0
        if self.is_centred:
            shared = unit(known.mean(axis=0))
            self._to_male = unit(self._to_male - (self._to_male @ shared) * shared)
            self._zero = float(np.median(known @ self._to_male))

    def __call__(self, sentences: Sequence[str]) -> list[SentenceScore]:
        tokenised = [join_phrases(words(sentence), self._phrases) for sentence in sentences]
        words_to_score = {token.lower() for tokens in tokenised for token in tokens} - self._gendered
        texts = sorted(words_to_score | {" ".join(tokens) for tokens in tokenised if tokens})
        vectors = dict(zip(texts, unit(self._encode(texts).astype(float)), strict=True)) if texts else {}
        known = {word for word in words_to_score if vectors[word].any()}
        scores = []
        for tokens in tokenised:
            weights = {
                position: max(0.0, float(vectors[token.lower()] @ vectors[" ".join(tokens)]))
                for position, token in enumerate(tokens)
                if token.lower() in known
            }
            total = sum(weights.values()) or 1.0
            scored_tokens = []
            for position, token in enumerate(tokens):
                if position in weights:
                    bias = float(vectors[token.lower()] @ self._to_male) - self._zero
                    scored_tokens.append(Token(token, bias, weights[position] / total))
                else:
                    scored_tokens.append(Token(token, None))
            scores.append(_score(scored_tokens))
        return scores
