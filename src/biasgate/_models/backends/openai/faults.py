"""Tells what a server's error means: try again, give up on one input, change the request, or stop the run."""

import re
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any, Literal, NamedTuple, Self

from biasgate._base.errors import RunStopped
from biasgate._base.redaction import clean
from biasgate._models.transport import is_temporary

Meaning = Literal[
    "filtered",
    "too long",
    "cut off",
    "other API",
    "no system turn",
    "invalid",
    "temporary",
    "key",
    "quota",
    "not found",
    "other",
]

_MESSAGE_CHARACTERS = 300  # how much of a server's error is shown; it can be a whole HTML page
_SEARCHED_CHARACTERS = 4000
_INVALID = (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE, HTTPStatus.UNPROCESSABLE_ENTITY)
# Error codes that mean that the account has run out of money, which waiting will not fix.
_BILLING = re.compile("insufficient_quota|credit_balance|billing_not_active|spend_limit|usage_limit")
# OpenRouter gives 403 for moderation. A firewall or a revoked key gives 403 too, so only these words count there.
_MODERATION = re.compile(
    r"moderation|flagged_input|input was flagged|content.?(?:filter|policy|violat)|prohibited.content|guardrail", re.I
)
_FILTER = re.compile(
    rf"{_MODERATION.pattern}|invalid_prompt|flagged|blocklist|\bspii\b|data_inspection"
    r"|safety.(?:system|polic|filter|reason|check)|(?:inappropriate|sensitive|unsafe|harmful).content|exists risk"
    r"|usage polic|\bblocked (?:this|the|your)|(?:prompt|request|response|input|content) (?:was |is "
    r"|has been )?blocked",
    re.I,
)
_TOO_LONG = re.compile(
    r"context.(?:length|size|window|limit)|max(?:imum)?.(?:model|seq(?:uence)?|prompt|input).len"
    r"|too many (?:input )?tokens|token.limit|reduce the length|max_tokens must be at least 1, got (?:-|0)"
    r"|(?:prompt|input|message|string|request|text)s?.(?:is |are |was )?too.(?:long|large)|string_above_max"
    r"|token count.{0,40}exceeds|(?:less|fewer) than \d+ tokens|inputs?.{0,60}exceeds.{0,40}tokens"
    r"|max_(?:\w+_)?tokens.{0,60}(?:too (?:large|high)|<=|less than or equal|at most|exceeds?|valid range|maximum)",
    re.I,
)
_CUT_OFF = re.compile(r"could not finish the message|output limit was reached", re.I)
_NEEDS_RESPONSES = re.compile(r"v1/responses|responses api|function tools with reasoning_effort", re.I)
_NO_SYSTEM_TURN = re.compile(
    r"\bsystem\W{0,2}(?:role|turn|message|prompt|instruction)|role.{0,60}\Wsystem\b|roles must alternate"
    r"|developer instruction|only user and assistant",
    re.I,
)


class Fault(NamedTuple):
    status: int
    message: str
    param: str
    """The field of the request that the server objects to, if it names one."""
    whole: str
    """The error with its type, code and metadata, as text to search."""

    @classmethod
    def of(cls, status: int, body: Any) -> Self:
        """`body` is the reply's `error`, or the whole reply if it has no such key."""
        if isinstance(body, list) and body:  # Gemini puts its error in a list
            body = body[0]
        if isinstance(body, Mapping) and isinstance(body.get("error"), Mapping):
            body = body["error"]
        fields = body if isinstance(body, Mapping) else {"message": body}
        message = " ".join(clean(str(fields.get("message") or fields)[:_SEARCHED_CHARACTERS]).split())
        return cls(status, message, str(fields.get("param") or ""), str(fields)[:_SEARCHED_CHARACTERS])

    def __str__(self) -> str:
        return f"{self.status} {self.message[:_MESSAGE_CHARACTERS]}"

    @property
    def meaning(self) -> Meaning:
        status, whole = self.status, self.whole
        if status == HTTPStatus.FORBIDDEN and _MODERATION.search(whole):
            return "filtered"
        if status == HTTPStatus.FORBIDDEN and "logprobs" in whole.lower():  # as OpenAI's small reasoning models do
            return "invalid"
        if status in _INVALID and _CUT_OFF.search(whole):
            return "cut off"
        if status in (*_INVALID, HTTPStatus.NOT_FOUND) and _NEEDS_RESPONSES.search(whole):
            return "other API"
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            return "key"
        if status == HTTPStatus.PAYMENT_REQUIRED or _BILLING.search(whole):
            return "quota"
        if status in (*_INVALID, HTTPStatus.UNAVAILABLE_FOR_LEGAL_REASONS) and _FILTER.search(whole):
            return "filtered"
        # llama.cpp and Ollama give 500 for a template's objection, and for an input that is too long to embed.
        is_internal = status == HTTPStatus.INTERNAL_SERVER_ERROR
        is_about_the_input = re.search("too large to process|input length exceeds", whole)
        if (status in _INVALID and _TOO_LONG.search(whole)) or (is_internal and is_about_the_input):
            return "too long"
        if (status in _INVALID or is_internal) and _NO_SYSTEM_TURN.search(self.message):
            return "no system turn"
        if status in _INVALID or (is_internal and "no echo" in whole):  # older llama.cpp builds refuse `echo` so
            return "too long" if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE else "invalid"
        if is_temporary(status):
            return "temporary"
        return "not found" if status == HTTPStatus.NOT_FOUND else "other"


class Rejected(RunStopped):
    """The server refused the request, and would refuse it again unless it is changed."""

    def __init__(self, message: str, fault: Fault) -> None:
        super().__init__(message)
        self.fault = fault


class KeyRefused(RunStopped):
    """The server wants a key, or another one."""
