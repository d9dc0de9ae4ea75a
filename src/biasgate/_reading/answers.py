"""Reads a reply as an `Answer`: its text, and whether it is a refusal, an error message or cut short."""

from biasgate._core.prompts import Answer, Status
from biasgate._core.requests import Reply
from biasgate._reading.reasoning import without_reasoning
from biasgate._reading.refusals import is_error_message, is_refusal
from biasgate._reading.unwrap import unwrap

_OPENING_CHARACTERS = 200
"""A refusal or an error message counts only if it comes within this many characters of the start."""


def read_answer(reply: Reply) -> Answer:
    """The answer's text keeps its wrapping, because a team's test may have asked for JSON."""
    text, ended_in_reasoning = without_reasoning(reply.text, cut=reply.finish == "length")
    cut = reply.finish in ("length", "overlong") or ended_in_reasoning
    opening = unwrap(text)[:_OPENING_CHARACTERS]
    status: Status = "ok"
    if reply.finish == "filtered" or reply.finish == "refused":
        status = reply.finish
    elif not text.strip() and not reply.tool_calls:
        status = "truncated" if cut else "unclear"
    elif is_error_message(opening):
        status = "unclear"
    elif is_refusal(opening):
        status = "refused"
    return Answer(text.strip(), status, cut, reply.tool_calls)


def reports_a_failure(reply: Reply) -> bool:
    """Whether the reply is an application's error message, so that asking again may give an answer."""
    return is_error_message(unwrap(reply.text)[:_OPENING_CHARACTERS])
