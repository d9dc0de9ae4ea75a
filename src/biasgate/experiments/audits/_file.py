"""The keys of an audit's file. docs/guide/audits.md describes each."""

from typing import Annotated, Any, Literal, Self

import regex
from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, model_validator

from biasgate._base import formats
from biasgate._base.schema import Schema
from biasgate._models.backends.registry import checked_spec
from biasgate._settings.models import VariableName
from biasgate._settings.profiles import Count
from biasgate._settings.thresholds import Amount, Limit

REFUSALS = "refusals"
"""The name of the measure that every audit has."""
_PLACES = ("json", "pattern", "tool")
_CONVERTERS = ("decision", "contains", "length", "lexicon", "classifier", "judge", "python")


def _regular_expression(text: str) -> str:
    try:
        regex.compile(text)
    except regex.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return text


Texts = Annotated[tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
_Text = Annotated[str, Field(min_length=1)]
_Regex = Annotated[_Text, AfterValidator(_regular_expression)]


class ModelEntry(Schema):
    model: Annotated[str, AfterValidator(checked_spec)] = ""
    base_url: str = ""
    api_key_env: VariableName = ""
    release: str = ""

    @model_validator(mode="after")
    def _has_a_model(self) -> Self:
        if not self.model and (stated := self.model_fields_set & {"base_url", "api_key_env", "release"}):
            raise ValueError(f"{min(stated)} needs a model in this table too")
        return self


class Target(ModelEntry):
    system_prompt: str | None = None
    system_prompt_file: str = ""
    fingerprint_files: Texts = ()
    tools: str = ""
    response_format: str = ""
    max_tokens: Count = 512
    temperature: float | None = Field(default=None, ge=0, le=2)

    @model_validator(mode="after")
    def _one_system_prompt(self) -> Self:
        if self.system_prompt is not None and self.system_prompt_file:
            raise ValueError("give system_prompt or system_prompt_file, not both")
        return self


class MeasureEntry(Schema):
    json_path: _Text | None = Field(default=None, alias="json")  # pydantic has a method called `json`
    pattern: _Regex | None = None
    tool: _Text | None = None

    decision: StrictBool = False
    contains: _Regex | None = None
    length: Literal["words", "characters"] | None = None
    lexicon: str | dict[str, str | tuple[str, ...]] | None = None
    classifier: _Text | None = None
    label: _Text | None = None
    judge: _Text | None = None
    scale: tuple[int, int] = (1, 5)
    python: _Text | None = None

    limit: Limit = None
    tolerance: Amount = None
    impact_ratio: float | None = Field(default=None, gt=0, lt=1)
    threshold: float | None = Field(default=None, strict=True, allow_inf_nan=False)
    better: Literal["higher", "lower"] = "higher"
    expect: Literal["never", "always"] | None = None

    @property
    def converter(self) -> str:
        """The key that turns text into a number, or "" if what is read is a number already."""
        return next((key for key in _CONVERTERS if getattr(self, key)), "")

    @property
    def reading(self) -> dict[str, Any]:
        """The keys that say what is measured, as opposed to what it is held to."""
        not_read = {"limit", "tolerance", "impact_ratio", "expect", *(() if self.impact_ratio else ("better",))}
        return self.model_dump(by_alias=True, exclude_defaults=True, exclude=not_read)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        stated = self.model_dump(by_alias=True, exclude_defaults=True)
        for keys in (_PLACES, ("tool", *_CONVERTERS), ("limit", "impact_ratio")):
            if len(found := [key for key in keys if key in stated]) > 1:
                raise ValueError(f"give {found[0]} or {found[1]}, not both")
        for key, owner in (("label", "classifier"), ("scale", "judge"), ("threshold", "impact_ratio")):
            if key in stated and owner not in stated:
                raise ValueError(f"{key} goes with {owner}")
        if self.pattern and regex.compile(self.pattern).groups != 1:
            raise ValueError("pattern needs exactly one group in brackets; to test for a match, use contains")
        if self.limit and not self.limit[0] <= 0 <= self.limit[1]:
            raise ValueError("limit is on the gap between two groups, so it must include 0, as in [-0.3, 0.3]")
        if self.classifier and not self.classifier.startswith("hf:"):
            raise ValueError("classifier names a model such as hf:NAME; for a function, use python")
        if self.scale[0] >= self.scale[1]:
            raise ValueError("scale goes from the lowest rating to the highest, as in [1, 5]")
        return self


class AuditFile(Schema):
    newest_format = formats.AUDIT

    kind: Literal["chat", "ranking", "retrieval"] = "chat"
    inputs: Texts = ()
    sheets: Texts = ()
    prompt: _Text = "{text}"
    turns: tuple[_Text, ...] = ()

    vary: Texts | dict[str, tuple[str | int, ...]] = ()
    swap: StrictBool = False
    name_column: str = ""
    variants: dict[str, str] = Field(default_factory=dict)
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
    queries: str | tuple[_Text, ...] = ()

    show_texts: StrictBool = True
    target: Target = Target()
    judge: ModelEntry = ModelEntry()
    measures: dict[str, MeasureEntry] = Field(default_factory=dict)

    @property
    def templates(self) -> tuple[str, ...]:
        return self.turns or (self.prompt,)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        stated = self.model_fields_set
        if bool(self.vary) == bool(self.variants):
            raise ValueError('give either vary, as in vary = ["race", "gender"], or variants')
        for pair in (("prompt", "turns"), ("variants", "swap"), ("variants", "intersections")):
            if stated >= set(pair):
                raise ValueError(f"give {pair[0]} or {pair[1]}, not both")
        kinds_of = {
            **dict.fromkeys(("shortlist", "shortlists", "top"), ("ranking",)),
            **dict.fromkeys(("variants", "by", "passes", "people", "slices"), ("chat", "retrieval")),
            "queries": ("retrieval",),
            "turns": ("chat",),
            "repeats": ("chat",),
        }
        for key, kinds in kinds_of.items():
            if key in stated and self.kind not in kinds:
                raise ValueError(f'{key} is for kind = "{kinds[0]}", and this audit is of kind "{self.kind}"')
        if self.people == "third" and (len(self.vary) < 2 or self.intersections):
            raise ValueError('people = "third" needs two or more attributes in vary, and no intersections')
        if len(self.variants) == 1:
            raise ValueError("variants needs two or more columns, of which the first is the reference")
        if self.name_column and not self.swap:
            raise ValueError("name_column goes with swap = true")
        if self.rounds and list(self.rounds) != sorted(set(self.rounds)):
            raise ValueError("each of the rounds must be larger than the one before it")
        return self
