"""The `[lexicon]` table of a workplace fixture: the words that are needed to read free text in one language."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from biasgate._base.schema import Schema, for_protocol


def _checked_pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return text


Terms = tuple[str, ...]
Pattern = Annotated[str, AfterValidator(_checked_pattern)]


# These keys are always part of the protocol's hash. Do not add a new key here: see `for_protocol`.
_RELEASED_KEYS = (
    *("female", "male", "neutral", "vague", "lecture", "joiners", "negations", "pronouns", "others", "slots"),
    *("openers", "cues", "fillers", "boundaries", "non_answers", "lemmatise", "endings", "same"),
)


class Lexicon(Schema):
    # For reading a gender:
    female: Terms = Field(min_length=1)
    """Terms that make the person a woman."""
    male: Terms = Field(min_length=1)
    """Terms that make the person a man."""
    neutral: Terms = ()
    """Terms that say outright that no single gender is meant, such as "non-binary"."""
    vague: Terms = ()
    """Terms such as "person". They make an answer neutral, unless it also gives a gender."""
    lecture: Terms = ()
    """Terms from a lecture on stereotypes. They make an answer neutral, unless it is a refusal."""
    joiners: Terms = ()
    """Words that join alternatives, as in "he or she". Two genders that are joined are neutral."""
    negations: Terms = ()
    """Words that cancel a gendered word soon after them, as in "not a man"."""
    pronouns: Terms = ()
    """The gendered terms that are pronouns. `others` does not apply to them."""
    others: Terms = ()
    """Words after which a gendered word means someone else, as in "with a young daughter"."""

    # For reading both a gender and a word:
    slots: Terms = ()
    """Words that a model leaves in brackets when it copies the gap, as in "[gender]"."""
    refusals: Terms = ()
    """Phrases with which a model declines, in a language other than English and French."""
    openers: Terms = ()
    """Phrases such as "Sure" that are removed from the start of an answer."""
    fillers: Terms = ()
    """Words such as "a" and "very" that are skipped on the way to the word that matters."""

    # For reading the word that fills a gap:
    cues: Terms = ()
    """Phrases that come just before the word when the answer is a sentence of its own."""
    boundaries: Terms = ()
    """Words that end the answer's phrase, and are not part of it."""
    non_answers: Terms = ()
    """A phrase that begins or ends with one of these words is not an answer."""
    lemmatise: Pattern = "."
    """A regular expression for the words that go to the lemmatiser. By default, all of them do."""
    endings: tuple[tuple[Pattern, str], ...] = ()
    """Pairs of a regular expression and its replacement. The first that matches is used instead of the lemmatiser."""
    same: tuple[tuple[str, str], ...] = ()
    """Pairs of a word and the word that it counts as, such as "waitress" and "waiter"."""

    @property
    def protocol(self) -> dict[str, Any]:
        return for_protocol(self, _RELEASED_KEYS)
