"""Ways to stop waiting for a call that may never return."""

import contextlib
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar, cast

from biasgate._models.budget import Budget

_SECONDS_BETWEEN_CHECKS = 0.2
_SECONDS_BETWEEN_ALARMS = 1  # a function may catch even a BaseException, and carry on
_SECONDS_TO_EXIT = 10
_AT_ONCE = 1e-6  # seconds; a timer that is set to 0 never goes off
_Outcome = tuple[Any, BaseException | None]
_Job = tuple[Callable[[], Any], queue.SimpleQueue[_Outcome]]
T = TypeVar("T")


class TimedOut(BaseException):
    """It is no `Exception`, so that a function's own retry loop does not catch it."""


class HelperThreads:
    """Makes each call in a daemon thread, which is left behind if the call hangs, and so cannot delay the exit."""

    def __init__(self, seconds: float, budget: Budget) -> None:
        self._seconds, self._budget = seconds, budget
        self._jobs_by_caller: dict[int, queue.SimpleQueue[_Job | None]] = {}  # a caller keeps its helper

    def call(self, function: Callable[[], T]) -> T:
        caller = threading.get_ident()
        if caller not in self._jobs_by_caller:
            self._jobs_by_caller[caller] = queue.SimpleQueue()
            threading.Thread(target=_work, args=[self._jobs_by_caller[caller]], daemon=True).start()
        outcomes: queue.SimpleQueue[_Outcome] = queue.SimpleQueue()  # far cheaper than a Future, for a quick function
        self._jobs_by_caller[caller].put((function, outcomes))
        deadline = time.monotonic() + self._seconds
        while True:
            with contextlib.suppress(queue.Empty):
                result, error = outcomes.get(timeout=min(self._seconds, _SECONDS_BETWEEN_CHECKS))
                break
            if self._budget.has_given_up or time.monotonic() >= deadline:
                self._jobs_by_caller.pop(caller).put(None)
                self._budget.raise_if_stopped()
                raise TimedOut
        if error is not None:
            raise error
        return cast(T, result)

    def close(self) -> None:
        for jobs in list(self._jobs_by_caller.values()):
            jobs.put(None)


def _work(jobs: queue.SimpleQueue[_Job | None]) -> None:
    for function, outcomes in iter(jobs.get, None):
        try:
            outcomes.put((function(), None))
        except BaseException as error:
            outcomes.put((None, error))


def call_with_alarm(function: Callable[[], T], seconds: float) -> T:
    """Make the call in this thread, and interrupt it with a signal. Where Python has no such signal, it is not timed.

    A process has one timer, which pytest-timeout uses too. If that is due sooner, it is left to end the call.
    """
    if not hasattr(signal, "setitimer") or threading.current_thread() is not threading.main_thread():
        return function()
    other_delay, other_interval = signal.getitimer(signal.ITIMER_REAL)
    if 0 < other_delay <= seconds:
        return function()
    alarms: list[int] = []

    def interrupt(number: int, _: object) -> None:
        alarms.append(number)
        raise TimedOut

    started, other_handler = time.monotonic(), signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds, _SECONDS_BETWEEN_ALARMS)
        result = function()
        if alarms:  # the function caught the interruption, so this is only its fallback
            raise TimedOut
        return result
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, other_handler or signal.SIG_DFL)
        if other_delay:
            left = max(other_delay - (time.monotonic() - started), _AT_ONCE)
            signal.setitimer(signal.ITIMER_REAL, left, other_interval)


def force_exit_if_it_hangs(status: int) -> None:
    """Python waits at its exit for the threads that a hung function started. This cuts that wait short."""
    exiting = threading.Event()

    def force_exit() -> None:
        exiting.wait()
        time.sleep(_SECONDS_TO_EXIT)
        os._exit(status)

    def announce_exit() -> None:
        exiting.set()
        sys.stdout.flush()

    threading.Thread(target=force_exit, daemon=True).start()
    threading._register_atexit(announce_exit)  # type: ignore[attr-defined]  # `atexit` runs only after that wait
