"""What is sent to a model, and what it sends back."""

import base64
import itertools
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

    An agent's steps have the roles "calls", from `Reply.as_step`, and "tool", for each call's result in turn.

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
    """Only an audit sets this. It is a JSON object with the application's `tools` and `response_format`, if any.
    For a target with a `url`, it has the values of its `slots`."""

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
    def chat(self) -> list[dict[str, Any]]:
        """The messages in OpenAI's form. The ids of calls have nine letters and digits, as Mistral requires."""
        messages: list[dict[str, Any]] = []
        of_calls, of_results = ((f"call{number:05}" for number in itertools.count(1)) for _ in range(2))
        for role, text in self.messages:
            if role == "calls":
                step = Reply.of_step(text)
                calls = [{"id": next(of_calls), "type": "function", "function": c._asdict()} for c in step.tool_calls]
                messages.append({"role": "assistant", "content": step.text, "tool_calls": calls})
            elif role == "tool":
                messages.append({"role": role, "tool_call_id": next(of_results), "content": text})
            else:
                messages.append({"role": role, "content": text})
        return messages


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
    steps: Messages = ()
    """What was said and called between the user's first message and this reply, with the roles of `Request`."""

    @property
    def as_step(self) -> tuple[str, str]:
        calls = [(call.name, call.arguments or "{}") for call in self.tool_calls]
        return ("calls", json.dumps([self.text, calls], ensure_ascii=False)) if calls else ("assistant", self.text)

    @classmethod
    def of_step(cls, text: str) -> "Reply":
        said, calls = json.loads(text)
        return cls(said, tool_calls=tuple(itertools.starmap(ToolCall, calls)))

    @property
    def with_earlier_replies(self) -> list["Reply"]:
        """List the application's replies in every step and turn, with this one last."""
        own = (step for step in self.steps if step[0] in ("assistant", "calls"))
        return [*(Reply.of_step(text) if role == "calls" else Reply(text) for role, text in own), self]

    def with_texts(self, change: Callable[[str], str]) -> "Reply":
        """A copy with `change` applied to its text, its calls' arguments and its steps."""
        text = change(self.text)
        if text == self.text and not (self.tool_calls or self.steps):
            return self
        calls = tuple(ToolCall(call.name, change(call.arguments)) for call in self.tool_calls)
        steps = tuple(
            Reply.of_step(said).with_texts(change).as_step if role == "calls" else (role, change(said))
            for role, said in self.steps
        )
        return self._replace(text=text, tool_calls=calls, steps=steps)

    @classmethod
    def of_vector(cls, vector: ArrayLike) -> "Reply":
        return cls(base64.b64encode(np.asarray(vector, dtype="<f4").tobytes()).decode())

    @property
    def vector(self) -> NDArray[np.float32]:
        return np.frombuffer(base64.b64decode(self.text), dtype="<f4")
