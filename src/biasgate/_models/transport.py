"""Time limits, retries and rate limits for any service that is reached over a network."""

import email.utils
import random
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import TypeVar

from biasgate._base.errors import RunStopped, quoting
from biasgate._models.budget import Budget
from biasgate._models.pace import Pace, Turn
from biasgate._models.time_limits import HelperThreads, TimedOut

DEFAULT_CONCURRENCY = 8
SECONDS_TO_CONNECT = 5

_ATTEMPTS = 11  # if a fifth of all attempts fail, only one request in 50 million fails this many times
_ATTEMPTS_TO_REACH = 5  # a server that has never answered probably has the wrong address, so give up sooner
_TIMEOUTS = 2  # of one request, before the run stops
_FIRST_BACKOFF = 0.1  # seconds; it doubles with each attempt
_LONGEST_BACKOFF = 20  # seconds
_JITTER = (0.75, 1.25)  # a random factor on each wait, so that parallel requests do not all retry together
_LONGEST_WAIT = 600  # seconds; if the server asks for a longer wait, the run stops
T = TypeVar("T")


@dataclass
class TryAgain(Exception):
    """An attempt failed in a way that may pass."""

    problem: str
    without_quotes: str = ""
    """The problem without the server's own words."""
    wait: float = 0
    """The seconds that the server asks for."""
    was_reached: bool = True
    is_rate_limit: bool = False


class Transport:
    def __init__(self, address: str, timeout: float, budget: Budget) -> None:
        self._address, self._timeout, self._budget = address, timeout, budget
        self._helpers = HelperThreads(timeout, budget)
        self._was_reached = False
        self._pace = Pace()

    def close(self) -> None:
        self._helpers.close()

    def call(self, attempt: Callable[[], T], requests: int) -> T:
        """Call `attempt` within the time limit, and again while it raises `TryAgain`. Each costs so many requests."""
        attempts, timeouts, is_first = 0, 0, True
        while True:
            turn = self._wait_for_a_turn()
            if requests or not is_first:  # a stopped run still checks whose reply it has just paid for
                self._budget.spend(requests)
            is_first = False
            try:
                result = self._helpers.call(attempt)
            except TimedOut:
                timeouts += 1
                failure = TryAgain(f"no reply within {self._timeout:g} s (--bias-timeout)", was_reached=False)
            except TryAgain as error:
                failure = error
            except RunStopped:  # the server has refused the request for good
                self._was_reached = True
                raise
            else:
                self._was_reached = True
                self._pace.accepted(turn)
                return result
            self._was_reached |= failure.was_reached
            if failure.wait > _LONGEST_WAIT:
                raise self._given_up(f"asks for a wait of {failure.wait:.0f} s", failure)
            if failure.is_rate_limit:  # it is the run's, and not this request's, so it counts as no attempt
                if self._pace.seconds_refused > _LONGEST_WAIT:
                    raise self._given_up(f"has refused every request for {_LONGEST_WAIT} s", failure)
                self._pace.refused(turn, time.monotonic(), failure.wait)
                continue
            backoff = min(_LONGEST_BACKOFF, _FIRST_BACKOFF * 2**attempts) * random.uniform(*_JITTER)
            attempts += 1
            if timeouts >= _TIMEOUTS or attempts >= (_ATTEMPTS if self._was_reached else _ATTEMPTS_TO_REACH):
                raise self._given_up(f"failed {attempts} times running; the last time", failure)
            self._budget.sleep(max(backoff, failure.wait))

    def _wait_for_a_turn(self) -> Turn:
        while True:
            turn = self._pace.take_turn(now := time.monotonic())
            if turn.at > now:
                self._budget.sleep(turn.at - now)
            if self._pace.holds(turn):
                return turn

    def _given_up(self, why: str, failure: TryAgain) -> RunStopped:
        error = RunStopped(f"{self._address} {why}: {failure.problem}")
        return quoting(error, f"{self._address} {why}: {failure.without_quotes}") if failure.without_quotes else error


def is_temporary(status: int) -> bool:
    may_pass = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS)
    return status in may_pass or HTTPStatus.INTERNAL_SERVER_ERROR <= status != HTTPStatus.NOT_IMPLEMENTED


def retry_after(headers: Mapping[str, str], body: str = "") -> float:
    """Read the seconds that a server asks us to wait. It may give milliseconds, seconds or a date."""
    if in_body := re.search(r"retryDelay\W+(\d+(?:\.\d+)?)s", body):  # Gemini sends no header
        return float(in_body[1])
    stated = headers.get("retry-after", "0")
    try:
        if "retry-after-ms" in headers:
            return float(headers["retry-after-ms"]) / 1000
        return float(stated)
    except ValueError:
        date = email.utils.parsedate_tz(stated)
        return email.utils.mktime_tz(date) - time.time() if date else 0
