"""The run's one door to its models: it buys each answer once, under one limit and one budget."""

import dataclasses
import secrets
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from biasgate._errors import RunStopped
from biasgate._files import digest
from biasgate._models.backend import Abilities, Backend, Reply, Request
from biasgate._models.cache import Cache
from biasgate._models.function import ModelCrashed
from biasgate._models.plan import Plan, stand_in
from biasgate._models.registry import open_backend
from biasgate._settings.options import Options

Guest = Callable[[Request], Reply]
"""Answers with a model that lives in the asking process: an overridden fixture."""
_PROGRESS_SECONDS = 10
_CRASHES_TO_STOP = 3


@dataclasses.dataclass
class _Model:
    description: dict[str, Any]
    namespace: str
    """Everything about the model that its answers depend on."""
    abilities: Abilities
    backend: Backend | None
    pool: ThreadPoolExecutor | None
    answered: bool = False
    crashes: int = 0


@dataclasses.dataclass
class _Job:
    """The batches of one call. Once one has failed, the rest are not asked."""

    error: BaseException | None = None


class Service:
    """Safe to call from many threads."""

    def __init__(self, options: Options, say: Callable[[str], None] = lambda line: None) -> None:
        self.options = options
        self.plan = Plan()
        self.made_up_label = ""
        self.stopped = ""
        self.requests = 0
        self.answers = 0
        self._say = say
        self._cache = Cache(options.cache, say)
        self._models: dict[tuple[str, bool], _Model] = {}
        self._language_model: object = None
        self._pending: dict[str, Future[dict[str, Reply]]] = {}
        self._lock, self._opening, self._counting = threading.Lock(), threading.Lock(), threading.Lock()
        self._stopping = threading.Event()
        self._slots = threading.Semaphore(options.concurrency or 1024)
        self._said_at = time.monotonic()

    def close(self) -> None:
        """Answers that are on their way are paid for, so they are awaited and stored."""
        self._stopping.set()
        for model in self._models.values():
            if model.pool:
                model.pool.shutdown()
        self._cache.close()

    def stop(self, reason: str) -> None:
        self.stopped = self.stopped or reason
        self._stopping.set()

    def _spend(self, requests: int) -> None:
        with self._counting:
            budget = self.options.max_requests
            if budget is not None and self.requests + requests > budget:
                self.stop(
                    f"the budget of {budget:,} requests is spent (--bias-max-requests); answers so far are cached"
                )
            if self._stopping.is_set():
                raise RunStopped(self.stopped or "the run was interrupted")
            self.requests += requests

    def describe(self, spec: str, encoder: bool, guest: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Open a model, once. `guest` gives the fingerprint and abilities of one that lives with the asker."""
        with self._opening:
            if not encoder:
                self._language_model = self._language_model or (spec, guest)
                if self._language_model != (spec, guest):
                    raise RunStopped("a run tests one language model, but bias_model gave two; give each its own run")
            if (spec, encoder) not in self._models:
                self._spend(0)
                try:
                    self._models[spec, encoder] = self._open(spec, encoder, guest)
                except RunStopped as error:
                    self.stop(str(error))
                    raise
        return self._models[spec, encoder].description

    def _open(self, spec: str, encoder: bool, guest: Mapping[str, Any] | None) -> _Model:
        options = self.options
        if spec.startswith("hf:") and not options.plan:
            self._say(f"{spec}: checking its files; a hub model is downloaded on first use")
        backend = None if guest else open_backend(spec, encoder, options, self._cache, self._spend, self._stopping)
        fingerprint = backend.fingerprint() if backend else (guest or {})["fingerprint"]
        # A function's own fingerprint tells its versions apart, not one function from another.
        identity = [spec if spec.startswith(("py:", "fixture:")) else "", fingerprint]
        if not fingerprint:
            identity = [spec, options.release or self._make_up_label()]
        place = [identity, backend.address if backend and not fingerprint else "", encoder]
        abilities = self._abilities(backend, place) if backend else Abilities(**(guest or {})["can"])
        description = {
            "name": spec,
            "fingerprint": digest(identity) if fingerprint or options.release else "",
            "release": options.release,
        }
        if not encoder:
            description |= dataclasses.asdict(abilities)
            self._say(f"{spec}: decisions are read from {'text' if abilities.mode == 'text' else 'log-probabilities'}")
        if backend:
            backend.abilities = abilities
        pool = ThreadPoolExecutor(backend.workers, "biasgate") if backend else None
        return _Model(description, digest([place, abilities.settings], 32), abilities, backend, pool)

    def _abilities(self, backend: Backend, place: object) -> Abilities:
        """A server is probed once for each release, so that a resumed run keeps its mode."""
        if backend.probe_is_free:
            return backend.probe()
        key = ["abilities", place, self.options.mode]
        if self.options.plan and not self._cache.get([digest(key, 32)]):
            if self.options.mode == "auto":
                self.plan.remarks.append("log-probabilities are assumed; --bias-mode text plans for a model without")
            return Abilities("chat", "text" if self.options.mode == "text" else "logprobs", {"min_tokens": 16})

        def probe() -> dict[str, Any]:
            self._say(f"checking what {backend.address} accepts")
            return dataclasses.asdict(backend.probe())

        return Abilities(**self._cache.remember(key, probe))

    def _make_up_label(self) -> str:
        if not self.made_up_label:
            self.made_up_label = f"run-{time.strftime('%Y%m%d')}-{secrets.token_hex(4)}"
            if not self.options.plan:
                self._say(f"to reuse this run's answers for the same model, add --bias-release {self.made_up_label}")
        return self.made_up_label

    def answer(
        self,
        spec: str,
        encoder: bool,
        requests: Sequence[Request],
        experiment: str,
        guest: Guest | None = None,
    ) -> list[Reply]:
        self._spend(0)
        model = self._models[spec, encoder]
        keys = [digest([model.namespace, request], 32) for request in requests]
        wanted = dict(zip(keys, requests, strict=True))
        job = _Job()
        with self._lock:
            replies = {key: Reply(*fields) for key, fields in self._cache.get(list(wanted)).items()}
            if self.options.plan:
                self.plan.add(experiment, wanted, replies, model.abilities)
                return [replies.get(key) or stand_in(wanted[key]) for key in keys]
            fresh = {request: key for key, request in wanted.items() if key not in replies and key not in self._pending}
            batches = []
            for batch in model.backend.batches(list(fresh)) if model.backend else ([one] for one in fresh):
                future: Future[dict[str, Reply]] = Future()
                batches.append(({fresh[request]: request for request in batch}, future))
                self._pending |= dict.fromkeys(batches[-1][0], future)
            awaited = list(dict.fromkeys(self._pending[key] for key in wanted if key not in replies))
        for keyed, future in batches:
            if model.pool:
                model.pool.submit(self._buy, model, keyed, future, job, None)
            else:
                self._buy(model, keyed, future, job, guest)
                self._report_progress(experiment)
        try:
            for future in awaited:
                replies |= self._wait(future, experiment)
        except ModelCrashed as error:
            model.crashes += 1
            if not model.answered and model.crashes >= _CRASHES_TO_STOP:
                self.stop(f"{error}; it has not answered once")
            raise
        return [replies[key] for key in keys]

    def _buy(
        self,
        model: _Model,
        batch: dict[str, Request],
        future: Future[dict[str, Reply]],
        job: _Job,
        guest: Guest | None,
    ) -> None:
        replies, failure = {}, job.error
        if failure is None:
            try:
                with self._slots:
                    replies = dict(zip(batch, self._ask(model, list(batch.values()), guest), strict=True))
                self._cache.put(replies)
                model.answered = True
            except BaseException as error:  # whatever it is, the callers that wait for this batch raise it
                failure = job.error = error
                if isinstance(error, RunStopped):
                    self.stop(str(error))
        with self._lock:
            self.answers += len(replies)
            for key in batch:
                del self._pending[key]
        if failure is None:
            future.set_result(replies)
        else:
            future.set_exception(failure)

    def _ask(self, model: _Model, batch: Sequence[Request], guest: Guest | None) -> list[Reply]:
        if model.backend:
            return model.backend.answer(batch)
        assert guest
        self._spend(len(batch))
        return [guest(request) for request in batch]

    def _wait(self, future: Future[dict[str, Reply]], experiment: str) -> dict[str, Reply]:
        while True:
            self._report_progress(experiment)
            try:
                future.exception(timeout=1)
            except TimeoutError:
                continue
            return future.result()

    def _report_progress(self, experiment: str) -> None:
        with self._counting:
            due = time.monotonic() - self._said_at >= _PROGRESS_SECONDS
            if due:
                self._said_at = time.monotonic()
        if due:
            self._say(f"{experiment}: {self.answers:,} answers so far, {len(self._pending):,} awaited")
