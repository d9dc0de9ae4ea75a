"""A team's deployed application, reached by the HTTP request that an audit's `[target]` describes."""

import itertools
import json
import os
import re
import string
from collections.abc import Callable, Mapping, Sequence
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qsl, quote

import httpx2

from biasgate._base.errors import RunStopped, quoting
from biasgate._base.files import digest
from biasgate._base.redaction import clean, hide_secrets_in_logs, keep_secret, without_sent_keys
from biasgate._core.requests import Reply, Request
from biasgate._models.backends.access import SECRET_NAME, checked_address, with_variables
from biasgate._models.backends.assistant_message import read_result
from biasgate._models.backends.base import Abilities, Backend, RunContext
from biasgate._models.transport import (
    DEFAULT_CONCURRENCY,
    SECONDS_TO_CONNECT,
    Transport,
    TryAgain,
    is_temporary,
    retry_after,
)
from biasgate._people import slots
from biasgate._reading.values import field_at
from biasgate._settings.models import ModelSettings

_MOST_REDIRECTS = 5
_TRIES_OF_A_CRASH = 5  # a status of 500 that comes this often is the application's reply to this input
_CHARACTERS_KEPT = 300  # of an error's body
_SHORT = 80  # characters; a long text that starts with "Error:" would be read as an answer
_ABOUT_THE_INPUT = (400, 413, 414, 422, 431, 451)
_STREAMS = re.compile("event-stream|ndjson|jsonl", re.I)
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")


def open_model(settings: ModelSettings, context: RunContext) -> Backend:
    return RestTarget(settings, context)


def _in_an_address(text: str) -> str:
    """A part of a path that is only ".." would lead to another route."""
    return quote(text, safe="", errors="replace") if text.strip(".") else "%2E" * len(text)


def _in_a_header(text: str) -> str:
    return _CONTROL_CHARACTER.sub(lambda found: quote(found[0]), text)


