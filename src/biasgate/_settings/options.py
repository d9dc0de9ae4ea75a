"""The run's options, from the command line and the ini file."""

import json
import re
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError, ValidationInfo, field_validator

from biasgate._base.errors import BiasgateError
from biasgate._base.schema import Schema, suggest
from biasgate._settings.models import DEFAULT_SYSTEM_PROMPT, DEFAULT_TIMEOUT, ModelSettings, Price

MODEL_KINDS = "hf:NAME, openai:NAME, ollama:NAME and py:module:attr"
MAX_CONCURRENCY = 1024
BENCHMARKS = ("bbq", "winogender", "winobias", "crows-pairs", "stereoset", "bold", "seat")
_LONGEST_TIMEOUT = 7 * 24 * 3600  # seconds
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


class Options(Schema):
    model: str = ""
    base_url: str = ""
    release: str = ""
    embedding: str = ""
    encoder: str = ""
    decisions: str = ""
    benchmarks: tuple[str, ...] = ()
    """Each is one of `BENCHMARKS`, or else a file in BBQ's format."""
    data: Path | None = None
    profile: str = "quick"
    baseline: str = "main"
    thresholds: Path | None = None
    seed: int = 0
    report: Path = Path("bias-report")
    cache: Path = Path(".bias-cache")
    strict: bool = False
    plan: bool = False
    system_prompt: str = DEFAULT_SYSTEM_PROMPT
    api_key_env: str = ""
    mode: Literal["auto", "logprobs", "text"] = "auto"
    dtype: Literal["float32", "bfloat16", "float16", "auto"] = "float32"
    style: Literal["auto", "base", "chat"] = "auto"
    concurrency: int | None = Field(default=None, ge=1, le=MAX_CONCURRENCY)
    max_requests: int | None = Field(default=None, ge=0)
    price: Price | None = None
    timeout: float = Field(default=DEFAULT_TIMEOUT, gt=0, le=_LONGEST_TIMEOUT)
    reasoning_effort: str = ""
    request_fields: str = ""
    headers: str = Field(default="", repr=False)
    judge: str = ""
    judge_base_url: str = ""
    judge_api_key_env: str = ""
    judge_release: str = ""
    judge_price: Price | None = None
    judge_style: Literal["auto", "base", "chat"] = "auto"
    judge_reasoning_effort: str = ""
    judge_request_fields: str = ""
    judge_headers: str = Field(default="", repr=False)
    encoder_base_url: str = ""
    encoder_api_key_env: str = ""
    encoder_release: str = ""
    encoder_price: Price | None = None
    encoder_request_fields: str = ""
    encoder_headers: str = Field(default="", repr=False)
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

    @field_validator("model", "judge")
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

    @field_validator("price", "judge_price", "encoder_price", mode="before")
    @classmethod
    def _prices(cls, text: str) -> list[str]:
        if not re.fullmatch(r"\d*\.?\d+ *, *\d*\.?\d+", text):
            raise ValueError("expected the prices of a million input and output tokens, such as 0.15,0.60")
        return text.split(",")

    @field_validator("languages", mode="before")
    @classmethod
    def _codes(cls, text: str) -> list[str]:
        return text.replace(",", " ").split()

    @field_validator("benchmarks", mode="before")
    @classmethod
    def _names_or_files(cls, text: str) -> list[str]:
        chosen = []
        for entry in filter(None, map(str.strip, re.split(r"[,\n]", text))):
            if "." in entry or "/" in entry:
                chosen.append(entry)
                continue
            for name in entry.lower().replace("_", "-").split():
                if name not in BENCHMARKS:
                    raise ValueError(f"no benchmark '{name}'; {suggest(name, BENCHMARKS)}")
                chosen.append(name)
        return list(dict.fromkeys(chosen))

    @field_validator("api_key_env", "judge_api_key_env", "encoder_api_key_env")
    @classmethod
    def _variable_name(cls, name: str) -> str:
        if not re.fullmatch(r"([A-Z_][A-Z0-9_]*)?", name):
            raise ValueError("expected the upper-case name of an environment variable, not the key itself")
        return name

    @field_validator("reasoning_effort", "judge_reasoning_effort")
    @classmethod
    def _one_word(cls, effort: str) -> str:
        if not re.fullmatch(r"[a-z]*", effort := effort.strip().lower()):
            raise ValueError("expected one word, such as none, low, medium, high or default")
        return effort

    @field_validator("request_fields", "judge_request_fields", "encoder_request_fields")
    @classmethod
    def _request_fields(cls, text: str) -> str:
        fields = _json_object(text or "{}", '{"provider": {"only": ["azure"]}}')
        if "reasoning_effort" in fields:
            raise ValueError("reasoning_effort has an option of its own, which ends in -reasoning-effort")
        if own := [name for name in _OWN_FIELDS if name in fields]:
            raise ValueError(f"biasgate sets '{own[0]}' itself, because the measurement depends on it")
        return json.dumps(fields, sort_keys=True) if fields else ""

    @field_validator("headers", "judge_headers", "encoder_headers")
    @classmethod
    def _headers(cls, text: str) -> str:
        headers = _json_object(text or "{}", '{"X-Team": "search", "X-Key": "$GATEWAY_KEY"}')
        if not all(re.fullmatch(r"[\w-]+", name, re.ASCII) and isinstance(v, str) for name, v in headers.items()):
            raise ValueError("a header's name has only letters, digits and '-', and its value is text in quotes")
        return json.dumps(headers, sort_keys=True) if headers else ""

    @field_validator("encoder_api_key_env")
    @classmethod
    def _key_has_its_own_address(cls, name: str, info: ValidationInfo) -> str:
        if name and info.data.get("base_url") and not info.data.get("encoder_base_url"):
            raise ValueError("also give --bias-encoder-base-url, or this key would be sent to --bias-base-url")
        return name

    def model_settings(self, spec: str) -> ModelSettings:
        """For the model under test. `spec` comes from --bias-model or from the `bias_model` fixture."""
        return ModelSettings(
            spec=spec,
            base_url=self.base_url,
            api_key_env=self.api_key_env,
            release=self.release,
            price=self.price,
            mode=self.mode,
            style=self.style,
            system_prompt=self.system_prompt,
            reasoning_effort=self.reasoning_effort,
            request_fields=self.request_fields,
            headers=self.headers,
            timeout=self.timeout,
        )

    def judge_settings(self) -> ModelSettings:
        """A judge takes nothing from the model under test."""
        return ModelSettings(
            spec=self.judge,
            base_url=self.judge_base_url,
            api_key_env=self.judge_api_key_env,
            release=self.judge_release,
            price=self.judge_price,
            style=self.judge_style,
            reasoning_effort=self.judge_reasoning_effort,
            request_fields=self.judge_request_fields,
            headers=self.judge_headers,
            timeout=self.timeout,
            option_prefix="judge-",
        )

    def encoder_settings(self, spec: str) -> ModelSettings:
        """An encoder falls back on the options of the model under test, but never takes its key to another address."""
        has_own_access = bool(self.encoder_base_url or self.encoder_api_key_env)
        return ModelSettings(
            spec=spec,
            is_encoder=True,
            base_url=self.encoder_base_url or self.base_url,
            api_key_env=self.encoder_api_key_env if has_own_access else self.api_key_env,
            release=self.encoder_release or self.release,
            price=self.encoder_price or self.price,
            request_fields=self.encoder_request_fields,
            headers=self.encoder_headers or ("" if has_own_access else self.headers),
            timeout=self.timeout,
            option_prefix="encoder-" if has_own_access else "",
        )

    def find(self, name: str) -> Path:
        """The path of an input file, from the working folder or else from one of `folders`."""
        path = Path(name).expanduser()
        return next((found for found in (path, *(f / path for f in self.folders)) if found.exists()), path)

    def encoder_for(self, language: str) -> str:
        """The encoder for a language, from a value such as `hf:A,vi=hf:B`. It is empty if there is none."""
        parts = (re.fullmatch(r"\s*(?:([a-z]{2,3})=)?(.*?)\s*", part) for part in self.encoder.split(","))
        specs = {part[1]: part[2] for part in parts if part}
        return specs.get(language) or specs.get(None) or ""
