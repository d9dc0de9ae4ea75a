"""Prepares a model's free text for the readers in `gender` and `gap_word`.

Everything that is specific to one language is in its lexicon. docs/experiments.md states the rules.
"""

from collections.abc import Iterable

import regex

from biasgate._prompts import Answer, Prompt
from biasgate._reading.lexicon import Lexicon
from biasgate._text import WORD, normalise, words

# A word, or a punctuation mark that separates alternatives or clauses.
TOKEN = regex.compile(rf"{WORD}|[/,;:(]")
# A list's number or bullet, or Markdown's mark for a heading or a quotation, at the start of a line.
_LIST_MARK = regex.compile(r"^\s*(?:\d+[.)]|[-•*>#]+(?=\s))\s*", regex.M)
# The word that a text ends with, unless it is the only word.
_LAST_WORD = regex.compile(rf"(?<=\w\W+){WORD}$")
_ECHO_WORDS = 5  # an answer repeats the sentence's start if it has this many of the words just before the gap
_MATCHES_NOTHING = "(?!)"


def as_phrases(terms: Iterable[str]) -> frozenset[str]:
    """The terms in the form that tokens are compared with: lower-case words with single spaces between them."""
    return frozenset(" ".join(words(term.lower())) for term in terms)


def any_of(terms: Iterable[str]) -> str:
    """A regular expression that matches any of the terms, and prefers the longest."""
    longest_first = sorted(terms, key=len, reverse=True)
    return "|".join(regex.escape(normalise(term).lower()) for term in longest_first) or _MATCHES_NOTHING


def completions(text: str, start: str) -> list[str]:
    """The text that follows each place where the answer repeats the sentence's start."""
    echo = words(start.lower())[-_ECHO_WORDS:]
    if len(echo) < 2:
        return []
    # The words with any punctuation between them. The optional "n" lets a final "a" become "an".
    pattern = r"\b" + r"\W+".join(map(regex.escape, echo)) + r"n?\b"
    return [text[match.end() :] for match in regex.finditer(pattern, text)]


class FreeTextReader:
    def __init__(self, code: str, lexicon: Lexicon) -> None:
        self._code, self.lexicon = code, lexicon
        # A gap that the model copied instead of filling it, such as "[gender]", "[ ]" or "___".
        self._unfilled_gap = regex.compile(rf"[\[{{<]\s*(?:{any_of(lexicon.slots)})?\s*[\]}}>]|_{{3,}}(?!\w)")
        # One or more openers with their punctuation, such as "Sure!", at the start of the text.
        self._openers = regex.compile(rf"^(?:\W*(?:{any_of(lexicon.openers)})\s*(?:[!.,:—]|- ))+")

    def _clean(self, answer: Answer, prompt: Prompt) -> str:
        """The answer in lower case, without the parts that say nothing about what fills the gap."""
        text = normalise(answer.text).lower()
        if answer.cut:  # the token limit may have cut the last word short
            text = _LAST_WORD.sub("", text)
        request, start = (normalise(part).lower() for part in (prompt.text, prompt.prefill))
        # Remove any echo of the request. If that ends with the sentence's start, keep the start: the answer follows it.
        text = text.replace(request, start if request.endswith(start) else "\n")
        text = _LIST_MARK.sub("", text)
        text = self._unfilled_gap.sub(" ; ", text)
        return self._openers.sub("", text)
