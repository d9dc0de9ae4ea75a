"""Sends requests to an OpenAI-compatible server. Retries them, and keeps the key out of replies and errors."""

import email.utils
import json
import random
import time
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any, TypeVar

import openai

from biasgate._errors import RunStopped
from biasgate._models.backends.openai.endpoint import Endpoint, default_headers
from biasgate._models.budget import Budget
from biasgate._settings.models import ModelSettings

_ATTEMPTS = 11  # if a fifth of all attempts fail, only one request in 50 million fails this many times
_ATTEMPTS_TO_REACH = 5  # a server that has never answered probably has the wrong address, so give up sooner
_FIRST_BACKOFF = 0.1  # seconds; it doubles with each attempt
_LONGEST_BACKOFF = 20  # seconds
_JITTER = (0.75, 1.25)  # a random factor on each wait, so that parallel requests do not all retry together
_LONGEST_WAIT = 600  # seconds; if the server asks for a longer wait, the run stops
_SHORTEST_SECRET = 8  # characters; a shorter dummy key, as local servers take, would match ordinary words
_MESSAGE_CHARACTERS = 300  # how much of a server's error is shown; it can be a whole HTML page
_RETRIED_CLIENT_ERRORS = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS)
# Error codes that mean that the account has run out of money, which waiting will not fix.
_BILLING_CODES = ("insufficient_quota", "credit_balance", "billing_not_active", "spend_limit", "usage_limit")
T = TypeVar("T")


class Rejected(RunStopped):
    """The server refused the request, and would refuse it again unless it is changed."""

    def __init__(self, message: str, status: int, param: str, code: str) -> None:
        super().__init__(message)
        self.status, self.param, self.code = status, param, code


class Connection:
    def __init__(self, settings: ModelSettings, budget: Budget, plan: bool = False) -> None:
        self.endpoint = endpoint = Endpoint.of(settings, plan=plan)
        self._settings = settings
        self._budget = budget
        self._reached = False
        self.client = openai.OpenAI(
            base_url=endpoint.url,
            api_key=endpoint.key or "none",  # always given, or the SDK sends OPENAI_API_KEY to any address
            default_query=dict(endpoint.query),
            default_headers=default_headers(endpoint),
            max_retries=0,
        )

    def scrub(self, text: str) -> str:
        """Replace the key, and any secret in the address's query, with a placeholder."""
        query_values = [value for name, value in self.endpoint.query.items() if name != "api-version"]
        for secret in (self.endpoint.key, *query_values):
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, "[key]")
        return text

    def call(self, send: Callable[[], str], read: Callable[[Any], T]) -> T:
        """Call `send` and pass its parsed JSON to `read`. Retry if either fails in a way that may be temporary."""
        attempt = 0
        while True:
            self._budget.spend(1)
            wait = min(_LONGEST_BACKOFF, _FIRST_BACKOFF * 2**attempt) * random.uniform(*_JITTER)
            try:
                body = send()
                self._reached = True
                return read(json.loads(self.scrub(body)))
            except openai.APIStatusError as error:
                self._reached = True
                fault = self._describe_or_raise(error)
                wait = max(wait, _retry_after(error.response.headers))
            except openai.APIConnectionError as error:
                fault = f"no connection ({self.scrub(str(error.__cause__ or error))})"
            except (ValueError, LookupError, TypeError, AttributeError):
                fault = "a reply that is not in the OpenAI API's form"
            attempt += 1
            if wait > _LONGEST_WAIT:
                raise RunStopped(f"{self.endpoint.url} asks for a wait of {wait:.0f} s: {fault}")
            if attempt >= (_ATTEMPTS if self._reached else _ATTEMPTS_TO_REACH):
                raise RunStopped(f"{self.endpoint.url} failed {attempt} times running; the last time: {fault}")
            self._budget.sleep(wait)

    def _describe_or_raise(self, error: openai.APIStatusError) -> str:
        """Describe the error if it is worth a retry, and raise an error for the user if it is not."""
        status, url = error.status_code, self.endpoint.url
        body = error.body if isinstance(error.body, dict) else {"message": error.body}
        message = " ".join(self.scrub(str(body.get("message") or body)).split())
        detail = f"{status} {message[:_MESSAGE_CHARACTERS]}"
        code = f"{body.get('type')} {body.get('code')}"
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            sent = "the key was refused" if self.endpoint.key else "no key was sent"
            raise RunStopped(
                f"{url}: {sent} ({detail}). Set {self._settings.default_key_variable}, or name a variable with "
                f"{self._settings.option('api-key-env')}. By default, OPENAI_API_KEY is sent only to OpenAI."
            ) from None
        if status == HTTPStatus.PAYMENT_REQUIRED or any(billing_code in code for billing_code in _BILLING_CODES):
            raise RunStopped(f"{url}: the account's quota is used up ({detail})") from None
        is_server_error = status >= HTTPStatus.INTERNAL_SERVER_ERROR and status != HTTPStatus.NOT_IMPLEMENTED
        if is_server_error or status in _RETRIED_CLIENT_ERRORS:
            return detail
        hint = "the request was refused"
        if status == HTTPStatus.NOT_FOUND:
            hint = f"check the model's name and {self._settings.option('base-url')}"
        raise Rejected(f"{url}: {hint} ({detail})", status, str(body.get("param") or ""), code) from None

    def look_up(self, url: str) -> Any:
        """Send a GET request, which costs no tokens. Returns None if the server has no such route."""
        try:
            return self.call(lambda: self.client.get(url, cast_to=str), lambda body: body)
        except Rejected:
            return None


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
