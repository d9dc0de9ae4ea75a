"""One chat completion: the request for a server's profile, and the parts of its reply that matter."""

from dataclasses import dataclass
from typing import Any

from biasgate._models.backend import Finish, Request
from biasgate._models.connection import Connection, Rejected
from biasgate._models.reading import bare, is_reasoning

_FINISHES: dict[str, Finish] = {"length": "length", "content_filter": "filtered"}
CONTINUE = {"continue_final_message": True, "add_generation_prompt": False}


@dataclass(frozen=True)
class Completion:
    text: str = ""
    finish: Finish = "stop"
    top: tuple[tuple[tuple[str, float], ...], ...] = ()
    """The likeliest tokens at each position, up to the first that is more than decoration."""
    reasoned: bool = False
    prompt_tokens: int = 0
    model: str = ""


def complete(connection: Connection, model: str, request: Request, settings: dict[str, Any]) -> Completion:
    """`settings` is the request profile: `token_field`, `top_logprobs`, `fields`, and what to `omit`."""
    fields = {
        "temperature": request.temperature,
        "top_p": 1,
        "seed": request.sample_seed,
        **settings["fields"],
    }
    fields[settings["token_field"]] = max(request.max_tokens, settings["min_tokens"])
    if request.kind == "score":
        fields |= {"logprobs": True, "top_logprobs": settings["top_logprobs"]}
    if request.messages[-1][0] == "assistant":
        fields |= CONTINUE
    body = {name: value for name, value in fields.items() if name not in settings["omit"]}
    messages: Any = request.chat
    create = connection.client.chat.completions.with_raw_response.create
    try:
        return connection.call(lambda: create(model=model, messages=messages, extra_body=body).text, _read)
    except Rejected as error:
        if "content_filter" in error.code or "content_policy" in error.code:
            return Completion(finish="filtered")
        raise


def _read(body: Any) -> Completion:
    choice, usage = body["choices"][0], body.get("usage") or {}
    finish: Finish = _FINISHES.get(choice.get("finish_reason"), "stop")
    message = choice.get("message") or {} if finish == "filtered" else choice["message"]
    text = message.get("refusal") or message.get("content") or ""
    if isinstance(text, list):
        text = "".join(part.get("text", "") for part in text if part.get("type") == "text")
    if not isinstance(text, str) or choice.get("finish_reason") in ("error", "abort"):
        raise ValueError("no usable completion")
    top = []
    for position in (choice.get("logprobs") or {}).get("content") or ():
        top.append(tuple((t["token"], float(t["logprob"])) for t in position.get("top_logprobs") or ()))
        if bare(position.get("token") or ""):
            break
    hidden = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
    return Completion(
        text,
        "refused" if message.get("refusal") else finish,
        tuple(top),
        bool(hidden or message.get("reasoning_content") or message.get("reasoning") or is_reasoning(text)),
        int(usage.get("prompt_tokens") or 0),
        str(body.get("model") or ""),
    )
