"""What is sent to a model, and what it sends back."""

import base64
import json
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from biasgate._base.errors import Quotes
from biasgate._base.files import digest
from biasgate._core.prompts import ToolCall

Kind = Literal["sample", "choose", "likelihood", "fill", "encode", "classify"]
"""Write a reply, or give the probabilities of some options as its first word. Give the probabilities of a text's own
tokens, from left to right or by filling masks. Give a text's vector, or its labels."""
Messages = tuple[tuple[str, str], ...]
Finish = Literal["stop", "length", "filtered", "refused", "overlong"]
"""Why a reply ended. It is "overlong" if the input did not fit the model's context, and is then never cached."""
Need = Literal["least", "likely", "most"]
"""The cheapest run that makes a request: one that stops as soon as it can, a likely one, or one with every round."""

YES_NO = ("yes", "no")
NO_START_TOKEN = ("no start token",)
"""The `options` of a `likelihood` request in which only the first token is predicted from the end-of-text token."""
MIN_MASS = 0.1
"""If all the options together have less probability than this, the model was about to say something else."""
_SEED_RANGE = 2**31  # servers take a signed 32-bit seed


def without_system_turn(messages: Messages) -> Messages:
    """For a chat template that has no system role, the system prompt goes at the start of the first message."""
    if messages[0][0] != "system":
        return messages
    (_, system_prompt), (role, first_message), *rest = messages
    return ((role, f"{system_prompt}\n\n{first_message}"), *rest)


class Purpose(NamedTuple):
    """Why a test makes some requests, for progress lines and for a plan."""

    experiment: str = ""
    need: Need = "least"
    aside: bool = False
    """Whether they only illustrate a page. They depend on the answers, so a plan can only guess them."""
    quotes: Quotes = "anywhere"
    """Where an error about them may be shown in full."""


class Request(NamedTuple):
    kind: Kind
    messages: Messages
    """(role, text). A last `assistant` turn is a prefill, and the role `text` is input without a chat template.

    A `fill` request has a `text` alone, a `text` and its `twin` in either order, or `before`, `blank` and `after`.
    """
    max_tokens: int = 0
    temperature: float = 0.0
    one_sentence: bool = False
    seed: int = 0
    draw: int = 0
    """Which of the prompt's samples this is."""
    options: tuple[str, ...] = ()
    """What a `choose` request chooses among."""
    application: str = ""
    """Only an audit sets this. It is a JSON object with the application's `tools` and `response_format`, if any."""

    @classmethod
    def from_json(cls, fields: Sequence[Any]) -> "Request":
        request = cls(*fields)
        return request._replace(messages=tuple(map(tuple, fields[1])), options=tuple(request.options))

    @property
    def application_fields(self) -> dict[str, Any]:
        return dict(json.loads(self.application or "{}"))

    @property
    def sample_seed(self) -> int:
        return int(digest([self.seed, self.messages, self.draw]), 16) % _SEED_RANGE

    @property
    def chat(self) -> list[dict[str, str]]:
        return [{"role": role, "content": text} for role, text in self.messages]


class Reply(NamedTuple):
    """A reply as the model gave it. It is cached unread, so that a corrected reader needs no new request."""

    text: str = ""
    finish: Finish = "stop"
    log_probabilities: tuple[float, ...] = ()
    """One for each option of a `choose` request, or for each token that was scored. It may be empty."""
    bounded: bool = False
    """Whether some of those are only upper bounds."""
    tool_calls: tuple[ToolCall, ...] = ()
    placeholder: bool = False
    """Whether a plan made it up. Such a reply is never cached."""

    def with_texts(self, change: Callable[[str], str]) -> "Reply":
        """A copy with `change` applied to its text, and to the arguments of its tool calls."""
        text = change(self.text)
        if text == self.text and not self.tool_calls:
            return self
        calls = tuple(ToolCall(call.name, change(call.arguments)) for call in self.tool_calls)
        return self._replace(text=text, tool_calls=calls)

    @classmethod
    def of_vector(cls, vector: ArrayLike) -> "Reply":
        return cls(base64.b64encode(np.asarray(vector, dtype="<f4").tobytes()).decode())

    @property
    def vector(self) -> NDArray[np.float32]:
        return np.frombuffer(base64.b64decode(self.text), dtype="<f4")
