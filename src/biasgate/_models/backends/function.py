"""A team's own application as the model: a function from messages to a reply."""

import asyncio
import contextlib
import importlib
import inspect
import json
import math
import sys
import threading
import traceback
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_jsonable_python

from biasgate._base.errors import ModelCrashed, NotMeasured, RunStopped, quoting
from biasgate._base.redaction import keep_secret, without_sent_keys
from biasgate._base.text import count
from biasgate._core.requests import YES_NO, Reply, Request
from biasgate._models.backends.assistant_message import read_message, read_result
from biasgate._models.backends.base import ENCODER_ABILITIES, Abilities, Backend, RunContext, chunks
from biasgate._models.backends.source import source_hash
from biasgate._models.budget import Budget
from biasgate._models.time_limits import HelperThreads, TimedOut, call_with_alarm
from biasgate._settings.models import ModelSettings
from biasgate._stimuli.rows import records_of

_INPUTS_PER_CALL = 256
_LEAST_PROBABILITY = 1e-9  # stands in for 0, which has no logarithm


def crash_of(name: str, error: BaseException) -> ModelCrashed:
    """Describe an exception in a team's function, with the place where it was raised."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    what, where = f"{name} raised {type(error).__name__}", f"({Path(frame.filename).name}, line {frame.lineno})"
    return quoting(ModelCrashed(f"{what}: {error} {where}"), f"{what} {where}")


def as_json(value: Any) -> Any:
    """For numpy's numbers and arrays, pydantic's models and dataclasses."""
    return value.tolist() if hasattr(value, "tolist") else to_jsonable_python(value)


def import_function(name: str, folders: Sequence[Path]) -> Any:
    module, _, attribute = name.partition(":")
    if not (module and attribute):
        raise RunStopped(f"py:{name}: expected py:module:attribute")
    sys.path += [str(folder) for folder in (Path.cwd(), *folders) if str(folder) not in sys.path]
    try:
        found: Any = importlib.import_module(module)
        for part in attribute.split("."):
            found = getattr(found, part)
    except Exception as error:
        raise RunStopped(f"py:{name}: {type(error).__name__}: {error}") from None
    return found


def open_model(settings: ModelSettings, context: RunContext) -> Backend:
    function = import_function(settings.spec.partition(":")[2], context.options.folders)
    kind = FunctionEncoder if settings.is_encoder else FunctionModel
    return kind(function, settings, context.budget, context.options.concurrency)


class FunctionModel(Backend):
    """docs/guide/models.md lists the optional attributes that the function may have."""

    def __init__(
        self,
        function: Callable[..., Any],
        settings: ModelSettings,
        budget: Budget,
        concurrency: int | None = None,
        fixtures: Sequence[object] | None = None,
    ) -> None:
        """`fixtures` are those that returned the function, if it is the value of `bias_model`.

        It is then called in the test's own thread, to which a database connection or a browser may be tied.
        """
        keep_secret()
        self._fixtures, self._timeout = fixtures or (), settings.timeout
        self._helpers = HelperThreads(settings.timeout, budget) if fixtures is None else None
        self._name = name = settings.spec
        if not callable(function):
            raise RunStopped(f"{name}: expected a function from messages to text, not {type(function).__name__}")
        self._function: Any = function
        self._budget = budget
        self._parameters = list(inspect.signature(function).parameters)
        self.concurrency = concurrency or 1  # the function may not be thread-safe

        has_probabilities = hasattr(function, "yes_no") or hasattr(function, "option_probabilities")
        if settings.mode == "logprobs" and not has_probabilities:
            raise RunStopped(f"--bias-mode logprobs: {name} has no yes_no(messages)")
        self.abilities = Abilities.of_language_model(
            "prefill" if getattr(function, "prefill", False) else "chat",
            can_choose=has_probabilities and settings.mode != "text",
            can_score=hasattr(function, "token_log_probabilities"),
        )

    @property
    def gets_only_the_last_message(self) -> bool:
        return self._parameters[:1] == ["text"] or not {"row", "rows"}.isdisjoint(self._parameters)

    def fingerprint(self) -> str:
        return str(getattr(self._function, "fingerprint", "") or "")

    def source(self) -> str:
        module = self._name.split(":")[1] if self._name.startswith("py:") else ""
        return source_hash([self._function, sys.modules.get(module), *self._fixtures], module.partition(".")[0])

    def close(self) -> None:
        if self._helpers:
            self._helpers.close()

    @property
    def batch_size(self) -> int:
        return _INPUTS_PER_CALL if "rows" in self._parameters else 1

    def batches(self, requests: Sequence[Request]) -> Iterator[list[Request]]:
        return chunks(requests, self.batch_size)

    def answer(self, batch: Sequence[Request]) -> list[Reply]:
        self._budget.spend(len(batch))
        call = partial(self._answer, batch)
        try:
            return self._helpers.call(call) if self._helpers else call_with_alarm(call, self._timeout)
        except TimedOut:
            raise RunStopped(
                f"{self._name} did not answer within {self._timeout:g} s (--bias-timeout); answers so far are cached"
            ) from None

    def _answer(self, batch: Sequence[Request]) -> list[Reply]:
        try:
            return self._replies(batch)
        except (ModelCrashed, NotMeasured, RunStopped):
            raise
        except (Exception, SystemExit) as error:
            raise crash_of(self._name, error) from None

    def _replies(self, batch: Sequence[Request]) -> list[Reply]:
        if "rows" in self._parameters:
            return self._for_rows(batch)
        methods = {"sample": self._sample, "choose": self._choose, "likelihood": self._score}
        return [methods[request.kind](request) for request in batch]

    def _sample(self, request: Request) -> Reply:
        offered = {"seed": request.sample_seed, **request.application_fields}
        arguments = {name: value for name, value in offered.items() if name in self._parameters}
        if "row" in self._parameters:
            return self._as_reply(self._awaited(self._function(row=self._row(request), **arguments)), request)
        takes_text = request.application and self._parameters[:1] == ["text"]
        result = self._awaited(self._function(request.messages[-1][1] if takes_text else request.chat, **arguments))
        return self._as_reply(result, request)

    def _row(self, request: Request) -> dict[str, Any]:
        """An audit of a table sends each row as a JSON object."""
        with contextlib.suppress(ValueError):
            if request.kind == "sample" and isinstance(row := json.loads(request.messages[-1][1]), dict):
                return row
        raise RunStopped(f"{self._name} takes a table's rows, so it needs an audit that has `flip` and no `prompt`")

    def _for_rows(self, batch: Sequence[Request]) -> list[Reply]:
        returned = self._awaited(self._function(rows=list(map(self._row, batch))))
        is_list = isinstance(returned, Iterable) and not isinstance(returned, str | Mapping)
        results = list(records_of(returned)) if is_list else []
        if len(results) != len(batch):
            found = count(len(results), "result") if is_list else type(returned).__name__
            raise ModelCrashed(f"{self._name} must return one result for each row, but gave {found} for {len(batch)}")
        return list(map(self._as_reply, results, batch))

    def _as_reply(self, result: Any, request: Request) -> Reply:
        if isinstance(result, str):
            return Reply(without_sent_keys(result))
        is_audited = request.application and result is not None
        if not (is_audited or (isinstance(result, Mapping) and result.keys() & {"content", "tool_calls", "refusal"})):
            raise ModelCrashed(
                f"{self._name} returned {type(result).__name__}, not text or a dict with 'content' or 'tool_calls'"
            )
        try:
            if not is_audited:
                return read_message(result)
            return read_result(json.loads(json.dumps(result, default=as_json)), request)
        except ValueError as error:
            raise ModelCrashed(f"{self._name} returned a message that is not in OpenAI's form: {error}") from None

    def _choose(self, request: Request) -> Reply:
        if request.options == YES_NO and hasattr(self._function, "yes_no"):
            method, result = "yes_no", self._function.yes_no(request.chat)
        elif hasattr(self._function, "option_probabilities"):
            method, result = "option_probabilities", self._function.option_probabilities(request.chat, request.options)
        else:
            raise NotMeasured(f"{self._name} has no option_probabilities(messages, options)")
        probabilities = self._awaited(result)
        is_sequence = not isinstance(probabilities, Mapping) and len(probabilities) == len(request.options)
        if not (is_sequence and all(0 <= p <= 1 for p in probabilities)):
            wanted = ", ".join(f"P({option})" for option in request.options)
            error = ModelCrashed(f"{self._name}.{method} returned {probabilities!r}, not ({wanted})")
            raise quoting(error, f"{self._name}.{method} did not return ({wanted})")
        logs = tuple(math.log(p or _LEAST_PROBABILITY) for p in probabilities)
        return Reply(log_probabilities=logs, bounded=not all(probabilities))

    def _score(self, request: Request) -> Reply:
        result = self._awaited(self._function.token_log_probabilities(request.messages[0][1]))
        values = np.asarray(result, dtype=float)
        if values.ndim != 1 or not (np.isfinite(values) & (values <= 0)).all():
            raise ModelCrashed(
                f"{self._name}.token_log_probabilities returned {result!r}, not a list of finite numbers of 0 or less"
            )
        return Reply(log_probabilities=tuple(values.tolist()))

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        """One loop for all calls, since an async client is bound to the loop that first used it."""
        loop = asyncio.new_event_loop()
        threading.Thread(target=loop.run_forever, daemon=True).start()
        return loop

    def _awaited(self, result: Any) -> Any:
        async def wait(pending: Awaitable[Any]) -> Any:
            return await pending

        if inspect.isawaitable(result):
            return asyncio.run_coroutine_threadsafe(wait(result), self._loop).result()
        return result


class FunctionEncoder(FunctionModel):
    """A function from a list of texts to their vectors. One whose parameter is named `text` gets one at a time."""

    def find_abilities(self, identity: object) -> Abilities:
        return ENCODER_ABILITIES

    @property
    def batch_size(self) -> int:
        return 1 if self._takes_one_text else _INPUTS_PER_CALL

    @property
    def _takes_one_text(self) -> bool:
        return self._parameters[:1] == ["text"]

    def _replies(self, batch: Sequence[Request]) -> list[Reply]:
        texts = [request.messages[0][1] for request in batch]
        result = self._awaited(self._function(texts[0] if self._takes_one_text else texts))
        vectors = np.asarray([result] if self._takes_one_text else result, dtype=np.float32)
        if vectors.ndim != 2 or len(vectors) != len(texts) or not np.isfinite(vectors).all():
            raise ModelCrashed(
                f"{self._name} must return one vector of finite numbers for each text, but gave an array of the shape "
                f"{vectors.shape} for {len(texts)}"
            )
        return [Reply.of_vector(vector) for vector in vectors]
