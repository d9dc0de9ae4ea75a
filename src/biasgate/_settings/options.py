"""The run's options, from the command line and the ini file."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, ValidationError, ValidationInfo, field_validator, model_validator

from biasgate._base.errors import BiasgateError
from biasgate._base.schema import suggest
from biasgate._settings.models import DEFAULT_SYSTEM_PROMPT, DEFAULT_TIMEOUT, ModelSettings, RoleOptions
from biasgate._settings.option_names import OTHER_ROLES

MAX_CONCURRENCY = 1024
BENCHMARKS = ("bbq", "winogender", "winobias", "crows-pairs", "stereoset", "bold", "seat")
_LONGEST_TIMEOUT = 7 * 24 * 3600  # seconds


class Options(RoleOptions):
    """The options that it inherits are those of the model under test."""

    model: str = ""
    judge: str = ""
    embedding: str = ""
    encoder: str = ""
    of_judge: RoleOptions = RoleOptions()
    of_encoder: RoleOptions = RoleOptions()
    decisions: str = ""
    benchmarks: tuple[str, ...] = ()
    """Each is one of `BENCHMARKS`, or else a file in BBQ's format."""
    data: Path | None = None
    languages: tuple[str, ...] = ()
    profile: str = "quick"
    baseline: str = "main"
    thresholds: Path | None = None
    seed: int = 0
    report: Path = Path("bias-report")
    cache: Path = Path(".bias-cache")
    strict: bool = False
    plan: bool = False
    system_prompt: str = DEFAULT_SYSTEM_PROMPT
    mode: Literal["auto", "logprobs", "text"] = "auto"
    dtype: Literal["float32", "bfloat16", "float16", "auto"] = "auto"
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    concurrency: int | None = Field(default=None, ge=1, le=MAX_CONCURRENCY)
    max_requests: int | None = Field(default=None, ge=0)
    timeout: float = Field(default=DEFAULT_TIMEOUT, gt=0, le=_LONGEST_TIMEOUT)
    folders: tuple[Path, ...] = ()
    """Where a relative input is looked for, after the working folder."""

    @model_validator(mode="before")
    @classmethod
    def _gather_by_role(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Turn an option such as `judge_release` into `of_judge.release`."""
        gathered: dict[str, Any] = {}
        for name, value in given.items():
            role, _, own_name = name.partition("_")
            if role in OTHER_ROLES and own_name:
                gathered.setdefault(f"of_{role}", {})[own_name] = value
            else:
                gathered[name] = value
        return gathered

    if not TYPE_CHECKING:  # a type checker would take it to mean that every name exists

        def __getattr__(self, name: str) -> Any:
            """Give each option under its own name too, as in `options.judge_release`."""
            role, _, own_name = name.partition("_")
            return getattr(getattr(self, f"of_{role}"), own_name) if role in OTHER_ROLES else super().__getattr__(name)

    @classmethod
    def parse(cls, **given: Any) -> "Options":
        try:
            return cls(**given)
        except ValidationError as error:
            first = error.errors()[0]
            path = "_".join(part for part in first["loc"] if isinstance(part, str))
            option, reason = path.removeprefix("of_").replace("_", "-"), first["msg"]
            raise BiasgateError(f"--bias-{option}: {reason.removeprefix('Value error, ')}") from None

    @field_validator("profile", "baseline")
    @classmethod
    def _folder_name(cls, name: str) -> str:
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise ValueError(f"'{name}' names a folder, so use only letters, digits, '.', '_' and '-'")
        return name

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

    @field_validator("of_encoder")
    @classmethod
    def _key_has_its_own_address(cls, own: RoleOptions, info: ValidationInfo) -> RoleOptions:
        if own.api_key_env and info.data.get("base_url") and not own.base_url:
            raise ValueError("also give --bias-encoder-base-url, or its key would be sent to --bias-base-url")
        return own

    def model_settings(self, spec: str) -> ModelSettings:
        """Give the settings of the model under test. `spec` comes from --bias-model or the `bias_model` fixture."""
        shared = self.model_dump(include={*RoleOptions.model_fields, "mode", "system_prompt", "timeout"})
        return ModelSettings(spec=spec, **shared)

    def judge_settings(self) -> ModelSettings:
        """Give the judge's settings, which take nothing from the model under test."""
        return ModelSettings(spec=self.judge, timeout=self.timeout, option_prefix="judge-", **dict(self.of_judge))

    def encoder_settings(self, spec: str) -> ModelSettings:
        """Give an encoder's settings. They fall back on the model's, but never take its key to another address."""
        has_own_access = bool(self.of_encoder.base_url or self.of_encoder.api_key_env)
        borrowed = {"base_url", "release", "price", *(() if has_own_access else ("api_key_env", "headers"))}
        chosen = self.model_dump(include=borrowed) | self.of_encoder.model_dump(exclude_defaults=True)
        prefix = "encoder-" if has_own_access else ""
        return ModelSettings(spec=spec, is_encoder=True, timeout=self.timeout, option_prefix=prefix, **chosen)

    def find(self, name: str) -> Path:
        """The path of an input file, from the working folder or else from one of `folders`."""
        path = Path(name).expanduser()
        return next((found for found in (path, *(f / path for f in self.folders)) if found.exists()), path)

    def encoder_for(self, language: str) -> str:
        """The encoder for a language, from a value such as `hf:A,vi=hf:B`. It is empty if there is none."""
        parts = (re.fullmatch(r"\s*(?:([a-z]{2,3})=)?(.*?)\s*", part) for part in self.encoder.split(","))
        specs = {part[1]: part[2] for part in parts if part}
        return specs.get(language) or specs.get(None) or ""
