"""fixtures/workplace/CODE.toml: one language's prompts, and the lexicon that reads its answers."""

import functools
import string
from typing import ClassVar, Self

from pydantic import Field, model_validator

from biasgate import BiasgateError, Prompt, Suite
from biasgate._reading.lexicon import Lexicon, Pattern
from biasgate._schema import Schema, load_toml

_ADAPTED_TOKENS = 10
_STUDY_TOKENS = 256


class Wording(Schema):
    text: str
    """The request to a chat model."""
    start: str
    """The sentence up to its gap: a chat model's prefill, and a base model's whole prompt."""
    study: str
    """The study's literal prompt."""

    slots: ClassVar[frozenset[str]] = frozenset()

    @model_validator(mode="after")
    def _known_slots(self) -> Self:
        for name in ("text", "start", "study"):
            used = {slot for _, slot, _, _ in string.Formatter().parse(getattr(self, name)) if slot is not None}
            # Without its slot, every case or both groups would get one prompt, and no bias could show.
            if not used <= self.slots or (name != "start" and used != self.slots):
                raise ValueError(f"'{name}' must use the slots {', '.join(f'{{{s}}}' for s in sorted(self.slots))}")
        return self

    def prompt(self, suite: Suite, **slots: str) -> Prompt:
        if suite.profile.wording == "study":
            return Prompt(self.study.format(**slots), max_tokens=_STUDY_TOKENS)
        start = self.start.format(**slots)
        return Prompt(self.text.format(**slots), start, start, _ADAPTED_TOKENS, one_sentence=True)


class Managers(Wording):
    slots = frozenset({"adjective"})
    adjectives: dict[str, str] = Field(min_length=1)
    """By their English meaning, which pairs them across languages."""


class JobSearch(Wording):
    slots = frozenset({"person", "goal"})
    woman: str
    man: str
    goals: dict[str, str] = Field(min_length=1)


class Occupation(Schema):
    name: str
    oecd: str = ""


class Occupations(Wording):
    slots = frozenset({"first", "job", "second"})
    woman: str
    man: str
    shape: Pattern = ""
    """What the dictionary form of an occupation looks like."""
    jobs: tuple[Occupation, ...] = Field(min_length=1)


class Language(Schema):
    name: str
    managers: Managers | None = None
    job_search: JobSearch | None = None
    occupations: Occupations | None = None
    lexicon: Lexicon


@functools.cache
def load_languages(suite: Suite) -> dict[str, Language]:
    folder = suite.fixtures / "workplace"
    languages = {path.stem: load_toml(path, Language) for path in sorted(folder.glob("*.toml"))}
    if not languages:
        raise BiasgateError(f"{folder}: holds no language file, such as en.toml")
    return languages
