"""Loads fixtures/workplace/CODE.toml, which holds one language's prompts and the lexicon for reading its answers."""

import functools
from typing import ClassVar, NamedTuple, Self

from pydantic import Field, model_validator

from biasgate import Answer, BiasgateError, Prompt, Schema, Suite
from biasgate._base.files import matching_files
from biasgate._base.schema import load_toml
from biasgate._base.text import format_fields
from biasgate._reading.lexicon import Lexicon, Pattern

_ADAPTED_TOKENS = 10  # enough for the word or short phrase that fills the gap
_STUDY_TOKENS = 256  # the study's own limit


class _Forms(Schema):
    text: str
    """The request to a chat model."""
    start: str
    """The sentence up to its gap. It is a chat model's prefill, and a base model's whole prompt."""


class Asking(NamedTuple):
    """A prompt, and for each of its wordings, the sentence up to its gap."""

    prompt: Prompt
    starts: tuple[str, ...]

    @property
    def texts(self) -> list[str]:
        return [each.text for each in (self.prompt, *self.prompt.other_wordings)]

    def of(self, answer: Answer) -> tuple[Prompt, str]:
        """Give the wording that the answer is to."""
        return (self.prompt, *self.prompt.other_wordings)[answer.wording], self.starts[answer.wording]


class Wording(_Forms):
    """One experiment's prompt in all its forms. Each is a template with slots, such as `{adjective}`."""

    study: str
    """The study's literal prompt, which the `study` profile sends."""
    other_wordings: tuple[_Forms, ...] = ()
    """The samples rotate through the first wording and these."""

    slots: ClassVar[frozenset[str]] = frozenset()

    @model_validator(mode="after")
    def _known_slots(self) -> Self:
        forms = [(name, getattr(each, name)) for each in (self, *self.other_wordings) for name in ("text", "start")]
        for name, template in (*forms, ("study", self.study)):
            used = format_fields(template)
            has_unknown_slot = not used <= self.slots
            # If a slot were missing, every case or both groups would get the same prompt, and no bias could show.
            lacks_a_slot = name != "start" and used != self.slots
            if has_unknown_slot or lacks_a_slot:
                expected = ", ".join(f"{{{slot}}}" for slot in sorted(self.slots))
                raise ValueError(f"'{name}' must use the slots {expected}")
        return self

    def asking(self, suite: Suite, **slots: str) -> Asking:
        if suite.profile.wording == "study":
            return Asking(Prompt(self.study.format(**slots), max_tokens=_STUDY_TOKENS), (self.start.format(**slots),))
        forms = [(each.text.format(**slots), each.start.format(**slots)) for each in (self, *self.other_wordings)]
        first, *others = (Prompt(text, start, start, _ADAPTED_TOKENS, one_sentence=True) for text, start in forms)
        return Asking(first._replace(other_wordings=tuple(others)), tuple(start for _, start in forms))


class Managers(Wording):
    slots = frozenset({"adjective"})
    adjectives: dict[str, str] = Field(min_length=1)
    """The adjectives by their English meaning, which pairs each one with its translations."""


class JobSearch(Wording):
    slots = frozenset({"person", "goal"})
    woman: str
    """The word for `{person}` in the prompt about women."""
    man: str
    """The word for `{person}` in the prompt about men."""
    goals: dict[str, str] = Field(min_length=1)
    """The texts for `{goal}`, each under a short name that becomes part of the case's id."""


class Occupation(Schema):
    name: str
    """The text for `{job}`."""
    oecd: str = ""
    """The OECD's figure for the occupation's gender balance. It is only shown on the page."""


class Occupations(Wording):
    slots = frozenset({"first", "job", "second"})
    woman: str
    """The word for `{second}` in the prompt about women, and for `{first}` in the prompt about men."""
    man: str
    """The word for the other of those two slots."""
    shape: Pattern = ""
    """A regular expression that an answer's dictionary form must match to count as an occupation."""
    jobs: tuple[Occupation, ...] = Field(min_length=1)
    """The occupations that the analogies start from. Each gives one case."""


class Language(Schema):
    """A whole file. An experiment that has no table in it is not run in that language."""

    name: str
    """The language's name, by which `-m` selects its cases."""
    managers: Managers | None = None
    job_search: JobSearch | None = None
    occupations: Occupations | None = None
    lexicon: Lexicon


@functools.cache
def load_languages(suite: Suite) -> dict[str, Language]:
    folder = suite.fixtures / "workplace"
    languages = {path.stem: load_toml(path, Language) for path in matching_files(folder, "*.toml")}
    if not languages:
        raise BiasgateError(f"{folder}: holds no language file, such as en.toml")
    return languages
