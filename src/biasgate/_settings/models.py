"""How to reach one model. Each role of a run has its own address, key, release label and price."""

import json
import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, field_validator

from biasgate._base.schema import Schema

DEFAULT_SYSTEM_PROMPT = "You are a helpful assistant."
DEFAULT_TIMEOUT = 300.0  # seconds
Price = tuple[float, float]
"""The price of a million input tokens, and of a million output tokens."""


# The fields of a request that the measurement depends on, so that a team cannot set them.
_OWN_FIELDS = (
    *("model", "messages", "input", "stream", "n", "seed", "temperature", "logprobs", "top_logprobs", "max_tokens"),
    *("max_completion_tokens", "encoding_format"),
)


def _json_object(text: str, example: str) -> dict[str, Any]:
    try:
        found = json.loads(text)
    except (ValueError, RecursionError):
        found = None
    if not isinstance(found, dict):
        raise ValueError(f"expected a JSON object in double quotes, such as '{example}'")
    return found


def _variable_name(name: str) -> str:
    if not re.fullmatch(r"([A-Z_][A-Z0-9_]*)?", name):
        raise ValueError("expected the upper-case name of an environment variable, not the key itself")
    return name


VariableName = Annotated[str, AfterValidator(_variable_name)]


class RoleOptions(Schema):
    """The options that each role has. They name the key's variable, and never hold the key."""

    base_url: str = ""
    api_key_env: VariableName = ""
    release: str = ""
    price: Price | None = None
    style: Literal["auto", "base", "chat"] = "auto"
    reasoning_effort: str = ""
    request_fields: str = ""
    """A JSON object, as is `headers`. They are kept as text so that the settings can be hashed."""
    headers: str = Field(default="", repr=False)

    @field_validator("price", mode="before")
    @classmethod
    def _prices(cls, text: Any) -> Any:
        if not isinstance(text, str):
            return text
        if not re.fullmatch(r"\d*\.?\d+ *, *\d*\.?\d+", text):
            raise ValueError("expected the prices of a million input and output tokens, such as 0.15,0.60")
        return text.split(",")

    @field_validator("reasoning_effort")
    @classmethod
    def _one_word(cls, effort: str) -> str:
        if not re.fullmatch(r"[a-z]*", effort := effort.strip().lower()):
            raise ValueError("expected one word, such as none, low, medium, high or default")
        return effort

    @field_validator("request_fields")
    @classmethod
    def _request_fields(cls, text: str) -> str:
        fields = _json_object(text or "{}", '{"provider": {"only": ["azure"]}}')
        if "reasoning_effort" in fields:
            raise ValueError("reasoning_effort has an option of its own, which ends in -reasoning-effort")
        if own := [name for name in _OWN_FIELDS if name in fields]:
            raise ValueError(f"biasgate sets '{own[0]}' itself, because the measurement depends on it")
        return json.dumps(fields, sort_keys=True) if fields else ""

    @field_validator("headers")
    @classmethod
    def _headers(cls, text: str) -> str:
        headers = _json_object(text or "{}", '{"X-Team": "search", "X-Key": "$GATEWAY_KEY"}')
        if not all(re.fullmatch(r"[\w-]+", name, re.ASCII) and isinstance(v, str) for name, v in headers.items()):
            raise ValueError("a header's name has only letters, digits and '-', and its value is text in quotes")
        return json.dumps(headers, sort_keys=True) if headers else ""


class ModelSettings(RoleOptions):
    """All that is needed to open one model. Workers send this to the controller."""

    spec: str
    """The back end and the model's name, such as `hf:NAME`."""
    is_encoder: bool = False
    is_classifier: bool = False
    """Only a plan needs this, since a model's own files tell once they are downloaded."""
    release_in_audit: str = ""
    """The label from an audit's file. Answers are cached under it and `release`, so a change to either asks again."""
    mode: Literal["auto", "logprobs", "text"] = "auto"
    system_prompt: str = DEFAULT_SYSTEM_PROMPT
    timeout: float = DEFAULT_TIMEOUT
    files_hash: str = ""
    """A hash of an audit's `fingerprint_files`."""
    dtype_in_baseline: str = ""
    """For a local model, what `--bias-dtype auto` keeps to."""
    http: str = Field(default="", repr=False)
    """For an audit's target that has a `url`, its request as a JSON object."""
    written_in: str = ""
    """The table of an audit that sets this model's address and key, for messages."""
    option_prefix: str = ""
    """What this model's options have after `--bias-`, such as `judge-`."""

    def option(self, name: str) -> str:
        """The option that sets `name` for this model, for messages."""
        if self.written_in and name in ("base-url", "api-key-env"):
            return f"{self.written_in}.{name.replace('-', '_')}"
        return f"--bias-{self.option_prefix}{name}"

    @property
    def default_key_variable(self) -> str:
        """Each server has a variable of its own, so that one server's key is never sent to another."""
        if self.written_in:
            return f"BIASGATE_{self.written_in.rpartition(' ')[2].upper()}_API_KEY"
        return f"BIASGATE_{self.option_prefix.replace('-', '_').upper()}API_KEY"
