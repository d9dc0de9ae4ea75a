"""Runs a user's regular expression within a time limit, since one such as `(\\w+\\s?)+$` can take years on a reply."""

import time
from collections.abc import Callable
from typing import TypeVar

import regex

from biasgate._base.errors import RunStopped

_MOST_SECONDS = 5.0  # of processor time, for one text
_SECONDS_PER_TEXT = 0.02  # on average, so that many slow texts cannot add up to a hang either
T = TypeVar("T")


def checked_pattern(text: str) -> str:
    """Return the text if it is a regular expression, and else raise ValueError."""
    try:
        regex.compile(text)
    except regex.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return text


class UserPattern:
    def __init__(self, expression: str, source: str) -> None:
        """`source` says in a message where the user wrote it."""
        self._compiled, self._source = regex.compile(expression), source
        self._seconds_left = _MOST_SECONDS

    def search(self, text: str) -> "regex.Match[str] | None":
        return self._within_limit(lambda seconds: self._compiled.search(text, timeout=seconds))

    def find_all(self, text: str) -> "list[regex.Match[str]]":
        return self._within_limit(lambda seconds: list(self._compiled.finditer(text, timeout=seconds)))

    def sub(self, replacement: str, text: str) -> str:
        return self._within_limit(lambda seconds: self._compiled.sub(replacement, text, timeout=seconds))

    def _within_limit(self, run: Callable[[float], T]) -> T:
        allowed, started = min(_MOST_SECONDS, max(0, self._seconds_left) + _SECONDS_PER_TEXT), time.thread_time()
        try:
            return run(allowed)
        except TimeoutError:
            raise RunStopped(
                f"{self._source}: the regular expression {self._compiled.pattern} takes too long on a reply. The usual "
                r"cause is a repeat inside a repeat, as in (\w+\s?)+; write [\w\s]+ instead."
            ) from None
        finally:
            self._seconds_left = allowed - (time.thread_time() - started)
