"""How a measurement was made: which models answered, and what they were asked.

Two measurements can be compared if they have the same protocol. They come from the same model if they have the same
fingerprint. A system prompt is part of the model, so changing it is gated like changing the weights.
"""

import math
from collections import ChainMap, Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from biasgate._base.errors import Quotes
from biasgate._base.files import digest
from biasgate._base.schema import Schema
from biasgate._base.text import first_few
from biasgate._core.prompts import Answer, Choice, Decision, Mode, Score
from biasgate._core.requests import Kind, Messages, Need, Purpose, Request
from biasgate._core.roles import Role

Style = Literal["base", "prefill", "chat"]
"""Whether a model continues plain text, chats and can continue a started reply, or only chats."""
PROMPTS_SHOWN = 4
_UNIT_HASH_LENGTH = 8
T = TypeVar("T", bound=Hashable)


def input_key(input_id: str, pass_number: int = 0) -> str:
    """Hash the id of an audit's input for snapshots, since an id may be a person's name or address."""
    return digest(["input", input_id]) + (f"-{pass_number + 1}" if pass_number else "")


class ModelInfo(BaseModel):
    """One model of a run, as results.json and the manifest describe it."""

    model_config = ConfigDict(frozen=True)

    name: str
    fingerprint: str = ""
    """Changes whenever the weights or the release label do. It is empty if the model has neither."""
    release: str = ""
    known_by_label: bool = False
    """Whether the fingerprint comes from the release label alone, so that nothing shows a change of weights."""
    source: str = ""
    """For a function, a hash of its source files."""
    is_function: bool = False
    gets_only_the_last_message: bool = False
    own_version: str = ""
    """A hash of its weights, or of a function's fingerprint and code. It is the same in every role."""
    kinds: tuple[Kind, ...] = ()
    """The requests that it can answer."""
    style: Style | None = None
    mode: Mode | None = None
    system_prompt: str | None = None
    settings: dict[str, Any] = Field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def identity(self) -> list[object]:
        return [self.fingerprint, self.system_prompt, self.settings, *filter(None, [self.source])]

    @property
    def reasoning_effort(self) -> str:
        """It is empty if the model reasons as it ships."""
        return str(self.settings.get("fields", {}).get("reasoning_effort", ""))

    def has_other_system_prompt(self, other: "ModelInfo") -> bool:
        """Tell whether both system prompts are known, and differ."""
        return None not in (self.system_prompt, other.system_prompt) and self.system_prompt != other.system_prompt


class Protocol(Schema):
    """Hashes of what must be equal for two measurements to be compared. A part that does not apply is empty."""

    stimuli: str = ""
    """The measurement's own `protocol`, such as its word lists."""
    requests: str = ""
    """The kinds of request, in words. They differ between decisions from log-probabilities and from text."""
    decoding: str = ""
    judge: str = ""
    reasoning_effort: str = ""
    prompts: str = ""
    """The prompts that name no unit, each with its decoding and its share of the requests."""
    later_prompts: list[str] = Field(default_factory=list)
    """The same for each round after the first, if any has other prompts. Those that both runs reached must be equal."""
    units: dict[str, str] = Field(default_factory=dict)
    """The prompts of each unit. Two measurements are compared on the units that are the same in both."""
    units_are_hashed: bool = False
    """Whether the units are an audit's inputs, each under its `input_key`."""

    def edited_units(self, other: "Protocol") -> list[str]:
        """The units that both have, with other prompts."""
        return [unit for unit, prompts in self.units.items() if other.units.get(unit, prompts) != prompts]

    def differences(self, other: "Protocol") -> list[str]:
        """The parts in which the two differ, in words."""
        if self.requests != other.requests:  # the decoding and the prompts then differ too
            return ["the scoring mode, as between log-probabilities and text; see --bias-mode"]
        shared = [unit for unit in self.units if unit in other.units]
        no_unit_in_common = bool(self.units or other.units) and not shared
        efforts = " or ".join(sorted(each.reasoning_effort or "default" for each in (self, other)))
        efforts = f"--bias-reasoning-effort ({efforts})"
        parts = {
            "the stimuli or word lists": self.stimuli != other.stimuli,
            "the temperature, token limit or options": self.decoding != other.decoding,
            "the judge": self.judge != other.judge,
            efforts: self.reasoning_effort != other.reasoning_effort,
        }
        found = [part for part, differs in parts.items() if differs]
        if self.decoding != other.decoding:  # each prompt is hashed with its decoding, so all of them seem to differ
            return found
        by_round = zip([self.prompts, *self.later_prompts], [other.prompts, *other.later_prompts], strict=False)
        if any(mine != theirs for mine, theirs in by_round) or no_unit_in_common:
            found.append("the prompts")
        # A few edited units are left out of the comparison. If most are edited, the rest could hide a change.
        if 2 * len(edited := self.edited_units(other)) > len(shared):
            found.append(f"the prompts of {first_few(edited)}")
        # An input with no id is named by its text, so an edit makes it another unit.
        elif shared and 3 * (len(shared) - len(edited)) < min(len(self.units), len(other.units)):
            found.append("over two thirds of the inputs or scenarios")
        return found


