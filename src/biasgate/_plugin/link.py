"""Calls from an xdist worker to the controller, over the channel that xdist already has.

Only the controller holds the models, the cache and the keys, so workers need no shared disk. Every xdist run on the
machine imports this module, so anything heavy is imported where it is used.

A call is `{"number", "method", "arguments"}`, and its response is `{"number", "result"}` or `{"number", "error",
"type", "fields"}`. While it answers a call, the controller may send `{"number", "ask"}` to have the worker's own
function answer one request.
"""

from __future__ import annotations

import contextlib
import json
import queue
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pytest

from biasgate._base.errors import BiasgateError, ModelCrashed, NotMeasured, RunStopped

if TYPE_CHECKING:
    from biasgate._core.provenance import ModelInfo
    from biasgate._core.requests import Purpose, Reply, Request
    from biasgate._models.gateway import WorkerModel, WorkerModelInfo
    from biasgate._plugin.messages import Collected
    from biasgate._settings.models import ModelSettings

_ERROR_TYPES = {kind.__name__: kind for kind in (RunStopped, NotMeasured, ModelCrashed)}
_ERROR_FIELDS = ("detail", "_without_quotes")


def _error_message(error: BaseException) -> dict[str, Any]:
    text = str(error) if isinstance(error, BiasgateError) else f"{type(error).__name__}: {error}"
    kind_name = next((name for name, kind in _ERROR_TYPES.items() if isinstance(error, kind)), "")
    fields = {name: getattr(error, name) for name in _ERROR_FIELDS} if isinstance(error, BiasgateError) else {}
    return {"error": text, "type": kind_name, "fields": fields}


def _result_of(message: dict[str, Any]) -> Any:
    if "error" in message:
        error = _ERROR_TYPES.get(message["type"], BiasgateError)(message["error"])
        vars(error).update(message["fields"])
        raise error
    return message["result"]


def connect_worker(node: Any) -> None:
    """On the controller: give a worker its channel. Nothing more happens unless the worker calls."""
    channel = node.gateway.newchannel()
    server = _CallServer(node.config, channel)
    channel.setcallback(server.receive, endmarker=None)
    spec = node.gateway.spec
    node.workerinput["biasgate"] = {"channel": channel, "remote": bool(not spec.popen or spec.chdir or spec.via)}


class _CallServer:
    """On the controller: answers the calls of one worker, in a thread that starts with its first call."""

    def __init__(self, config: pytest.Config, channel: Any) -> None:
        self._config, self._channel = config, channel
        self._inbox: queue.SimpleQueue[str | None] = queue.SimpleQueue()  # None means that the channel has closed
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._call_number = 0

    def receive(self, text: str | None) -> None:
        self._inbox.put(text)
        if text is not None and self._thread.ident is None:
            self._thread.start()

    def _serve(self) -> None:
        while (text := self._inbox.get()) is not None:
            call = json.loads(text)
            if "method" not in call:  # a late answer to a request whose call has already failed
                continue
            self._call_number = call["number"]
            try:
                response = {"result": self._dispatch(call["method"], call["arguments"])}
            except BaseException as error:  # the worker is waiting, so it must be told of any failure
                response = _error_message(error)
            with contextlib.suppress(OSError):  # the worker is gone
                self._channel.send(json.dumps(response | {"number": self._call_number}))

    def _dispatch(self, method: str, arguments: list[Any]) -> Any:
        from biasgate._core.requests import Purpose, Request
        from biasgate._models.gateway import WorkerModelInfo
        from biasgate._plugin.messages import Collected
        from biasgate._plugin.recorder import recorder_for
        from biasgate._settings.models import ModelSettings
        from biasgate._storage.answers_v1 import to_row

        recorder = recorder_for(self._config)
        match method, arguments:
            case "announce", [collected]:
                return recorder.announce(Collected.model_validate(collected))
            case "stop", [reason]:
                return recorder.stop(reason)
            case "open", [role, settings, in_worker]:
                in_worker = in_worker and WorkerModelInfo(**in_worker)
                return recorder.models.open(role, ModelSettings(**settings), in_worker).model_dump()
            case "answer", [role, requests, purpose]:
                requests = [Request.from_json(fields) for fields in requests]
                replies = recorder.models.answer(role, requests, Purpose(*purpose), self._ask_worker)
                return list(map(to_row, replies))
        raise BiasgateError(
            f"a worker called '{method}' in a form that is unknown here; does it have another biasgate?"
        )

    def _ask_worker(self, requests: Sequence[Request]) -> list[Reply]:
        from biasgate._storage.answers_v1 import from_row

        self._channel.send(json.dumps({"number": self._call_number, "ask": requests}))
        text = self._inbox.get()
        if text is None or "method" in (message := json.loads(text)):
            self._inbox.put(text)  # the order is kept, since a worker sends nothing more until its call is answered
            raise BiasgateError("the worker that held the model crashed or gave up")
        return list(map(from_row, _result_of(message)))


class RemoteRecorder:
    """On a worker: stands in for the controller's `Recorder`, and for its `ModelGateway`."""

    def __init__(self, channel: Any) -> None:
        self.models = self
        self._channel = channel
        self._lock = threading.Lock()
        self._call_number = 0

    def announce(self, collected: Collected) -> None:
        self._call("announce", collected.model_dump())

    def stop(self, reason: str) -> bool:
        return bool(self._call("stop", reason))

    def open(self, role: str, settings: ModelSettings, in_worker: WorkerModelInfo | None = None) -> ModelInfo:
        from biasgate._core.provenance import ModelInfo

        return ModelInfo(**self._call("open", role, settings.model_dump(), in_worker and in_worker.model_dump()))

    def answer(
        self, role: str, requests: Sequence[Request], purpose: Purpose, worker_model: WorkerModel | None = None
    ) -> list[Reply]:
        from biasgate._storage.answers_v1 import from_row

        rows = self._call("answer", role, requests, purpose, worker_model=worker_model)
        return list(map(from_row, rows))

    def _call(self, method: str, *arguments: object, worker_model: WorkerModel | None = None) -> Any:
        with self._lock:
            self._call_number += 1
            self._channel.send(json.dumps({"number": self._call_number, "method": method, "arguments": arguments}))
            while True:
                message = json.loads(self._channel.receive())
                if message["number"] != self._call_number:  # it belongs to an earlier call, which timed out
                    continue
                if "ask" not in message:
                    return _result_of(message)
                assert worker_model
                self._answer_here(worker_model, message["ask"])

    def _answer_here(self, worker_model: WorkerModel, batch: Sequence[Any]) -> None:
        from biasgate._core.requests import Request
        from biasgate._storage.answers_v1 import to_row

        try:
            replies = worker_model(list(map(Request.from_json, batch)))
            self._channel.send(json.dumps({"result": list(map(to_row, replies))}))
        except BaseException as error:  # other workers may be waiting for this answer, so they must be told
            self._channel.send(json.dumps(_error_message(error)))
            if not isinstance(error, BiasgateError):
                raise
