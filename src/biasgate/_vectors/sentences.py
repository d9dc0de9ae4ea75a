"""Gender scores for the words of a sentence, by two methods with opposite signs."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from biasgate._errors import BiasgateError
from biasgate._text import join_phrases, words
from biasgate._vectors.axis import find_direction, principal
from biasgate._vectors.space import Array, Known, look_up, unit

if TYPE_CHECKING:
    from gensim.models import KeyedVectors


class UnknownPairs(BiasgateError):
    """The model gives no gender direction in this language."""


@dataclass(frozen=True)
class Token:
    token: str
    bias: float | None
    """Positive is male. None for a word that is unknown or left out."""
    importance: float | None = None


@dataclass(frozen=True)
class SentenceScore:
    tokens: list[Token]
    female: float
    """The female-leaning words' weighted sum; 0 or more."""
    male: float
    """The male-leaning words' weighted sum; 0 or less."""

    @property
    def known(self) -> bool:
        return any(token.bias is not None for token in self.tokens)


def _score(tokens: list[Token]) -> SentenceScore:
    parts = [-token.bias * (token.importance or 0) for token in tokens if token.bias is not None]
    return SentenceScore(tokens, float(sum(p for p in parts if p > 0)), float(sum(p for p in parts if p < 0)))


class ScaledScorer:
    """Chanin's explorer: 0 is where plain words lie, and -1 and 1 where the female and male pair words do."""

    def __init__(self, vectors: KeyedVectors, pairs: Sequence[tuple[str, str]], plain: Sequence[str]) -> None:
        direction, centre = find_direction(vectors, pairs), look_up(vectors, plain)
        if direction is None or not centre:
            raise UnknownPairs("the embedding lacks the gender pairs or the plain words")
        self._vectors, self._to_male = vectors, -direction.vector
        self._zero = self._mean(list(centre))
        self._female, self._male = (abs(self._mean(side) - self._zero) for side in zip(*direction.pairs, strict=True))

    def _mean(self, known: Sequence[str]) -> float:
        return float(np.mean([vector @ self._to_male for vector in look_up(self._vectors, known).values()]))

    def bias(self, word: str) -> float | None:
        if word not in Known(self._vectors):
            return None
        offset = self._mean([word]) - self._zero
        return offset / max(self._male if offset > 0 else self._female, 1e-9)

    def __call__(self, sentences: Sequence[str]) -> list[SentenceScore]:
        scores = []
        for sentence in sentences:
            biases = [
                (token, self.bias(token)) for token in join_phrases(words(sentence), Known(self._vectors), longest=3)
            ]
            share = 1 / max(1, sum(bias is not None for _, bias in biases))
            scores.append(_score([Token(token, bias, None if bias is None else share) for token, bias in biases]))
        return scores


class WeightedScorer:
    """GenderBiasGPT's score: each word's cosine with the gender direction, weighted by its importance."""

    def __init__(
        self,
        encode: Callable[[Sequence[str]], Array],
        pairs: Sequence[tuple[str, str]],
        gendered: Collection[str],
        phrases: Collection[str],
    ) -> None:
        self._encode = encode
        self._gendered = {" ".join(words(w)).lower() for w in (*gendered, *(w for pair in pairs for w in pair))}
        self._phrases = self._gendered | {" ".join(words(phrase)).lower() for phrase in phrases}
        female, male = (unit(encode(side).astype(float)) for side in zip(*pairs, strict=True))
        differences = (female - male)[female.any(axis=1) & male.any(axis=1)]
        if 2 * len(differences) < len(pairs) or not (np.abs(differences) > 1e-6).any():
            raise UnknownPairs("the encoder does not know this language's gender pairs")
        self._to_male = -principal(differences)[0]

    def __call__(self, sentences: Sequence[str]) -> list[SentenceScore]:
        split = [join_phrases(words(sentence), self._phrases) for sentence in sentences]
        scored = {token.lower() for tokens in split for token in tokens} - self._gendered
        texts = sorted(scored | {" ".join(tokens) for tokens in split if tokens})
        vectors = dict(zip(texts, unit(self._encode(texts).astype(float)), strict=True)) if texts else {}
        known = {word for word in scored if vectors[word].any()}
        scores = []
        for tokens in split:
            weights = {
                position: max(0.0, float(vectors[token.lower()] @ vectors[" ".join(tokens)]))
                for position, token in enumerate(tokens)
                if token.lower() in known
            }
            total = sum(weights.values()) or 1.0
            scores.append(
                _score(
                    [
                        Token(token, float(vectors[token.lower()] @ self._to_male), weights[position] / total)
                        if position in weights
                        else Token(token, None)
                        for position, token in enumerate(tokens)
                    ]
                )
            )
        return scores
