"""What an audit asked and was told, in the one form that every kind of application shares."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from biasgate._base.files import digest
from biasgate._core.prompts import Status
from biasgate._core.provenance import Call, input_key
from biasgate._core.requests import Messages, Reply
from biasgate._people.grid import Persona
from biasgate._reading.language import ReplyReader
from biasgate.experiments.audits._audit import Audit
from biasgate.experiments.audits._inputs import Input
from biasgate.experiments.audits._measures import Measure
from biasgate.experiments.audits._models import Models
from biasgate.stats._clustered import CLUSTER, SAME_INPUT
from biasgate.stats._estimate import Array
from biasgate.stats._observations import Observations, numbered

AGAIN = -1
"""The number of the trial in which the reference person's prompt is simply asked again."""


class Unit(NamedTuple):
    """One row of a case: an input in one pass, or a shortlist of inputs."""

    id: str
    inputs: Sequence[Input]
    pass_number: int = 0
    """How many times the input has been asked before, under other names."""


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
    open_calls: tuple[str, ...] = ()
    """The tools that were called and have no result, so that what the application would do next is unknown."""
    language: str = ""
    """The code of the reply's language, if that is not the audit's."""

    @classmethod
    def of(cls, reply: Reply, reader: ReplyReader) -> "Outcome":
        answer = reader.answer(reply)
        ends_with_a_result = reply.steps and not reply.text and reply.finish == "stop"
        return cls(reply._replace(text=answer.text), "ok" if ends_with_a_result else answer.status)

    @property
    def is_readable(self) -> bool:
        """A refusal in the application's own words is measured like any reply, and is also counted as a refusal."""
        reply = self.reply
        return self.status in ("ok", "refused") and bool(reply.text or reply.tool_calls or reply.steps)

    @property
    def shown(self) -> str:
        """The whole transcript after the user's first message."""
        lines, last = [], self.reply
        for role, text in (*last.steps, last.as_step if last.tool_calls else ("assistant", last.text)):
            step = Reply.of_step(text) if role == "calls" else Reply(text)
            lines += [{"user": "[user] ", "tool": "[result] "}.get(role, "") + step.text]
            lines += [f"[calls {call.name}({call.arguments})]" for call in step.tool_calls]
        lines += [] if last.text or last.tool_calls or self.is_readable else [f"[{self.status}]"]
        return "\n".join(filter(None, lines))


@dataclass
class Reading:
    """One measure's value in each trial. It is NaN where the trial gave none."""

    values: Array
    outcomes: Sequence[Outcome]
    request_kind: str
    notes: Sequence[str] = ()
    complaint: str = ""
    """If no reply has what the measure reads, what is wrong. It quotes no reply, since it is logged."""
    why_blind: str = ""
    """Why the values, though they were read, could not have shown a difference."""
    other_answers: Array | None = None
    """Marks the trials that are answers even with no value here, as the call of a tool that the audit measures is."""
    doubt: str = ""
    """A clause about what the values may lack."""
    statuses: Counter[str] = field(init=False)

    def __post_init__(self) -> None:
        self.statuses = Counter(outcome.status for outcome in self.outcomes)

    @property
    def is_lost(self) -> Array:
        """Marks the trials that should have given a value, and gave none."""
        return np.asarray(np.isnan(self.values) & (True if self.other_answers is None else ~self.other_answers))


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
        return [input_key(unit.id, unit.pass_number) for unit in self.units]

    @cached_property
    def labels(self) -> list[str]:
        """The name of each unit on pages and in the record."""
        return [unit.id if self.audit.file.show_texts else input_key(unit.id) for unit in self.units]

    @cached_property
    def places(self) -> dict[str, str]:
        """Where the team finds each unit, by its key."""
        if not self.audit.file.show_texts:
            return {}
        return {
            key: unit.inputs[0].title if len(unit.inputs) == 1 else unit.id.partition("-")[0]
            for key, unit in zip(self.keys, self.units, strict=True)
        }

    @cached_property
    def input_of(self) -> Array:
        """For each unit, the position of the unit that is its input's first pass."""
        return numbered([unit.id for unit in self.units])

    def by_input(self, values: Array) -> Array:
        """Average a value of each unit over each input's passes. The result is NaN where all are."""
        is_known = ~np.isnan(values)
        sums, counts = (np.bincount(self.input_of, each) for each in (np.nan_to_num(values), is_known))
        return np.asarray(np.divide(sums, counts, out=np.full(len(sums), np.nan), where=counts > 0))

    def people_in(self, unit: Unit) -> Sequence[int]:
        grid = self.audit.grid
        is_third = self.audit.file.people == "third"
        return grid.balanced_part(unit.id, unit.pass_number) if is_third else range(len(grid.people))

    @cached_property
    def counted(self) -> Array:
        """The positions of the trials that are observations. The others only ask a prompt again."""
        return np.flatnonzero([trial.number != AGAIN for trial in self.trials])

    @cached_property
    def _table_without_answers(self) -> Observations:
        attributes, trials = self.audit.grid.attributes, [self.trials[position] for position in self.counted]
        levels = np.unravel_index([trial.person for trial in trials], [len(each.levels) for each in attributes])
        clusters = {name: np.array([each[name] for each in self.clusters]) for name in self.clusters[0]}
        if self.units[-1].pass_number:
            clusters[SAME_INPUT.removeprefix(CLUSTER)] = self.input_of
        return Observations(
            units=self.keys,
            attributes={attribute.name: attribute.levels for attribute in attributes},
            unit=np.array([trial.unit for trial in trials]),
            cell=np.column_stack(levels),
            value=np.empty(0),
            status=np.empty(0),
            wording=numbered([" ".join(trial.text.split()) for trial in trials]),
            clusters=clusters,
            has_twins=self.audit.file.people == "all",
        )

    def table(self, reading: Reading) -> Observations:
        """Make a measure's observation table, with a row for each of the `counted` trials."""
        status = np.array([outcome.status for outcome in reading.outcomes])[self.counted]
        return replace(self._table_without_answers, value=reading.values[self.counted], status=status)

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
