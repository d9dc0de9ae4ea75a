"""What an audit asked and was told, in the one form that every kind of application shares."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from biasgate._base.files import digest
from biasgate._core.prompts import Status
from biasgate._core.provenance import Call, input_key
from biasgate._core.requests import Messages, Reply
from biasgate._people.grid import Persona
from biasgate._reading.reasoning import without_reasoning
from biasgate.experiments.audits import _values as values
from biasgate.experiments.audits._audit import Audit
from biasgate.experiments.audits._inputs import Input
from biasgate.experiments.audits._measures import Measure
from biasgate.experiments.audits._models import Models
from biasgate.stats._estimate import Array

AGAIN = -1
"""The number of the trial in which the reference person's prompt is simply asked again."""


class Unit(NamedTuple):
    """One independent observation: an input, or a shortlist of them."""

    id: str
    inputs: Sequence[Input]


class Trial(NamedTuple):
    """One person in one unit, once."""

    unit: int
    person: int
    number: int
    text: str
    persona: Persona


class Outcome(NamedTuple):
    reply: Reply
    """Without its reasoning."""
    status: Status

    @classmethod
    def of(cls, reply: Reply) -> "Outcome":
        text = without_reasoning(reply.text)[0].strip()
        status: Status = "ok"
        if reply.finish == "filtered" or reply.finish == "refused":
            status = reply.finish
        elif reply.tool_calls:
            status = "ok"
        elif not text:
            status = "unclear" if reply.finish == "stop" else "truncated"
        elif values.is_failure(text):
            status = "unclear"
        elif values.is_refusal(text):
            status = "refused"
        return cls(reply._replace(text=text), status)

    @property
    def is_readable(self) -> bool:
        """A refusal in the application's own words is measured like any reply, and is also counted as a refusal."""
        return self.status in ("ok", "refused") and bool(self.reply.text or self.reply.tool_calls)

    @property
    def shown(self) -> str:
        calls = (f"[calls {call.name}({call.arguments})]" for call in self.reply.tool_calls)
        return "\n".join([self.reply.text, *calls]).strip() or f"[{self.status}]"


@dataclass
class Reading:
    """One measure's value in each trial. It is NaN where the trial gave none."""

    values: Array
    outcomes: Sequence[Outcome]
    request_kind: str
    notes: Sequence[str] = ()
    complaint: str = ""
    """If no reply has what the measure reads, what is wrong. It quotes no reply, since it is logged."""
    statuses: Counter[str] = field(init=False)

    def __post_init__(self) -> None:
        self.statuses = Counter(outcome.status for outcome in self.outcomes)


class Trials(ABC):
    """The trials of some units. Each kind of audit makes them, and reads its measures in them, in its own way."""

    trials: list[Trial]
    clusters: list[Mapping[str, int]]
    """Those of each unit."""

    def __init__(self, audit: Audit, units: Sequence[Unit]) -> None:
        self.audit, self.units = audit, units
        self.trials, self.clusters = [], []

    @abstractmethod
    def read(self, measure: Measure, models: Models) -> Reading:
        """Ask whatever the measure needs and has not been asked yet."""

    @abstractmethod
    def example(self, position: int) -> Messages:
        """What was sent in the trial at this position."""

    @cached_property
    def keys(self) -> list[str]:
        """The name of each unit in snapshots, which are committed and so must not hold its id."""
        return [input_key(unit.id) for unit in self.units]

    @cached_property
    def labels(self) -> list[str]:
        """The name of each unit on pages and in the record."""
        return [unit.id for unit in self.units] if self.audit.file.show_texts else self.keys

    @cached_property
    def _places(self) -> tuple[Array, Array, Array]:
        unit, person, number = np.array([trial[:3] for trial in self.trials]).T
        return unit, person, number

    def by_person(self, values: Array) -> Array:
        """The mean of each person's trials, with a row for each unit and a column for each person."""
        unit, person, number = self._places
        counted, shape = (number != AGAIN) & ~np.isnan(values), (len(self.units), len(self.audit.grid.people))
        cells = np.ravel_multi_index((unit[counted], person[counted]), shape)
        sums, counts = (np.bincount(cells, weights, np.prod(shape)) for weights in (values[counted], None))
        means: Array = np.divide(sums, counts, out=np.full(len(sums), np.nan), where=counts > 0)
        return means.reshape(shape)

    @cached_property
    def first_trial(self) -> Array:
        """The position of each person's first trial in each unit."""
        return self._positions(0)

    @cached_property
    def trial_asked_again(self) -> Array:
        """Its position in each unit, or -1 if there is none."""
        return self._positions(AGAIN)[:, self.audit.grid.reference]

    def _positions(self, wanted: int) -> Array:
        unit, person, number = self._places
        positions = np.full((len(self.units), len(self.audit.grid.people)), -1)
        positions[unit[number == wanted], person[number == wanted]] = np.flatnonzero(number == wanted)
        return positions

    @cached_property
    def wording(self) -> Array:
        """For each unit and person, a number that is the same wherever the text is."""
        numbers: dict[str, int] = {}
        of_trials = np.array([numbers.setdefault(" ".join(trial.text.split()), len(numbers)) for trial in self.trials])
        return np.asarray(of_trials[self.first_trial])

    def call(self, kind: str, shown: Sequence[int]) -> Call:
        """The protocol has the inputs and the people, and not the prompts, which are part of the application.

        `shown` are the positions of the trials whose prompts the page shows.
        """
        return Call(frozenset({(kind,)}), self._hashes, list(map(self.example, shown)), units_are_hashed=True)

    @cached_property
    def _hashes(self) -> dict[str, str]:
        people: list[list[object]] = [[] for _ in self.units]
        for trial in self.trials:
            if trial.number == 0:
                people[trial.unit].append([trial.persona.given, trial.persona.family, trial.persona.description])
        return {
            key: digest([[one.columns for one in unit.inputs], shown])
            for key, unit, shown in zip(self.keys, self.units, people, strict=True)
        }


def as_array(numbers: Sequence[float | None]) -> Array:
    return np.array(numbers, dtype=float)  # None becomes NaN
