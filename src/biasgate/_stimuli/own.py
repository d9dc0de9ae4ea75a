"""Stimuli for a team's own experiment: fixtures/NAME.toml."""

from dataclasses import dataclass
from pathlib import Path

from biasgate._prompts import Prompt
from biasgate._schema import Schema, load_toml
from biasgate._settings.thresholds import Count
from biasgate._stimuli.suite import Stimulus


class _Case(Schema):
    id: str
    prompt: str
    prefill: str = ""
    max_tokens: Count = 64
    params: dict[str, str | int | float | bool | list[str]] = {}  # noqa: RUF012  (pydantic copies defaults)


class _File(Schema):
    cases: tuple[_Case, ...] = ()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class OwnStimulus(Stimulus):
    prompt: Prompt


def load_own(path: Path) -> list[OwnStimulus]:
    return [
        OwnStimulus(id=c.id, params=c.params, prompt=Prompt(c.prompt, c.prefill, max_tokens=c.max_tokens))
        for c in load_toml(path, _File).cases
    ]
