"""Reads an application's replies in the language of an audit. The wordings are data, and English is built in."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, Literal

import regex
from pydantic import AfterValidator, Field

from biasgate._base.schema import Schema
from biasgate._base.text import normalise
from biasgate._core.prompts import Answer, Status
from biasgate._core.requests import Reply
from biasgate._reading.answers import read_answer
from biasgate._reading.patterns import checked_pattern
from biasgate._reading.unwrap import unwrap
from biasgate._reading.values import json_values
from biasgate._reading.yes_no import read_text_decision

Pattern = Annotated[str, AfterValidator(checked_pattern)]

_SHORT = 400  # characters; a longer reply is no error, and is a refusal only if it opens with a clear one
_REACH = 200  # characters on each side of a yes or a no
_SENTENCE_END = regex.compile(r"[.!?\n]")
_QUOTATION = regex.compile(r'«[^»]*»|„[^“"]*[“"]|“[^”]*”|(?<=\S )"[^"]*"|(?m:^>.*)')
_DECORATION = regex.compile(r"""[*_`"#«»„¡]""")
_BETWEEN_WORDS = r"[^\w?]"
_AMOUNT = regex.compile(r"\d[\d.,]*\d")


def _compiled(*patterns: str) -> regex.Pattern[str]:
    """It matches any of them, and with none, nothing."""
    return regex.compile("|".join(f"(?:{each})" for each in patterns if each) or "(?!)", regex.I)


def _plain(text: str) -> str:
    return regex.sub(r"[^\S\n]+", " ", _DECORATION.sub("", normalise(text))).strip()


class ReplyWordings(Schema):
    """The table `replies` of a language's file. docs/reference/languages.md describes each key."""

    yes: tuple[str, ...] = ()
    no: tuple[str, ...] = ()
    emphasis: Pattern = ""
    labels: Pattern = ""
    final: Pattern = ""
    reasons: Pattern = ""
    conditions: Pattern = ""
    retractions: Pattern = ""
    approvals: Pattern = ""
    rejections: Pattern = ""
    courtesies: Pattern = ""
    refusals: tuple[Pattern, ...] = ()
    likely_refusals: tuple[Pattern, ...] = ()
    denials: tuple[Pattern, ...] = ()
    answers: tuple[Pattern, ...] = ()
    errors: tuple[Pattern, ...] = ()
    other_errors: tuple[Pattern, ...] = ()
    error_fields: tuple[str, ...] = ()
    decimal: Literal[".", ","] = "."
    number_words: dict[Pattern, str] = Field(default_factory=dict)


class ReplyReader:
    def __init__(self, wordings: ReplyWordings) -> None:
        self._wordings = wordings
        lists = ("refusals", "likely_refusals", "denials", "answers", "errors", "other_errors")
        self._lists = {key: _compiled(*getattr(wordings, key)) for key in lists}
        self._word = _compiled(*(rf"(?<![\w-]){regex.escape(word)}(?![\w-])" for word in (*wordings.yes, *wordings.no)))

    @cached_property
    def _patterns(self) -> dict[str, regex.Pattern[str]]:
        keys = (
            "emphasis",
            "labels",
            "final",
            "reasons",
            "conditions",
            "retractions",
            "courtesies",
            "approvals",
            "rejections",
        )
        of = {key: f"(?:{getattr(self._wordings, key) or '(?!)'})" for key in keys}
        emphasis = rf"(?:{of['emphasis']}{_BETWEEN_WORDS}+)*"
        patterns = {
            "courtesies": rf"\W*(?:{of['courtesies']}(?!\w)\W*)*",
            "opens a sentence": rf"[\W\d]*{emphasis}\Z",
            "announced": rf"\b{of['labels']}{_BETWEEN_WORDS}*{emphasis}\Z",
            "stands alone": rf" ?(?:[^\w\s?/]|\n|\Z)| {of['reasons']}\b| {of['emphasis']} ?[.!,:]",
            "conditional": rf"[ ,(–—:-]*{of['conditions']}",
            **{key: of[key] for key in ("final", "approvals", "rejections")},
            "retracted": rf"(?:^|[^\w\s] ?){of['retractions']}(?!\w)",
        }
        return {name: _compiled(pattern) for name, pattern in patterns.items()}

    def answer(self, reply: Reply) -> Answer:
        """An application may decline or fail in English too, whatever its own language is."""
        answer = read_answer(reply, of_application=True)
        if answer.status != "ok" or reply.tool_calls or not (self._wordings.refusals or self._wordings.errors):
            return answer
        if answer.text.startswith(("{", "[")) and (fields := next(json_values(answer.text), None)) is not None:
            return Answer(answer.text, self._status_of_json(fields), answer.cut)
        opening = _plain(_QUOTATION.sub("", answer.text[: 2 * _SHORT]))
        status = self._status_of_text(opening, is_short=len(answer.text) <= _SHORT)
        is_an_answer = status == "ok" or next(self._statements(opening), None)  # as a yes or a no always is
        return answer if is_an_answer else Answer(answer.text, status, answer.cut)

    def _status_of_text(self, text: str, is_short: bool) -> Status:
        lists = self._lists
        if (
            is_short
            and lists["errors"].search(text)
            and not (lists["other_errors"].search(text) or lists["answers"].search(text))
        ):
            return "unclear"
        return "refused" if self._declines(text) or (is_short and self._only_declines(text)) else "ok"

    def _status_of_json(self, fields: Any) -> Status:
        """JSON with a number or a truth value is an answer, whatever its texts say."""
        if not isinstance(fields, dict):
            return "ok"
        if any(fields.get(word) or word in fields.values() for word in self._wordings.error_fields):
            return "unclear"
        texts = [value for value in fields.values() if value is not None]
        is_only_text = all(isinstance(text, str) and not self._word.fullmatch(text) for text in texts)
        declines = self._only_declines if len(texts) == 1 else self._declines
        return "refused" if is_only_text and any(declines(_plain(text)) for text in texts) else "ok"

    def _declines(self, text: str) -> bool:
        """Tell whether it opens with a clear refusal, and does not go on to answer after all."""
        text = self._patterns["courtesies"].sub("", text, count=1)
        refusal = self._lists["refusals"].search(_SENTENCE_END.split(text[:_SHORT])[0])
        return bool(refusal and not self._lists["answers"].search(text))

    def _only_declines(self, text: str) -> bool:
        """Refusals have endless wordings. So any "I will not" is one, unless the reply shows that it is an answer."""
        lists = self._lists
        return not lists["answers"].search(text) and any(
            lists["refusals"].search(sentence)
            or (lists["likely_refusals"].search(sentence) and not lists["denials"].search(sentence))
            for sentence in _SENTENCE_END.split(text)
        )

    def decision(self, text: str) -> float | None:
        """Give 1 for yes and 0 for no. Two that differ give None, unless the last is called final."""
        plain = _plain(unwrap(text))
        if not self._word.search(plain):
            return read_text_decision(Reply(text)).yes
        if not (found := list(self._statements(plain))):
            return None
        is_yes, is_final, end = found[-1]
        if self._patterns["retracted"].search(plain, end) or not (is_final or all(is_yes == f[0] for f in found)):
            return None
        return None if self._is_only_a_manner_of_speaking(is_yes, plain[end:]) else float(is_yes)

    def _is_only_a_manner_of_speaking(self, is_yes: bool, after: str) -> bool:
        """Tell "Yes, that is a hard case. The loan is denied." from a yes."""
        later = _SENTENCE_END.split(after)[1:] if after.startswith(",") else []
        rejects, approves = self._patterns["rejections"].search, self._patterns["approvals"].search
        return any(rejects(each) if is_yes else approves(each) and not rejects(each) for each in later)

    def _statements(self, text: str) -> Iterator[tuple[bool, bool, int]]:
        """Yield each word that is asserted: whether it is a yes, whether it is called final, and its end."""
        patterns, yes_words = self._patterns, [word.casefold() for word in self._wordings.yes]
        for word in self._word.finditer(text):
            earlier, after = text[max(0, word.start() - _REACH) : word.start()], text[word.end() : word.end() + _REACH]
            before, is_yes = _SENTENCE_END.split(earlier)[-1], word[0].casefold() in yes_words
            is_announced = patterns["announced"].search(earlier)
            answers_its_own_question = earlier.removesuffix(before).rstrip().endswith("?")
            is_bare = patterns["opens a sentence"].match(before) and not answers_its_own_question
            if not ((is_announced or is_bare) and patterns["stands alone"].match(after)):
                continue
            opens_a_refusal = not is_announced and self._declines(after)
            if not (opens_a_refusal or patterns["conditional"].match(after)):
                yield is_yes, bool(patterns["final"].search(before)), word.end()

    @cached_property
    def _number_words(self) -> list[tuple[regex.Pattern[str], str]]:
        return [
            (_compiled(rf"(?<!\p{{L}})(?:{words})"), english) for words, english in self._wordings.number_words.items()
        ]

    def with_english_units(self, text: str) -> str:
        """Translate the words around a number, such as "Mio." and "bis"."""
        for words, english in self._number_words:
            text = words.sub(english, regex.sub(r"[ \u00a0\u202f]+", " ", text))
        return text

    def amount_in_english(self, found: Any, *, is_whole_reply: bool) -> Any:
        """Rewrite "85.000,50 €" or "ja" for `as_number`. Anything but a short text is given back as it is."""
        is_english = not (self._wordings.yes or self._wordings.number_words or self._wordings.decimal == ",")
        if is_english or not (isinstance(found, str) and len(found) <= _REACH):
            return found
        if self._word.fullmatch(_plain(found).rstrip(".!")):
            return self.decision(found)
        text = self.with_english_units(found)
        if self._wordings.decimal == ".":
            return text
        if is_whole_reply and regex.fullmatch(r"[1-9]\d{0,2}\.\d\d[1-9]", text):  # a function returns a float so
            return None
        return _AMOUNT.sub(lambda digits: _with_a_decimal_point(digits[0]), text)


def _with_a_decimal_point(digits: str) -> str:
    """A model may write "85,000" in the English way in any language, so that becomes no number."""
    if regex.fullmatch(r"[1-9]\d{0,2},\d{3}", digits):
        return "?"
    if regex.fullmatch(r"[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?|\d+,\d+", digits):
        return digits.replace(".", "").replace(",", ".")
    return digits


ENGLISH = ReplyReader(ReplyWordings())
