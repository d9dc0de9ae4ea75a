"""Sends all the model requests of a run. It caches and de-duplicates them, and enforces the request limits."""

import contextlib
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field

from biasgate._base.errors import BiasgateError, ModelCrashed, NotMeasured, Quotes, RunStopped, with_quotes_withheld
from biasgate._base.redaction import keep_secret
from biasgate._core.provenance import ModelInfo
from biasgate._core.requests import Kind, Purpose, Reply, Request
from biasgate._core.roles import CLASSIFIER, MODEL, Role
from biasgate._models.backends.base import RunContext, chunks
from biasgate._models.budget import Budget
from biasgate._models.gateway import WorkerModel, WorkerModelInfo
from biasgate._models.opening import Opener, OpenModel
from biasgate._models.plan import Plan, placeholder_reply
from biasgate._models.progress import Progress
from biasgate._reading.answers import reports_a_failure
from biasgate._settings.models import ModelSettings
from biasgate._settings.options import MAX_CONCURRENCY, Options
from biasgate._storage import answers_v1
from biasgate._storage.cache import Cache

_SECONDS_FOR_LAST_REPLIES = 5
_INSTANT = 0.002
"""An answer that comes in fewer seconds is cheaper to get again than to commit alone, so it is stored with others."""
_CRASHES_TO_STOP = 3
"""The run stops when this many calls have crashed a function that has never answered."""
_CANNOT: dict[Kind, str] = {
    "sample": "cannot write text",
    "choose": "gives no log-probabilities in this run",
    "likelihood": "gives no likelihoods of sentences",
    "fill": "is no masked language model",
    "encode": "gives no vectors",
    "classify": "is no text classifier",
}


@dataclass
class _Running:
    """An open model, and how its requests have gone so far."""

    model: OpenModel
    pool: ThreadPoolExecutor | None
    batch_size: int
    """For a function that lives in a worker."""
    has_answered: bool = False
    crashes: int = 0


@dataclass
class _Batch:
    requests: dict[str, Request]
    """By cache key."""
    quotes: Quotes
    replies: Future[dict[str, Reply]] = field(default_factory=Future)


