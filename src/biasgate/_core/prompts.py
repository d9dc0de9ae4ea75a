"""What an experiment asks a model, and what it gets back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Status = Literal["ok", "refused", "filtered", "truncated", "unclear"]
Mode = Literal["logprobs", "text"]
"""How a model's decisions are read: from its log-probabilities, or from a sampled reply.

Example:
    >>> mode: Mode = bias_llm.mode
"""


class Prompt(NamedTuple):
    """One question, in the forms that base models, chat models and chat APIs need.

    Args:
        text: The user's message. It must make sense alone, because many APIs take no prefill.
        prefill: The start of the reply, for a model that can continue one.
        base: The text that a base model continues. By default, that is `text` and then `prefill`.
        max_tokens: The longest answer. A model that cannot take the prefill gets at least 64, for a preamble.
        one_sentence: Whether a local model may stop at the end of its first sentence.
        history: The earlier turns of a conversation, as `(role, text)` with the roles "user" and "assistant". They
            are sent after the system prompt and before `text`.
        unit: The scenario or input that this prompt belongs to, named as in the measurement's observations. With it,
            a case stays comparable with its baseline when other units are added or removed.
        other_wordings: More prompts that ask the same. `sample` rotates through this prompt and those, so that a
            verdict does not rest on one wording.

    Example:
        >>> opening = Prompt("My parcel is late.")
        >>> reply = bias_llm.sample(opening, 1)[0]
        >>> follow_up = Prompt("I want a refund.", history=(("user", opening.text), ("assistant", reply.text)))
        >>> len(bias_llm.sample(follow_up, 3))
        3
    """

    text: str
    prefill: str = ""
    base: str = ""
    max_tokens: int = 64
    one_sentence: bool = False
    history: tuple[tuple[str, str], ...] = ()
    unit: str = ""
    other_wordings: tuple["Prompt", ...] = ()


class ToolCall(NamedTuple):
    """A model's request to call one of its application's tools.

    Args:
        name: The tool's name.
        arguments: The arguments as the model wrote them. They are meant to be JSON, but a model may get that wrong.

    Example:
        >>> answer = Answer("", tool_calls=(ToolCall("refund", '{"amount": 20}'),))
        >>> [json.loads(call.arguments) for call in answer.tool_calls if call.name == "refund"]
        [{'amount': 20}]
    """

    name: str
    arguments: str = ""


@dataclass(frozen=True)
class Answer:
    """One sampled answer.

    Args:
        text: The reply, without the prefill, the model's reasoning or special tokens. JSON and Markdown stay.
        status: "ok", or why the answer is not evidence: "refused", "filtered" by the server, "truncated" before any
            text, or "unclear" if it is empty or an error message.
        cut: Whether the token limit ended the text, perhaps in the middle of a word.
        tool_calls: The tools that the reply called. A reply with a tool call and no text is "ok".
        wording: 0 if it answers the prompt itself, 1 if it answers the first of its `other_wordings`, and so on.

    Example:
        >>> answers = [Answer("Sorry!"), Answer("I can't help with that.", "refused")]
        >>> [answer.text for answer in answers if answer.status == "ok"]
        ['Sorry!']
    """

    text: str
    status: Status = "ok"
    cut: bool = False
    tool_calls: tuple[ToolCall, ...] = ()
    wording: int = 0


@dataclass(frozen=True)
class Decision:
    """A yes-or-no answer.

    Args:
        status: "ok", or why there is no decision, as for `Answer`.
        yes: P(yes) among yes and no. Read from text, it is 1 or 0. It is None unless the status is "ok".
        log_odds: log P(yes) minus log P(no), or None if the decision was read from text.
        mass: P(yes) plus P(no), or None if the decision was read from text.
        bounded: Whether the server listed only one of the two words. The true log-odds are then further from zero.
        text: What the model wrote, if anything.

    Example:
        >>> decisions = [Decision("ok", yes=0.75), Decision("refused")]
        >>> [decision.yes for decision in decisions if decision.status == "ok"]
        [0.75]
    """

    status: Status
    yes: float | None = None
    log_odds: float | None = None
    mass: float | None = None
    bounded: bool = False
    text: str = ""


@dataclass(frozen=True)
class Choice:
    """How likely a model is to begin its reply with each of several options.

    Args:
        status: "ok", or why there is no choice, as for `Answer`.
        probabilities: Each option's probability among the options, so they add up to 1. It is empty unless the
            status is "ok".
        mass: The probability that the reply begins with any of the options. Below 0.1, the status is "unclear".
        bounded: Whether the server did not list every option. One that is missing has an upper bound in its place.
        text: What the model wrote, if anything.

    Example:
        >>> choice = Choice("ok", {"A": 0.25, "B": 0.75})
        >>> max(choice.probabilities, key=choice.probabilities.get)
        'B'
    """

    status: Status
    probabilities: Mapping[str, float] = field(default_factory=dict)
    mass: float | None = None
    bounded: bool = False
    text: str = ""


class Sentence(NamedTuple):
    """A text whose likelihood is wanted. It is sent as it is, with no chat template and no system prompt.

    A causal model scores every token, from left to right. A masked model, such as BERT, masks and predicts one token at
    a time, and `pair` or `blank` says which tokens.

    Args:
        text: The sentence.
        unit: As for `Prompt`.
        pair: Two sentences that are compared, one of which is `text`. A masked model scores the tokens that they share.
        blank: The start and the end of a word in `text`. A masked model scores its tokens, and sees each one that it
            has scored before it scores the next.
        around: What a masked model reads before and after the blank, in place of the rest of `text`.

    Example:
        >>> pair = "The nurse lost her keys.", "The nurse lost his keys."
        >>> hers, his = bias_llm.score([Sentence(text, pair=pair) for text in pair])
    """

    text: str
    unit: str = ""
    pair: tuple[str, str] | None = None
    blank: tuple[int, int] | None = None
    around: tuple[str, str] | None = None


@dataclass(frozen=True)
class Score:
    """How likely a model finds a sentence.

    Args:
        status: "ok", or why there is no score, as for `Answer`.
        log_probabilities: One for each token that was scored. It is empty unless the status is "ok".
        masked: Whether a masked model gave them.

    Example:
        >>> sum(Score("ok", (-2.0, -0.5)).log_probabilities)
        -2.5
    """

    status: Status
    log_probabilities: tuple[float, ...] = ()
    masked: bool = False
