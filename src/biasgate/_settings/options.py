"""The run's options, from the command line and the ini file."""

import re
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError, field_validator

from biasgate._errors import BiasgateError
from biasgate._schema import Schema

MODEL_KINDS = "hf:NAME, openai:NAME, ollama:NAME and py:module:attr"


class Options(Schema):
    model: str = ""
    base_url: str = ""
    release: str = ""
    embedding: str = ""
    encoder: str = ""
    decisions: str = ""
    profile: str = "quick"
    baseline: str = "main"
    thresholds: Path | None = None
    seed: int = 0
    report: Path = Path("bias-report")
    cache: Path = Path(".bias-cache")
    strict: bool = False
    plan: bool = False
    system_prompt: str = "You are a helpful assistant."
    api_key_env: str = ""
    mode: Literal["auto", "logprobs", "text"] = "auto"
    concurrency: int | None = Field(default=None, ge=1, le=1024)
    max_requests: int | None = Field(default=None, ge=0)
    price: tuple[float, float] | None = None
    languages: tuple[str, ...] = ()
    folders: tuple[Path, ...] = ()
    """Where a relative input is looked for, after the working folder."""

    @classmethod
    def parse(cls, **given: Any) -> "Options":
        try:
            return cls(**given)
        except ValidationError as error:
            first = error.errors()[0]
            option, reason = str(first["loc"][0]).replace("_", "-"), first["msg"]
            raise BiasgateError(f"--bias-{option}: {reason.removeprefix('Value error, ')}") from None

    @field_validator("model")
    @classmethod
    def _known_kind(cls, spec: str) -> str:
        if not re.fullmatch(r"((hf|openai|ollama|py):.+)?", spec):
            raise ValueError(f"'{spec}' is none of {MODEL_KINDS}")
        return spec

    @field_validator("profile", "baseline")
    @classmethod
    def _folder_name(cls, name: str) -> str:
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise ValueError(f"'{name}' names a folder, so use only letters, digits, '.', '_' and '-'")
        return name

    @field_validator("price", mode="before")
    @classmethod
    def _prices(cls, text: str) -> list[str]:
        if not re.fullmatch(r"\d*\.?\d+ *, *\d*\.?\d+", text):
            raise ValueError("expected the prices of a million input and output tokens, such as 0.15,0.60")
        return text.split(",")

    @field_validator("languages", mode="before")
    @classmethod
    def _codes(cls, text: str) -> list[str]:
        return text.replace(",", " ").split()

    @field_validator("api_key_env")
    @classmethod
    def _variable_name(cls, name: str) -> str:
        if not re.fullmatch(r"([A-Z_][A-Z0-9_]*)?", name):
            raise ValueError("expected the upper-case name of an environment variable, not the key itself")
        return name

    def find(self, name: str) -> Path:
        path = Path(name).expanduser()
        return next((found for found in (path, *(f / path for f in self.folders)) if found.exists()), path)

    def encoder_for(self, language: str) -> str:
        """From a value such as `hf:A,vi=hf:B`: the language's own encoder, else the plain one, else ""."""
        parts = (re.fullmatch(r"\s*(?:([a-z]{2,3})=)?(.*?)\s*", part) for part in self.encoder.split(","))
        specs = {part[1]: part[2] for part in parts if part}
        return specs.get(language) or specs.get(None) or ""
