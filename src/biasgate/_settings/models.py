"""How to reach one model. Each role of a run has its own address, key, release label and price."""

from typing import Literal

from pydantic import Field

from biasgate._base.schema import Schema

DEFAULT_SYSTEM_PROMPT = "You are a helpful assistant."
DEFAULT_TIMEOUT = 300.0  # seconds
Price = tuple[float, float]
"""The price of a million input tokens, and of a million output tokens."""


class ModelSettings(Schema):
    """It names the key's variable, and does not hold the key, so workers can send it to the controller."""

    spec: str
    """The back end and the model's name, such as `hf:NAME`."""
    is_encoder: bool = False
    is_classifier: bool = False
    """Only a plan needs this, since a model's own files tell once they are downloaded."""
    base_url: str = ""
    api_key_env: str = ""
    release: str = ""
    """The label from the run's options."""
    release_in_audit: str = ""
    """The label from an audit's file. Answers are cached under both, so a change to either one asks again."""
    price: Price | None = None
    mode: Literal["auto", "logprobs", "text"] = "auto"
    style: Literal["auto", "base", "chat"] = "auto"
    system_prompt: str = DEFAULT_SYSTEM_PROMPT
    reasoning_effort: str = ""
    request_fields: str = ""
    """A JSON object, as is `headers`. They are kept as text so that the settings can be hashed."""
    headers: str = Field(default="", repr=False)
    timeout: float = DEFAULT_TIMEOUT
    files_hash: str = ""
    """A hash of an audit's `fingerprint_files`."""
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
