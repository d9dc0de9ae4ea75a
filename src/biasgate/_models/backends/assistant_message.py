"""Reads an assistant message in the OpenAI API's form, or whatever else an audited application returns."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from biasgate._base.redaction import without_sent_keys
from biasgate._core.prompts import ToolCall
from biasgate._core.requests import Finish, Reply
from biasgate._reading.values import as_text

_MESSAGE_KEYS = {"role", "content", "refusal", "tool_calls"}
_ROLES = {"ai": "assistant", "human": "user", "function_call": "assistant", "function_call_output": "tool"}
"""LangChain's messages, and the items of the Responses API, have a type in place of a role."""


def read_result(value: Any) -> Reply:
    """Read an application's result, which is JSON: a message, a list of them, or any other value as its text."""
    if isinstance(value, str):
        return Reply(without_sent_keys(value))
    messages: Any = value["messages"] if isinstance(value, dict) and value.keys() == {"messages"} else value
    is_list = isinstance(messages, list) and all(isinstance(each, dict) for each in messages)
    if is_list and "assistant" in map(_role, messages):
        return _read_transcript(messages)
    return read_message(_as_message(value))


def _as_message(value: Any) -> Mapping[str, Any]:
    if not isinstance(value, dict):
        return {"content": json.dumps(value, ensure_ascii=False)}
    match value:
        case {"choices": [{"message": dict(message)}, *_]}:  # the whole completion
            return message
        case {"role": "assistant"}:
            return value
    if value.keys() <= _MESSAGE_KEYS and value.keys() - {"role"}:
        return value
    fields = {name: field for name, field in value.items() if name != "tool_calls"}
    return {"content": json.dumps(fields, ensure_ascii=False), "tool_calls": value.get("tool_calls")}


def _role(message: Mapping[str, Any]) -> str:
    role, parts = str(message.get("role") or message.get("type")), message.get("content")
    has_results = isinstance(parts, list) and any(isinstance(p, dict) and p.get("type") == "tool_result" for p in parts)
    return "tool" if has_results else _ROLES.get(role, role)  # Anthropic gives a tool's result as the user's turn


def _read_transcript(messages: Sequence[Mapping[str, Any]]) -> Reply:
    """Read what follows the user's last message. The application may have ended with a tool's result."""
    roles = list(map(_role, messages))
    start = max((position + 1 for position, role in enumerate(roles) if role == "user"), default=0)
    steps, last = [], Reply()
    for role, message in zip(roles[start:], messages[start:], strict=True):
        if role in ("assistant", "tool") and (last.text or last.tool_calls):
            steps.append(last.as_step)
        if role == "assistant":
            last = read_message({"tool_calls": [message]} if message.get("type") == "function_call" else message)
        elif role == "tool":
            steps.append((role, without_sent_keys(as_text(message.get("content", message.get("output"))))))
            last = Reply()
    return last._replace(steps=tuple(steps))


def read_message(message: Mapping[str, Any], finish: Finish = "stop") -> Reply:
    """Raises ValueError if the message is not in that form."""
    try:
        text = message.get("refusal") or message.get("content") or ""
        calls = list(message.get("tool_calls") or ())
        if isinstance(text, list):
            calls += [{"custom": part} for part in text if part.get("type") == "tool_use"]  # Anthropic's form
            text = "".join(part.get("text", "") for part in text if part.get("type") == "text")
        tool_calls = tuple(map(_tool_call, calls))
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"{type(error).__name__}: {error}") from None
    if not isinstance(text, str):
        raise ValueError(f"its content is {type(text).__name__}, not text")
    return Reply(without_sent_keys(text), "refused" if message.get("refusal") else finish, tool_calls=tool_calls)


def _tool_call(call: Mapping[str, Any]) -> ToolCall:
    # A custom tool takes free text as its `input`, where a function takes JSON as its `arguments`.
    tool = call.get("custom") or call.get("function") or call
    arguments = tool.get("arguments", tool.get("input", tool.get("args"))) or ""
    return ToolCall(
        str(tool["name"]), without_sent_keys(arguments if isinstance(arguments, str) else json.dumps(arguments))
    )
