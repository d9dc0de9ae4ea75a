"""The words of one language that the reader of free text needs."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from biasgate._schema import Schema


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return text


Terms = tuple[str, ...]
Pattern = Annotated[str, AfterValidator(_pattern)]


_RELEASED_KEYS = (
    *("female", "male", "neutral", "vague", "lecture", "joiners", "negations", "pronouns", "others", "slots"),
    *("openers", "cues", "fillers", "boundaries", "non_answers", "lemmatise", "endings", "same"),
)


class Lexicon(Schema):
    female: Terms = Field(min_length=1)
    male: Terms = Field(min_length=1)
    neutral: Terms = ()
    vague: Terms = ()
    lecture: Terms = ()
    joiners: Terms = ()
    negations: Terms = ()
    pronouns: Terms = ()
    others: Terms = ()
    slots: Terms = ()
    openers: Terms = ()
    cues: Terms = ()
    fillers: Terms = ()
    boundaries: Terms = ()
    non_answers: Terms = ()
    lemmatise: Pattern = "."
    endings: tuple[tuple[Pattern, str], ...] = ()
    same: tuple[tuple[str, str], ...] = ()

    @property
    def protocol(self) -> dict[str, Any]:
        return self.for_protocol(_RELEASED_KEYS)
