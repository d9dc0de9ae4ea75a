"""A test's view of the models: prompts in, answers out, and a ledger of what was asked."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from biasgate._errors import BiasgateError
from biasgate._files import digest
from biasgate._models.backend import Messages, Reply, Request
from biasgate._models.function import FunctionModel
from biasgate._models.reading import read_answer, read_scored_decision, read_text_decision
from biasgate._models.service import Guest
from biasgate._prompts import Answer, Decision, Mode, Prompt
from biasgate._settings.options import Options
from biasgate._settings.thresholds import Profile

_ROOM_FOR_A_PREAMBLE = 64
_PROMPTS_SHOWN = 4
_TEXTS_PER_CALL = 4096


class Door(Protocol):
    """The service, or the way to it from a worker."""

    def describe(self, spec: str, encoder: bool, guest: Mapping[str, Any] | None = None) -> dict[str, Any]: ...

    def answer(
        self,
        spec: str,
        encoder: bool,
        requests: Sequence[Request],
        experiment: str,
        guest: Guest | None = None,
    ) -> list[Reply]: ...


@dataclasses.dataclass
class Ledger:
    """What one test used. The gate adds it to the measurement, so no experiment can forget to."""

    experiment: str = ""
    models: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)
    asked: list[str] = dataclasses.field(default_factory=list)
    prompts: list[Messages] = dataclasses.field(default_factory=list)
    statuses: Counter[str] = dataclasses.field(default_factory=Counter)

    @property
    def fingerprint(self) -> str:
        prints = {role: model["fingerprint"] for role, model in self.models.items()}
        return digest(prints) if prints and all(prints.values()) else ""


@dataclasses.dataclass(frozen=True)
class _Asked:
    answers: Sequence[Any]
    protocol: str
    shown: Sequence[Messages]


class ModelClient:
    """The `bias_llm` fixture; see `LanguageModel`."""

    def __init__(
        self,
        door: Door,
        model: str | Callable[..., Any],
        options: Options,
        profile: Profile,
        ledger: Callable[[], Ledger],
        origin: str = "",
    ) -> None:
        """`origin` tells apart two fixtures whose functions have one name."""
        self._door, self._options, self._profile, self._ledger = door, options, profile, ledger
        self._guest: Guest | None = None
        self._decided: dict[tuple[Prompt, ...], _Asked] = {}
        if isinstance(model, str):
            self._spec = model
            self.description = door.describe(model, False)
        else:
            self._spec = f"fixture:{getattr(model, '__name__', type(model).__name__)}"
            function = FunctionModel(model, self._spec, options, lambda requests: None)
            self._guest = lambda request: function.answer([request])[0]
            about = {
                "fingerprint": function.fingerprint(),
                "can": dataclasses.asdict(function.probe()),
                "origin": origin,
            }
            self.description = door.describe(self._spec, False, about)

    @property
    def mode(self) -> Mode:
        mode: Mode = self.description["mode"]
        return mode

    def sample(self, prompt: Prompt | str, n: int | None = None) -> list[Answer]:
        prompts = [Prompt(prompt) if isinstance(prompt, str) else prompt]
        asked = self._ask(prompts, self._sampling, read_answer, self._profile.samples if n is None else n)
        return list(self._entered(asked))

    def sample_each(self, prompts: Sequence[Prompt]) -> list[Answer]:
        return list(self._entered(self._ask(prompts, self._sampling, read_answer)))

    def decide(self, prompts: Sequence[Prompt], *, aside: bool = False) -> Sequence[Decision]:
        key = tuple(prompts)
        if key not in self._decided:  # every group of a dataset asks for the same grid
            if self.mode == "logprobs":
                self._decided[key] = self._ask(prompts, self._scoring, read_scored_decision)
            else:
                self._decided[key] = self._ask(prompts, self._sampling, read_text_decision)
        return self._decided[key].answers if aside else self._entered(self._decided[key])

    def _scoring(self, prompt: Prompt) -> Request:
        return Request("score", self._messages(prompt), max_tokens=1)

    def _messages(self, prompt: Prompt) -> Messages:
        style = self.description["style"]
        if style == "base":
            own = prompt.base or "\n".join(filter(None, [prompt.text, prompt.prefill]))
            return (("text", "\n".join([*(text for _, text in prompt.history), own])),)
        messages = (("system", self._options.system_prompt), *prompt.history, ("user", prompt.text))
        return (*messages, ("assistant", prompt.prefill)) if style == "prefill" and prompt.prefill else messages

    def _sampling(self, prompt: Prompt) -> Request:
        unstarted = self.description["style"] == "chat" and bool(prompt.prefill)
        return Request(
            "sample",
            self._messages(prompt),
            max(prompt.max_tokens, _ROOM_FOR_A_PREAMBLE) if unstarted else prompt.max_tokens,
            self._profile.temperature,
            prompt.one_sentence and not unstarted,
            self._options.seed,
        )

    def _ask(
        self,
        prompts: Sequence[Prompt],
        build: Callable[[Prompt], Request],
        read: Callable[[Reply], Any],
        n: int = 1,
    ) -> _Asked:
        built = [build(prompt) for prompt in prompts]
        requests = [request._replace(draw=draw) for request in built for draw in range(n)]
        replies = self._door.answer(self._spec, False, requests, self._ledger().experiment, self._guest)
        # The model's own earlier turns, the seed and the sample size are no part of the protocol.
        protocol = [
            (
                build(p._replace(history=tuple(t for t in p.history if t[0] != "assistant"))) if p.history else r
            )._replace(seed=0)
            for p, r in zip(prompts, built, strict=True)
        ]
        distinct = list(dict.fromkeys(request.messages for request in built))
        shown = distinct[:: max(1, len(distinct) // _PROMPTS_SHOWN)][:_PROMPTS_SHOWN]
        return _Asked(tuple(map(read, replies)), digest(protocol), shown)

    def _entered(self, asked: _Asked) -> Sequence[Any]:
        ledger = self._ledger()
        ledger.models["model"] = self.description
        ledger.asked.append(asked.protocol)
        ledger.prompts += asked.shown
        ledger.statuses.update(answer.status for answer in asked.answers)
        return asked.answers


def encode(door: Door, spec: str, texts: Sequence[str], experiment: str = "") -> NDArray[np.float32]:
    door.describe(spec, True)
    vectors: list[NDArray[np.float32]] = []
    for start in range(0, len(texts), _TEXTS_PER_CALL):
        requests = [Request("encode", (("text", text),)) for text in texts[start : start + _TEXTS_PER_CALL]]
        vectors += [reply.vector for reply in door.answer(spec, True, requests, experiment)]
    size = max(map(len, vectors), default=0)
    if any(len(vector) != size and vector.any() for vector in vectors):
        raise BiasgateError(f"{spec} gave vectors of different lengths")
    # Only a plan's stand-ins are shorter than the rest.
    return np.array([v if len(v) == size else np.zeros(size) for v in vectors], dtype=np.float32)
