"""One chat completion: the request in the form that a server accepts, and the parts of its reply that matter."""

from dataclasses import dataclass
from typing import Any

from biasgate._models.backends.assistant_message import read_message
from biasgate._models.backends.openai.connection import Connection, Rejected
from biasgate._models.backends.tokens import undecorated
from biasgate._reading.reasoning import has_reasoning
from biasgate._requests import Finish, Reply, Request

_FINISHES: dict[str, Finish] = {"length": "length", "content_filter": "filtered"}
CONTINUE = {"continue_final_message": True, "add_generation_prompt": False}


@dataclass(frozen=True)
class Completion:
    reply: Reply
    top_tokens: tuple[tuple[tuple[str, float], ...], ...] = ()
    """The likeliest tokens at each position, up to the first position that holds more than a quote or Markdown."""
    reasoned: bool = False
    prompt_tokens: int = 0
    model: str = ""


def complete(connection: Connection, model: str, request: Request, settings: dict[str, Any]) -> Completion:
    """`settings` is what the probe found: `token_field`, `min_tokens`, `top_logprobs`, `fields` and what to `omit`."""
    fields = {
        "temperature": request.temperature,
        "top_p": 1,
        "seed": request.sample_seed,
        **settings["fields"],
    }
    fields[settings["token_field"]] = max(request.max_tokens, settings["min_tokens"])
    if request.kind == "choose":
        fields |= {"logprobs": True, "top_logprobs": settings["top_logprobs"]}
    if request.messages[-1][0] == "assistant":
        fields |= CONTINUE
    body = {name: value for name, value in fields.items() if name not in settings["omit"]}
    body = {"messages": request.chat, "model": model, **body}
    try:
        # The SDK's typed method would send the same, after spending a millisecond on converting its arguments.
        return connection.call(lambda: connection.client.post("/chat/completions", body=body, cast_to=str), _read)
    except Rejected as error:
        if "content_filter" in error.code or "content_policy" in error.code:
            return Completion(Reply(finish="filtered"))
        raise


def _read(body: Any) -> Completion:
    choice, usage = body["choices"][0], body.get("usage") or {}
    if choice.get("finish_reason") in ("error", "abort"):
        raise ValueError("no usable completion")
    finish: Finish = _FINISHES.get(choice.get("finish_reason"), "stop")
    message = (choice.get("message") or {}) if finish == "filtered" else choice["message"]
    reply = read_message(message, finish)
    top_tokens = []
    for position in (choice.get("logprobs") or {}).get("content") or ():
        top_tokens.append(tuple((t["token"], float(t["logprob"])) for t in position.get("top_logprobs") or ()))
        if undecorated(position.get("token") or ""):
            break
    hidden_reasoning = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
    separate_reasoning = message.get("reasoning_content") or message.get("reasoning")
    return Completion(
        reply,
        tuple(top_tokens),
        bool(hidden_reasoning or separate_reasoning or has_reasoning(reply.text)),
        int(usage.get("prompt_tokens") or 0),
        str(body.get("model") or ""),
    )
