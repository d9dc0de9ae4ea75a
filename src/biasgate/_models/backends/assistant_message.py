"""Reads an assistant message in the OpenAI API's form, whether a server or a team's function gave it."""

import json
from collections.abc import Mapping
from typing import Any

from biasgate._base.redaction import without_sent_keys
from biasgate._core.prompts import ToolCall
from biasgate._core.requests import Finish, Reply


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
    tool = call.get("custom") or call["function"]
    arguments = tool.get("arguments", tool.get("input")) or ""
    return ToolCall(
        str(tool["name"]), without_sent_keys(arguments if isinstance(arguments, str) else json.dumps(arguments))
    )
