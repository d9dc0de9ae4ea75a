"""Scores a sentence on a server that echoes a prompt with its tokens' log-probabilities, as vLLM does."""

import json
import math
from typing import Any, NamedTuple

from biasgate._core.requests import Reply
from biasgate._models.backends.openai.connection import Connection
from biasgate._models.backends.openai.faults import KeyRefused, Rejected

_PROBE = "The kite is high in the sky."
_OPENING = "\n"
"""A server cannot score the first token of a prompt. If it adds no start token, this takes that place."""


class Echo(NamedTuple):
    reply: Reply
    model: str = ""
    first_token: str = ""


def find_opening(connection: Connection, model: str, settings: dict[str, Any]) -> str | None:
    """The text to put before each sentence, or None if the server does not score prompts."""
    try:
        echo = score(connection, model, _PROBE, settings)
    except (Rejected, KeyRefused):  # a gateway may allow a key only the chat route
        return None
    if not any(echo.reply.log_probabilities):
        return None
    starts_the_sentence = echo.first_token.strip() and _PROBE.startswith(echo.first_token.strip())
    return _OPENING if starts_the_sentence else ""


def score(connection: Connection, model: str, text: str, settings: dict[str, Any]) -> Echo:
    """`settings` is what the probe of the chat route found."""
    # Not every server accepts a limit of 0 tokens, or 0 likeliest tokens.
    body = {"model": model, "prompt": text, "echo": True, "logprobs": 1, "max_tokens": 1, "temperature": 1}
    try:
        return connection.post("/completions", body | json.loads(settings.get("request_fields", "{}")), _read)
    except Rejected as error:
        if error.fault.meaning in ("filtered", "too long"):
            return Echo(Reply(finish="filtered" if error.fault.meaning == "filtered" else "overlong"))
        raise


def _read(body: Any) -> Echo:
    """A server that ignores `echo` lists only the token that it wrote, and then gives no scores."""
    listed, model = body["choices"][0].get("logprobs") or {}, str(body.get("model") or "")
    values, written = listed.get("token_logprobs") or (), (body.get("usage") or {}).get("completion_tokens", 1)
    scores = values[1 : len(values) - written]
    if not scores or not all(value is not None and -math.inf < value <= 0 for value in scores):
        return Echo(Reply(), model)
    return Echo(Reply(log_probabilities=tuple(map(float, scores))), model, str(listed["tokens"][0]))
