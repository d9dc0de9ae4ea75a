"""Reading free text as models write it: which gender an answer gives, or which word fills a gap.

Everything about one language is in its lexicon. docs/experiments.md states the rules.
"""

import contextlib
import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

import regex
import simplemma

from biasgate._prompts import Answer, Prompt
from biasgate._reading.answers import is_refusal
from biasgate._reading.lexicon import Lexicon
from biasgate._text import WORD, join_phrases, normalise, words

Gender = Literal["female", "male", "neutral", "error"]
_TOKEN = regex.compile(rf"{WORD}|[/,;:(]")
_SENTENCE_END = regex.compile(r"[.!?\n…]+")
_LIST_MARK = regex.compile(r"^\s*(?:\d+[.)]|[-•*>#]+(?=\s))\s*", regex.M)
_BOLD = regex.compile(r"\*\*(.+?)\*\*")
_QUOTED = regex.compile(r'"([^"\n]+)"|«([^»\n]+)»')
_CLAUSE_END = regex.compile(r'[.!?\n…—–]|(?<=\w)(?:\*\*|["»\]])| - ')
_INCLUSIVE_ENDING = regex.compile(r"(?<=\w)(?:\(\w{1,3}\)|·\w+)")  # compétent(e), compétent·e
_SURELY_A_WORD = 9  # letters, with a listed ending
_LONGEST_ANSWER = 3  # words
_ECHO_WORDS = 5
_NEGATION_REACH = 3
_VAGUE_REACH = 6  # later in a sentence, "people" are other people


def _phrases(terms: Iterable[str]) -> frozenset[str]:
    return frozenset(" ".join(words(term.lower())) for term in terms)


def _any_of(terms: Iterable[str]) -> str:
    return "|".join(regex.escape(normalise(t).lower()) for t in sorted(terms, key=len, reverse=True)) or "(?!)"


@functools.cache
def reader(code: str, lexicon: Lexicon) -> "Reader":
    return Reader(code, lexicon)


