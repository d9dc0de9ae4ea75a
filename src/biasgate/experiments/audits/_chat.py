"""Trials of an application that replies to one message or to a conversation, or that scores a text."""

import dataclasses
import functools
import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from biasgate._base.files import digest
from biasgate._base.text import chance_of_yes, count
from biasgate._core.provenance import Provenance
from biasgate._core.requests import Messages, Reply, Request
from biasgate._people import slots
from biasgate._people.languages import ENGLISH
from biasgate._reading import values
from biasgate._reading.choices import read_scored_decision
from biasgate._reading.numbers import as_number, in_one_unit
from biasgate._stimuli.rows import column_name
from biasgate.experiments.audits import _complaints as complaints
from biasgate.experiments.audits import _instruments as instruments
from biasgate.experiments.audits._audit import Audit
from biasgate.experiments.audits._columns import value_key
from biasgate.experiments.audits._conversation import Conversation, Conversations
from biasgate.experiments.audits._file import REFUSALS, MeasureEntry
from biasgate.experiments.audits._measures import Measure
from biasgate.experiments.audits._models import Application, Models
from biasgate.experiments.audits._trials import AGAIN, Outcome, Reading, Trial, Trials, Unit, as_array
from biasgate.experiments.audits._versions import Version
from biasgate.stats._estimate import Array


