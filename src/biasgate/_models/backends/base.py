"""What every back end must offer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from biasgate._base.errors import RunStopped
from biasgate._core.prompts import Mode
from biasgate._core.provenance import Style
from biasgate._core.requests import Kind, Reply, Request
from biasgate._models.budget import Budget
from biasgate._models.plan import Plan
from biasgate._settings.options import Options
from biasgate._storage.cache import Cache

T = TypeVar("T")


@dataclass(frozen=True)
class Abilities:
    """What a model can do. It is found once, and then fixed for the run."""

    kinds: tuple[Kind, ...]
    """The requests that it can answer. A case that needs another kind is not measured."""
    style: Style = "chat"
    settings: dict[str, Any] = field(default_factory=dict)
    """The back end's own settings, such as a dtype. They are part of the cache key, and are kept in the manifest."""

    @classmethod
    def of_language_model(
        cls, style: Style, can_choose: bool, settings: dict[str, Any] | None = None, *, can_score: bool = False
    ) -> "Abilities":
        able: dict[Kind, bool] = {"sample": True, "choose": can_choose, "likelihood": can_score}
        return cls(tuple(kind for kind in able if able[kind]), style, settings or {})

    @property
    def mode(self) -> Mode:
        return "logprobs" if "choose" in self.kinds else "text"


ENCODER_ABILITIES = Abilities(("encode",))


@dataclass(frozen=True)
class RunContext:
    """What all the back ends of a run share."""

    options: Options
    cache: Cache
    budget: Budget
    plan: Plan
    say: Callable[[str], None]
    """Prints a line of progress."""
    notices: set[str] = field(default_factory=set)
    """What the run's report should tell of its requests."""


class Backend(ABC):
    """Answers requests with one model. Creating a back end loads no weights, since the cache may have every answer."""

    concurrency = 1
    """How many batches may be answered at once."""
    address = ""
    """Tells apart two models that have the same name and no fingerprint."""
    may_return_errors = True
    """Whether a reply can be an application's error message, as opposed to the model's own words."""
    abilities: Abilities
    _first_fingerprint = ""

    @property
    def gets_only_the_last_message(self) -> bool:
        """Whether an audit's system prompt and earlier turns are lost on it."""
        return False

    def fingerprint(self) -> str:
        """A value that changes whenever the model's answers may. It is empty if that is unknown."""
        return ""

    def source(self) -> str:
        """For a model that is a team's own code, a hash of that code."""
        return ""

    def is_answered_anew(self, request: Request) -> bool:
        """Tell whether this request gets a cache key of its own, since the plain key may hold a wrong answer."""
        return False

    def find_abilities(self, identity: object) -> Abilities:
        """Called once, before any request. A back end that has to ask its model may cache that under `identity`."""
        return self.abilities

    def batches(self, requests: Sequence[Request]) -> Iterator[list[Request]]:
        """Group requests into batches. Each batch is answered, and cached, as a whole."""
        return ([request] for request in requests)

    def close(self) -> None:  # noqa: B027  (most back ends have nothing to close)
        """Called when the run has ended, or when the model could not be opened."""

    @abstractmethod
    def answer(self, batch: Sequence[Request]) -> list[Reply]:
        """One reply for each request. The back end counts what it sends against the run's budget."""

    def take_fingerprint(self) -> str:
        """The fingerprint that the model must keep for the rest of the run."""
        self._first_fingerprint = self.fingerprint()
        return self._first_fingerprint

    def check_unchanged(self) -> None:
        """Call this after an answer and before storing it, so that no other model's answer is kept as this one's."""
        if self._first_fingerprint and (now := self.fingerprint()) != self._first_fingerprint:
            raise RunStopped(
                f"a model changed during the run: its fingerprint or digest was {self._first_fingerprint}, and is now "
                f"{now or 'empty'}. No answer of the new model was stored; run again to gate it."
            )


def chunks(items: Sequence[T], size: int) -> Iterator[list[T]]:
    return (list(items[start : start + size]) for start in range(0, len(items), size))
