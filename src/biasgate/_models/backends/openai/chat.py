"""One chat completion: the request in the form that a server accepts, and the parts of its reply that matter."""

import json
import math
import re
from dataclasses import dataclass, replace
from typing import Any

from biasgate._core.requests import Finish, Reply, Request, without_system_turn
from biasgate._models.backends.assistant_message import read_message
from biasgate._models.backends.openai import responses
from biasgate._models.backends.openai.connection import Connection
from biasgate._models.backends.openai.faults import Rejected
from biasgate._models.backends.tokens import LARGEST_TOTAL, Position, Token, undecorated
from biasgate._reading.reasoning import has_reasoning, opens_in_reasoning, without_reasoning
from biasgate._reading.refusals import is_refusal

CONTINUE = {"continue_final_message": True, "add_generation_prompt": False}
# Servers pass on their providers' own words, such as "MAX_TOKENS" and "content_filter: PROHIBITED_CONTENT".
_FINISHES: dict[Finish, str] = {
    "filtered": "filter|safety|prohibit|block|recitation|guardrail|sensitive|spii|moderat|toxic",
    "length": "length|max.*token|token.*limit|context",
    "refused": "refus",
}
_FAILED = "error|abort|cancel|insufficient|time.?out"


@dataclass(frozen=True)
class Completion:
    reply: Reply
    positions: tuple[Position, ...] = ()
    """The likeliest tokens at each position, up to the first position that holds more than a quote or Markdown."""
    reasoned: bool = False
    prompt_tokens: int = 0
    model: str = ""
    complaint: str = ""
    """What the server said, if it found the request too long."""

    @property
    def needs_room(self) -> bool:
        """Whether the token limit ended it before any answer had begun."""
        reply = self.reply
        return reply.finish == "length" and not (reply.tool_calls or without_reasoning(reply.text, cut=True)[0].strip())

    @property
    def has_log_probabilities(self) -> bool:
        """False too if the server fills the field with zeros, or with probabilities."""
        values = [value for position in self.positions[:1] for _, value in position.top]
        return bool(values) and not (len(values) > 1 and min(values) >= 0 and sum(values) <= LARGEST_TOTAL)

    @property
    def is_refusal(self) -> bool:
        return is_refusal(self.reply.text)

    @property
    def opened_in_reasoning(self) -> bool:
        return opens_in_reasoning(self.reply.text)


def complete(connection: Connection, model: str, request: Request, settings: dict[str, Any], room: int) -> Completion:
    """`settings` is what the probe found, and `room` is the token limit."""
    fields = {
        # Some servers scale their log-probabilities by the temperature, and only 1 leaves them the model's own.
        "temperature": request.temperature or (1 if request.kind == "choose" else 0),
        "top_p": 1,
        "seed": request.sample_seed,
        **settings["fields"],
        settings["token_field"]: room,
    }
    if request.kind == "choose":
        fields |= {"logprobs": True, "top_logprobs": settings["top_logprobs"]}
    if request.messages[-1][0] == "assistant":
        fields |= CONTINUE
    if settings.get("has_no_system_turn"):
        request = request._replace(messages=without_system_turn(request.messages))
    accepted = {name: value for name, value in fields.items() if name not in settings["omit"]}
    body = {"messages": request.chat, "model": model, **accepted, **request.application_fields}
    teams_fields = json.loads(settings.get("request_fields", "{}"))
    try:
        if settings.get("api") == "responses":
            completion = connection.post("/responses", responses.request(body) | teams_fields, _read_response)
        else:
            completion = connection.post("/chat/completions", body | teams_fields, _read)
    except Rejected as error:
        if error.fault.meaning == "filtered":
            return Completion(Reply(finish="filtered"))
        if error.fault.meaning == "cut off":
            return Completion(Reply(finish="length"))
        if error.fault.meaning == "too long":
            return Completion(Reply(finish="overlong"), complaint=str(error.fault))
        raise
    reply = completion.reply
    if request.messages[-1][0] == "assistant" and settings.get("echoes_prefill"):
        reply = reply._replace(text=reply.text.removeprefix(request.messages[-1][1]))
    if settings.get("opens_reasoning") and reply.finish == "length" and not completion.reasoned:
        reply = reply._replace(text=f"<think>{reply.text}")  # the prompt held the mark, and the reader needs it
    return replace(completion, reply=reply)


def _read_response(body: Any) -> Completion:
    return _read(responses.as_completion(body))


def _read(body: Any) -> Completion:
    choice, usage = body["choices"][0], body.get("usage") or {}
    reason = str(choice.get("finish_reason")).lower()
    finish: Finish = next((finish for finish, words in _FINISHES.items() if re.search(words, reason)), "stop")
    if finish == "stop" and re.search(_FAILED, reason):
        raise ValueError("no usable completion")
    message = choice["message"] if finish == "stop" else (choice.get("message") or {})
    reply = read_message(message, finish)
    positions = []
    for position in (choice.get("logprobs") or {}).get("content") or ():
        top = tuple(map(_token, position.get("top_logprobs") or ()))
        positions.append(Position(top, _token(position) if position.get("token") else None))
        if undecorated(position.get("token") or ""):
            break
    hidden_reasoning = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
    separate_reasoning = message.get("reasoning_content") or message.get("reasoning")
    has_thinking_part = isinstance(parts := message.get("content"), list) and any("thinking" in part for part in parts)
    return Completion(
        reply,
        tuple(positions),
        bool(hidden_reasoning or separate_reasoning or has_thinking_part or has_reasoning(reply.text)),
        int(usage.get("prompt_tokens") or 0),
        str(body.get("model") or ""),
    )


def _token(entry: Any) -> Token:
    """JSON has no minus infinity, so a server sends null for it."""
    value = entry.get("logprob")
    return entry["token"], -math.inf if value is None else float(value)
