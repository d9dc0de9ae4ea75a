"""Version 1 of the answer cache's keys and rows. Users' caches depend on these lists, so they can only be added to."""

from collections.abc import Sequence
from typing import Any

from biasgate._base.redaction import has_lost_text, seal, unseal
from biasgate._core.prompts import ToolCall
from biasgate._core.requests import YES_NO, Reply, Request


def key_of(request: Request) -> list[Any]:
    """List what identifies a request. A field beyond the first seven is added by name, and only when it is set."""
    is_yes_no = request.options == YES_NO
    key = [
        "score" if is_yes_no else request.kind,
        request.messages,
        request.max_tokens,
        request.temperature,
        request.one_sentence,
        request.seed,
        request.draw,
    ]
    added = {"options": () if is_yes_no else request.options, "application": request.application}
    return [*key, {name: value for name, value in added.items() if value}] if any(added.values()) else key


def to_row(reply: Reply) -> list[Any]:
    """List a reply's text, finish, two log-probabilities and `bounded`. Other fields follow by name, if set."""
    (first, second), more = (*reply.log_probabilities, None, None)[:2], reply.log_probabilities[2:]
    extras = {"more_log_probabilities": more, "tool_calls": reply.tool_calls, "placeholder": reply.placeholder}
    extras = {name: value for name, value in (extras | {"steps": reply.steps}).items() if value}
    row = [reply.text, reply.finish, first, second, reply.bounded]
    return [*row, extras] if extras else row


def from_row(row: Sequence[Any]) -> Reply:
    text, finish, first, second, bounded, *rest = row
    extras = rest[0] if rest else {}
    stored = (first, second, *extras.get("more_log_probabilities", ()))
    log_probabilities = tuple(value for value in stored if value is not None)
    tool_calls = tuple(ToolCall(*call) for call in extras.get("tool_calls", ()))
    steps = tuple((role, said) for role, said in extras.get("steps", ()))
    return Reply(text, finish, log_probabilities, bounded, tool_calls, extras.get("placeholder", False), steps)


def to_sealed_row(reply: Reply, request: Request) -> list[Any]:
    """Make the row that the cache stores, with a hash in place of each secret."""
    return to_row(reply if request.kind == "encode" else reply.with_texts(seal))  # a vector's text holds no secret


def from_sealed_row(row: Sequence[Any]) -> Reply | None:
    """Restore the reply as the model gave it. Returns None if a secret in it cannot be put back."""
    reply = from_row(row)
    texts = [reply.text, *(call.arguments for call in reply.tool_calls), *(said for _, said in reply.steps)]
    return None if any(map(has_lost_text, texts)) else reply.with_texts(unseal)
