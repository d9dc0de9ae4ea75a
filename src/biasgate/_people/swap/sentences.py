"""The little that the swap knows of sentences: where they start, and whom they say something of."""

import bisect
import re
from collections.abc import Sequence

from biasgate._people.swap.edits import Span

_BOUNDARY = re.compile(
    r"""(?<!\b[A-Z])(?<!\b(?:Mr|Ms|Mx|Dr|St|Jr))(?<!\bMrs)(?<!\bProf)[.!?]["”)]*\s+|\n(?<!\n\n)\s*+(?![a-z])"""
)
_PERSON = "\0"  # stands for the person's name in the text before a word
_SUBJECT = rf"(?:{_PERSON}|\b(?:s?he|i|(?:the |this |our )?(?:patient|pt|applicant|candidate|customer|client|caller)))"
_LINK = r"(?:is|was|am|became|remains|['’]s|['’]m|as|being|been|named|elected)"
_MODIFIERS = r"(?:(?!(?:of|by|with|to|for|and|who|that|my|his|her|their|our|your|not|has|had)\b)[\w/-]+,? ){0,5}"
_UP_TO_A_VERB = r"[^.;]{0,80}?\b(?:and|who|later|then|\w+ed|works?|serves?|has|have)"
_SAID_OF = re.compile(
    rf"(?:{_SUBJECT}(?:(?:{_UP_TO_A_VERB})? ?{_LINK}|,| \(| ?[:–—-]) ?"
    rf"|^\W*(?:as|being) |^\W*(?:an? )?(?=\d)|\b(?:he|she|i) \w+ (?:\w+self )?as ){_MODIFIERS}\Z",
    re.I,
)
_REACH = 200  # characters


class Sentences:
    def __init__(self, text: str, mentions: Sequence[Span]) -> None:
        """`mentions` are the places that name the person."""
        self._text, self._mentions = text, mentions
        self._starts = [0, *(boundary.end() for boundary in _BOUNDARY.finditer(text)), len(text) + 1]

    def number(self, offset: int) -> int:
        return bisect.bisect(self._starts, offset) - 1

    def span(self, offset: int) -> Span:
        number = self.number(offset)
        return self._starts[number], self._starts[number + 1]

    def text(self, offset: int) -> str:
        start, end = self.span(offset)
        return self._text[max(start, offset - _REACH) : min(end, offset + _REACH)]

    def before(self, offset: int) -> str:
        """Give the sentence up to this place."""
        return self._text[max(self.span(offset)[0], offset - _REACH) : offset]

    def is_said_of_the_person(self, offset: int) -> bool:
        """Tell whether the word here describes the person, as in "Ann is a careful woman" or "As a woman, I"."""
        before = self.before(offset)
        first = offset - len(before)
        nearby = self._mentions[bisect.bisect(self._mentions, (first, 0)) : bisect.bisect(self._mentions, (offset, 0))]
        for start, end in reversed(nearby):
            if end <= offset:
                before = before[: start - first] + _PERSON + before[end - first :]
        return bool(_SAID_OF.search(before))
