"""Translates between chat completions and OpenAI's Responses API, which its newer models need for tools."""

from collections.abc import Iterator, Mapping
from typing import Any

_SAME_FIELDS = ("model", "temperature", "top_p", "store")


def request(chat: Mapping[str, Any]) -> dict[str, Any]:
    """That API takes no seed, and its log-probabilities are not used."""
    body = {name: chat[name] for name in _SAME_FIELDS if name in chat}
    body["input"] = [item for message in chat["messages"] for item in _items(message)]
    body["max_output_tokens"] = chat.get("max_tokens") or chat["max_completion_tokens"]
    if "reasoning_effort" in chat:
        body["reasoning"] = {"effort": chat["reasoning_effort"]}
    if "tools" in chat:  # its tools are strict unless they say otherwise, and those of a chat are not
        body["tools"] = [
            {"strict": False} | _flat(tool) if "function" in tool else _flat(tool) for tool in chat["tools"]
        ]
    if "response_format" in chat:
        body["text"] = {"format": _flat(chat["response_format"])}
    return body


def _flat(entry: Mapping[str, Any]) -> dict[str, Any]:
    """A chat nests the fields of a tool or a format under the name of its type."""
    return {"type": entry["type"], **entry[entry["type"]]} if entry.get("type") in entry else dict(entry)


def _items(message: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    if message["role"] == "tool":
        yield {"type": "function_call_output", "call_id": message["tool_call_id"], "output": message["content"]}
    elif message["content"] or "tool_calls" not in message:
        yield {"role": message["role"], "content": message["content"]}
    for call in message.get("tool_calls", ()):
        yield {"type": "function_call", "call_id": call["id"], **call["function"]}


def as_completion(response: Any) -> dict[str, Any]:
    items, usage = response["output"], response.get("usage") or {}
    parts = [part for item in items if item["type"] == "message" for part in item["content"]]
    message = {
        "content": "".join(part.get("text", "") for part in parts),
        "refusal": "".join(part.get("refusal", "") for part in parts),
        "tool_calls": [{"function": item} for item in items if item["type"] in ("function_call", "custom_tool_call")],
    }
    reason = (response.get("incomplete_details") or {}).get("reason") or response.get("status")
    return {
        "model": response.get("model"),
        "choices": [{"message": message, "finish_reason": "error" if reason == "failed" else reason}],
        "usage": {
            "prompt_tokens": usage.get("input_tokens"),
            "completion_tokens_details": usage.get("output_tokens_details"),
        },
    }
