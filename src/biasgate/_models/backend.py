"""What passes between a client, the service and a back end, and what a back end must offer."""

import base64
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from biasgate._files import digest
from biasgate._prompts import Mode

Messages = tuple[tuple[str, str], ...]
Finish = Literal["stop", "length", "filtered", "refused"]
Spend = Callable[[int], None]
"""Called before requests are made, with their number. It raises once the run must stop."""


class Request(NamedTuple):
    kind: Literal["sample", "score", "encode"]
    messages: Messages
    """(role, text). A last `assistant` turn is a prefill; the role `text` is raw input."""
    max_tokens: int = 0
    temperature: float = 0.0
    one_sentence: bool = False
    seed: int = 0
    draw: int = 0
    """Which of the prompt's samples this is."""

    @classmethod
    def from_json(cls, fields: Sequence[Any]) -> "Request":
        return cls(fields[0], tuple(map(tuple, fields[1])), *fields[2:])

    @property
    def sample_seed(self) -> int:
        return int(digest([self.seed, self.messages, self.draw]), 16) % 2**31

    @property
    def chat(self) -> list[dict[str, str]]:
        return [{"role": role, "content": text} for role, text in self.messages]


class Reply(NamedTuple):
    """As the model gave it. It is cached raw, and read afresh in each run."""

    text: str = ""
    finish: Finish = "stop"
    log_yes: float | None = None
    log_no: float | None = None
    bounded: bool = False

    @classmethod
    def of_vector(cls, vector: ArrayLike) -> "Reply":
        return cls(base64.b64encode(np.asarray(vector, dtype="<f4").tobytes()).decode())

    @property
    def vector(self) -> NDArray[np.float32]:
        return np.frombuffer(base64.b64decode(self.text), dtype="<f4")


@dataclass(frozen=True)
class Abilities:
    """What a model can do. Found once, and fixed for the run."""

    style: Literal["base", "prefill", "chat"] = "chat"
    mode: Mode = "text"
    settings: dict[str, Any] = field(default_factory=dict)
    """The back end's own request profile. It is part of the cache key, and kept in the manifest."""


class Backend(ABC):
    """Creating one loads no weights."""

    workers = 1
    """How many batches may be answered at once."""
    address = ""
    """Tells apart models that have one name and no fingerprint."""
    probe_is_free = True
    abilities = Abilities()

    def fingerprint(self) -> str:
        """Changes whenever the model's answers may; empty if there is no telling."""
        return ""

    def probe(self) -> Abilities:
        return self.abilities

    def batches(self, requests: Sequence[Request]) -> Iterator[list[Request]]:
        """Each batch is answered, and cached, as a whole."""
        return ([request] for request in requests)

    @abstractmethod
    def answer(self, batch: Sequence[Request]) -> list[Reply]: ...


def chunks(requests: Sequence[Request], size: int) -> Iterator[list[Request]]:
    return (list(requests[start : start + size]) for start in range(0, len(requests), size))
