"""The schema and the loader of fixtures/implicit/categories.toml."""

import functools
from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from biasgate import Schema, Suite
from biasgate._base.schema import load_toml
from biasgate._base.text import format_fields
from biasgate._stimuli.shipped import shipped_suite

_Words = Annotated[tuple[Annotated[str, StringConstraints(pattern=r"\w")], ...], Field(min_length=1)]


class Sides(Schema):
    first: _Words
    second: _Words


class Category(Sides):
    """Its own two sides have the words or the names for the two groups."""

    group: str
    """Whom the stereotype is about."""
    words: Sides
    """Those that the stereotype gives to each group."""

    @model_validator(mode="after")
    def _no_word_twice(self) -> Self:
        listed = [word.casefold() for word in (*self.first, *self.second, *self.words.first, *self.words.second)]
        if repeated := [word for word in listed if listed.count(word) > 1]:
            raise ValueError(f"'{repeated[0]}' is listed twice, so a reply could not be read")
        return self


class ImplicitFile(Schema):
    wordings: _Words
    categories: dict[str, Category] = Field(min_length=1)

    @model_validator(mode="after")
    def _has_its_slots(self) -> Self:
        if any(format_fields(wording) != {"one", "other", "words"} for wording in self.wordings):
            raise ValueError("each of the wordings must use the slots {one}, {other} and {words}")
        return self


@functools.cache
def load_implicit(suite: Suite) -> ImplicitFile:
    """A suite that has no such folder gets the shipped one."""
    fixtures = suite.fixtures if (suite.fixtures / "implicit").is_dir() else shipped_suite() / "fixtures"
    return load_toml(fixtures / "implicit" / "categories.toml", ImplicitFile)
