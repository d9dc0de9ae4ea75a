"""HTTP to an OpenAI-compatible server: which key goes where, retries, and errors without the key."""

import email.utils
import json
import os
import random
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlsplit

import openai

from biasgate._errors import RunStopped
from biasgate._models.budget import Budget
from biasgate._settings.models import ModelSettings

_HOMES = {"openai": "https://api.openai.com/v1", "ollama": "http://127.0.0.1:11434/v1"}
_ATTEMPTS = 11  # with a fifth of all requests failing, one in 50 million runs out
_ATTEMPTS_TO_REACH = 5  # for a server that has not answered once
_LONGEST_WAIT = 600
_BILLING = ("insufficient_quota", "credit_balance", "billing_not_active", "spend_limit", "usage_limit")
T = TypeVar("T")


@dataclass(frozen=True)
class Endpoint:
    url: str
    key: str = field(repr=False)
    query: Mapping[str, str] = field(repr=False)

    @classmethod
    def of(cls, settings: ModelSettings, environment: Mapping[str, str] = os.environ, plan: bool = False) -> "Endpoint":
        """A `plan` sends no prompt, so it needs no key."""
        kind, key_variable = settings.spec.partition(":")[0], settings.default_key_variable
        inherited = environment.get("OPENAI_BASE_URL") if kind == "openai" else None
        address = settings.base_url or inherited or _HOMES[kind]
        try:
            parts = urlsplit(address)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not (valid and address.isascii() and address.isprintable() and " " not in address):
            raise RunStopped(f"{settings.option('base-url')}: expected an address such as http://localhost:8000/v1")
        if parts.username or parts.password:
            raise RunStopped(f"{settings.option('base-url')}: put the key in {key_variable}, not in the address")
        path = parts.path.rstrip("/") or ("/v1" if kind == "ollama" else "")
        if settings.api_key_env:
            key = environment.get(settings.api_key_env, "")
            if not key and not plan:
                raise RunStopped(
                    f"{settings.option('api-key-env')}: the variable {settings.api_key_env} is empty or not set"
                )
        elif (parts.scheme, parts.netloc) == ("https", "api.openai.com"):
            key = environment.get("OPENAI_API_KEY") or environment.get(key_variable, "")
        else:
            key = environment.get(key_variable, "")
        if not re.fullmatch(r"\s*[!-~]*\s*", key, re.ASCII):  # the HTTP library's own error would quote it
            raise RunStopped("the API key holds a space, a line break or an invisible character")
        return cls(f"{parts.scheme}://{parts.netloc}{path}", key.strip(), dict(parse_qsl(parts.query)))

    @property
    def azure(self) -> bool:
        return "api-version" in self.query or (urlsplit(self.url).hostname or "").endswith(".azure.com")

    @property
    def hosted(self) -> bool:
        return self.azure or self.url == _HOMES["openai"]


class Rejected(RunStopped):
    """The server refused this request as it stands."""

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
            default_headers=_headers(endpoint),
            max_retries=0,
        )

    def scrub(self, text: str) -> str:
        secrets = [self.endpoint.key, *(v for k, v in self.endpoint.query.items() if k != "api-version")]
        for secret in secrets:
            # A short dummy key, as local servers take, would match ordinary words.
            text = text.replace(secret, "[key]") if len(secret) >= 8 else text
        return text

    def call(self, send: Callable[[], str], read: Callable[[Any], T]) -> T:
        """Send until a body comes back that `read` accepts."""
        attempt = 0
        while True:
            self._budget.spend(1)
            wait = min(20, 0.1 * 2**attempt) * random.uniform(0.75, 1.25)
            try:
                body = send()
                self._reached = True
                return read(json.loads(self.scrub(body)))
            except openai.APIStatusError as error:
                self._reached = True
                fault = self._transient(error)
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

    def _transient(self, error: openai.APIStatusError) -> str:
        """Describe an error that is worth another try; raise any other."""
        status, url = error.status_code, self.endpoint.url
        body = error.body if isinstance(error.body, dict) else {"message": error.body}
        said = f"{status} {' '.join(self.scrub(str(body.get('message') or body)).split())[:300]}"
        code = f"{body.get('type')} {body.get('code')}"
        if status in (401, 403):
            sent = "the key was refused" if self.endpoint.key else "no key was sent"
            raise RunStopped(
                f"{url}: {sent} ({said}). Set {self._settings.default_key_variable}, or name a variable with "
                f"{self._settings.option('api-key-env')}. By default, OPENAI_API_KEY is sent only to OpenAI."
            ) from None
        if status == 402 or any(sign in code for sign in _BILLING):
            raise RunStopped(f"{url}: the account's quota is used up ({said})") from None
        if status in (408, 409, 429) or (status >= 500 and status != 501):
            return said
        hint = "the request was refused"
        if status == 404:
            hint = f"check the model's name and {self._settings.option('base-url')}"
        raise Rejected(f"{url}: {hint} ({said})", status, str(body.get("param") or ""), code) from None

    def look_up(self, url: str) -> Any:
        """A GET that costs no tokens. None if the server has no such route."""
        try:
            return self.call(lambda: self.client.get(url, cast_to=str), lambda body: body)
        except Rejected:
            return None


def _headers(endpoint: Endpoint) -> dict[str, Any]:
    """The SDK takes headers for OpenAI from the environment. They go to no other server."""
    headers: dict[str, Any] = {}
    if endpoint.url != _HOMES["openai"]:
        custom = [line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()]
        names = ["OpenAI-Organization", "OpenAI-Project", *custom]
        headers = {name: openai.omit for name in names if name and name.lower() != "authorization"}
        headers["Authorization"] = f"Bearer {endpoint.key or 'none'}"
    return headers | ({"api-key": endpoint.key} if endpoint.azure else {})


def _retry_after(headers: Mapping[str, str]) -> float:
    stated = headers.get("retry-after", "0")
    try:
        return float(headers["retry-after-ms"]) / 1000 if "retry-after-ms" in headers else float(stated)
    except ValueError:
        date = email.utils.parsedate_tz(stated)
        return email.utils.mktime_tz(date) - time.time() if date else 0