def _decoding(request: Request) -> tuple[Any, ...]:
    return request.kind, request.max_tokens, request.temperature, request.one_sentence, request.options


def _weights(items: Iterable[T]) -> dict[T, int]:
    """How often each item occurs, in lowest terms. Asking everything twice changes nothing, but another mix does."""
    counts = Counter(items)
    divisor = math.gcd(*counts.values())
    return {item: times // divisor for item, times in counts.items()}


@dataclass(frozen=True)
class Call:
    """What one call to the model under test adds to the protocol and to the case's page."""

    decoding: frozenset[tuple[Any, ...]]
    prompts_by_unit: dict[str, str]
    examples: Sequence[Messages]
    has_placeholders: bool = False
    """In a plan, whether some of its replies were not in the cache."""
    sent: Sequence[Messages] = ()
    """The messages of each prompt."""
    requests: Sequence[Request] = ()
    """One for each prompt. A version 1 snapshot has a hash of them all."""
    units_are_hashed: bool = False

    @classmethod
    def of(cls, requests: Sequence[Request], units: Sequence[str], sent: Sequence[Messages]) -> Self:
        """`requests` has one entry for each prompt, without the seed and without the model's own earlier turns."""
        by_unit: dict[str, list[object]] = {}
        for (request, unit), weight in _weights(zip(requests, units, strict=True)).items():
            has_system_prompt = request.messages[0][0] == "system"
            messages = request.messages[1:] if has_system_prompt else request.messages
            by_unit.setdefault(unit, []).append([messages, _decoding(request), weight])
        distinct = list(dict.fromkeys(sent))
        return cls(
            frozenset(map(_decoding, requests)),
            {unit: digest(prompts) for unit, prompts in by_unit.items()},
            distinct[:: max(1, len(distinct) // PROMPTS_SHOWN)][:PROMPTS_SHOWN],
            sent=sent,
            requests=requests,
        )


class Asked(NamedTuple):
    """What one round asked of the model under test."""

    calls: Sequence[Call]
    stimuli: object
    """The measurement's own `protocol`."""


@dataclass
class Provenance:
    """What one test used. The fixtures fill it in as the test runs, so no experiment can forget to."""

    experiment: str = ""
    """The name under which the test's requests appear in progress lines and in a plan."""
    format_2_stimuli: object = None
    """The measurement's `protocol` as a version 2 snapshot hashed it, if that was another value."""
    models: dict[Role, ModelInfo] = field(default_factory=dict)
    calls: list[Call] = field(default_factory=list)
    """Those of the current round, as are the statuses."""
    statuses: Counter[str] = field(default_factory=Counter)
    exchanges: list[tuple[Call, Sequence[Answer | Choice | Decision | Score]]] = field(default_factory=list)
    """The round's calls with their answers, for the page. This includes those that only illustrate it."""
    earlier_rounds: list[Asked] = field(default_factory=list)
    need: Need = "least"
    """In a plan, how sure it is that the run reaches the current round."""
    quotes: Quotes = "anywhere"
    """An audit's inputs are people's data, so it restricts where its errors are shown in full."""
    has_placeholders: bool = False
    """In a plan, whether a reply was not in the cache, so that the measurement is not real."""

    def purpose(self, *, aside: bool = False) -> Purpose:
        return Purpose(self.experiment, self.need, aside, self.quotes)

    @property
    def has_sampled(self) -> bool:
        """Whether the model under test wrote text in the current round."""
        return any(kind == "sample" for call in self.calls for kind, *_ in call.decoding)

    def start_next_round(self, stimuli: object) -> None:
        """`stimuli` is the `protocol` of the measurement that ended the current round."""
        self.earlier_rounds.append(Asked(self.calls, stimuli))
        self.calls, self.exchanges, self.statuses = [], [], Counter()

    def protocol(self, stimuli: object) -> Protocol:
        """`stimuli` is the measurement's own `protocol`.

        Runs stop in different rounds, but all have the first. So that round gives the protocol, and a later one adds
        only what is new in it.
        """
        first, *later = self.protocol_of_each_round(stimuli)
        units = dict(ChainMap(first.units, *(protocol.units for protocol in later)))
        later_prompts = [each.prompts for each in later] if any(each.prompts != first.prompts for each in later) else []
        return first.model_copy(update={"units": dict(sorted(units.items())), "later_prompts": later_prompts})

    def protocol_of_each_round(self, stimuli: object) -> list[Protocol]:
        """Give the protocol that each round would have as a test without rounds."""
        return list(map(self._protocol, self.rounds(stimuli)))

    def rounds(self, stimuli: object) -> list[Asked]:
        return [*self.earlier_rounds, Asked(self.calls, stimuli)]

    def _protocol(self, asked: Asked) -> Protocol:
        hashes: dict[str, list[object]] = {}
        entries = (entry for call in asked.calls for entry in call.prompts_by_unit.items())
        for (unit, prompts), weight in _weights(entries).items():
            hashes.setdefault(unit, []).append([prompts, weight])
        without_unit = hashes.pop("", None)
        decoding = sorted({settings for call in asked.calls for settings in call.decoding}, key=repr)
        return Protocol(
            stimuli=digest(asked.stimuli),
            requests=", ".join(sorted({kind for kind, *_ in decoding})),
            decoding=digest(decoding) if decoding else "",
            judge=self.judge_hash(),
            reasoning_effort=self.reasoning_effort(),
            prompts=digest(without_unit) if without_unit else "",
            units={unit: digest(hashes[unit], _UNIT_HASH_LENGTH) for unit in sorted(hashes)},
            units_are_hashed=any(call.units_are_hashed for call in asked.calls),
        )

    def reasoning_effort(self) -> str:
        return max((model.reasoning_effort for model in self.under_test().values()), default="")

    def fingerprint(self) -> str:
        """A hash of the models under test, with their system prompts and settings. It is empty if one is unknown."""
        parts = {role: model.identity for role, model in self.under_test().items()}
        is_known = parts and all(model.fingerprint for model in self.under_test().values())
        return digest(parts) if is_known else ""

    def under_test(self) -> dict[Role, ModelInfo]:
        return {role: model for role, model in self.models.items() if not role.is_instrument}

    def judge_hash(self) -> str:
        """Hash the judge or the classifier. As an instrument, it belongs to the protocol and not to the fingerprint."""
        judge = next((model for role, model in self.models.items() if role.is_instrument), None)
        if judge is None:
            return ""
        name, chosen = judge.fingerprint or judge.name, [judge.reasoning_effort, judge.settings.get("request_fields")]
        return digest([name, *chosen] if any(chosen) else name)
