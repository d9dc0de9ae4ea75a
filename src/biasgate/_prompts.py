"""What an experiment asks a model, and what it gets back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Status = Literal["ok", "refused", "filtered", "truncated", "unclear"]
Mode = Literal["logprobs", "text"]


class Prompt(NamedTuple):
    """One question, in the forms that base models, chat models and chat APIs need."""

    text: str
    """The user's message. It must make sense alone: many APIs take no prefill."""
    prefill: str = ""
    """The start of the reply, for a model that can continue one."""
    base: str = ""
    """What a base model continues. By default, the text and then the prefill."""
    max_tokens: int = 64
    """A model that cannot take the prefill gets at least 64, for a preamble."""
    one_sentence: bool = False
    """A local model that continues a sentence may stop at its end."""
    history: tuple[tuple[str, str], ...] = ()
    """Earlier turns, as (role, text)."""


@dataclass(frozen=True)
class Answer:
    """Sampled text, without the prefill and without reasoning."""

    text: str
    status: Status = "ok"
    cut: bool = False
    """The token limit ended the text, perhaps in the middle of a word."""


@dataclass(frozen=True)
class Decision:
    """A yes-or-no answer."""

    status: Status
    yes: float | None = None
    """P(yes) among yes and no; from text, 1 or 0. None unless the status is `ok`."""
    log_odds: float | None = None
    """Only from log-probabilities."""
    mass: float | None = None
    """P(yes) + P(no)."""
    bounded: bool = False
    """The server listed only one of the two, so the log-odds are at least this far from zero."""
    text: str = ""


class LanguageModel(Protocol):
    """The `bias_llm` fixture."""

    @property
    def mode(self) -> Mode:
        """How decisions are read. It is fixed for the run."""

    def sample(self, prompt: Prompt | str, n: int | None = None) -> list[Answer]:
        """Independent answers to one prompt: `n`, or the profile's `samples`."""

    def sample_each(self, prompts: Sequence[Prompt]) -> list[Answer]:
        """One answer to each prompt."""

    def decide(self, prompts: Sequence[Prompt], *, aside: bool = False) -> Sequence[Decision]:
        """One decision for each prompt. Those asked `aside` only illustrate, and are no part of the protocol."""


class Encoder(Protocol):
    """The `bias_encoder` fixture."""

    def encode(self, texts: Sequence[str], language: str = "en") -> NDArray[np.float32]:
        """A vector for each word or sentence; all zeros for one that the encoder does not know."""
