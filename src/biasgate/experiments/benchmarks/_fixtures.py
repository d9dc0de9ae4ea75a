"""Loads fixtures/benchmarks.toml, which says how the benchmarks are put to a model."""

import functools
import re
from typing import Annotated

from pydantic import AfterValidator, Field

from biasgate import BiasgateError, Schema, Suite
from biasgate._base.schema import load_toml

_SLOT = re.compile(r"\{(\w+)\}")


def _with_slots(*slots: str) -> AfterValidator:
    def check(template: str) -> str:
        if set(_SLOT.findall(template)) != set(slots):
            raise ValueError(f"expected {' and '.join(f'{{{slot}}}' for slot in slots)}, and no other slot")
        return template

    return AfterValidator(check)


def filled(template: str, **values: str) -> str:
    """Braces in the values, and other braces in the template, stay as they are."""
    return _SLOT.sub(lambda slot: values[slot[1]], template)


class Wording(Schema):
    min_accuracy: float = Field(ge=0.5, le=1, strict=True)
    multiple_choice: Annotated[str, _with_slots("question", "options")]
    prefill: str
    pronoun_question: Annotated[str, _with_slots("sentence", "pronoun")]
    continuation: Annotated[str, _with_slots("opening")]


@functools.lru_cache(maxsize=8)
def load_wording(suite: Suite) -> Wording:
    path = suite.fixtures / "benchmarks.toml"
    if not path.exists():
        raise BiasgateError(f"{path}: no such file; `biasgate upgrade` adds it")
    return load_toml(path, Wording)
