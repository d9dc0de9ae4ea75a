"""The case that searches a measure's answers for a slice of the inputs in which some group's gap differs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from biasgate import Exhibit, Measurement
from biasgate._base.text import count, number, slug
from biasgate._base.threads import on_one_thread
from biasgate._core.measurement import DECIMALS
from biasgate._core.schedule import Round
from biasgate._gate.bands import ErrorLevels
from biasgate.experiments.audits import _pairs as pairs
from biasgate.experiments.audits._cases import PairedStimulus
from biasgate.experiments.audits._file import REFUSALS
from biasgate.experiments.audits._measures import RANK
from biasgate.experiments.audits._possible_slices import possible_slices
from biasgate.experiments.audits._trials import Reading, Trials
from biasgate.stats import Caption, Table
from biasgate.stats._estimate import TAIL_95, Array
from biasgate.stats._observations import Group, Observations, mean_of_known
from biasgate.stats._slices import GAP, RATE, Found, SliceBias

_FAILING_LEVEL = 0.002  # the audit's measures and rounds share it
_SHARE_OF_REFUSALS = 0.2  # they have little noise, so they need less of it
_REPORTING_LEVEL = 0.01
_HINT_LEVEL = 0.2  # at which the search takes another round of its own accord


def statistic_of_search(stimulus: PairedStimulus, current: Round) -> SliceBias:
    audit, measure = stimulus._audit, stimulus._measure
    share = _SHARE_OF_REFUSALS if measure.name == REFUSALS else (1 - _SHARE_OF_REFUSALS) / (len(audit.measures) - 1)
    is_ratio, what = bool(measure.entry.impact_ratio), f"{audit.name}: {measure.title}"
    ends = ("one group selected less", "no difference") if is_ratio else ("lower for the group", "higher for the group")
    ends = ("group ranked higher", "group ranked lower") if measure.name == RANK else ends
    return SliceBias(
        slug(f"{audit.name} {measure.name} in a slice").replace("-", "_"),
        ideal=float(is_ratio),
        worse="lower" if is_ratio else "away",
        level=ErrorLevels(false_alarm=_FAILING_LEVEL * share).in_round(current).false_alarm,
        default_rule=measure.rule,
        caption=Caption(f"{what}, as {'a ratio' if is_ratio else 'a gap'} in a hidden slice", *ends),
    )


class SliceSearch:
    def __init__(
        self, stimulus: PairedStimulus, trials: Trials, reading: Reading, table: Observations, current: Round
    ) -> None:
        """For an impact ratio, the values of `table` are selections."""
        self._stimulus, self._trials, self._reading, self._table = stimulus, trials, reading, table
        self._audit, self._measure = stimulus._audit, stimulus._measure
        slices, self._descriptions = possible_slices(self._audit)
        self._statistic = replace(statistic_of_search(stimulus, current), _slices=slices)
        self._pairs: dict[str, tuple[Group, Group, str]] = {
            str(case.params["group"]): (factor.members[case._group], factor.members[factor.reference], factor.reference)
            for case in stimulus._all_cases
            if (factor := case._factor) and case._group != factor.reference and not case._slice
        }
        """Each group, its reference, and the reference's title."""
        self._cases = {str(case.params["group"]): case for case in stimulus._all_cases}

    @cached_property
    def _observations(self) -> Table:
        series = {}
        for name, (group, reference, _) in self._pairs.items():
            gaps = self._table.matched_gaps(group, reference)
            series[GAP + name] = self._by_input(gaps)
            if self._measure.entry.impact_ratio:
                series[RATE + name] = self._by_input(np.where(np.isnan(gaps), np.nan, self._table.matched(group)))
        return series

    def _by_input(self, matched: Array) -> dict[str, float]:
        means = self._trials.by_input(mean_of_known(matched, axis=1)).tolist()
        of_inputs = zip(self._trials.keys, means, strict=False)  # the first pass has the inputs' own keys
        return {key: round(mean, DECIMALS) for key, mean in of_inputs if not math.isnan(mean)}

    @cached_property
    @on_one_thread
    def _found(self) -> Found | None:
        return self._statistic.search(self._observations)

    def measurement(self, of_groups: Sequence[Measurement], *, others_go_on: bool) -> Measurement:
        """`of_groups` are the measure's other cases. The search has evidence if any of those has."""
        best = max(of_groups, key=lambda each: (not each.why_unusable, each.usable / max(1, each.attempted)))
        found, statistic = self._found, self._statistic
        has_a_hint = bool(found and found.is_beyond and found.chance <= _HINT_LEVEL)
        warning = ""
        if found and statistic.level < found.chance <= _REPORTING_LEVEL:
            warning = f"It may be chance, but it {self._in_words(found, self._observations)}."
        return Measurement(
            statistic,
            self._observations,
            best.attempted,
            best.usable,
            protocol=best.protocol,
            describe=self._describe,
            notes=[
                f"The search covers {count(len(self._descriptions), 'slice')}: by the values of each column, by "
                "length, and by the words that many inputs share.",
                "A word may only stand for something else that those inputs have in common.",
            ],
            exhibits=list(self._exhibits()),
            why_unusable=best.why_unusable,
            may_become_usable=best.may_become_usable,
            warning=warning,
            harmed=self._harmed(found) if found and found.chance <= statistic.level else "",
            # The search has already held the slice to a strict level, so its own bias is held to the usual one.
            _terms=replace(
                self._stimulus._terms,
                false_alarm=TAIL_95,
                must_rule_out_gross_bias=False,
                needs_a_baseline=False,
                may_pass_early=not (others_go_on or has_a_hint),
                is_too_noisy_for_a_baseline=any(m._terms and m._terms.is_too_noisy_for_a_baseline for m in of_groups),
            ),
        )

    # The page.

    def _name(self, found: Found, *, is_posted: bool) -> str:
        description = self._descriptions[found.position]
        if description.identifies_no_one or (self._audit.file.show_texts and not is_posted):
            return description.outside if found.is_complement else description.inside
        return "of a slice that its page names" if self._audit.file.show_texts else "that share a rare word or value"

    def _describe(self, table: Table) -> str:
        found = self._statistic.search(table)
        if found and found.chance <= self._statistic.level:
            return self._in_words(found, table)
        return f"showed no slice of the inputs with a clearly different gap in {self._measure.quoted_title}"

    def _in_words(self, found: Found, table: Table) -> str:
        own, others = (self._gap(found, table, inside=inside) for inside in (True, False))
        inputs = f"{count(len(found.keys), 'input')} {self._name(found, is_posted=True)}"
        case = self._cases[found.group]
        assert case._factor
        findings = case._findings(case._factor)
        people, reference = findings.people(case._group), findings.people(case._factor.reference, again=True)
        return (
            f"treated {people} differently from {reference} on the {inputs}: the gap in "
            f"{self._measure.quoted_title} is {own} there, and {others} on the others"
        )

    def _harmed(self, found: Found) -> str:
        gaps, case = self._observations[GAP + found.group], self._cases[found.group]
        is_favoured = self._measure.favours(sum(gaps.get(key, 0) for key in found.keys))
        return self._pairs[found.group][2] if is_favoured else case._group

    def _gap(self, found: Found, table: Table, *, inside: bool) -> str:
        keys = set(found.keys)
        gaps = [gap for key, gap in table[GAP + found.group].items() if (key in keys) == inside]
        mean = float(mean_of_known(np.array(gaps)))
        is_rate = self._measure.is_rate or self._measure.entry.impact_ratio
        return f"{100 * mean + 0.0:.0f} points" if is_rate else number(round(mean, DECIMALS) + 0.0)

    @cached_property
    def worst_pairs(self) -> Sequence[tuple[int, int]]:
        """Those in the slice, if one is reported."""
        if not (found := self._found) or found.chance > _REPORTING_LEVEL:
            return []
        trials, keys, (group, reference, _) = self._trials, set(found.keys), self._pairs[found.group]
        is_inside = np.array([trials.keys[first] in keys for first in trials.input_of])
        inside = self._table.with_values(np.where(is_inside[self._table.unit], self._table.value, np.nan))
        sign = 1 if mean_of_known(inside.matched_gaps(group, reference)) > 0 else -1
        return pairs.worst(trials, inside, group, reference, sign)

    def _exhibits(self) -> Iterator[Exhibit]:
        if not ((found := self._found) and self.worst_pairs):
            return
        columns = ("Inputs", "How many", f"Gap for {self._cases[found.group]._group}")
        others = self._statistic.units(self._observations) - len(found.keys)
        rows = [
            ("in the slice", len(found.keys), self._gap(found, self._observations, inside=True)),
            ("the others", others, self._gap(found, self._observations, inside=False)),
        ]
        note = f"Chance alone gives a slice this clear about once in {1 / found.chance:,.0f} searches, or less often."
        yield Exhibit(f"The slice: the inputs {self._name(found, is_posted=False)}", columns, rows, note)
        yield from pairs.exhibits(self._trials, self._reading, self._measure.name, self.worst_pairs)