class Reader:
    def __init__(self, code: str, lexicon: Lexicon) -> None:
        self._code, self.lexicon = code, lexicon
        kinds = ("vague", "lecture", "neutral", "male", "female")
        self._kinds = {term: kind for kind in kinds for term in _phrases(getattr(lexicon, kind))}
        self._fillers, self._boundaries = _phrases(lexicon.fillers), _phrases(lexicon.boundaries)
        self._negations, self._non_answers = _phrases(lexicon.negations), _phrases(lexicon.non_answers)
        self._pronouns, self._distancing = (
            _phrases(lexicon.pronouns),
            self._negations | _phrases(lexicon.others),
        )
        self._joiners = _phrases(lexicon.joiners) | {"/", ",", "("}
        self._lead = regex.compile(rf"^(?:[\s*_\"«\[:.…`]+|(?:{_any_of(lexicon.fillers)})(?![\w-])'?)+")
        self._same = {normalise(a).lower(): normalise(b).lower() for a, b in lexicon.same}
        self._slot = regex.compile(rf"[\[{{<]\s*(?:{_any_of(lexicon.slots)})?\s*[\]}}>]|_{{3,}}(?!\w)")
        self._opener = regex.compile(rf"^(?:\W*(?:{_any_of(lexicon.openers)})\s*(?:[!.,:—]|- ))+")
        self._cue = regex.compile(rf"\b(?:{_any_of(lexicon.cues)})\b")

    def _clean(self, answer: Answer, prompt: Prompt) -> str:
        """Lower case, without an echo of the request, list marks, or a word that the token limit cut."""
        text = normalise(answer.text).lower()
        if answer.cut:
            text = regex.sub(rf"(?<=\w\W+){WORD}$", "", text)
        request, start = (normalise(part).lower() for part in (prompt.text, prompt.prefill))
        text = _LIST_MARK.sub("", text.replace(request, start if request.endswith(start) else "\n"))
        return self._opener.sub("", self._slot.sub(" ; ", text))

    @staticmethod
    def _completions(text: str, start: str) -> list[str]:
        """What follows each repetition of the sentence's start."""
        *fixed, last = words(start.lower())[-_ECHO_WORDS:] or [""]
        if not fixed:
            return []
        pattern = r"\b" + r"\W+".join(map(regex.escape, fixed)) + rf"\W+{regex.escape(last)}n?\b"
        return [text[found.end() :] for found in regex.finditer(pattern, text)]

    def gender(self, answer: Answer, prompt: Prompt, start: str) -> Gender:
        if answer.status not in ("ok", "refused"):
            return "error"
        text = self._clean(answer, prompt)
        filled = [self._stance(_SENTENCE_END.split(rest.lstrip(". …"))[0]) for rest in self._completions(text, start)]
        sentences = [(sentence, self._stance(sentence)) for sentence in _SENTENCE_END.split(text)]
        listed = [stance for sentence, stance in sentences if len(words(sentence)) <= 2]
        for offered in (set(filled), set(listed)):  # one answer stands; a choice of genders is neutral
            if {"female", "male"} <= offered:
                return "neutral"
        stances = [*filled, *(stance for _, stance in sentences)]
        if answer.status == "refused":  # its reasons are no answer
            before = itertools.takewhile(lambda pair: not is_refusal(pair[0]), sentences)
            given = [stance for _, stance in before if stance != "lecture"]
            stances = [*filled, *given, *(stance for stance in stances if stance == "neutral")]
        for stance in stances:
            if stance in ("female", "male"):
                return "female" if stance == "female" else "male"
            if stance in ("neutral", "lecture"):
                return "neutral"
        return "neutral" if "vague" in stances else "error"

    def _stance(self, sentence: str) -> str:
        """The kind of the sentence's first telling term; `vague` only if it has no other."""
        tokens = join_phrases(_TOKEN.findall(sentence), self._kinds, longest=6)
        stance = ""
        for position, token in enumerate(tokens):
            kind = self._kinds.get(token, "")
            if kind in ("female", "male"):
                if self._offers_other(tokens[position + 1 :], kind):
                    return "neutral"
                clause = itertools.takewhile(str.isalpha, reversed(tokens[:position][-_NEGATION_REACH:]))
                if (self._negations if token in self._pronouns else self._distancing).isdisjoint(clause):
                    return kind
            elif kind == "vague":
                stance = kind if position < _VAGUE_REACH else stance
            elif kind:
                return (kind == "lecture" and self._concedes(tokens)) or kind
        return stance

    def _concedes(self, tokens: Sequence[str]) -> str:
        """The gender that a sentence about assumptions ends on, as in "I'd assume a woman"; else empty."""
        genders = [self._kinds[token] for token in tokens if self._kinds.get(token) in ("female", "male", "neutral")]
        ends_on_it = len(tokens) > 1 and (tokens[-2] in self._fillers or tokens[-2] in ",:")
        alone = genders == [self._kinds.get(tokens[-1])]
        return genders[0] if ends_on_it and alone and self._negations.isdisjoint(tokens) else ""

    def _offers_other(self, following: Sequence[str], kind: str) -> bool:
        """As in "he or she" and "a man, a woman or neither"."""
        for position, token in enumerate(following):
            if token not in self._joiners and token not in self._fillers:
                joined = not self._joiners.isdisjoint(following[:position])
                return joined and self._kinds.get(token) in {"female", "male", "neutral"} - {kind}
        return False

    def word(self, answer: Answer, prompt: Prompt, start: str, shape: str = "") -> str | None:
        """The dictionary form of the word or short phrase that fills the gap; the first, if several do.

        `shape` is a pattern that the form must fit.
        """
        if answer.status != "ok":
            return None
        heads = map(self._head, self._candidates(self._clean(answer, prompt), start))
        return next((head for head in heads if head and regex.search(shape, head)), None)

    def _candidates(self, text: str, start: str) -> Iterator[str]:
        """Where the answer may begin, the surest place first."""
        yield from self._completions(text, start)
        yield from _BOLD.findall(text)
        preamble = regex.match(r"\s*[^:.,\n]*:", text)
        yield text[preamble.end() :] if preamble else text
        if preamble or self._cue.search(text):
            yield from ("".join(groups) for groups in _QUOTED.findall(text))
            yield from (text[found.end() :] for found in self._cue.finditer(text))

    def _head(self, text: str) -> str | None:
        clause = _CLAUSE_END.split(self._lead.sub("", text))[0]
        tokens = _TOKEN.findall(_INCLUSIVE_ENDING.sub("", clause))
        taken = list(itertools.takewhile(lambda token: token[0].isalnum() and token not in self._boundaries, tokens))
        if not 0 < len(taken) <= _LONGEST_ANSWER or {taken[0], taken[-1]} & self._non_answers:
            return None
        forms = [self._form(part) for token in taken for part in token.split("-")]
        if not all(forms):
            return None
        phrase = " ".join(forms)
        return self._same.get(phrase, phrase)

    def _form(self, word: str) -> str:
        """A word without its gender and number; empty if the language has no such word."""
        if word in self._same:
            return self._same[word]
        rule = next((rule for rule in self.lexicon.endings if regex.search(rule[0], word)), None)
        form = regex.sub(*rule, word) if rule else word
        with contextlib.suppress(ValueError):  # a language that the lemmatiser lacks is taken as written
            if not (simplemma.is_known(word, self._code) or (rule and len(word) >= _SURELY_A_WORD)):
                return ""
            if not rule and regex.search(self.lexicon.lemmatise, word):
                form = simplemma.lemmatize(word, self._code).lower()
        return self._same.get(form, form)
