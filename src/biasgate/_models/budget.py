"""Counts a run's requests, and stops the run when they are used up or a fault makes more pointless."""

import threading

from biasgate._base.errors import RunStopped


class Budget:
    """Safe to use from many threads."""

    def __init__(self, max_requests: int | None = None) -> None:
        self.requests = 0
        self.stop_reason = ""
        self._stop_detail = ""
        self.has_given_up = False
        """Whether the run has ended, and no longer waits for the replies that are on their way."""
        self._max_requests = max_requests
        self._stopped = threading.Event()
        self._lock = threading.Lock()

    def spend(self, requests: int) -> None:
        """Count requests that are about to be sent. Raises `RunStopped` if they must not be."""
        with self._lock:
            limit = self._max_requests
            if limit is not None and self.requests + requests > limit:
                self.stop(f"the budget of {limit:,} requests is spent (--bias-max-requests); answers so far are cached")
            self.raise_if_stopped()
            self.requests += requests

    def stop(self, reason: str = "", detail: str = "") -> None:
        """Refuse all further requests. The first reason that is given is the one reported."""
        if not self.stop_reason:
            self.stop_reason, self._stop_detail = reason, detail
        self._stopped.set()

    def raise_if_stopped(self) -> None:
        if self._stopped.is_set():
            error = RunStopped(self.stop_reason or "the run was interrupted")
            error.detail = self._stop_detail
            raise error

    def sleep(self, seconds: float) -> None:
        """Wait before a retry, but no longer than until the run stops."""
        self._stopped.wait(seconds)
