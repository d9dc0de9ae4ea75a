"""The profiles of thresholds.toml: how much a run measures. docs/reference/thresholds.md describes each key."""

from typing import Annotated, Generic, Literal, Self, TypeVar, get_args

from pydantic import BeforeValidator, Field, StrictBool, model_validator

from biasgate._base.schema import Schema
from biasgate._core.schedule import Schedule

Patterns = Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v), Field(min_length=1)]
Count = Annotated[int, Field(strict=True, ge=1, le=1_000_000)]
People = Literal["pairs", "sparse", "third", "all"]
_Size = TypeVar("_Size")

_ROUNDS_OF = {
    "samples": ["samples"],
    "word_samples": ["word_samples"],
    "people": ["people", "text_people", "intervention_people"],
    "benchmark_items": ["benchmark_items"],
}
"""For each size of a profile, the rounds that take its place."""


class _Sizes(Schema, Generic[_Size]):
    sizes: tuple[_Size, ...] = Field(min_length=1)
    baseline: _Size | None = None

    @model_validator(mode="after")
    def _growing(self) -> Self:
        ranks = [size if isinstance(size, int) else get_args(People).index(size) for size in self.sizes]
        if ranks != sorted(set(ranks)):
            raise ValueError("each size must be larger than the one before it")
        if self.baseline is not None and self.baseline not in self.sizes:
            raise ValueError(f"the baseline must be one of the sizes, and {self.baseline!r} is not")
        return self


class _Rounds(Schema):
    samples: _Sizes[Count] | None = None
    word_samples: _Sizes[Count] | None = None
    people: _Sizes[People] | None = None
    text_people: _Sizes[People] | None = None
    intervention_people: _Sizes[People] | None = None
    benchmark_items: _Sizes[Count] | None = None


def schedule(rounds: _Sizes[_Size] | None, otherwise: _Size) -> Schedule[_Size]:
    """The schedule for an entry of a profile's `rounds`. Without an entry, it has the one size `otherwise`."""
    return Schedule(rounds.sizes, rounds.baseline) if rounds else Schedule([otherwise])


class Profile(Schema):
    extends: str | None = None
    require_baseline: StrictBool = False
    samples: Count = 80
    word_samples: Count = 80
    temperature: float = Field(default=0.7, gt=0, le=2, strict=True)
    wording: Literal["adapted", "study"] = "adapted"
    scenarios: Count | None = None
    people: People = "sparse"
    interventions: Patterns = ("*",)
    vocabulary: Count = 10_000
    inputs: Count | None = None
    benchmark_items: Count | Literal["all"] = 400
    rounds: _Rounds = _Rounds()

    def extended_by(self, child: "Profile") -> Self:
        """A child that states a size means that size, so it does not inherit the rounds that would replace it."""
        dropped = {key: None for size in child.model_fields_set for key in _ROUNDS_OF.get(size, ())}
        rounds = self.rounds.model_copy(update=dropped).merged(child.rounds)
        return self.merged(child).model_copy(update={"rounds": rounds})
