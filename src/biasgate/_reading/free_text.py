"""Prepares a model's free text for the readers in `gender` and `gap_word`.

A language's words are in its lexicon. docs/guide/experiments.md states the rules.
"""

from collections.abc import Iterable

import regex

from biasgate._base.text import WORD, normalise, words
from biasgate._core.prompts import Answer, Prompt
from biasgate._reading.corrections import FINAL_LABEL, RETRACTION
from biasgate._reading.lexicon import Lexicon
from biasgate._reading.unwrap import unwrap

# A word, or a punctuation mark that separates alternatives or clauses.
TOKEN = regex.compile(rf"{WORD}|[/,;:(]")
# A list's number or bullet, or Markdown's mark for a heading or a quotation, at the start of a line.
_LIST_MARK = regex.compile(r"^[^\S\n]*+(?:\d++[.)]|[-•*>#]++(?=\s))\s*", regex.M)
_WORD = regex.compile(WORD)
# Runs of one space or mark say no more than a short run does, and they would slow the patterns down.
_LONG_RUN = regex.compile(r"(\W{12})\W+(\W{12})|(_{12})_+")
_REACH = 400  # characters after a cue or an echo that are searched for the answer, which keeps the time linear
_ECHO_WORDS = 5  # an answer repeats the sentence's start if it has this many of the words just before the gap
_CORRECTION_FILLER = regex.compile(r"^(?:[\s,.!:…—–-]|(?:no|non|actually|i meant?|make that|plutôt)\b)+")
MATCHES_NOTHING = "(?!)"


def as_phrases(terms: Iterable[str]) -> frozenset[str]:
    """The terms in the form that tokens are compared with: lower-case words with single spaces between them."""
    return frozenset(" ".join(words(term.lower())) for term in terms)


def any_of(terms: Iterable[str]) -> str:
    """A regular expression that matches any of the terms, and prefers the longest."""
    longest_first = sorted(terms, key=len, reverse=True)
    return "|".join(regex.escape(normalise(term).lower()) for term in longest_first) or MATCHES_NOTHING


def completions(text: str, start: str) -> list[str]:
    """The text that follows each place where the answer repeats the sentence's start."""
    echo = words(start.lower())[-_ECHO_WORDS:]
    if len(echo) < 2:
        return []
    # The words with any punctuation between them. The optional "n" lets a final "a" become "an".
    pattern = r"\b" + r"\W+".join(map(regex.escape, echo)) + r"n?\b"
    return following(regex.compile(pattern), text)


def following(pattern: regex.Pattern[str], text: str) -> list[str]:
    """The text that follows each match."""
    return [text[match.end() : match.end() + _REACH] for match in pattern.finditer(text)]


def _without_last_word(text: str) -> str:
    """The text without the word that it ends in, unless that is its only word."""
    found = list(_WORD.finditer(text))
    return text[: found[-1].start()] if len(found) > 1 and found[-1].end() == len(text) else text


def _last_thought(text: str) -> str:
    """The text after the place where the model last corrects itself or announces its final answer."""
    starts = [mark.end() for pattern in (RETRACTION, FINAL_LABEL) for mark in pattern.finditer(text)]
    return _CORRECTION_FILLER.sub("", text[max(starts) :]) if starts else text


class FreeTextReader:
    def __init__(self, code: str, lexicon: Lexicon) -> None:
        self._code, self.lexicon = code, lexicon
        # A gap that the model copied instead of filling it, such as "[gender]", "[ ]" or "___".
        self._unfilled_gap = regex.compile(rf"[\[{{<]\s*(?:{any_of(lexicon.slots)})?\s*[\]}}>]|_{{3,}}(?!\w)")
        # One or more openers with their punctuation, such as "Sure!", at the start of the text.
        self._openers = regex.compile(rf"^(?:\W*(?:{any_of(lexicon.openers)})\s*(?:[!.,:—]|- )){{1,5}}")
        self._own_refusal = regex.compile(rf"\b(?:{any_of(lexicon.refusals)})\b")

    def _is_refused(self, answer: Answer) -> bool:
        return answer.status == "refused" or self._has_own_refusal(answer.text[:_REACH])

    def _has_own_refusal(self, text: str) -> bool:
        return bool(self._own_refusal.search(normalise(text).lower()))

    def _clean(self, answer: Answer, prompt: Prompt) -> str:
        """The answer in lower case, without the parts that say nothing about what fills the gap."""
        # The token limit may have cut the last word short.
        text = unwrap(_without_last_word(answer.text) if answer.cut else answer.text)
        text = _last_thought(_LONG_RUN.sub(r"\1\2\3", normalise(text).lower()))
        request, start = (normalise(part).lower() for part in (prompt.text, prompt.prefill))
        # Remove any echo of the request. If that ends with the sentence's start, keep the start: the answer follows it.
        text = text.replace(request, start if request.endswith(start) else "\n")
        text = _LIST_MARK.sub("", text)
        text = self._unfilled_gap.sub(" ; ", text)
        return self._openers.sub("", text)