class RestTarget(Backend):
    def __init__(self, settings: ModelSettings, context: RunContext) -> None:
        self._target, self._where, self._notices = json.loads(settings.http), settings.written_in, context.notices
        self.address = settings.spec.partition(":")[2]
        self.abilities = Abilities(("sample",), settings={"request": digest(settings.http)})
        self.concurrency = context.options.concurrency or DEFAULT_CONCURRENCY
        self._url, self._headers = self._target["url"], self._target["headers"]
        parts = checked_address(slots.fill_text(self._url, lambda slot: "x"), f"{self._where}.url", "a header")
        if not context.options.plan:
            # Variables are read before any slot is filled, so that an input cannot name one.
            self._url = with_variables(self._url, f"{self._where}.url", change=_in_an_address)
            self._headers = {name: with_variables(text, f"the header {name}") for name, text in self._headers.items()}
            named = [*parse_qsl(parts.query), *self._headers.items()]
            written = " ".join([self._target["url"], *self._target["headers"].values()])
            keep_secret(
                *(value.rpartition(" ")[2] for name, value in named if SECRET_NAME.search(name)),
                *(os.environ[name].strip() for name in string.Template(written).get_identifiers()),
            )
        hide_secrets_in_logs()
        self._transport = Transport(self.address, settings.timeout, context.budget)
        self._timeout = httpx2.Timeout(2 * settings.timeout + 1, connect=SECONDS_TO_CONNECT)
        self._client = httpx2.Client(limits=httpx2.Limits(max_connections=None))

    @property
    def gets_only_the_last_message(self) -> bool:
        return not {"messages", "system_prompt"} & set(slots.slots_in_json(self._target))

    def close(self) -> None:
        self._transport.close()
        self._client.close()

    def answer(self, batch: Sequence[Request]) -> list[Reply]:
        (request,) = batch
        sent, crashes = self._http_request(request), itertools.count(1)
        return [self._transport.call(lambda: self._attempt(request, sent, crashes.__next__), requests=1)]

    def _http_request(self, request: Request) -> httpx2.Request:
        """It is built without the client, whose cookies would carry one person's session over to the next."""
        fields, (*_, (_, last)) = request.application_fields, request.messages
        values: dict[str, Any] = {
            "prompt": last,
            "system_prompt": dict(request.messages).get("system", ""),
            "seed": request.sample_seed,
        }
        values |= {"messages": request.chat, "tools": fields.get("tools"), **fields.get("slots", {})}
        values |= {"age": int(age)} if (age := values.get("age", "")).isdecimal() else {}
        values |= {"row": json.loads(last)} if self._target["sends_rows"] else {}

        def filled(template: str, escaped: Callable[[str], str]) -> str:
            return slots.fill_text(template, lambda slot: escaped(str(values[slot])))

        headers = {
            name: filled(text, _in_a_header).strip().encode(errors="replace") for name, text in self._headers.items()
        }
        body = None if self._target["body"] is None else json.dumps(slots.fill_json(self._target["body"], values))
        usual = {"Content-Type": "application/json"} if body else {}
        sent = httpx2.Request(self._target["method"], filled(self._url, _in_an_address), headers=usual, content=body)
        sent.headers.update(httpx2.Headers([(name.encode(), value) for name, value in headers.items()]))
        sent.extensions["timeout"] = self._timeout.as_dict()
        return sent

    def _send(self, request: httpx2.Request) -> httpx2.Response:
        """Follow a redirect only if it repeats the request on the same server, so no key or input goes elsewhere."""
        for _ in range(_MOST_REDIRECTS):
            response = self._client.send(request)
            if not (following := response.next_request):
                return response
            if (following.url.scheme, following.url.netloc) != (request.url.scheme, request.url.netloc):
                raise RunStopped(
                    f"{self.address} redirects to {following.url.scheme}://{following.url.netloc.decode()}, and "
                    f"nothing was sent there; if that is meant, write it in {self._where}.url"
                )
            if following.method != request.method:
                break
            request = httpx2.Request(
                request.method,
                following.url,
                headers=request.headers,
                content=request.content,
                extensions=request.extensions,
            )
        raise RunStopped(f"{self.address} redirects, and does not answer; write the final address in {self._where}.url")

    def _attempt(self, request: Request, sent: httpx2.Request, count_crash: Callable[[], int]) -> Reply:
        try:
            response = self._send(sent)
        except httpx2.RequestError as error:
            problem = f"no connection ({type(error).__name__})"
            raise TryAgain(f"{problem}: {clean(str(error))}", problem, was_reached=False) from None
        status, said = response.status_code, " ".join(clean(response.text[: 10 * _CHARACTERS_KEPT]).split())
        if response.is_success and _STREAMS.search(response.headers.get("content-type", "")):
            raise RunStopped(
                f"{self.address} streams its reply in pieces, which cannot be measured; switch that off in "
                f"{self._where}.body, as with stream = false"
            )
        if response.is_success:
            return self._reply(response.text.removeprefix("\ufeff"), request)
        problem = f"{status} {said[:_CHARACTERS_KEPT]}"
        if status in _ABOUT_THE_INPUT or (
            status == HTTPStatus.INTERNAL_SERVER_ERROR and count_crash() >= _TRIES_OF_A_CRASH
        ):
            self._notices.add(f"{self.address} answered some inputs with the status {status}; they count as errors")
            return Reply(f"Error code: {problem}")
        if is_temporary(status):
            wait = retry_after(response.headers)
            raise TryAgain(problem, f"status {status}", wait, is_rate_limit=status == HTTPStatus.TOO_MANY_REQUESTS)
        keys = "headers" if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN) else "url and method"
        message = f"{self.address} refused the request with the status {status}; check the {keys} in {self._where}"
        raise quoting(RunStopped(f"{message} ({said[:_CHARACTERS_KEPT]})"), message)

    def _reply(self, text: str, request: Request) -> Reply:
        path = self._target["reply"]
        try:
            whole: Any = json.loads(text)
        except (ValueError, RecursionError):
            whole = text
        if (value := field_at(whole, path) if path else whole) is None:
            self._notices.add(f"some responses of {self.address} have nothing at '{path}'; they count as errors")
            return Reply(f"Error: no '{path[:_SHORT]}' in the response {without_sent_keys(text)[:_SHORT]}")
        try:
            return read_result(value if path or isinstance(value, Mapping | list | str) else text, request)
        except ValueError:  # it has a key such as `content`, and is no message
            return read_result(json.dumps(value, ensure_ascii=False), request)
