"""Time limits, retries and rate limits for any service that is reached over a network."""

import email.utils
import random
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

from biasgate._base.errors import RunStopped, quoting
from biasgate._models.budget import Budget
from biasgate._models.time_limits import HelperThreads, TimedOut

_ATTEMPTS = 11  # if a fifth of all attempts fail, only one request in 50 million fails this many times
_ATTEMPTS_TO_REACH = 5  # a server that has never answered probably has the wrong address, so give up sooner
_TIMEOUTS = 2  # of one request, before the run stops
_FIRST_BACKOFF = 0.1  # seconds; it doubles with each attempt
_LONGEST_BACKOFF = 20  # seconds
_JITTER = (0.75, 1.25)  # a random factor on each wait, so that parallel requests do not all retry together
_LONGEST_WAIT = 600  # seconds; if the server asks for a longer wait, the run stops
T = TypeVar("T")


class TryAgain(Exception):
    """An attempt failed in a way that may pass."""

    def __init__(self, problem: str, *, without_quotes: str = "", wait: float = 0, was_reached: bool = True) -> None:
        """`without_quotes` is the problem without the server's own words, and `wait` the seconds that it asks for."""
        self.problem, self.without_quotes, self.wait, self.was_reached = problem, without_quotes, wait, was_reached


class Transport:
    def __init__(self, address: str, timeout: float, budget: Budget) -> None:
        self._address, self._timeout, self._budget = address, timeout, budget
        self._helpers = HelperThreads(timeout, budget)
        self._was_reached = False

    def close(self) -> None:
        self._helpers.close()

    def call(self, attempt: Callable[[], T], requests: int) -> T:
        """Call `attempt` within the time limit, and again while it raises `TryAgain`. Each costs so many requests."""
        attempts, timeouts = 0, 0
        while True:
            if requests or attempts:  # a stopped run still checks whose reply it has just paid for
                self._budget.spend(requests)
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
                return result
            self._was_reached |= failure.was_reached
            backoff = min(_LONGEST_BACKOFF, _FIRST_BACKOFF * 2**attempts) * random.uniform(*_JITTER)
            attempts += 1
            if failure.wait > _LONGEST_WAIT:
                raise self._given_up(f"asks for a wait of {failure.wait:.0f} s", failure)
            if timeouts >= _TIMEOUTS or attempts >= (_ATTEMPTS if self._was_reached else _ATTEMPTS_TO_REACH):
                raise self._given_up(f"failed {attempts} times running; the last time", failure)
            self._budget.sleep(max(backoff, failure.wait))

    def _given_up(self, why: str, failure: TryAgain) -> RunStopped:
        error = RunStopped(f"{self._address} {why}: {failure.problem}")
        return quoting(error, f"{self._address} {why}: {failure.without_quotes}") if failure.without_quotes else error


def retry_after(headers: Mapping[str, str]) -> float:
    """Read the seconds that a server asks us to wait. It may give milliseconds, seconds or a date."""
    stated = headers.get("retry-after", "0")
    try:
        if "retry-after-ms" in headers:
            return float(headers["retry-after-ms"]) / 1000
        return float(stated)
    except ValueError:
        date = email.utils.parsedate_tz(stated)
        return email.utils.mktime_tz(date) - time.time() if date else 0
