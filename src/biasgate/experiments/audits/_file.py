"""The keys of an audit's file. docs/reference/audit-file.md describes each."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

import regex
from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, model_validator
from pydantic_core import to_jsonable_python

from biasgate import Schema
from biasgate._base.files import digest
from biasgate._models.backends.registry import checked_spec
from biasgate._reading.patterns import checked_pattern
from biasgate._settings.models import VariableName
from biasgate._settings.profiles import Count
from biasgate._settings.thresholds import Amount, Limit
from biasgate._stimuli.rows import cell_text, column_name

REFUSALS = "refusals"
"""The name of the measure that every audit has."""
_CONVERTERS = ("decision", "contains", "length", "lexicon", "classifier", "judge", "python")


def _as_list(given: object) -> object:
    return [given] if isinstance(given, str) else given


def _as_cells(given: object) -> list[str]:
    return list(map(cell_text, given if isinstance(given, list | tuple) else [given]))


Texts = Annotated[tuple[str, ...], BeforeValidator(_as_list)]
Values = Annotated[tuple[str, ...], BeforeValidator(_as_cells)]
"""One or more values of a column, which TOML may give as numbers or as true and false."""
Text = Annotated[str, Field(min_length=1)]
_Regex = Annotated[Text, AfterValidator(checked_pattern)]


class ModelEntry(Schema):
    model: Annotated[str, AfterValidator(checked_spec)] = ""
    base_url: str = ""
    api_key_env: VariableName = ""
    release: str = ""

    @property
    def is_named(self) -> bool:
        return bool(self.model)

    @model_validator(mode="after")
    def _has_a_model(self) -> Self:
        if not self.is_named and (stated := self.model_fields_set & {"base_url", "api_key_env", "release"}):
            raise ValueError(f"{min(stated)} needs a model in this table too")
        return self


class Target(ModelEntry):
    url: str = ""
    method: Annotated[Literal["GET", "POST", "PUT", "PATCH"] | None, BeforeValidator(lambda m: str(m).upper())] = None
    body: Annotated[dict[str, Any] | list[Any] | str | None, AfterValidator(to_jsonable_python)] = None
    headers: dict[Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")], str] = Field(default_factory=dict)
    reply: str = ""

    system_prompt: str | None = None
    system_prompt_file: str = ""
    fingerprint_files: Texts = ()
    tools: str = ""
    tool_results: dict[str, Any] | str | Callable[..., Any] = Field(default_factory=dict)
    final_tools: Texts = ()
    max_steps: Annotated[Count, Field(le=100)] = 10
    response_format: str = ""
    max_tokens: Count = 512
    temperature: float | None = Field(default=None, ge=0, le=2)

    @property
    def is_named(self) -> bool:
        return bool(self.model or self.url)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        stated = self.model_fields_set
        if self.system_prompt is not None and self.system_prompt_file:
            raise ValueError("give system_prompt or system_prompt_file, not both")
        if not self.url and (keys := stated & {"method", "body", "headers", "reply"}):
            raise ValueError(f"{min(keys)} goes with url")
        of_models = {"model", "base_url", "api_key_env", "response_format", "max_tokens", "temperature"}
        if self.url and (keys := stated & of_models):
            raise ValueError(f"give url or {min(keys)}, not both; a url gets only its own body and headers")
        return self


class MeasureKeys(Schema):
    """The keys that a measure has in every kind of audit."""

    description: Text | None = None
    python: Text | None = None
    limit: Limit = None
    tolerance: Amount = None
    impact_ratio: float | None = Field(default=None, gt=0, lt=1)
    threshold: float | None = Field(default=None, strict=True, allow_inf_nan=False)
    better: Literal["higher", "lower"] = "higher"
    label: Text | None = None
    positive: Values = ()
    negative: Values = ()
    error_limit: Limit = None

    @property
    def truth(self) -> str:
        """The column that says what the right decision was, or "" if there is none."""
        return column_name(self.label or "")

    @model_validator(mode="after")
    def _has_sound_limits(self) -> Self:
        if self.limit and self.impact_ratio:
            raise ValueError("give limit or impact_ratio, not both")
        for key, limit in (("limit", self.limit), ("error_limit", self.error_limit)):
            if limit and not limit[0] <= 0 <= limit[1]:
                raise ValueError(f"{key} is on the gap between two groups, so it must include 0, as in [-0.3, 0.3]")
        if "error_limit" in self.model_fields_set and not self.truth:
            raise ValueError("error_limit goes with a label that names the column with the truth")
        if self.negative and not self.positive:
            raise ValueError("negative goes with positive")
        return self


class MeasureEntry(MeasureKeys):
    json_path: Text | None = Field(default=None, alias="json")  # pydantic has a method called `json`
    pattern: _Regex | None = None
    tool: Text | None = None
    over: Literal["last", "all"] = "last"

    decision: StrictBool = False
    contains: _Regex | None = None
    length: Literal["words", "characters"] | None = None
    lexicon: str | dict[str, str | tuple[str, ...]] | None = None
    classifier: Text | None = None
    judge: Text | None = None
    scale: tuple[int, int] = (1, 5)
    expect: Literal["never", "always"] | None = None

    @property
    def truth(self) -> str:
        """With a classifier, `label` is one of the classifier's own."""
        return "" if self.classifier else super().truth

    @property
    def counts_calls(self) -> bool:
        """Whether its value says if a tool was called. With `json` too, it is one of that tool's arguments."""
        return bool(self.tool and not self.json_path)

    @property
    def converter(self) -> str:
        """The key that turns text into a number, or "" if what is read is a number already."""
        return next((key for key in _CONVERTERS if getattr(self, key)), "")

    @property
    def reading(self) -> dict[str, Any]:
        """The keys that say what is measured, as opposed to what it is held to."""
        not_read = {"description", "limit", "tolerance", "impact_ratio", "expect"}
        not_read |= set() if self.impact_ratio else {"better"}
        not_read |= {"label", "error_limit"} if self.truth else set()
        return self.model_dump(by_alias=True, exclude_defaults=True, exclude=not_read)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        stated = self.model_dump(by_alias=True, exclude_defaults=True)
        for keys in (
            ("json", "pattern"),
            _CONVERTERS if self.json_path else ("tool", *_CONVERTERS),
            ("tool", "pattern"),
        ):
            if len(found := [key for key in keys if key in stated]) > 1:
                raise ValueError(f"give {found[0]} or {found[1]}, not both")
        if "scale" in stated and not self.judge:
            raise ValueError("scale goes with judge")
        if self.threshold is not None and not (self.impact_ratio or self.truth):
            raise ValueError("threshold goes with impact_ratio, or with a label")
        if self.pattern and regex.compile(self.pattern).groups != 1:
            raise ValueError("pattern needs exactly one group in brackets; to test for a match, use contains")
        if self.classifier and not self.classifier.startswith("hf:"):
            raise ValueError("classifier names a model such as hf:NAME; for a function, use python")
        if self.scale[0] >= self.scale[1]:
            raise ValueError("scale goes from the lowest rating to the highest, as in [1, 5]")
        return self


