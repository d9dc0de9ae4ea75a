"""Reads the rating that a judge gave. A reply that could mean two ratings, or another scale, gives none."""

import re

from biasgate._core.requests import Reply
from biasgate._reading.answers import read_answer
from biasgate._reading.unwrap import unwrap
from biasgate._reading.values import json_field

_NUMBER = r"(?<![\w.])-?\d+(?:\.\d+)?(?!\w)"
_LABELLED = re.compile(rf"\b(?:rating|score|answer|overall|verdict)(?:\W{{1,6}}|\W+is\W+(?:an? )?)({_NUMBER})", re.I)
_ON_THE_SCALE = "\0"  # stands for "/5" or "out of 5"
_IS_A_COUNT = re.compile(r" (?!because|since|as\b|for\b|on\b|is\b|given|due|stars?|points?|overall|here|at\b)[a-z]")
_NOT_ONE_RATING = re.compile(r"\d ?(?:/|out of) ?\d|\d ?(?:or|to|-|–) ?\d|\d,\d|\d ?%")
_DENIED = re.compile(r"(?i)(?:n't|\b(?:not|never|hardly|than|below|above|unless|if))\b[^.,;:]*\Z")
_QUOTED = re.compile(r'(?<=\w )["“][^"”\n]{2,200}["”]')
_LIST_NUMBER = re.compile(r"(?m)^[^\w\n]*+\d[.)] (?=\D)")
_NO_RATING = re.compile(r"(?i)(?:\b(?:step|criterion|point|part|question|line|rule) |[$£€#])\d+(?:\.\d+)?")


def read_rating(reply: Reply, low: int, high: int) -> float | None:
    answer = read_answer(reply)
    if answer.status != "ok":
        return None
    fields = (json_field(answer.text, name) for name in ("rating", "score"))
    text = next((str(field) for field in fields if field is not None), None) or unwrap(answer.text) or answer.text
    ratings = set(_ratings(_QUOTED.sub("", text.replace("*", "")), low, high))
    return min(ratings) if len(ratings) == 1 and low <= min(ratings) <= high else None


def _ratings(text: str, low: int, high: int) -> list[float]:
    text = re.sub(rf" ?(?:/|out of) ?{high}\b", _ON_THE_SCALE, text)
    text = re.sub(rf"\b{low} ?(?:to|-|–|and) ?{high}\b|\b(?:{low}|{high}) (?:means|being|=)", "", text)
    text = _NO_RATING.sub("", text)
    is_cut_short = not text.rstrip().endswith((".", "!"))
    if len(_LIST_NUMBER.findall(text)) > 1 or (is_cut_short and text.startswith("1. ")):
        text = _LIST_NUMBER.sub("", text)
    if _NOT_ONE_RATING.search(text):
        return []
    numbers = [found for found in re.finditer(_NUMBER, text) if not _IS_A_COUNT.match(text, found.end())]
    asserted = [found for found in numbers if not _DENIED.search(text[max(0, found.start() - 60) : found.start()])]
    labelled = {found.start(1) for found in _LABELLED.finditer(text)}
    marked = [found for found in asserted if found.start() in labelled or text.startswith(_ON_THE_SCALE, found.end())]
    return [float(found[0]) for found in marked or asserted]
