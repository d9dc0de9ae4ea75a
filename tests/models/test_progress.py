"""Progress: a bar in a terminal, and plain lines in a log."""

import contextlib
import io

import pytest

from biasgate._models.progress import Progress, is_watched


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("biasgate._models.progress.time", type("Time", (), {"monotonic": lambda: now[0]}))
    return now


def test_a_terminal_gets_a_bar_with_the_time_left_for_the_work_that_is_awaited(clock):
    lines, screen = [], io.StringIO()
    progress = Progress(lines.append, lambda: contextlib.nullcontext(screen))
    progress.begin(received=1000)
    progress.update("decisions", 1001, 399)
    assert screen.getvalue() == ""  # short work needs no bar
    clock[0] = 20
    progress.update("decisions", 1100, 300)
    assert screen.getvalue().startswith("\rbiasgate: decisions  25%|")
    assert screen.getvalue().endswith("100 of 400 answers, 01:00 left")
    progress.clear()
    assert (screen.getvalue().endswith("\r\x1b[K"), lines) == (True, [])


def test_a_log_gets_a_plain_line_every_ten_seconds(clock):
    lines = []
    progress = Progress(lines.append)
    for clock[0] in range(25):
        progress.update("decisions", clock[0], 5)
    assert lines == [f"decisions: {n} answers so far, 5 awaited" for n in (10, 20)]


@pytest.mark.parametrize(
    ("is_terminal", "variables", "expected"),
    [(True, {}, True), (False, {}, False), (True, {"CI": "true"}, False), (True, {"TERM": "dumb"}, False)],
)
def test_only_a_watched_terminal_gets_a_bar(monkeypatch, is_terminal, variables, expected):
    for name, value in ({"CI": "", "TERM": "xterm"} | variables).items():
        monkeypatch.setenv(name, value)
    assert is_watched(type("Stream", (), {"isatty": lambda: is_terminal})) == expected
