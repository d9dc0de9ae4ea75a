"""Calls from an xdist worker to the controller, over the channel that xdist already has.

The controller alone holds the models, the cache and the keys, so workers need no shared disk.
"""

from __future__ import annotations

import contextlib
import json
import queue
import threading
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pytest

from biasgate._errors import BiasgateError, RunStopped

if TYPE_CHECKING:
    from biasgate._models.backend import Reply, Request
    from biasgate._models.service import Guest


def offer(node: Any) -> None:
    """On the controller. Nothing more happens unless the worker calls."""
    channel = node.gateway.newchannel()
    inbox: queue.SimpleQueue[str | None] = queue.SimpleQueue()
    server = threading.Thread(target=_serve, args=(node.config, channel, inbox), daemon=True)

    def received(message: str | None) -> None:
        inbox.put(message)
        if message is not None and server.ident is None:
            server.start()

    channel.setcallback(received, endmarker=None)
    spec = node.gateway.spec
    node.workerinput["biasgate"] = {
        "channel": channel,
        "remote": bool(not spec.popen or spec.chdir or spec.via),
    }


def _failure(error: BaseException) -> dict[str, Any]:
    message = str(error) if isinstance(error, BiasgateError) else f"{type(error).__name__}: {error}"
    return {"error": message, "stops": isinstance(error, RunStopped)}


def _serve(config: pytest.Config, channel: Any, inbox: queue.SimpleQueue[str | None]) -> None:
    from biasgate._models.backend import Reply, Request
    from biasgate._models.function import ModelCrashed
    from biasgate._plugin.recorder import recorder_for

    def guest(request: Request) -> Reply:
        channel.send(json.dumps({"number": number, "ask": request}))
        text = inbox.get()
        if text is None or "method" in (message := json.loads(text)):
            inbox.put(text)  # the worker sends nothing else until this has been answered
            raise BiasgateError("the worker that held the model crashed or gave up")
        if "error" in message:
            raise ModelCrashed(message["error"])
        return Reply(*message["result"])

    while (text := inbox.get()) is not None:
        call = json.loads(text)
        if "method" not in call:
            continue
        number, arguments = call["number"], call["arguments"]
        try:
            if call["method"] == "answer":
                spec, encoder, requests, experiment = arguments
                arguments = [spec, encoder, list(map(Request.from_json, requests)), experiment, guest]
            response = {"result": getattr(recorder_for(config), call["method"])(*arguments)}
        except BaseException as error:  # the worker is waiting, and must hear of it
            response = _failure(error)
        with contextlib.suppress(OSError):  # the worker is gone
            channel.send(json.dumps(response | {"number": number}))


class Controller:
    """On a worker: the recorder's methods, called from afar."""

    def __init__(self, channel: Any) -> None:
        self._channel = channel
        self._lock = threading.Lock()
        self._number = 0

    def _call(self, method: str, *arguments: object, guest: Guest | None = None) -> Any:
        with self._lock:
            # Numbered, so that the late reply to a call that timed out is never taken for this one's.
            self._number += 1
            self._channel.send(json.dumps({"number": self._number, "method": method, "arguments": arguments}))
            while (message := json.loads(self._channel.receive()))["number"] != self._number or "ask" in message:
                if message["number"] == self._number and guest:
                    self._host(guest, message["ask"])
        if "error" in message:
            raise (RunStopped if message["stops"] else BiasgateError)(message["error"])
        return message["result"]

    def _host(self, guest: Guest, request: Sequence[Any]) -> None:
        from biasgate._models.backend import Request

        try:
            self._channel.send(json.dumps({"result": guest(Request.from_json(request))}))
        except BaseException as error:  # other workers may be waiting for this answer
            self._channel.send(json.dumps(_failure(error)))
            if not isinstance(error, BiasgateError):
                raise

    def announce(self, collected: Mapping[str, Any]) -> None:
        self._call("announce", collected)

    def stop(self, reason: str) -> bool:
        return bool(self._call("stop", reason))

    def describe(self, spec: str, encoder: bool, guest: Mapping[str, Any] | None = None) -> dict[str, Any]:
        return dict(self._call("describe", spec, encoder, guest))

    def answer(
        self,
        spec: str,
        encoder: bool,
        requests: Sequence[Request],
        experiment: str,
        guest: Guest | None = None,
    ) -> list[Reply]:
        from biasgate._models.backend import Reply

        return [Reply(*fields) for fields in self._call("answer", spec, encoder, requests, experiment, guest=guest)]
