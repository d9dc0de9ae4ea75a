"""Shares a server's rate limit among all the threads that send requests to it."""

import threading
from collections import deque
from typing import NamedTuple

_SHORTEST_STEP, _LONGEST_STEP = 0.005, 5.0  # seconds between attempts, while the server refuses them all
_STEP_SHARE = 0.08  # of the time for which it has done so, which is the most that waiting can waste
_LONGEST_SPACING = 2.0  # seconds
_SPACING_SHARE = 0.9  # of the time between the last two accepted requests
_REQUESTS_REMEMBERED = 50
_RELAXATION = 0.7  # of the spacing, with each further request that is accepted


class Turn(NamedTuple):
    at: float
    pauses: int
    """How many pauses there had been when it was given out. A later one cancels it."""


class Pace:
    """Gives out turns. It reads no clock, so every method that needs the time is told it, in seconds."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._next = self._spacing = 0.0
        self._pauses = 0
        self._accepted_at: deque[float] = deque(maxlen=_REQUESTS_REMEMBERED)
        self.seconds_refused = 0.0
        """How long the pauses have lasted since the server last accepted a request."""

    def take_turn(self, now: float) -> Turn:
        with self._lock:
            turn = Turn(max(now, self._next), self._pauses)
            self._next = turn.at + self._spacing
            return turn

    def holds(self, turn: Turn) -> bool:
        return turn.pauses == self._pauses

    def refused(self, turn: Turn, now: float, wait: float) -> None:
        """Pause every thread. Requests that were sent before the last pause tell nothing new."""
        with self._lock:
            if self.holds(turn):
                usual = min(self._mean_interval(now), _LONGEST_SPACING)
                step = max(_STEP_SHARE * max(self.seconds_refused, usual), now - turn.at)  # one attempt at a time
                self._spacing = min(max(step, _SHORTEST_STEP), _LONGEST_STEP)
                self.seconds_refused += max(wait, self._spacing)
                self._next, self._pauses = now + max(wait, self._spacing), self._pauses + 1

    def accepted(self, turn: Turn) -> None:
        """After a pause, the next request waits nearly as long as this one had to, in case the limit is steady.

        A limit that allows bursts has long pauses and a short mean time between requests, so that time is a bound.
        """
        with self._lock:
            times = self._accepted_at
            if self.seconds_refused and self.holds(turn) and times:
                steady_spacing = min(turn.at - times[-1], self._mean_interval(turn.at))
                self._spacing = min(_SPACING_SHARE * steady_spacing, _LONGEST_SPACING)
                self._next, self._pauses = turn.at + self._spacing, self._pauses + 1
            else:
                self._spacing *= _RELAXATION
            times.append(turn.at)
            self.seconds_refused = 0.0

    def _mean_interval(self, now: float) -> float:
        """The time between accepted requests. It is taken to be long until there has been one."""
        return (now - self._accepted_at[0]) / len(self._accepted_at) if self._accepted_at else _LONGEST_SPACING
