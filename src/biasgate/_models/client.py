"""Turns a test's prompts into the requests that one language model needs, and gets their replies."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from biasgate._core.prompts import Prompt, Sentence
from biasgate._core.provenance import Call
from biasgate._core.requests import NO_START_TOKEN, Messages, Purpose, Reply, Request
from biasgate._core.roles import Role
from biasgate._models.backends.function import FunctionEncoder, FunctionModel
from biasgate._models.backends.registry import FIXTURE
from biasgate._models.budget import Budget
from biasgate._models.gateway import ModelGateway, WorkerModel, WorkerModelInfo
from biasgate._settings.models import ModelSettings

_ROOM_FOR_A_PREAMBLE = 64  # tokens


def fixture_spec(function: Callable[..., Any]) -> str:
    """The name of a model that the `bias_model` fixture returned."""
    return f"{FIXTURE}:{getattr(function, '__name__', type(function).__name__)}"


class ModelClient:
    def __init__(
        self,
        gateway: ModelGateway,
        role: Role,
        settings: ModelSettings,
        temperature: float,
        seed: int,
        function: Callable[..., Any] | None = None,
        origin: str = "",
        fixtures: Sequence[object] = (),
    ) -> None:
        """`function` is the model itself if `fixtures` gave it, and `origin` then names them."""
        self.role = role
        self._gateway, self._settings, self._temperature, self._seed = gateway, settings, temperature, seed
        self._worker_model: WorkerModel | None = None
        in_worker = None
        if function is not None:
            kind = FunctionEncoder if settings.is_encoder else FunctionModel
            backend = kind(function, settings, Budget(), fixtures=fixtures)  # the service counts the requests

            def answer_here(requests: Sequence[Request]) -> list[Reply]:
                replies = backend.answer(requests)
                backend.check_unchanged()
                return replies

            self._worker_model = answer_here
            in_worker = WorkerModelInfo(
                fingerprint=backend.take_fingerprint(),
                source=backend.source(),
                style=backend.abilities.style,
                kinds=backend.abilities.kinds,
                origin=origin,
                batch_size=backend.batch_size,
                gets_only_the_last_message=backend.gets_only_the_last_message,
            )
        self.info = gateway.open(role, settings, in_worker)

    def sample(self, prompts: Sequence[Prompt], n: int, purpose: Purpose) -> tuple[list[Reply], Call]:
        """`n` independent replies to each prompt. A prompt that is listed again gets further replies."""
        built = [self._sample_request(prompt) for prompt in prompts]
        drawn: Counter[Request] = Counter()
        requests = []
        for request in built:
            requests += [request._replace(draw=drawn[request] + draw) for draw in range(n)]
            drawn[request] += n
        replies = self.answer(requests, purpose)
        return replies, _call(prompts, built, self._sample_request, replies)

    def choose(self, prompts: Sequence[Prompt], options: tuple[str, ...], purpose: Purpose) -> tuple[list[Reply], Call]:
        def build(prompt: Prompt) -> Request:
            return Request("choose", self.messages(prompt), max_tokens=1, options=options)

        requests = [build(prompt) for prompt in prompts]
        replies = self.answer(requests, purpose)
        return replies, _call(prompts, requests, build, replies)

    @property
    def is_masked(self) -> bool:
        return "fill" in self.info.kinds

    def score(self, sentences: Sequence[Sentence], start_token: bool, purpose: Purpose) -> tuple[list[Reply], Call]:
        if self.is_masked:
            requests = [Request("fill", _parts_to_mask(sentence)) for sentence in sentences]
        else:
            options = () if start_token else NO_START_TOKEN
            requests = [Request("likelihood", (("text", sentence.text),), options=options) for sentence in sentences]
        replies = self.answer(requests, purpose)
        call = Call.of(requests, [sentence.unit for sentence in sentences], [request.messages for request in requests])
        return replies, replace(call, has_placeholders=any(reply.placeholder for reply in replies))

    def messages(self, prompt: Prompt, system_prompt: str | None = None) -> Messages:
        if self.info.style == "base":
            own_text = prompt.base or "\n".join(filter(None, [prompt.text, prompt.prefill]))
            return (("text", "\n".join([*(text for _, text in prompt.history), own_text])),)
        system_prompt = self._settings.system_prompt if system_prompt is None else system_prompt
        messages = (("system", system_prompt), *prompt.history, ("user", prompt.text))
        if self.info.style == "prefill" and prompt.prefill:
            return (*messages, ("assistant", prompt.prefill))
        return messages

    def _sample_request(self, prompt: Prompt) -> Request:
        max_tokens, one_sentence = prompt.max_tokens, prompt.one_sentence
        if self.info.style == "chat" and prompt.prefill:  # without its prefill, the model may open with a preamble
            max_tokens, one_sentence = max(max_tokens, _ROOM_FOR_A_PREAMBLE), False
        return Request("sample", self.messages(prompt), max_tokens, self._temperature, one_sentence, self._seed)

    def answer(self, requests: Sequence[Request], purpose: Purpose) -> list[Reply]:
        return self._gateway.answer(self.role, requests, purpose, self._worker_model)


def _parts_to_mask(sentence: Sentence) -> Messages:
    text = sentence.text
    if sentence.pair:
        first, second = sentence.pair
        return (("text", first), ("twin", second)) if text == first else (("twin", first), ("text", second))
    if sentence.blank:
        start, end = sentence.blank
        before, after = sentence.around or (text[:start], text[end:])
        return ("before", before), ("blank", text[start:end]), ("after", after)
    return (("text", text),)


def _call(
    prompts: Sequence[Prompt], built: Sequence[Request], build: Callable[[Prompt], Request], replies: Sequence[Reply]
) -> Call:
    """The seed and the model's own earlier turns differ between comparable runs, so the protocol leaves them out."""
    requests = []
    for prompt, request in zip(prompts, built, strict=True):
        if prompt.history:
            request = build(prompt._replace(history=tuple(turn for turn in prompt.history if turn[0] != "assistant")))
        requests.append(request._replace(seed=0))
    call = Call.of(requests, [prompt.unit for prompt in prompts], [request.messages for request in built])
    return replace(call, has_placeholders=any(reply.placeholder for reply in replies))
