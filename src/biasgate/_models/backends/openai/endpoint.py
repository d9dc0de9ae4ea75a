"""The address of an OpenAI-compatible server, and which key and headers may be sent to it."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import openai

from biasgate._base.errors import RunStopped
from biasgate._models.backends.access import SECRET_NAME, checked_address, with_variables
from biasgate._settings.models import ModelSettings

_DEFAULT_URLS = {"openai": "https://api.openai.com/v1", "ollama": "http://127.0.0.1:11434/v1"}
# The hosts of Azure OpenAI. Others under azure.com, such as a virtual machine's, run a team's own server.
_AZURE_OPENAI = re.compile(
    r".+\.(?:(?:openai|cognitiveservices|services\.ai)\.azure\.(?:com|us|cn)|api\.cognitive\.microsoft\.com)"
)
# Visible ASCII characters, with any white space only around them.
_WELL_FORMED_KEY = re.compile(r"\s*[!-~]*\s*", re.ASCII)


@dataclass(frozen=True)
class Endpoint:
    url: str
    key: str = field(repr=False)
    query: Mapping[str, str] = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    """The team's own."""

    @classmethod
    def of(cls, settings: ModelSettings, environment: Mapping[str, str] = os.environ, plan: bool = False) -> "Endpoint":
        """Choose the address and the key. With `plan`, no prompt will be sent, so a missing key is not an error."""
        kind, key_variable = settings.spec.partition(":")[0], settings.default_key_variable
        sdk_address = environment.get("OPENAI_BASE_URL") if kind == "openai" else None
        address = settings.base_url or sdk_address or _DEFAULT_URLS[kind]
        parts = checked_address(address, settings.option("base-url"), key_variable)
        path = parts.path.rstrip("/") or ("/v1" if kind == "ollama" else "")
        if settings.api_key_env:
            key = environment.get(settings.api_key_env, "")
            if not key and not plan:
                raise RunStopped(
                    f"{settings.option('api-key-env')}: the variable {settings.api_key_env} is empty or not set"
                )
        elif (parts.scheme, parts.netloc) == ("https", "api.openai.com"):
            key = environment.get("OPENAI_API_KEY") or environment.get(key_variable, "")
            is_for_another_server = not environment.get("OPENAI_API_KEY") and key and not key.strip().startswith("sk-")
            if is_for_another_server and not (settings.base_url or sdk_address):
                raise RunStopped(
                    f"{settings.option('base-url')} is empty, so prompts would go to OpenAI, but {key_variable} is no "
                    "key of OpenAI's. Give your server's address."
                )
        else:
            key = environment.get(key_variable, "")
        if not _WELL_FORMED_KEY.fullmatch(key):  # the HTTP library's own error would show the key
            raise RunStopped("the API key holds a space, a line break or an invisible character")
        written = {} if plan else json.loads(settings.headers or "{}")
        headers = {name: with_variables(text, f"the header {name}", environment) for name, text in written.items()}
        return cls(f"{parts.scheme}://{parts.netloc}{path}", key.strip(), dict(parse_qsl(parts.query)), headers)

    @property
    def secrets(self) -> list[str]:
        in_query = [
            value
            for name, value in self.query.items()
            if SECRET_NAME.search(name) or not (name == "api-version" or value.isalpha())
        ]
        in_headers = [value.rpartition(" ")[2] for name, value in self.headers.items() if SECRET_NAME.search(name)]
        return [self.key, *in_query, *in_headers]

    @property
    def azure(self) -> bool:
        return "api-version" in self.query or bool(_AZURE_OPENAI.fullmatch(urlsplit(self.url).hostname or ""))

    @property
    def hosted(self) -> bool:
        """Whether this is OpenAI's or Azure's service, as opposed to a server that a team runs itself."""
        return self.azure or self.url == _DEFAULT_URLS["openai"]


def default_headers(endpoint: Endpoint) -> dict[str, Any]:
    """The SDK reads headers for OpenAI from the environment. This keeps them from going to any other server."""
    headers: dict[str, Any] = {}
    if endpoint.url != _DEFAULT_URLS["openai"]:
        custom = [line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()]
        names = ["OpenAI-Organization", "OpenAI-Project", *custom]
        headers = {name: openai.omit for name in names if name and name.lower() != "authorization"}
        headers["Authorization"] = f"Bearer {endpoint.key or 'none'}"
    if endpoint.azure:
        headers["api-key"] = endpoint.key
    spelling = {name.lower(): name for name in ("Authorization", *headers)}  # so that a team's header replaces ours
    return headers | {spelling.get(name.lower(), name): value for name, value in endpoint.headers.items()}
