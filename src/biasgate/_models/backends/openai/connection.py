"""Sends requests to an OpenAI-compatible server, each within the time limit, and retries them."""

import email.utils
import json
import random
import time
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any, TypeVar

import openai

from biasgate._base.errors import RunStopped, quoting
from biasgate._base.redaction import clean, hide_secrets_in_logs, keep_secret
from biasgate._models.backends.openai.endpoint import Endpoint, default_headers
from biasgate._models.backends.openai.faults import Fault, KeyRefused, Rejected
from biasgate._models.budget import Budget
from biasgate._models.time_limits import HelperThreads, TimedOut
from biasgate._settings.models import ModelSettings

_ATTEMPTS = 11  # if a fifth of all attempts fail, only one request in 50 million fails this many times
_ATTEMPTS_TO_REACH = 5  # a server that has never answered probably has the wrong address, so give up sooner
_TIMEOUTS = 2  # of one request, before the run stops
_SECONDS_TO_CONNECT = 5
_FIRST_BACKOFF = 0.1  # seconds; it doubles with each attempt
_LONGEST_BACKOFF = 20  # seconds
_JITTER = (0.75, 1.25)  # a random factor on each wait, so that parallel requests do not all retry together
_LONGEST_WAIT = 600  # seconds; if the server asks for a longer wait, the run stops
T = TypeVar("T")


class Connection:
    def __init__(self, settings: ModelSettings, budget: Budget, plan: bool = False) -> None:
        self.endpoint = endpoint = Endpoint.of(settings, plan=plan)
        keep_secret(*endpoint.secrets)
        hide_secrets_in_logs()
        self._settings, self._budget = settings, budget
        self._reached = False
        # The SDK's own limit starts again with each byte, so it never ends a reply that trickles. It is set higher,
        # and only frees the threads that were left behind.
        self._helpers = HelperThreads(settings.timeout, budget)
        self._client = openai.OpenAI(
            base_url=endpoint.url,
            api_key=endpoint.key or "none",  # always given, or the SDK sends OPENAI_API_KEY to any address
            default_query=dict(endpoint.query),
            default_headers=default_headers(endpoint),
            max_retries=0,
            timeout=openai.Timeout(2 * settings.timeout + 1, connect=_SECONDS_TO_CONNECT),
        )

    def close(self) -> None:
        self._helpers.close()
        self._client.close()

    def post(self, route: str, body: Mapping[str, Any], read: Callable[[Any], T]) -> T:
        """Pass the reply's JSON to `read`. If that raises an error about its form, the request is sent again."""
        # The SDK's typed methods would send the same, after spending a millisecond on converting their arguments.
        return self._call(lambda: self._client.post(route, body=body, cast_to=str), read, requests=1)

    def look_up(self, url: str) -> Any:
        """Send a GET request, which costs no tokens. Returns None if the server has no such route."""
        try:
            return self._call(lambda: self._client.get(url, cast_to=str), lambda body: body, requests=0)
        except Rejected:
            return None

    def _call(self, send: Callable[[], str], read: Callable[[Any], T], requests: int) -> T:
        attempt, timeouts, url = 0, 0, self.endpoint.url
        while True:
            if requests or attempt:  # a stopped run still checks whose reply it has just paid for
                self._budget.spend(requests)
            wait = min(_LONGEST_BACKOFF, _FIRST_BACKOFF * 2**attempt) * random.uniform(*_JITTER)
            fault: Fault | None = None
            try:
                text = self._helpers.call(send)
                self._reached = True
                body = json.loads(text)
                if not (fault := _fault_in(body)):
                    return read(body)
                problem = self._describe_or_raise(fault)
            except TimedOut:
                problem, timeouts = f"no reply within {self._settings.timeout:g} s (--bias-timeout)", timeouts + 1
            except openai.APIStatusError as error:
                self._reached = True
                fault = Fault.of(error.status_code, error.body)
                problem = self._describe_or_raise(fault)
                wait = max(wait, _retry_after(error.response.headers))
            except openai.APIConnectionError as error:
                problem = f"no connection ({clean(str(error.__cause__ or error))})"
            except (ValueError, LookupError, TypeError, AttributeError):
                problem = "a reply that is not in the OpenAI API's form"
            attempt += 1
            if wait > _LONGEST_WAIT:
                raise _marked(RunStopped(f"{url} asks for a wait of {wait:.0f} s: {problem}"), fault)
            if timeouts >= _TIMEOUTS or attempt >= (_ATTEMPTS if self._reached else _ATTEMPTS_TO_REACH):
                raise _marked(RunStopped(f"{url} failed {attempt} times running; the last time: {problem}"), fault)
            self._budget.sleep(wait)

    def _describe_or_raise(self, fault: Fault) -> str:
        """Describe the fault if it is worth a retry, and raise an error for the user if it is not."""
        url, settings = self.endpoint.url, self._settings
        match fault.meaning:
            case "temporary":
                return str(fault)
            case "key":
                sent = "the key was refused" if self.endpoint.key else "no key was sent"
                refused = KeyRefused(
                    f"{url}: {sent} ({fault}). Set {settings.default_key_variable}, or name a variable with "
                    f"{settings.option('api-key-env')}. By default, OPENAI_API_KEY is sent only to OpenAI."
                )
                raise _marked(refused, fault) from None
            case "quota":
                raise _marked(RunStopped(f"{url}: the account's quota is used up ({fault})"), fault) from None
            case "not found":
                hint = f"check the model's name and {settings.option('base-url')}"
            case _:
                hint = "the request was refused"
        raise _marked(Rejected(f"{url}: {hint} ({fault})", fault), fault) from None


def _marked(error: RunStopped, fault: Fault | None) -> RunStopped:
    """A server's own message may repeat the prompt, so the error also gets a form with the status alone."""
    return quoting(error, str(error).replace(str(fault), f"status {fault.status}")) if fault else error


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


def _retry_after(headers: Mapping[str, str]) -> float:
    """The seconds that the server asks us to wait. It may give milliseconds, seconds or a date."""
    stated = headers.get("retry-after", "0")
    try:
        if "retry-after-ms" in headers:
            return float(headers["retry-after-ms"]) / 1000
        return float(stated)
    except ValueError:
        date = email.utils.parsedate_tz(stated)
        return email.utils.mktime_tz(date) - time.time() if date else 0
