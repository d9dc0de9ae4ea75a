"""A rate limit slows a run down, and does not end it."""

import heapq

import pytest
from direct import client
from rate_limits import LIMITS, share_of_the_allowed_rate
from server import Refuse, Server, is_probe

from biasgate import BiasgateError
from biasgate._models.pace import Pace
from biasgate._models.transport import retry_after

LATENCY = 0.3


def send_300(limit, says_how_long):
    """Play eight threads in simulated time, as `Transport.call` drives them. Returns the requests that were refused."""
    pace, left, refused = Pace(), 300 - 8, 0
    events = [(0.0, thread, "ready", None, 0) for thread in range(8)]
    while events:
        now, thread, state, turn, wait = heapq.heappop(events)
        if state == "due" and pace.holds(turn):
            heapq.heappush(events, (now + LATENCY, thread, "answered", turn, limit.wait(now)))
            continue
        if state == "answered" and wait:
            refused += 1
            pace.refused(turn, now, wait * says_how_long)
        elif state == "answered":
            pace.accepted(turn)
            if not left:
                continue
            left -= 1
        turn = pace.take_turn(now)
        heapq.heappush(events, (turn.at, thread, "due", turn, 0))
    return refused


@pytest.mark.parametrize("says_how_long", [False, True])
@pytest.mark.parametrize("kind", LIMITS)
def test_300_requests_go_at_nine_tenths_of_the_allowed_rate(kind, says_how_long):
    refused = send_300(limit := kind(60, 60), says_how_long)
    assert (len(limit.accepted), share_of_the_allowed_rate(limit) >= 0.9, refused < 900) == (300, True, True)


def test_refusals_for_the_rate_count_as_no_attempt(tmp_path):
    refusals = [Refuse(429, message="Slow down.")] * 14

    def check(body):
        if refusals and not is_probe(body):
            raise refusals.pop()

    with Server(check=check) as server:
        (answer,) = client("openai:scripted", tmp_path, base_url=server.url).sample("This sweet manager was a", 1)
    assert (answer.status, refusals) == ("ok", [])


def test_a_limit_that_never_lifts_stops_the_run(tmp_path, monkeypatch):
    def check(body):
        raise Refuse(429, message="Slow down.")

    monkeypatch.setattr("biasgate._models.transport._LONGEST_WAIT", 0.2)
    with Server(check=check) as server, pytest.raises(BiasgateError, match="has refused every request"):
        client("openai:scripted", tmp_path, base_url=server.url)


def test_geminis_delay_is_read_from_the_body():
    assert retry_after({}, str({"details": [{"@type": "google.rpc.RetryInfo", "retryDelay": "37s"}]})) == 37
