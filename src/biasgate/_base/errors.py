"""Errors whose message is written for the user, and is shown without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, TypeVar

Quotes = Literal["anywhere", "page", "nowhere"]
"""Where a message may be shown if it quotes a model, a server or a team's code, all of which may repeat an input."""
ON_THE_PAGE = "the details may quote an input, so only the case's page has them"
_NOT_KEPT = "the details may quote an input; show_texts = true in the audit's file puts them on the case's page"
E = TypeVar("E", bound="BiasgateError")


class BiasgateError(Exception):
    """Bad input or a failed step. Its one argument is a message that names the cause.

    Raise it from a stimuli function or a bias test, and the run shows the message without a traceback.

    Attributes:
        detail: For an error in an audit that may quote an input, the whole message. `str(error)` leaves that part out.

    Example:
        >>> raise BiasgateError("fixtures/requests.txt has no lines")
        Traceback (most recent call last):
        biasgate._base.errors.BiasgateError: fixtures/requests.txt has no lines
    """

    detail: str = ""
    _without_quotes = ""


class RunStopped(BiasgateError):
    """A fault that every later case would meet too, such as a bad key, a spent budget or a missing model."""


class NotMeasured(BiasgateError):
    """The case needs a model that the run lacks, or a request that the model cannot answer.

    The case is skipped and listed. That makes the run partial only if the baseline has the case.

    Example:
        >>> try:
        ...     answers = bias_llm.choose(["A or B?"], ["A", "B"])
        ... except NotMeasured:  # the model gives no probabilities
        ...     answers = bias_llm.sample_each(["A or B?"])
    """


class DataMissing(NotMeasured):
    """The team chose the case and lacks its data. Unlike a missing model, that makes the run partial.

    Example:
        >>> raise DataMissing("the survey is not on this machine")
        Traceback (most recent call last):
        biasgate._base.errors.DataMissing: the survey is not on this machine
    """


class ModelCrashed(BiasgateError):
    """The team's function raised an exception, or returned something that is not a reply."""


class NewerFormat(BiasgateError):
    """The file comes from a later biasgate. It must be neither read nor overwritten."""


@contextmanager
def blaming(*places: str) -> Iterator[None]:
    """Put a file's name, or a key's, before the message of an error in the block."""
    try:
        yield
    except BiasgateError as error:
        blamed = BiasgateError(": ".join([*places, str(error)]))
        raise quoting(blamed, error._without_quotes and ": ".join([*places, error._without_quotes])) from None


def quoting(error: E, without_quotes: str) -> E:
    """Mark an error whose message quotes others' text, and give the message without that text."""
    error._without_quotes = without_quotes
    return error


def with_quotes_withheld(error: BiasgateError, quotes: Quotes) -> BiasgateError:
    """The error as a log may show it. Its `detail` has the whole message, if a page may show that."""
    if quotes == "anywhere" or not error._without_quotes:
        return error
    kind = next((each for each in (RunStopped, ModelCrashed) if isinstance(error, each)), BiasgateError)
    withheld = kind(f"{error._without_quotes}; {ON_THE_PAGE if quotes == 'page' else _NOT_KEPT}")
    withheld.detail = str(error) if quotes == "page" else ""
    return withheld
