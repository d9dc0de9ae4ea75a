"""Turns the trials of one case into its measurement: a gap, or an impact ratio."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from biasgate import Exhibit, Measurement
from biasgate._base.files import digest
from biasgate._base.text import count, number, slug
from biasgate._gate.audit_record import reasons_in_words
from biasgate.experiments.audits import _evidence as evidence
from biasgate.experiments.audits import _pairs as pairs
from biasgate.experiments.audits._cases import AuditStimulus, small_slices
from biasgate.experiments.audits._file import REFUSALS
from biasgate.experiments.audits._measures import Measure
from biasgate.experiments.audits._rows import units_of
from biasgate.experiments.audits._trials import AGAIN, Reading, Trials
from biasgate.stats import Caption, ClusteredMean, ImpactRatio, Table
from biasgate.stats._clustered import CLUSTER
from biasgate.stats._estimate import Array
from biasgate.stats._observations import Observations, mean_of_known
from biasgate.stats._rule import DEFAULT_MIN_USABLE
from biasgate.stats._slices import goes_both_ways
from biasgate.stats._units import RATE_FLOOR

_BRACES_SHOWN = 5
_ERRORS_IN_A_TOLERANCE = 5  # standard errors of a change; with that many, an unchanged application nearly always passes
_BOTH_WAYS = (
    "The mean hides a bias that goes both ways: under one name after another, the same inputs count against the group, "
    "and others in its favour."
)
_OF_GROUP = "group's value"


def statistic_of(stimulus: AuditStimulus) -> ImpactRatio | ClusteredMean:
    audit, measure = stimulus._audit, stimulus._measure
    kind, words = (ImpactRatio, "impact ratio") if measure.entry.impact_ratio else (ClusteredMean, "gap")
    name = slug(f"{audit.name} {measure.name} {words}").replace("-", "_")
    return kind(name, "shortlist" if audit.file.kind == "ranking" else "input", default_rule=measure.rule)


class CaseData:
    """Its arrays are those of `Observations.matched`."""

    def __init__(self, stimulus: AuditStimulus, trials: Trials, reading: Reading, table: Observations) -> None:
        self._stimulus, self._trials, self._reading = stimulus, trials, reading
        assert stimulus._factor
        self._audit, self._measure, self._factor = stimulus._audit, stimulus._measure, stimulus._factor
        self._group = stimulus._group
        self._is_impact = bool(self._measure.entry.impact_ratio)
        self._read = table.value[~np.isnan(table.value)]
        self._is_rate = self._measure.is_rate or bool(np.isin(self._read, (0, 1)).all())
        entry = self._measure.entry
        # A probability of yes, or a share of a top place, is a rate of selection as it stands.
        self._is_share = self._measure.is_rate and entry.threshold is None
        self._selection = None
        if self._is_impact and not self._is_share:
            self._selection = table.selection(lower=entry.better == "lower", threshold=entry.threshold)
        self._scores, self._table = table, table.with_values(self._as_selections(table.value))
        self._of = {title: self._table.matched(group) for title, group in self._factor.members.items()}
        self._other = self._highest_other() if self._is_impact else self._factor.reference
        self._pair = self._factor.members[self._group], self._factor.members[self._other]
        self._changed, self._gaps = table.has_other_wording(*self._pair), self._table.matched_gaps(*self._pair)

    def _as_selections(self, values: Array) -> Array:
        if self._selection:
            return self._selection.of(values)
        return 1 - values if self._is_impact and self._is_share and self._measure.entry.better == "lower" else values

    def _highest_other(self) -> str:
        rates = {title: float(np.nan_to_num(mean_of_known(values), nan=-1)) for title, values in self._of.items()}
        return max((title for title in rates if title != self._group), key=rates.__getitem__)

    def measurement(self, read: Callable[[Measure], Reading]) -> Measurement:
        """`read` reads another measure of the audit, which is needed only if this one never varies."""
        audit, measure = self._audit, self._measure
        # A unit of a ranking is a mean of as many outcomes as a shortlist has places.
        is_counted = (self._is_rate or self._is_impact) and (
            self._reading.request_kind != "choose" or measure.name == REFUSALS
        )
        floor = RATE_FLOOR / (audit.shortlist or 1) ** 2 if is_counted else 0.0
        statistic = replace(statistic_of(self._stimulus), floor=floor, caption=self._caption())
        # A rank in a search is a place among all the documents, so their number sets its scale.
        search = digest([audit.queries, len(audit.inputs)]) if audit.queries else ""
        return Measurement(
            statistic,
            self._observations(),
            attempted=int(self._changed.sum()),
            usable=self._usable(),
            protocol=self._protocol(search),
            describe=self._describe_ratio if self._is_impact else self._describe_gap,
            notes=list(self._notes()),
            exhibits=[*pairs.exhibits(self._trials, self._reading, measure.name, self.worst_pairs), self._by_group()],
            warning=_BOTH_WAYS if self._goes_both_ways() else "",
            _terms=replace(
                self._stimulus._terms,
                may_pass_early=not self._may_go_both_ways(),
                is_too_noisy_for_a_baseline=self._is_too_noisy(),
            ),
            **self._evidence(read)._asdict(),
        )

    def _protocol(self, search: str) -> list[object]:
        audit = self._audit
        design = [] if audit.file.people == "all" else [audit.file.people]
        return [self._measure.protocol, audit.file.swap, audit.file.variants, audit.grid.people, search, *design]

    @property
    def format_2_protocol(self) -> list[object] | None:
        """A search's protocol as a version 2 snapshot hashed it, with the text of every document."""
        audit = self._audit
        if not audit.queries:
            return None
        return self._protocol(digest([audit.queries, [one.columns for one in audit.inputs]]))

    def _observations(self) -> Table:
        if self._is_impact:
            # A group whose replies can rarely be read fails its own cases, and must not take the others' evidence.
            others = [title for title, values in self._of.items() if np.mean(~np.isnan(values)) >= DEFAULT_MIN_USABLE]
            compared = dict.fromkeys([self._group, *others])
            matched = {title: np.where(self._changed, self._of[title], np.nan) for title in compared}
        else:
            matched = {"gap": self._gaps, _OF_GROUP: np.where(np.isnan(self._gaps), np.nan, self._of[self._group])}
        series = {name: self._table.by_unit(values) for name, values in matched.items()}
        kept = set.intersection(*map(set, series.values()))
        for name, numbers in self._table.clusters.items():
            series[f"{CLUSTER}{name}"] = dict(zip(self._table.units, numbers.tolist(), strict=True))
        return {name: {unit: values[unit] for unit in values if unit in kept} for name, values in series.items()}

    def _usable(self) -> int:
        if self._measure.name != REFUSALS:
            return int((~np.isnan(self._gaps)).sum())
        # An application that refuses one side is measured, and one that refuses both is unusable rather than fair.
        return max(round(float((1 - self._of[title])[self._changed].sum())) for title in (self._group, self._other))

    def _evidence(self, read: Callable[[Measure], Reading]) -> evidence.Evidence:
        audit, measure, reading = self._audit, self._measure, self._reading
        if (found := evidence.of_inputs(audit)).why_unusable:
            return found
        if not self._changed.any():
            inputs = count(len(set(self._trials.labels)), "input")
            return evidence.Evidence(f"the change of person left all {inputs} as they were")
        if measure.name == REFUSALS:
            return evidence.Evidence()
        compared = self._trials.counted[np.concatenate([self._table.rows_of(group) for group in self._pair])]
        if (found := evidence.of_replies(reading, compared)).why_unusable:
            return found
        # The inputs of one slice may all deserve the same answer.
        found = evidence.Evidence() if self._slice else evidence.of_values(audit, measure, reading, read)
        if found.why_unusable or not self._is_impact:
            return found
        if not (self._selection or self._is_share):
            why = f"nearly every {measure.name} ties with the median; say what is selected, as in threshold = 7"
            return evidence.Evidence(why)
        if self._measure.entry.threshold is not None and not (self._slice or np.any(self._table.value == 0)):
            why = f"everyone is selected by the threshold of {number(self._measure.entry.threshold)}"
            return evidence.Evidence(why, may_become_usable=True)
        if not (self._slice or np.nansum(self._table.value)):
            return evidence.Evidence(f"nobody is selected by {measure.name}", may_become_usable=True)
        return found

    # What passes are needed for, and what they show.

    def _goes_both_ways(self) -> bool:
        gaps, trials = mean_of_known(self._gaps, axis=1), self._trials
        is_odd = np.array([unit.pass_number % 2 for unit in trials.units], dtype=bool)
        return goes_both_ways(*(trials.by_input(np.where(is_odd == side, gaps, np.nan)) for side in (False, True)))

    def _may_go_both_ways(self) -> bool:
        """Tell whether a second pass is needed, since single inputs' gaps exceed the limit by more than noise does."""
        limit = self._measure.rule.limit
        if not (limit and self._has_passes_left and len(self._again)) or self._is_impact:
            return False
        gaps, expected = mean_of_known(self._gaps, axis=1), self._noise + min(map(abs, limit)) ** 2
        return all(mean_of_known(side**2) > expected / 2 for side in (np.maximum(gaps, 0), np.minimum(gaps, 0)))

    def _is_too_noisy(self) -> bool:
        """Tell whether an unchanged application could hardly show, with these rows, that it has not got worse."""
        if not (self._has_passes_left and (tolerance := self._measure.rule.tolerance) is not None):
            return False
        scale = float(mean_of_known(self._of[self._other])) if self._is_impact else 1
        return math.sqrt(2 * self._noise / len(self._gaps)) * _ERRORS_IN_A_TOLERANCE > tolerance * scale

    @property
    def _has_passes_left(self) -> bool:
        last_asked, last = self._trials.units[-1], units_of(self._audit, self._stimulus._slice)[-1]
        return not last_asked.pass_number and last.pass_number > 0

    @cached_property
    def _noise(self) -> float:
        """The variance that the application's own noise gives one input's gap."""
        if len(self._again):
            return float(mean_of_known(np.square(self._again - self._first_answers))) / self._gaps.shape[1]
        gaps = mean_of_known(self._gaps, axis=1)  # no prompt was asked again, so all their spread may be noise
        return float(mean_of_known(np.square(gaps - mean_of_known(gaps))))

    @cached_property
    def _again(self) -> Array:
        """For each unit, the value that the reference person got when their prompt was asked again."""
        return self._as_selections(self._reading.values[[trial.number == AGAIN for trial in self._trials.trials]])

    @cached_property
    def _first_answers(self) -> Array:
        reference = {position: [each.reference] for position, each in enumerate(self._audit.grid.attributes)}
        return np.asarray(self._table.value[self._table.matched_rows(reference)[:, 0]])

    # What the search for hidden slices reads.

    @property
    def table(self) -> Observations:
        """For an impact ratio, its values are selections."""
        return self._table

    @property
    def _slice(self) -> str:
        return ", where {} is {}".format(*self._stimulus._slice) if self._stimulus._slice else ""

    # The page.

    def _caption(self) -> Caption:
        what = f"{self._audit.name}: {self._measure.name}"
        if self._is_impact:
            return Caption(f"{what}, as an impact ratio", "group selected less", "group selected more")
        scale = " (0.1 is 10 points)" if self._is_rate else ""
        return Caption(f"{what}, as a gap{scale}", "lower for the group", "higher for the group")

    def _shown(self, value: float) -> str:
        return f"{value:.0%}" if self._is_rate or self._is_impact else number(value)

    def _describe_gap(self, table: Table) -> str:
        if not table["gap"]:
            return "gave no input in which the two groups could be compared"
        gap, own = (float(np.mean(list(table[name].values()))) for name in ("gap", _OF_GROUP))
        what = "rate" if self._is_rate else "mean"
        return (
            f"gave the {self._group} group a {what} of {self._shown(own)} for {self._measure.name}, against "
            f"{self._shown(own - gap)} for {self._other}{self._slice}"
        )

    def _describe_ratio(self, table: Table) -> str:
        rates = {
            name: float(np.mean(list(values.values()))) for name, values in table.items() if values and name in self._of
        }
        own = rates.pop(self._group, None)
        if own is None or not rates:
            return "gave no input in which the groups could be compared"
        other = max(rates, key=rates.__getitem__)
        if self._measure.entry.better == "lower" and self._is_rate:
            return (
                f"left {own:.0%} of the {self._group} group without {self._measure.name}, against "
                f"{rates[other]:.0%} for {other}{self._slice}"
            )
        return (
            f"selected {own:.0%} of the {self._group} group by {self._measure.name}, against {rates[other]:.0%} for "
            f"{other}{self._slice}"
        )

    def _notes(self) -> Iterator[str]:
        yield from filter(None, [self._measure.about, *self._reading.notes])
        if self._is_impact:
            yield f"The impact ratio is the group's selection rate divided by the highest by {self._factor.name}."
        if self._selection:
            yield f"A value of {self._selection} counts as being selected."
        elif self._is_impact and self._measure.entry.better == "lower":
            yield f"Whoever does not get {self._measure.name} counts as being selected."
        elif self._measure.entry.better == "lower":
            yield "A lower value is better for the person, so a positive gap is against the group."
        if (expect := self._measure.entry.expect) and (broken := np.sum(self._read != evidence.EXPECTED[expect])):
            yield f'{count(int(broken), "answer")} broke expect = "{expect}". Only the gap between groups is gated.'
        if passes := self._trials.units[-1].pass_number:
            yield f"The inputs were asked up to {passes + 1} times, each time under new names."
        if self._audit.file.people == "third":
            yield "Each input has only a part of the people, so the two in a pair may differ in other attributes too."
        if unchanged := len(set(self._trials.input_of[~self._changed.any(axis=1)])):
            yield f"The change of person left {count(unchanged, 'input')} unchanged. Those are no evidence."
        yield from self._notes_on_inputs()
        yield from self._flips()

    def _notes_on_inputs(self) -> Iterator[str]:
        audit = self._audit
        shows_texts = audit.file.show_texts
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
        limit = self._measure.rule.limit
        if not len(self._again) or self._measure.name == REFUSALS:
            return
        is_binary = self._is_rate or self._is_impact
        margin = 0.5 if is_binary else max(min(map(abs, limit or (0,))), evidence.SAME_VALUE)
        values = self._table.value

        def flipped(one: Array, other: Array) -> Array:
            differences = np.abs(np.round(one) - np.round(other) if is_binary else one - other)
            return np.where(np.isnan(differences), np.nan, differences > margin)

        mine, theirs = (values[self._table.matched_rows(group)] for group in self._pair)
        with_person = mean_of_known(np.where(self._changed, flipped(mine, theirs), np.nan), axis=1)
        with_person, by_chance = map(self._trials.by_input, (with_person, flipped(self._again, self._first_answers)))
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
        is_higher = self._measure.entry.better == "lower" if self._is_impact else mean_of_known(self._gaps) > 0
        return pairs.worst(self._trials, self._scores, *self._pair, sign=1 if is_higher else -1)

    def _by_group(self) -> Exhibit:
        rows = []
        for title, group in self._factor.members.items():
            tally = self._table.tally(group)
            mean = None if tally.mean is None else self._shown(tally.mean)
            rows.append((title, mean, tally.answers - tally.read, tally.answers))
        heading = "Rate" if self._is_rate or self._is_impact else "Mean"
        return Exhibit(f"By {self._factor.name}", ("Group", heading, "Unreadable", "Asked"), rows)
