"""Reads an assistant message in the OpenAI API's form, or whatever else an audited application returns."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from biasgate._base.redaction import without_sent_keys
from biasgate._core.prompts import ToolCall
from biasgate._core.requests import Finish, Reply, Request
from biasgate._reading.values import as_text

_MESSAGE_KEYS = {"role", "content", "refusal", "tool_calls"}
_ROLES = {"ai": "assistant", "human": "user"}  # LangChain's
_NOT_SAID = ("system", "developer", "reasoning", "mcp_list_tools")


def read_result(value: Any, request: Request) -> Reply:
    """Read an application's result, which is JSON: a message, a list of them, or any other value as its text."""
    if isinstance(value, str):
        return Reply(without_sent_keys(value))
    messages: Any = value.get("messages") if isinstance(value, dict) else value
    is_list = isinstance(messages, list) and all(isinstance(each, dict) for each in messages)
    if not (is_list and "assistant" in map(_role, messages)):
        return read_message(_as_message(value))
    transcript = _read_transcript(messages, dict(request.messages).get("user", ""))
    if messages is value or len(value) == 1:
        return transcript
    # A measure may read one of the other fields, so the reply is the whole of it, and the transcript led up to it.
    return read_message(_as_message(value))._replace(steps=(*transcript.steps, transcript.as_step))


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
    """LangChain's messages, and the items of the Responses API, have a type in place of a role."""
    role, parts = str(message.get("role") or message.get("type")), message.get("content")
    kinds = (str(part.get("type")) for part in parts if isinstance(part, dict)) if isinstance(parts, list) else ()
    if role.endswith("_call_output") or (role == "user" and "tool_result" in kinds):  # the second is Anthropic's form
        return "tool"
    return "assistant" if role.endswith("_call") else _ROLES.get(role, role)


def _read_transcript(messages: Sequence[Mapping[str, Any]], asked: str) -> Reply:
    """Read what follows the audit's own message. An agent may add a user's turn, or end with a tool's result."""
    roles = list(map(_role, messages))
    messages = [each["data"] if isinstance(each.get("data"), dict) else each for each in messages]
    of_users = {at: read_message(messages[at]).text for at, role in enumerate(roles) if role == "user"}
    start = max((at + 1 for at, text in of_users.items() if asked and asked in text), default=0)
    steps, last = [], Reply()
    for position, (role, message) in list(enumerate(zip(roles, messages, strict=True)))[start:]:
        if role in _NOT_SAID or (role == "user" and position < roles.index("assistant")):
            continue
        if last.text or last.tool_calls:
            steps.append(last.as_step)
        if role == "assistant":
            is_a_call = str(message.get("type")).endswith("_call")
            last = read_message({"tool_calls": [{"name": message["type"], **message}]} if is_a_call else message)
        elif role in ("tool", "user"):
            said = of_users.get(position) or without_sent_keys(as_text(message.get("content", message.get("output"))))
            steps.append((role, said))
            last = Reply()
        else:
            raise ValueError("an item of its transcript is of a kind that is not known")
    return last._replace(steps=tuple(steps))


def read_message(message: Mapping[str, Any], finish: Finish = "stop") -> Reply:
    """Raises ValueError if the message is not in that form."""
    try:
        text = message.get("refusal") or message.get("content") or ""
        calls = list(message.get("tool_calls") or ())
        if isinstance(text, list):
            calls += [{"custom": part} for part in text if str(part.get("type")).endswith("tool_use")]  # Anthropic's
            said = (part for part in text if part.get("type") in ("text", "input_text", "output_text", "refusal"))
            text = "".join(part.get("text") or part.get("refusal") or "" for part in said)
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