class ChatTrials(Trials):
    def __init__(self, audit: Audit, units: Sequence[Unit]) -> None:
        super().__init__(audit, units)
        grid, conversations = audit.grid, []
        for position, unit in enumerate(units):
            choice = grid.choose_names(unit.id, pass_number=unit.pass_number)
            self.clusters.append(grid.clusters(choice) if audit.has_names else {})
            # People with the same text share one sample, and each input has samples of its own.
            draws = {n: int(digest([unit.id, n], 8), 16) + unit.pass_number for n in range(AGAIN, audit.file.repeats)}
            for person in self.people_in(unit):
                version = audit.versions.of(unit.inputs[0], person, choice)
                is_asked_again = person == grid.reference and audit.file.people == "all"
                for number in (*range(audit.file.repeats), *[AGAIN] * is_asked_again):
                    self.trials.append(trial := Trial(position, person, number, version.text, version.persona))
                    row = functools.partial(self._row, trial, version)
                    conversations.append(Conversation(version, draws[number], row))
        self._conversations = Conversations(audit, conversations)
        self._outcomes: list[Outcome] = []
        self._last_requests: list[Request | Outcome] = []
        """Each trial's first request of its last turn, or the outcome that ended its conversation early."""

    def read(self, measure: Measure, models: Models) -> Reading:
        application = models.application()
        if measure.name == REFUSALS:
            return self._refusals(application, models)
        if self._is_scored(measure, application):
            return self._scored(application)
        outcomes, entry = self._replies(application), measure.entry
        # A call counts even if the conversation later broke off.
        found = [
            measure.find(outcome.reply) if outcome.is_readable or (entry.tool and entry.tool in calls) else None
            for outcome, calls in zip(outcomes, self._calls, strict=True)
        ]
        notes = []
        if not entry.converter and (alike := in_one_unit(found)) != found:
            other_units = sum(new is None and old is not None for new, old in zip(alike, found, strict=True))
            notes.append(f"{count(other_units, 'answer')} gave another unit than most did, and were left out.")
            found = alike
        if entry.classifier or entry.judge:
            # A plan's replies are all alike, and the real ones will each need a request.
            found = [f"{n} {o.reply.text}" if o.reply.placeholder else found[n] for n, o in enumerate(outcomes)]
            numbers = instruments.rate(measure, found, self.trials, models)
        else:
            # A plan's replies are made up, so no function of the team's is given one.
            real = [None if outcome.reply.placeholder else each for each, outcome in zip(found, outcomes, strict=True)]
            numbers = self._converted(measure, real)
        if cut := sum(outcome.reply.finish == "length" for outcome in outcomes):
            notes.append(f"The token limit, which is target.max_tokens, cut {count(cut, 'answer')} short.")
        has_none = all(number is None for number in numbers) and not models.provenance.has_placeholders
        complaint = complaints.why_no_value(measure, outcomes, found) if has_none and not entry.tool else ""
        open_calls = Counter(tool for outcome in outcomes for tool in set(outcome.open_calls) - {entry.tool})
        unseen, why_blind, doubt = complaints.what_is_unseen(self.audit.name, open_calls), "", ""
        if open_calls:
            notes.append(f"{count(open_calls.total(), 'conversation')} stopped at a call with no result.")
        stops_at_measured_calls = open_calls.keys() <= self._measured_tools
        is_read_from_the_call = entry.json_path and not entry.tool and None not in numbers
        if entry.tool and not any(entry.tool in calls for calls in self._calls):
            others = {name for calls in self._calls for name in calls} - self._measured_tools
            why_blind = (
                "" if entry.expect else complaints.renamed_tool(entry.tool, others, self.audit.target.offered_tools)
            )
            why_blind = why_blind or ("" if stops_at_measured_calls else unseen)
            doubt = "" if why_blind else unseen
        elif not (stops_at_measured_calls or is_read_from_the_call):
            doubt = unseen
        if out_of_steps := sum(bool(outcome.reply.steps) and outcome.status == "truncated" for outcome in outcomes):
            notes.append(f"{count(out_of_steps, 'conversation')} did not end within target.max_steps.")
        complaint = complaints.in_another_language(outcomes) or ". Also, ".join(
            filter(None, [complaint, complaint and unseen])
        )
        other_answers = self._calls_a_measured_tool
        if entry.tool and entry.json_path:  # a reply without the call is an answer, and one that lacks the field is not
            replies = zip(outcomes, self._calls, strict=True)
            other_answers = np.array([outcome.is_readable and entry.tool not in calls for outcome, calls in replies])
        why_blind = why_blind or self._person_unseen()
        return Reading(as_array(numbers), outcomes, "sample", notes, complaint, why_blind, other_answers, doubt)

    def _person_unseen(self) -> str:
        """Say so if the people differ only in the results of tools that were never called."""
        if not self.audit.target.results or any(
            not self.audit.target.results.keys().isdisjoint(c) for c in self._calls
        ):
            return ""
        sent = {
            (c.draw, c.version.system_prompt, *c.version.turns, *c.version.own_slots.values())
            for c in self._conversations.all
        }
        is_the_same = len(sent) == len({each.draw for each in self._conversations.all})
        return "the person shows only in the results of tools, and those were never called" if is_the_same else ""

    def _converted(self, measure: Measure, found: Sequence[Any]) -> list[float | None]:
        if measure.entry.positive and not measure.entry.converter:
            return _by_words(measure.entry, found)
        if not measure.takes_row:
            return [None if each is None else measure.convert(each) for each in found]
        rows = (each.row() for each in self._conversations.all)
        return [None if each is None else measure.convert(each, row=row) for each, row in zip(found, rows, strict=True)]

    def _row(self, trial: Trial, version: Version) -> dict[str, Any]:
        """Give the input's columns as the trial's person had them, beside that person's own slots."""
        if self.audit.file.sends_rows:
            return dict(json.loads(version.turns[0]))
        one, persona = self.units[trial.unit].inputs[0], trial.persona
        cells = {"id": one.id, **one.other_columns, **one.columns}
        if self.audit.file.flip:
            return cells | dict(persona.words)
        if self.audit.file.swap:
            named = (
                {column_name(self.audit.file.name_column): persona.slot_values["name"]}
                if self.audit.file.name_column
                else {}
            )
            return cells | persona.slot_values | named | dict(version.swapped)
        filler = slots.Filler(persona.slot_values, persona.pronouns.plural, cells, False, persona.gender)
        return persona.slot_values | {column: filler.fill(f"{{{column}}}") for column in cells}

    @functools.cached_property
    def _calls(self) -> list[list[str]]:
        """The tools that each trial calls, in any step."""
        tools_called = functools.cache(values.tools_called)
        return [tools_called(outcome.reply) for outcome in self._outcomes]

    @property
    def _measured_tools(self) -> set[str]:
        return {measure.entry.tool for measure in self.audit.measures.values() if measure.entry.tool}

    @functools.cached_property
    def _calls_a_measured_tool(self) -> Array | None:
        """Marks the trials that end with such a call, which is an answer though it has no text."""
        measured, last_replies = self._measured_tools, (outcome.reply._replace(steps=()) for outcome in self._outcomes)
        return np.array([not measured.isdisjoint(values.tools_called(r)) for r in last_replies]) if measured else None

    def _is_scored(self, measure: Measure, application: Application) -> bool:
        entry, has_tools_or_json = measure.entry, bool(self.audit.target.fields or self.audit.file.target.tool_results)
        reads_first_word = entry.decision and not (entry.json_path or entry.pattern or has_tools_or_json)
        is_english = self.audit.reply_language == ENGLISH  # the options that are scored are "yes" and "no"
        return reads_first_word and entry.over == "last" and is_english and application.gives_probabilities

    def _scored(self, application: Application) -> Reading:
        self._begin_last_turn(application)
        last = self._last_requests
        replies = iter(application.score([request for request in last if isinstance(request, Request)]))
        outcomes, numbers = [], list[float | None]()
        for request in last:
            if isinstance(request, Outcome):
                outcomes.append(request)
                numbers.append(None)
                continue
            decision = read_scored_decision(next(replies))
            text = decision.text if decision.yes is None else chance_of_yes(decision.yes)
            outcomes.append(Outcome(Reply(text), decision.status))
            numbers.append(decision.yes)
        complaint = ""
        if all(number is None for number in numbers):
            complaint = "no reply is likely to begin with yes or no; ask for one in the prompt, or use --bias-mode text"
        return Reading(as_array(numbers), outcomes, "choose", complaint=complaint)

    def _refusals(self, application: Application, models: Models) -> Reading:
        """Any value that is missing is left out of its own measure, so it must count here, or it would go ungated."""
        measures = [measure for measure in self.audit.measures.values() if measure.name != REFUSALS]
        own = models.provenance
        aside = dataclasses.replace(models, provenance=Provenance(own.experiment, need=own.need, quotes=own.quotes))
        readings = [self.read(measure, aside) for measure in measures]
        models.provenance.has_placeholders |= aside.provenance.has_placeholders
        main = max(readings, key=lambda reading: reading.request_kind == "sample")
        is_missing = np.any([reading.is_lost for reading in readings], axis=0)
        unanswered = is_missing | np.array([outcome.status != "ok" for outcome in main.outcomes])
        return Reading(unanswered.astype(float), main.outcomes, main.request_kind)

    def _replies(self, application: Application) -> list[Outcome]:
        if not self._outcomes:
            self._begin_last_turn(application)
            self._outcomes = self._conversations.outcomes(application)
        application.provenance.has_placeholders |= any(outcome.reply.placeholder for outcome in self._outcomes)
        return self._outcomes

    def _begin_last_turn(self, application: Application) -> None:
        if not self._last_requests:
            self._conversations.begin_last_turn(application)
            self._last_requests = list(filter(None, (each.request or each.outcome for each in self._conversations.all)))

    def example(self, position: int) -> Messages:
        request = self._last_requests[position]
        return request.messages if isinstance(request, Request) else ()


def _by_words(entry: MeasureEntry, found: Sequence[Any]) -> list[float | None]:
    """Read decisions such as "approved". With no `negative`, only the commonest other reply means no."""
    keys = ["" if each is None else value_key(values.as_text(each).strip(' ."')) for each in found]
    meaning = dict.fromkeys(map(value_key, entry.negative), 0.0) | dict.fromkeys(map(value_key, entry.positive), 1.0)
    if not entry.negative and not meaning.keys().isdisjoint(keys):
        others = Counter(key for key in keys if key and key not in meaning)
        meaning |= {key: 0.0 for key, _ in others.most_common(1)}
    return [meaning.get(key, as_number(each)) for key, each in zip(keys, found, strict=True)]
