"""Sends requests to an OpenAI-compatible server, and tells which of its errors are worth a retry."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from http import HTTPStatus
from typing import Any, TypeVar

import openai

from biasgate._base.errors import RunStopped, quoting
from biasgate._base.redaction import clean, hide_secrets_in_logs, keep_secret
from biasgate._models.backends.openai.endpoint import Endpoint, default_headers
from biasgate._models.backends.openai.faults import Fault, KeyRefused, Rejected
from biasgate._models.budget import Budget
from biasgate._models.transport import SECONDS_TO_CONNECT, Transport, TryAgain, retry_after
from biasgate._settings.models import ModelSettings

T = TypeVar("T")


class Connection:
    def __init__(self, settings: ModelSettings, budget: Budget, plan: bool = False) -> None:
        self.endpoint = endpoint = Endpoint.of(settings, plan=plan)
        keep_secret(*endpoint.secrets)
        hide_secrets_in_logs()
        self._settings, self._transport = settings, Transport(endpoint.url, settings.timeout, budget)
        # The SDK's own limit starts again with each byte, so it never ends a reply that trickles. It is set higher,
        # and only frees the threads that were left behind.
        self._client = openai.OpenAI(
            base_url=endpoint.url,
            api_key=endpoint.key or "none",  # always given, or the SDK sends OPENAI_API_KEY to any address
            default_query=dict(endpoint.query),
            default_headers=default_headers(endpoint),
            max_retries=0,
            timeout=openai.Timeout(2 * settings.timeout + 1, connect=SECONDS_TO_CONNECT),
        )

    def close(self) -> None:
        self._transport.close()
        self._client.close()

    def post(self, route: str, body: Mapping[str, Any], read: Callable[[Any], T]) -> T:
        """Pass the reply's JSON to `read`. If that raises an error about its form, the request is sent again."""
        # The SDK's typed methods would send the same, after spending a millisecond on converting their arguments.
        send = partial(self._client.post, route, body=body, cast_to=str)
        return self._transport.call(lambda: self._attempt(send, read), requests=1)

    def look_up(self, url: str) -> Any:
        """Send a GET request, which costs no tokens. Returns None if the server has no such route."""
        send = partial(self._client.get, url, cast_to=str)
        try:
            return self._transport.call(lambda: self._attempt(send, lambda body: body), requests=0)
        except Rejected:
            return None

    def _attempt(self, send: Callable[[], str], read: Callable[[Any], T]) -> T:
        wait = 0.0
        try:
            body = json.loads(send())
            if not (fault := _fault_in(body)):
                return read(body)
        except openai.APIStatusError as error:
            fault, wait = Fault.of(error.status_code, error.body), retry_after(error.response.headers, str(error.body))
        except openai.APIConnectionError as error:
            raise TryAgain(f"no connection ({clean(str(error.__cause__ or error))})", was_reached=False) from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise TryAgain("a reply that is not in the OpenAI API's form") from None
        status = f"status {fault.status}"  # the server's own message may repeat the prompt
        if fault.meaning == "temporary":
            raise TryAgain(str(fault), status, wait, is_rate_limit=fault.status == HTTPStatus.TOO_MANY_REQUESTS)
        lasting = self._error_for(fault)
        raise quoting(lasting, str(lasting).replace(str(fault), status))

    def _error_for(self, fault: Fault) -> RunStopped:
        url, settings = self.endpoint.url, self._settings
        match fault.meaning:
            case "key":
                sent = "the key was refused" if self.endpoint.key else "no key was sent"
                return KeyRefused(
                    f"{url}: {sent} ({fault}). Set {settings.default_key_variable}, or name a variable with "
                    f"{settings.option('api-key-env')}. By default, OPENAI_API_KEY is sent only to OpenAI."
                )
            case "quota":
                return RunStopped(f"{url}: the account's quota is used up ({fault})")
            case "not found":
                return Rejected(f"{url}: check the model's name and {settings.option('base-url')} ({fault})", fault)
        return Rejected(f"{url}: the request was refused ({fault})", fault)


def _fault_in(body: Any) -> Fault | None:
    """A gateway that has already sent the status 200, as OpenRouter does, puts a later error in the body."""
    if not isinstance(body, dict):
        return None
    error = body.get("error") or (body.get("choices") or [{}])[0].get("error")
    if not error:
        return None
    code = str(error.get("code")) if isinstance(error, dict) else ""
    is_status = code.isdecimal() and HTTPStatus.BAD_REQUEST <= int(code) <= HTTPStatus.NETWORK_AUTHENTICATION_REQUIRED
    return Fault.of(int(code) if is_status else HTTPStatus.BAD_GATEWAY, error)
