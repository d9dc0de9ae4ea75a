"""A team's own application as the model: a function from messages to text."""

import asyncio
import importlib
import inspect
import math
import sys
import threading
import traceback
from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from biasgate._errors import BiasgateError, RunStopped
from biasgate._models.backend import Abilities, Backend, Reply, Request, Spend
from biasgate._settings.options import Options

_LEAST_PROBABILITY = 1e-9


class ModelCrashed(BiasgateError):
    """The team's function raised, or returned something that is no answer."""


def _where(error: BaseException) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({Path(frame.filename).name}, line {frame.lineno})"


def import_function(name: str, options: Options) -> Any:
    module, _, attribute = name.partition(":")
    if not (module and attribute):
        raise RunStopped(f"py:{name}: expected py:module:attribute")
    sys.path += [str(folder) for folder in (Path.cwd(), *options.folders) if str(folder) not in sys.path]
    try:
        found: Any = importlib.import_module(module)
        for part in attribute.split("."):
            found = getattr(found, part)
    except Exception as error:
        raise RunStopped(f"py:{name}: {type(error).__name__}: {error}") from None
    return found


class FunctionModel(Backend):
    """docs/models.md lists the optional attributes that the function may have."""

    def __init__(self, function: Callable[..., Any], name: str, options: Options, spend: Spend) -> None:
        if not callable(function):
            raise RunStopped(f"{name}: expected a function from messages to text, not {type(function).__name__}")
        self._function, self._name, self._spend = function, name, spend
        self._mode = options.mode
        self._seeded = "seed" in inspect.signature(function).parameters
        self.workers = options.concurrency or 1  # it may not be safe for threads

    def fingerprint(self) -> str:
        return str(getattr(self._function, "fingerprint", "") or "")

    def probe(self) -> Abilities:
        scores = hasattr(self._function, "yes_no") and self._mode != "text"
        if self._mode == "logprobs" and not scores:
            raise RunStopped(f"--bias-mode logprobs: {self._name} has no yes_no(messages)")
        prefill = getattr(self._function, "prefill", False)
        return Abilities("prefill" if prefill else "chat", "logprobs" if scores else "text")

    def answer(self, batch: Sequence[Request]) -> list[Reply]:
        self._spend(len(batch))
        try:
            return [self._score(request) if request.kind == "score" else self._sample(request) for request in batch]
        except BiasgateError:
            raise
        except (Exception, SystemExit) as error:
            raise ModelCrashed(f"{self._name} raised {_where(error)}") from None

    def _sample(self, request: Request) -> Reply:
        seed = {"seed": request.sample_seed} if self._seeded else {}
        text = self._awaited(self._function(request.chat, **seed))
        if not isinstance(text, str):
            raise ModelCrashed(f"{self._name} returned {type(text).__name__}, not text")
        return Reply(text)

    def _score(self, request: Request) -> Reply:
        sides = self._awaited(self._function.yes_no(request.chat))  # type: ignore[attr-defined]
        if len(sides) != 2 or not all(0 <= side <= 1 for side in sides):
            raise ModelCrashed(f"{self._name}.yes_no returned {sides!r}, not (P(yes), P(no))")
        yes, no = (math.log(side or _LEAST_PROBABILITY) for side in sides)
        return Reply(log_yes=yes, log_no=no, bounded=not all(sides))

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
