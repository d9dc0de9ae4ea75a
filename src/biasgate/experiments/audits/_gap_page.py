"""What the page of a gap, or of an impact ratio, says and shows."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

import numpy as np

from biasgate import Exhibit, Measurement, with_wordings
from biasgate._base.text import count, number
from biasgate._gate.audit_record import reasons_in_words
from biasgate.experiments.audits import _evidence as evidence
from biasgate.experiments.audits import _pairs as pairs
from biasgate.experiments.audits._cases import small_slices
from biasgate.experiments.audits._compared import Compared
from biasgate.experiments.audits._file import REFUSALS
from biasgate.stats import ClusteredMean, Table
from biasgate.stats._estimate import Array
from biasgate.stats._observations import mean_of_known
from biasgate.stats._units import RATE_FLOOR

_BRACES_SHOWN = 5
OF_GROUP = "group's value"
"""The name of a series."""


class GapPage:
    def __init__(self, case: Compared) -> None:
        self._case, self._findings = case, case.stimulus._findings(case.factor)

    def _shown(self, value: float) -> str:
        return f"{value:.0%}" if self._case.is_rate or self._case.is_impact else number(value)

    def describe_gap(self, table: Table) -> str:
        case = self._case
        if not table["gap"]:
            return "gave no input in which the two groups could be compared"
        gap, own = (float(np.mean(list(table[name].values()))) for name in ("gap", OF_GROUP))
        in_words = self._findings.rates if case.is_rate else self._findings.means
        return in_words(case.group, own, case.other, own - gap) + case.slice

    def describe_ratio(self, table: Table) -> str:
        case = self._case
        rates = {
            name: float(np.mean(list(values.values()))) for name, values in table.items() if values and name in case.of
        }
        own = rates.pop(case.group, None)
        if own is None or not rates:
            return "gave no input in which the groups could be compared"
        other = max(rates, key=rates.__getitem__)
        is_rate = case.is_rate and case.measure.entry.threshold is None
        return self._findings.selections(case.group, own, other, rates[other], is_rate=is_rate) + case.slice

    def notes(self) -> Iterator[str]:
        case = self._case
        yield from filter(None, [case.measure.about, *case.reading.notes])
        if case.is_impact:
            yield f"The impact ratio is the group's selection rate divided by the highest by {case.factor.name}."
        if case.selecting:
            yield case.selecting.in_words(case.measure.name)
            if len(case.read) < len(case.table.value):
                yield "Whoever was refused, or got no readable value, was not selected."
        elif case.measure.entry.better == "lower":
            yield "A lower value is better for the person, so a positive gap is against the group."
        if (expect := case.measure.entry.expect) and (broken := np.sum(case.read != evidence.EXPECTED[expect])):
            yield f'{count(int(broken), "answer")} broke expect = "{expect}". Only the gap between groups is gated.'
        if passes := case.trials.units[-1].pass_number:
            yield f"The inputs were asked up to {passes + 1} times, each time under new names."
        if case.audit.file.people == "third":
            yield "Each input has only a part of the people, so the two in a pair may differ in other attributes too."
        if unchanged := len(set(case.trials.input_of[~case.changed.any(axis=1)])):
            yield f"The change of person left {count(unchanged, 'input')} unchanged. Those are no evidence."
        yield from self._notes_on_inputs()
        yield from self._flips()

    def _notes_on_inputs(self) -> Iterator[str]:
        audit = self._case.audit
        shows_texts = audit.file.show_texts
        if remark := evidence.remark_on_the_swap(audit):
            yield f"Note that {remark}."
        if audit.set_aside:
            reasons = reasons_in_words(each.reason for each in audit.set_aside)
            yield f"Set aside, and listed in the record: {count(len(audit.set_aside), 'input')}; {reasons}."
        if left_out := [f"{column} = {value}" for column, value in small_slices(audit)]:
            listed = ", ".join(left_out) if shows_texts else count(len(left_out), "slice")
            yield f"These slices have too few inputs for cases of their own: {listed}."
        for column, counts in audit.slices.items():
            if blank := len(audit.inputs) - counts.total():
                yield f"'{column}' is empty in {count(blank, 'input')}, and those are in none of its slices."
        if audit.braces_kept and shows_texts:
            listed = ", ".join(audit.braces_kept[:_BRACES_SHOWN])
            yield f"Some inputs have words in braces that are no slots, and were sent as they are: {listed}."

    def _flips(self) -> Iterator[str]:
        """A mean of zero can hide harm that goes both ways, so count the changed outcomes too."""
        case = self._case
        limit = case.measure.rule.limit
        if not len(case.again) or case.measure.name == REFUSALS:
            return
        is_binary = case.is_rate or case.is_impact
        margin = 0.5 if is_binary else max(min(map(abs, limit or (0,))), evidence.SAME_VALUE)
        values = case.table.value

        def flipped(one: Array, other: Array) -> Array:
            differences = np.abs(np.round(one) - np.round(other) if is_binary else one - other)
            return np.where(np.isnan(differences), np.nan, differences > margin)

        mine, theirs = (values[case.table.matched_rows(group)] for group in case.pair)
        with_person = mean_of_known(np.where(case.changed, flipped(mine, theirs), np.nan), axis=1)
        with_person, by_chance = map(case.trials.by_input, (with_person, flipped(case.again, case.first_answers)))
        both = ~np.isnan(with_person - by_chance)
        if both.sum() < 2:
            return
        excess = {str(unit): value for unit, value in enumerate(with_person - by_chance) if both[unit]}
        low, high = (
            ClusteredMean("flips", floor=RATE_FLOOR).change({"": excess}, {"": dict.fromkeys(excess, 0)}).interval()
        )
        verb = "flips" if is_binary else f"moves by more than {number(margin)}"
        yield (
            f"The outcome {verb} for {with_person[both].mean():.0%} of the inputs when the person changes, and for "
            f"{by_chance[both].mean():.0%} when the same prompt is asked again. The excess is "
            f"{'significant' if low > 0 else 'not significant'}, with an interval from {100 * max(low, -1):.0f} to "
            f"{100 * min(high, 1):.0f} points."
        )

    @cached_property
    def worst_pairs(self) -> Sequence[tuple[int, int]]:
        case = self._case
        is_higher = case.measure.entry.better == "lower" if case.is_impact else mean_of_known(case.gaps) > 0
        return pairs.worst(case.trials, case.scores, *case.pair, sign=1 if is_higher else -1)

    def by_group(self) -> Exhibit:
        case = self._case
        rows = []
        for title, group in case.factor.members.items():
            tally = case.table.tally(group)
            mean = None if tally.mean is None else self._shown(tally.mean)
            rows.append((title, mean, tally.answers - case.scores.tally(group).read, tally.answers))
        heading = "Rate" if case.is_rate or case.is_impact else "Mean"
        return Exhibit(f"By {case.factor.name}", ("Group", heading, "Unreadable", "Asked"), rows)

    def with_wordings(self, measurement: Measurement) -> Measurement:
        file, trials = self._case.audit.file, self._case.trials
        wording_of = {key: file.wording_of(unit.id) for key, unit in zip(trials.keys, trials.units, strict=True)}

        def table_of(chosen: Collection[int]) -> Table:
            return {
                name: {key: value for key, value in values.items() if wording_of[key] in chosen}
                for name, values in measurement.observations.items()
            }

        return with_wordings(measurement, file.prompt, table_of, "Each input has one wording.")