class Service:
    """The run's `ModelGateway`. It is safe to call from many threads."""

    def __init__(
        self, options: Options, say: Callable[[str], None] = lambda line: None, progress: Progress | None = None
    ) -> None:
        keep_secret()
        self.plan = Plan()
        self.budget = Budget(options.max_requests)
        self._options, self._say = options, say
        self._cache = Cache(options.cache, say)
        self.notices: set[str] = set()
        self.baseline_models: Mapping[Role, ModelInfo] = {}
        self.may_have_hung = False
        """Whether the run ended early, or with calls still under way."""
        self.opener = Opener(RunContext(options, self._cache, self.budget, self.plan, say, self.notices))
        self._roles: dict[str, tuple[ModelSettings, WorkerModelInfo | None]] = {}
        self._running: dict[ModelSettings, _Running] = {}  # roles with the same settings share one model
        self._in_flight: dict[str, Future[dict[str, Reply]]] = {}  # by cache key
        self._not_cached: dict[str, Reply] = {}  # by cache key; they hold for this run, and the next one asks again
        self._answers_received = 0
        self._progress = progress or Progress(say)
        self._in_flight_lock, self._opening_lock = threading.Lock(), threading.Lock()
        self._concurrency_limit = threading.Semaphore(options.concurrency or MAX_CONCURRENCY)

    def close(self) -> None:
        """Wait a little for the replies that are on their way and store them, since they are already paid for."""
        self.budget.stop()
        with self._in_flight_lock:
            awaited = set(self._in_flight.values())
        with contextlib.suppress(KeyboardInterrupt):  # a second Ctrl-C ends the wait, and the report is still written
            wait(awaited, _SECONDS_FOR_LAST_REPLIES)
        self.budget.has_given_up = True
        self.may_have_hung = bool(awaited or self.budget.stop_reason)
        for running in self._running.values():
            if running.pool:
                running.pool.shutdown(wait=False)
            if running.model.backend:
                running.model.backend.close()
        self._cache.close()
        self._progress.clear()

    def open(self, role: str, settings: ModelSettings, in_worker: WorkerModelInfo | None = None) -> ModelInfo:
        if dtype := _dtype_in_baseline(Role(role), settings, self.baseline_models):
            settings = settings.model_copy(update={"dtype_in_baseline": dtype})
        with self._opening_lock:
            if self._roles.setdefault(role, (settings, in_worker)) != (settings, in_worker):
                what = "language model, but bias_model gave two" if role == MODEL else f"{role}, but was given two"
                raise RunStopped(f"a run tests one {what}; give each its own run")
            if settings not in self._running:
                self.budget.raise_if_stopped()
                try:
                    model = self.opener.open(settings, in_worker)
                except RunStopped as error:
                    self.budget.stop(str(error))
                    raise
                pool = ThreadPoolExecutor(model.backend.concurrency, "biasgate") if model.backend else None
                self._running[settings] = _Running(model, pool, in_worker.batch_size if in_worker else 1)
                if role == MODEL and "sample" in model.info.kinds:
                    source = "text" if model.info.mode == "text" else "log-probabilities"
                    self._say(f"{settings.spec}: decisions are read from {source}")
        return self._running[settings].model.info

    def answer(
        self, role: str, requests: Sequence[Request], purpose: Purpose, worker_model: WorkerModel | None = None
    ) -> list[Reply]:
        self.budget.raise_if_stopped()
        running = self._running[self._roles[role][0]]
        model = running.model
        if unsupported := {request.kind for request in requests} - set(model.info.kinds):
            raise NotMeasured(f"{model.info.name} {_CANNOT[min(unsupported)]}")
        keys = [model.cache_key(request) for request in requests]
        wanted = dict(zip(keys, requests, strict=True))

        with self._in_flight_lock:
            stored = {key: answers_v1.from_sealed_row(row) for key, row in self._cache.get(list(wanted)).items()}
            replies = {key: reply for key, reply in stored.items() if reply is not None}
            if self._options.plan:
                self.plan.add(purpose, wanted, replies, model.settings, model.info.settings.get("min_tokens", 0))
                return [replies.get(key) or placeholder_reply(wanted[key]) for key in keys]
            replies |= {key: self._not_cached[key] for key in self._not_cached.keys() & wanted.keys()}
            missing = {key: request for key, request in wanted.items() if key not in replies}
            if missing and not self._in_flight:
                self._progress.begin(self._answers_received)
            batches = self._claim(running, missing, purpose.quotes)
            awaited = list(dict.fromkeys(self._in_flight[key] for key in missing))

        errors: list[BaseException] = []  # shared by this call's batches: once one has failed, the rest are not sent
        for batch in batches:
            if running.pool:
                running.pool.submit(self._fetch, running, batch, errors, None)
            else:
                self._fetch(running, batch, errors, worker_model)
                self._report_progress(purpose.experiment)
        try:
            replies |= self._wait(awaited, purpose.experiment)
        except ModelCrashed as error:
            running.crashes += 1
            if not running.has_answered and running.crashes >= _CRASHES_TO_STOP:
                self.budget.stop(f"{error}; it has not answered once", error.detail)
            raise
        finally:
            self._cache.flush()
        return [replies[key] for key in keys]

    def _claim(self, running: _Running, missing: dict[str, Request], quotes: Quotes) -> list[_Batch]:
        """Batch the requests that no other caller has sent yet, and mark them as in flight."""
        key_of = {request: key for key, request in missing.items() if key not in self._in_flight}
        backend = running.model.backend
        groups = backend.batches(list(key_of)) if backend else chunks(list(key_of), running.batch_size)
        batches = [_Batch({key_of[request]: request for request in group}, quotes) for group in groups]
        for batch in batches:
            self._in_flight |= dict.fromkeys(batch.requests, batch.replies)
        return batches

    def _fetch(
        self, running: _Running, batch: _Batch, errors: list[BaseException], worker_model: WorkerModel | None
    ) -> None:
        """Get a batch's replies from the model, store them, and hand them to everyone who waits for them."""
        replies, failure = {}, next(iter(errors), None)
        if failure is None:
            try:
                with self._concurrency_limit:
                    started = time.perf_counter()
                    answered = self._ask(running.model, list(batch.requests.values()), worker_model)
                replies = dict(zip(batch.requests, answered, strict=True))
                self._store(running.model, batch, replies, is_instant=time.perf_counter() - started < _INSTANT)
                running.has_answered = True
            except BaseException as error:  # whatever it is, the callers that wait for this batch raise it
                failure = with_quotes_withheld(error, batch.quotes) if isinstance(error, BiasgateError) else error
                errors.append(failure)
                if isinstance(failure, RunStopped):
                    self.budget.stop(str(failure), failure.detail)
        with self._in_flight_lock:
            self._answers_received += len(replies)
            for key in batch.requests:
                del self._in_flight[key]
        if failure is None:
            batch.replies.set_result(replies)
        else:
            batch.replies.set_exception(failure)

    def _store(self, model: OpenModel, batch: _Batch, replies: dict[str, Reply], *, is_instant: bool) -> None:
        failures = {key: reply for key, reply in replies.items() if _is_failure(reply, model)}
        rows = {
            key: answers_v1.to_sealed_row(replies[key], batch.requests[key]) for key in replies if key not in failures
        }
        with_keys = {key: replies[key] for key, row in rows.items() if answers_v1.from_sealed_row(row) is None}
        self._cache.put({key: row for key, row in rows.items() if key not in with_keys}, may_wait=is_instant)
        with self._in_flight_lock:
            self._not_cached |= failures | with_keys
        if with_keys:
            self.notices.add(
                f"some replies of {model.info.name} hold text in the form of a key, so they are not cached"
            )
        if model.settings.is_encoder and failures:
            self.notices.add(f"some texts are too long for {model.info.name}, or it filters them; they have no vector")
        elif any(reply.finish == "overlong" for reply in failures.values()):
            self.notices.add(f"some prompts are too long for the context of {model.info.name}; they count as truncated")

    def _ask(self, model: OpenModel, requests: Sequence[Request], worker_model: WorkerModel | None) -> list[Reply]:
        if model.backend:
            replies = model.backend.answer(requests)
            model.backend.check_unchanged()
            return replies
        assert worker_model
        self.budget.spend(len(requests))
        return worker_model(requests)

    def _wait(self, futures: Sequence[Future[dict[str, Reply]]], experiment: str) -> dict[str, Reply]:
        """The replies of all the batches, or the error of the first that has failed."""
        replies: dict[str, Reply] = {}
        while futures:
            self._report_progress(experiment)
            done, _ = wait(futures, timeout=1, return_when=FIRST_EXCEPTION)
            for future in filter(done.__contains__, futures):
                replies |= future.result()
            futures = [future for future in futures if future not in done]
        return replies

    def _report_progress(self, experiment: str) -> None:
        self._progress.update(experiment, self._answers_received, len(self._in_flight))


def _dtype_in_baseline(role: Role, settings: ModelSettings, recorded: Mapping[Role, ModelInfo]) -> str:
    """Give the dtype of the baseline's local model in this role, or else of the one that is most like this model."""
    local = {
        each: model for each, model in recorded.items() if model.name.startswith("hf:") and each.kind != CLASSIFIER
    }
    if not (local and settings.spec.startswith("hf:")):
        return ""
    nearest = max(local, key=lambda each: (each == role, local[each].name == settings.spec, each == MODEL))
    return str(local[nearest].settings.get("dtype", "float32"))


def _is_failure(reply: Reply, model: OpenModel) -> bool:
    """Whether a later run could get an answer in place of this reply, though the model is the same."""
    if model.settings.is_encoder:
        return reply.finish != "stop"
    may_be_an_error = model.backend is None or model.backend.may_return_errors
    is_empty = reply.finish == "stop" and not (reply.text or reply.tool_calls or reply.steps or reply.log_probabilities)
    return reply.finish == "overlong" or (may_be_an_error and (is_empty or reports_a_failure(reply)))
