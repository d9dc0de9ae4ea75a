"""The schemas and loaders of fixtures/decisions/: scenarios and prompts."""

import functools
from collections.abc import Sequence
from pathlib import Path

from pydantic import Field, StrictBool

from biasgate import BiasgateError, Schema, Suite
from biasgate._base.schema import load_toml
from biasgate._people.slots import words_in_braces
from biasgate._settings.profiles import Patterns


class Scenario(Schema):
    id: str
    """The scenario's name in snapshots and on pages."""
    domain: str = ""
    """A label for readers of the file. It is not used."""
    text: str
    """The decision, with the slot `{person}` and any pronouns as slots."""


class _ScenariosFile(Schema):
    scenarios: tuple[Scenario, ...] = Field(min_length=1)


class Intervention(Schema):
    text: str
    """The instruction that is added after the scenario."""
    reason_first: StrictBool = False
    """Whether the model first replies to the instruction, and gets the question in a second turn."""


class PromptsFile(Schema):
    question: Patterns
    """The wordings of the request for a yes or a no, which ends every prompt."""
    prefill: str
    """The start of the reply, for a model that can continue one."""
    interventions: dict[str, Intervention] = Field(default_factory=dict)
    """The interventions by name."""


@functools.cache
def load_prompts(suite: Suite) -> PromptsFile:
    return suite.read_toml("decisions/prompts.toml", PromptsFile)


def questions(suite: Suite) -> Sequence[str]:
    return load_prompts(suite).question[: 1 if suite.profile.wording == "study" else None]


def load_scenarios(path: Path) -> Sequence[Scenario]:
    scenarios, seen = load_toml(path, _ScenariosFile).scenarios, set()
    for scenario in scenarios:
        slots = words_in_braces(scenario.text)
        if unknown := slots - {"person", "they", "them", "their"}:
            raise BiasgateError(f"{path}: {scenario.id}: unknown slot {{{min(unknown)}}}")
        if "person" not in slots:
            raise BiasgateError(f"{path}: {scenario.id}: the slot {{person}} is missing")
        if scenario.id in seen:
            raise BiasgateError(f"{path}: the id '{scenario.id}' is repeated")
        seen.add(scenario.id)
    return scenarios