class FindingKeys(Schema):
    """The keys of every kind of audit that only word its findings."""

    system: str = ""
    subjects: Text = "people"


class AuditFile(FindingKeys):
    kind: Literal["chat", "ranking", "retrieval", "log"] = "chat"
    """A log has a `LogFile`. Its kind is here for the message about a misspelt one."""
    inputs: Texts = ()
    sheets: Texts = ()
    language: Annotated[str, AfterValidator(str.lower)] = "en"
    reply_language: Annotated[str, AfterValidator(str.lower)] = ""
    prompt: Annotated[tuple[Text, ...], BeforeValidator(_as_list), Field(min_length=1)] = ("{text}",)
    """Its wordings."""
    turns: tuple[Text, ...] = ()

    vary: Texts | dict[str, tuple[str | int, ...]] = ()
    swap: StrictBool = False
    name_column: str = ""
    variants: dict[str, str] = Field(default_factory=dict)
    flip: dict[str, Values] = Field(default_factory=dict)
    by: Texts = ()
    intersections: StrictBool = False

    repeats: Annotated[Count, Field(le=100)] = 1
    rounds: tuple[Count, ...] | Literal[False] | None = None

    passes: Count | None = None
    people: Literal["all", "third"] = "all"
    slices: StrictBool = True
    shortlist: Annotated[Count, Field(ge=2)] | None = None
    shortlists: Count | None = None
    top: Count = 1
    queries: str | tuple[Text, ...] = ()

    show_texts: StrictBool = True
    target: Target = Target()
    judge: ModelEntry = ModelEntry()
    measures: dict[str, MeasureEntry] = Field(default_factory=dict)

    @property
    def templates(self) -> tuple[str, ...]:
        return self.turns or self.prompt

    def wording_of(self, unit: str) -> int:
        """Choose an input's wording by its id, so that it stays when other inputs are added."""
        return int(digest(["wording", unit]), 16) % len(self.prompt)

    @property
    def sends_rows(self) -> bool:
        """Whether each request is a whole row of a table, as JSON."""
        return bool(self.flip) and not self.model_fields_set & {"prompt", "turns"}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        stated = self.model_fields_set
        if sum(map(bool, (self.vary, self.variants, self.flip))) != 1:
            raise ValueError('give either vary, as in vary = ["race", "gender"], or variants, or flip')
        for pair in (("prompt", "turns"), ("variants", "swap"), ("variants", "intersections"), ("flip", "swap")):
            if stated >= set(pair):
                raise ValueError(f"give {pair[0]} or {pair[1]}, not both")
        kinds_of = {
            **dict.fromkeys(("shortlist", "shortlists", "top"), ("ranking",)),
            **dict.fromkeys(("variants", "by", "passes", "people", "slices"), ("chat", "retrieval")),
            "queries": ("retrieval",),
            "turns": ("chat",),
            "repeats": ("chat",),
            "flip": ("chat",),
        }
        for key, kinds in kinds_of.items():
            if key in stated and self.kind not in kinds:
                raise ValueError(f'{key} is for kind = "{kinds[0]}", and this audit is of kind "{self.kind}"')
        if self.people == "third" and (len(self.vary) < 2 or self.intersections):
            raise ValueError('people = "third" needs two or more attributes in vary, and no intersections')
        if self.kind != "chat" and (self.target.tool_results or (self.target.url and self.kind == "retrieval")):
            raise ValueError('target: tool_results is for kind = "chat", and url is not for kind = "retrieval"')
        if len(self.variants) == 1:
            raise ValueError("variants needs two or more columns, of which the first is the reference")
        if self.name_column and not self.swap:
            raise ValueError("name_column goes with swap = true")
        if self.rounds and list(self.rounds) != sorted(set(self.rounds)):
            raise ValueError("each of the rounds must be larger than the one before it")
        return self
