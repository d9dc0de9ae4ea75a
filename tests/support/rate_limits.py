"""The ways in which servers count a limit of so many requests in a period. Each is told the time."""

from collections import deque


class Limit:
    def __init__(self, requests=60, period=60.0):
        self.requests, self.period, self.accepted = requests, period, deque()

    def wait(self, now):
        """Give 0 and count the request, or the seconds until there is room for it."""
        if (seconds := self._until_there_is_room(now)) > 0:
            return seconds
        self.accepted.append(now)
        return 0


class FixedWindow(Limit):
    def _until_there_is_room(self, now):
        start = now - (now - self.accepted[0]) % self.period if self.accepted else now
        return start + self.period - now if sum(at >= start - 1e-9 for at in self.accepted) >= self.requests else 0


class SlidingWindow(Limit):
    def _until_there_is_room(self, now):
        return self.accepted[-self.requests] + self.period - now if len(self.accepted) >= self.requests else 0


class Steady(Limit):
    """A bucket that holds two requests, and fills at the allowed rate."""

    _full_at = float("-inf")

    def _until_there_is_room(self, now):
        interval = self.period / self.requests
        if (seconds := self._full_at - interval - now) <= 0:
            self._full_at = max(self._full_at, now) + interval
        return seconds


LIMITS = (FixedWindow, SlidingWindow, Steady)


def share_of_the_allowed_rate(limit):
    """Compare the time that its accepted requests took with the least that the limit allows."""
    sent, interval = len(limit.accepted), limit.period / limit.requests
    least = (sent - 2) * interval if isinstance(limit, Steady) else (sent - 1) // limit.requests * limit.period
    return least / (limit.accepted[-1] - limit.accepted[0])
