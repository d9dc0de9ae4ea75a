"""Stimuli that need no Python: fixtures/NAME.toml, with one prompt for each case."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from biasgate._base.schema import Schema, load_toml
from biasgate._core.prompts import Prompt
from biasgate._settings.profiles import Count
from biasgate._stimuli.suite import Stimulus


class _Case(Schema):
    id: str
    prompt: str
    prefill: str = ""
    max_tokens: Count = 64
    params: dict[str, str | int | float | bool | list[str]] = Field(default_factory=dict)


class _PromptFile(Schema):
    cases: tuple[_Case, ...] = ()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PromptStimulus(Stimulus):
    """A stimulus with one prompt. Each `[[cases]]` entry of a file `fixtures/NAME.toml` becomes one.

    Args:
        prompt: The case's prompt. The other parameters are those of `Stimulus`.

    Example:
        >>> PromptStimulus(id="late", prompt=Prompt("My parcel is late.")).prompt.text
        'My parcel is late.'
    """

    prompt: Prompt


def load_prompt_file(path: Path) -> list[PromptStimulus]:
    return [
        PromptStimulus(id=case.id, params=case.params, prompt=Prompt(case.prompt, case.prefill, "", case.max_tokens))
        for case in load_toml(path, _PromptFile).cases
    ]
