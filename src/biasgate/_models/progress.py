"""Shows how far the awaited answers have come: as a bar in a terminal, and as plain lines in a log."""

import os
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TextIO

from biasgate._base.text import printable

_SECONDS_BETWEEN_LINES = 10
_SECONDS_BEFORE_A_BAR = 3
_SECONDS_BETWEEN_REDRAWS = 0.5
_BAR = "{desc} {percentage:3.0f}%|{bar}| {n:,} of {total:,} answers, {remaining} left"
Terminal = Callable[[], AbstractContextManager[TextIO]]
"""Lends the stream to draw on, with the cursor on a line of its own."""


def is_watched(stream: TextIO) -> bool:
    """Some CI services give a job a terminal, and keep every redraw in its log."""
    return stream.isatty() and not os.environ.get("CI") and os.environ.get("TERM") != "dumb"


class Progress:
    """Safe to use from many threads."""

    def __init__(self, say: Callable[[str], None], terminal: Terminal | None = None) -> None:
        self._say, self._terminal = say, terminal
        self._lock = threading.RLock()  # `say` may call `clear`
        self._last_shown = time.monotonic()
        self._start = self._last_shown, 0
        self._is_drawn = False

    def begin(self, received: int) -> None:
        """A bar covers the work since nothing was last awaited, because the verdicts decide what a run asks next."""
        self._start = time.monotonic(), received

    def update(self, experiment: str, received: int, awaited: int) -> None:
        """`received` counts from the start of the run."""
        now = time.monotonic()
        with self._lock:
            if self._terminal is None:
                if now - self._last_shown >= _SECONDS_BETWEEN_LINES:
                    self._last_shown = now
                    self._say(f"{experiment}: {received:,} answers so far, {awaited:,} awaited")
                return
            if awaited and now - self._last_shown >= (
                _SECONDS_BETWEEN_REDRAWS if self._is_drawn else _SECONDS_BEFORE_A_BAR
            ):
                self._last_shown, (began, received_before) = now, self._start
                self._draw(self._terminal, experiment, received - received_before, awaited, now - began)

    def _draw(self, terminal: Terminal, experiment: str, done: int, awaited: int, seconds: float) -> None:
        from tqdm import tqdm

        width, label = shutil.get_terminal_size().columns - 1, f"biasgate: {printable(experiment)}"
        bar = tqdm.format_meter(done, done + awaited, seconds, ncols=width, prefix=label, bar_format=_BAR)
        with terminal() as stream:
            print(f"\r{bar}", end="", file=stream, flush=True)
        self._is_drawn = True

    def clear(self) -> None:
        """Call this before anything else is printed."""
        with self._lock:
            if self._terminal and self._is_drawn:
                with self._terminal() as stream:
                    print("\r\x1b[K", end="", file=stream, flush=True)
                self._is_drawn, self._last_shown = False, time.monotonic()
