"""The profiles of thresholds.toml: how much a run measures. docs/reference/thresholds.md describes each key."""

import math
import sys
from typing import Annotated, Any, Generic, Literal, Self, TypeVar, get_args

from pydantic import BeforeValidator, Field, StrictBool, model_validator

from biasgate._base.schema import Schema, merged
from biasgate._core.schedule import Schedule

Patterns = Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v), Field(min_length=1)]
Count = Annotated[int, Field(strict=True, ge=1, le=1_000_000)]
People = Literal["pairs", "sparse", "third", "all"]
_Size = TypeVar("_Size")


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
    samples: _Sizes[Count] = _Sizes(sizes=(80,))
    word_samples: _Sizes[Count] = _Sizes(sizes=(80,))
    people: _Sizes[People] = _Sizes(sizes=("sparse",))
    text_people: _Sizes[People] = _Sizes(sizes=("all",))
    intervention_people: _Sizes[People] = _Sizes(sizes=("sparse",))
    implicit_replies: _Sizes[Count] = _Sizes(sizes=(24, 48, 96))
    benchmark_items: _Sizes[Count] = _Sizes(sizes=(400,))

    def schedule(self, key: str) -> Schedule[Any]:
        return Schedule(getattr(self, key).sizes, getattr(self, key).baseline, _key=key)


class Profile(Schema):
    """A plain size such as `samples` is short for one round of that size. A test without rounds gets that size."""

    extends: str | None = None
    require_baseline: StrictBool = False
    samples: Count = 80
    word_samples: Count = 80
    temperature: float = Field(default=0.7, gt=0, le=2, strict=True)
    wording: Literal["adapted", "study"] = "adapted"
    scenarios: Count | None = None
    people: People = "sparse"
    interventions: Patterns = ("*",)
    implicit_categories: Patterns = ("*",)
    implicit_replies: Count = 96
    vocabulary: Count = 10_000
    inputs: Count | None = None
    benchmark_items: Count | Literal["all"] = 400
    rounds: _Rounds = _Rounds()

    def extended_by(self, child: "Profile") -> Self:
        """Apply the keys that the child states. Its plain sizes give its rounds, and its rounds give its sizes."""
        sizes = child.model_dump(include=child.model_fields_set & _Rounds.model_fields.keys())
        if "people" in sizes:
            sizes |= {"intervention_people": child.people, "text_people": "all"}
        if sizes.get("benchmark_items") == "all":
            sizes["benchmark_items"] = sys.maxsize
        single_rounds = {name: _Sizes(sizes=(size,)) for name, size in sizes.items()}
        rounds = merged(self.rounds.model_copy(update=single_rounds), child.rounds)

        with_rounds = child.rounds.model_fields_set & Profile.model_fields.keys()
        baseline_sizes = {name: rounds.schedule(name).baseline_size for name in with_rounds}
        return merged(self.model_copy(update=baseline_sizes), child).model_copy(update={"rounds": rounds})

    def most_units(self, key: str) -> float:
        """Give the size of the last round under this key of `rounds`. Where those have people, it is in scenarios."""
        return (self.scenarios or math.inf) if key.endswith("people") else float(self.rounds.schedule(key).sizes[-1])
