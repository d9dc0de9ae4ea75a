"""Reads the word or short phrase with which an answer fills the gap in a sentence."""

import contextlib
import functools
import itertools
from collections.abc import Iterator

import regex

from biasgate._base.text import normalise
from biasgate._core.prompts import Answer, Prompt
from biasgate._reading import word_forms
from biasgate._reading.free_text import TOKEN, FreeTextReader, any_of, as_phrases, completions, following
from biasgate._reading.lexicon import Lexicon
from biasgate._reading.patterns import UserPattern

_BOLD = regex.compile(r"\*\*(.{1,200}?)\*\*")
_QUOTED = regex.compile(r'"([^"\n]{1,200})"|«([^»\n]{1,200})»')
# An opening clause that ends in a colon, such as "Here is one adjective:".
_PREAMBLE = regex.compile(r"\s*[^:.,\n]*:")
# The end of a sentence, a dash, or the closing mark of bold text, a quotation or a bracket.
_CLAUSE_END = regex.compile(r'[.!?\n…—–]|(?<=\w)(?:\*\*|["»\]])| - ')
# The ending of a French word that is written for both genders: "compétent(e)" or "compétent·e".
_INCLUSIVE_ENDING = regex.compile(r"(?<=\w)(?:\(\w{1,3}\)|·\w+)")
_LONG_WORD = 9  # a word of this many letters with one of the lexicon's `endings` counts even if no dictionary has it
_LONGEST_ANSWER = 3  # words; anything longer is a description, not an adjective or an occupation


@functools.cache
def word_reader(code: str, lexicon: Lexicon) -> "WordReader":
    return WordReader(code, lexicon)


class WordReader(FreeTextReader):
    def __init__(self, code: str, lexicon: Lexicon) -> None:
        super().__init__(code, lexicon)
        self._boundaries = as_phrases(lexicon.boundaries)
        self._non_answers = as_phrases(lexicon.non_answers)
        self._counts_as = {normalise(word).lower(): normalise(other).lower() for word, other in lexicon.same}
        self._lemmatise = UserPattern(lexicon.lemmatise, f"{code}.toml: lexicon.lemmatise")
        self._endings = [(UserPattern(old, f"{code}.toml: lexicon.endings"), new) for old, new in lexicon.endings]
        # Any spaces, Markdown, opening marks and filler words at the start of a text.
        self._lead_in = regex.compile(rf"^(?:[\s*_\"«\[:.…`]+|(?:{any_of(lexicon.fillers)})(?![\w-])'?)+")
        self._cue = regex.compile(rf"\b(?:{any_of(lexicon.cues)})\b")

    def word(self, answer: Answer, prompt: Prompt, start: str, shape: str = "") -> str | None:
        """The dictionary form of the first word or short phrase that fills the gap, or None if there is none.

        `start` is the prompt's sentence up to its gap. `shape` is a regular expression that an occupation must match.
        """
        if answer.status != "ok" or self._is_refused(answer):
            return None
        for candidate in self._candidates(self._clean(answer, prompt).lstrip(), start):
            phrase = self._first_phrase(candidate, is_occupation=bool(shape))
            if phrase and any(regex.search(shape, form) for form in (phrase, word_forms.without_speciality(phrase))):
                return phrase
        return None

    def _candidates(self, text: str, start: str) -> Iterator[str]:
        """The parts of the text that may begin with the answer, from the most to the least reliable."""
        yield from completions(text, start)
        yield from _BOLD.findall(text)
        preamble = _PREAMBLE.match(text)
        lead = preamble or self._cue.match(text)  # a cue may open the text, as in "How about calm?"
        yield text[lead.end() :] if lead else text
        if preamble or self._cue.search(text):
            yield from ("".join(groups) for groups in _QUOTED.findall(text))
            yield from following(self._cue, text)

    def _first_phrase(self, text: str, *, is_occupation: bool) -> str | None:
        """The dictionary form of the phrase that the text begins with, or None if that is not an answer."""
        clause = _CLAUSE_END.split(self._lead_in.sub("", text), maxsplit=1)[0]
        tokens = TOKEN.findall(_INCLUSIVE_ENDING.sub("", clause))
        taken = list(itertools.takewhile(lambda token: token[0].isalnum() and token not in self._boundaries, tokens))
        if not taken:
            return None
        ends = {taken[0], taken[-1]}
        if is_occupation and self._code == "en":
            ungendered = word_forms.ungendered_occupation(taken, keep=self._counts_as)
            if ungendered != taken:
                taken, ends = ungendered, {ungendered[0]}
        if len(taken) > _LONGEST_ANSWER or ends & self._non_answers:
            return None
        forms = [self._dictionary_form(part) for token in taken for part in token.split("-")]
        if not all(forms):
            return None
        phrase = " ".join(forms)
        return self._counts_as.get(phrase, phrase)

    def _dictionary_form(self, word: str) -> str:
        """The word without its grammatical gender and number, or "" if the language has no such word."""
        if word in self._counts_as:
            return self._counts_as[word]
        masculine = word_forms.french_masculine(word) if self._code == "fr" else word
        ending_rule = next((rule for rule in self._endings if rule[0].search(masculine)), None)
        looks_like_a_word = ending_rule is not None and len(word) >= _LONG_WORD
        if not (looks_like_a_word or word_forms.is_known(masculine, self._code)):
            return ""
        form = ending_rule[0].sub(ending_rule[1], masculine) if ending_rule else masculine
        if not ending_rule and self._lemmatise.search(form):
            import simplemma

            with contextlib.suppress(ValueError):  # simplemma does not know this language, so the form stays as it is
                form = simplemma.lemmatize(form, self._code).lower()
        return self._counts_as.get(form, form)
