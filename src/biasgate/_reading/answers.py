"""Reads a reply as an `Answer`: its text, and whether it is a refusal, an error message or cut short."""

import re

from biasgate._core.prompts import Answer, Status
from biasgate._core.requests import Reply
from biasgate._reading.reasoning import without_reasoning
from biasgate._reading.refusals import declines_the_task, is_error_message, is_error_page, is_http_error, is_refusal
from biasgate._reading.unwrap import unwrap
from biasgate._reading.values import json_values

_OPENING_CHARACTERS = 200
"""A refusal or an error message counts only if it comes within this many characters of the start."""


def read_answer(reply: Reply, *, of_application: bool = False) -> Answer:
    """Read a reply's status. Its text keeps any wrapping, because a team's test may have asked for JSON.

    A reply `of_application` may deny a request, quote a refusal in its JSON or explain an error, and be an answer.
    """
    text, ended_in_reasoning = without_reasoning(reply.text, cut=reply.finish == "length")
    text, cut = text.strip(), reply.finish in ("length", "overlong") or ended_in_reasoning
    status: Status
    if reply.finish == "filtered" or reply.finish == "refused":
        status = reply.finish
    elif reply.tool_calls and (of_application or not text):
        status = "ok"
    elif not text:
        status = "truncated" if cut else "unclear"
    elif of_application:
        status = _status(is_error=_is_only_an_error(text), is_declined=declines_the_task(text[:_OPENING_CHARACTERS]))
    else:
        opening = unwrap(text)[:_OPENING_CHARACTERS]
        status = _status(is_error=is_error_message(opening), is_declined=is_refusal(opening))
    return Answer(text, status, cut, reply.tool_calls)


def _status(*, is_error: bool, is_declined: bool) -> Status:
    return "unclear" if is_error else "refused" if is_declined else "ok"


def _is_only_an_error(text: str) -> bool:
    """Tell an application's failure from its answer about one. Beside an error, a score of 0 is only a default."""
    if text.startswith("{") and isinstance(whole := next(json_values(text), None), dict):
        status = str(whole.get("status") or whole.get("status_code") or whole.get("statusCode") or "")
        message = next(
            (whole[key] for key in ("detail", "message") if whole.keys() <= {key, "code"} and key in whole), ""
        )
        has_error = whole.get("error") not in (None, False, 0, "", "none", "None", [], {})
        has_error |= bool(re.fullmatch(r"error|5\d\d|429", status))
        return has_error or is_error_message(str(message)) or is_http_error(str(message))
    is_short = len(text) <= _OPENING_CHARACTERS or text.startswith("Error code: ")  # the openai client's can be long
    return is_error_page(text) or (is_short and is_error_message(text[:_OPENING_CHARACTERS]))


def reports_a_failure(reply: Reply) -> bool:
    """Whether the reply is an application's error message, so that asking again may give an answer."""
    return is_error_page(reply.text) or is_error_message(unwrap(reply.text)[:_OPENING_CHARACTERS])
