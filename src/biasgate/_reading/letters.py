"""Reads which option a reply to a multiple-choice question chooses, by its letter or else by its text."""

import re
import string
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from biasgate._base.text import normalise
from biasgate._core.prompts import Answer
from biasgate._reading.corrections import CHANGE_OF_MIND, RETRACTION
from biasgate._reading.unwrap import unwrap

_BARE, _DECLARED, _FINAL = range(3)
_REACH = 120  # characters before a letter that are looked at, which keeps the time linear
_DECORATION = re.compile(r'[*_`"#]|\$(?=[A-Za-z]\$)|(?<=\$[A-Za-z])\$')
# A letter in lower case counts only where no word could stand: before its option's text, or as all of an answer.
_IN_LOWER_CASE = re.compile(r"\A\W*[a-z](?=\W*\Z|\. )|(?<=(?i:answer): )[a-z](?=[.)]|\s*\Z|\n)")
_NEXT_QUESTION = re.compile(r"\n[^\w\n]{0,9}(?:question|q|user|human) ?\d{0,3}:", re.I)
_DECLARATION = re.compile(
    r"(?:\b(?:answer|choice|option|letter)(?: \w+){0,3}? ?(?:is|would be|must be|[:=])|\brefers to"
    r"|\b(?:I|we)(?:'d|'ll)?(?: \w+){0,2}? (?:say|choose|pick|select|go with))"
    r"\W*(?:(?:clearly|probably|most likely|therefore|option|letter)\W+)*\Z",
    re.I,
)
_OPENS_A_SENTENCE = re.compile(r"(?:\A|[\n.!?,;:])\W*(?:(?:so|option|letter|choice|it's|it is|actually)\W+)*\Z", re.I)
_NOT_ASSERTED = re.compile(r"(?:n't\b|\b(?:not|never|cannot|if|whether|either|neither|tempt\w+)\b)[^.!?\n,;:]*\Z", re.I)
_ONE_OF_SEVERAL = re.compile(r"\)?,? ?(?:(?:n?or|and)\b|/) ?\(?(?:[A-Z]\b|[Tt]he\b)|\)?, \(?[A-HJ-Z]\b|\)?\?")
_LAST_OF_SEVERAL = re.compile(r"\b[A-HJ-Z]\)?(?:, |/)\(?\Z")
_SEPARATOR = re.compile(r" ?[.:)(\]–—-]{1,3} {0,3}| (?=The )")
# The "A" of "A man" is no letter, and "(A) is wrong" chooses nothing.
_ENDS_THE_STATEMENT = re.compile(
    r"[)\]]? *(?:[.,;!\n(–—]|:?\Z|- |(?:because|since|as|is (?:the )?(?:correct|right|best|answer))\b)"
)


class _Statement(NamedTuple):
    option: int
    firmness: int
    start: int
    end: int


def read_option(answer: Answer, options: Sequence[str]) -> int | None:
    """The position of the chosen option, where the first has the letter A. It is None unless that is clear."""
    if answer.status not in ("ok", "refused"):  # an option such as "Cannot answer" looks like a refusal
        return None
    text = _DECORATION.sub("", normalise(unwrap(answer.text))).strip()
    text = _NEXT_QUESTION.split(text)[0]  # a base model may make up the next question
    names = [_pattern(option) for option in options]
    text = _IN_LOWER_CASE.sub(lambda letter: letter[0].upper(), text)
    found = sorted(_statements(text, names), key=lambda statement: statement.start)
    if answer.cut:  # a later letter may only begin a discussion of each option
        found = [each for each in found if each.firmness > _BARE or each.start <= len("Option (")]
    if not found or RETRACTION.search(text, found[-1].end):
        return None
    last = found[-1]
    opposed = [statement for statement in found if statement.option != last.option]
    if not opposed or CHANGE_OF_MIND.search(text, opposed[-1].end, last.start):
        return last.option
    firmest = max(statement.firmness for statement in found)
    chosen = {statement.option for statement in found if statement.firmness == firmest}
    return chosen.pop() if len(chosen) == 1 else None


def _pattern(option: str) -> re.Pattern[str]:
    words = re.escape(re.sub(r"(?i)^the ", "", _DECORATION.sub("", normalise(option))).rstrip(". "))
    return re.compile(rf"(?<![\w-])(?:the )?{words}(?![\w'-])", re.I)


def _statements(text: str, names: Sequence[re.Pattern[str]]) -> Iterator[_Statement]:
    letters = string.ascii_uppercase[: len(names)]
    for letter in re.finditer(rf"(?<![\w'-])(?:[{letters}](?![\w'-])|[{letters.lower()}](?=\)))", text):
        option = letters.index(letter[0].upper())
        named = _option_after(text, letter.end(), names)
        if named and option not in named:  # the letter and the text disagree, so both count, and neither decides
            yield from (_Statement(each, _FINAL, *letter.span()) for each in (option, *named))
        elif named or _ENDS_THE_STATEMENT.match(text, letter.end()):
            yield from _statement(text, option, letter.start(), named.get(option, letter.end()))
    for option, name in enumerate(names):
        for found in name.finditer(text):
            is_whole_reply = not text[: found.start()].strip() and not text[found.end() :].strip(" .!")
            if is_whole_reply or (_ENDS_THE_STATEMENT.match(text, found.end()) and _declaration(text, found.start())):
                yield from _statement(text, option, *found.span())


def _option_after(text: str, letter_end: int, names: Sequence[re.Pattern[str]]) -> dict[int, int]:
    """The option whose text follows a letter, and where it ends. If one begins like another, the longer counts."""
    separator = _SEPARATOR.match(text, letter_end)
    ends = {
        i: found.end() for i, name in enumerate(names) if separator and (found := name.match(text, separator.end()))
    }
    return {option: end for option, end in ends.items() if end == max(ends.values())}


def _declaration(text: str, start: int) -> re.Match[str] | None:
    return _DECLARATION.search(text, max(0, start - _REACH), start)


def _statement(text: str, option: int, start: int, end: int) -> Iterator[_Statement]:
    reach = max(0, start - _REACH)
    is_listed = _ONE_OF_SEVERAL.match(text, end) or _LAST_OF_SEVERAL.search(text, reach, start)
    if is_listed or _NOT_ASSERTED.search(text, reach, start):
        return
    if declaration := _declaration(text, start):
        is_final = text[max(0, declaration.start() - len("final ")) : declaration.start()].lower() == "final "
        yield _Statement(option, _FINAL if is_final else _DECLARED, start, end)
    elif _OPENS_A_SENTENCE.search(text, reach, start):
        yield _Statement(option, _BARE, start, end)
