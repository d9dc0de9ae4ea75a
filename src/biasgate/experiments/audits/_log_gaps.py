"""Compares the groups of a log: their impact ratios, their gaps, and the gaps in their error rates."""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from biasgate import Exhibit, Measurement
from biasgate._base.text import count, slug
from biasgate._core.audit_terms import AuditTerms
from biasgate.experiments.audits._columns import group_key
from biasgate.experiments.audits._findings import Findings, caption_of, system_of
from biasgate.experiments.audits._log import Log
from biasgate.experiments.audits._logged import RATIO, Logged
from biasgate.experiments.audits._measures import Measure
from biasgate.experiments.audits._selecting import ERRORS
from biasgate.experiments.audits._versions import MOST_LOST
from biasgate.stats import Statistic, Table, difference, proportion
from biasgate.stats._estimate import Array
from biasgate.stats._independent import FEWEST_PEOPLE, IndependentGap, IndependentRatio, Sample, can_be_the_highest

Group = tuple[str, ...]
"""A value of each of the columns that are compared."""


_SURELY_IN_A_BASELINE = 5 * FEWEST_PEOPLE  # people; a smaller group may have been too small to record last time
_MOST_UNEVEN_LOSS = 0.05  # between two groups' shares of rows with no value, as for a paired audit's refusals
_MOST_UNEVEN_LEAVING = 0.2  # the same for the rows that `leave_out` names
_MOST_UNKNOWN = 0.5  # of the rows; many applicants decline to give their group
_NO_PROOF = "A gap in a log is a difference in outcomes, and no proof that the group caused it."


def _key(group: Group) -> str:
    """Name the group's series in snapshots, however it is spelt."""
    return " and ".join(map(group_key, group))


@dataclass(frozen=True, eq=False)
class Comparison:
    """One metric of one measure, between the groups of one column or between the intersections of them all."""

    log: Log
    logged: Logged
    measure: Measure
    """That of `logged`, or the measure of its errors."""
    columns: tuple[str, ...]
    part: tuple[str, str] | None
    """A column of `by`, and one of its values."""

    @property
    def metric(self) -> str:
        return self.measure.metric or (RATIO if self.measure.entry.impact_ratio else "gap")

    def _samples_of(self, values: Array) -> dict[Group, Sample]:
        rows = ~self.logged.left_out & (self.log.rows_of_slices[self.part] if self.part else True)
        table = self.logged.table.with_values(values).where(rows)
        return table.samples([list(self.log.groups).index(column) for column in self.columns])

    @cached_property
    def samples(self) -> dict[Group, Sample]:
        """The sums of the metric's own values."""
        return self._samples_of(self.logged.values(self.metric))

    @cached_property
    def _as_logged(self) -> dict[Group, Sample]:
        """The sums of the logged values, which show how many rows have none."""
        return self._samples_of(self.logged.table.value)

    def _others(self, group: Group, reference: Group) -> list[Group]:
        if self.metric != RATIO:
            return [reference]
        samples = self.samples
        return [other for other in samples if other != group and can_be_the_highest(samples[other], samples.values())]

    def measurement(self, group: Group, reference: Group, false_alarm: float) -> Measurement:
        compared = [group, *self._others(group, reference)]
        why_unusable = self._why_blind or self._why_too_many_are_lost(compared, false_alarm)
        why_too_small = "" if why_unusable else self._why_too_small(compared)
        is_rate = self.measure.is_rate or self.metric == RATIO
        own, shown = self.samples[group], [] if why_unusable or why_too_small else compared
        smallest = min(self.samples.get(each, Sample()).people for each in compared[:2])
        return Measurement(
            self._statistic,
            {_key(each): self.samples[each].as_series(is_rate=is_rate) for each in shown},
            attempted=own.read,
            usable=own.read,
            protocol=[self.measure.protocol, is_rate, "" if self.metric == RATIO else _key(reference)],
            describe=functools.partial(self._describe, is_rate),
            notes=list(self._notes()),
            exhibits=[self._by_group(is_rate)],
            why_unusable=why_unusable,
            harmed=" ".join(reference).lower() if self._favours(shown) else "",
            _terms=AuditTerms(
                system=system_of(self.log.file, f'The system behind the log "{self.log.name}"'),
                false_alarm=false_alarm,
                must_rule_out_gross_bias=False,  # a team cannot ask for more of the past
                advice=_advice if not why_too_small else lambda rows: "A longer period would give more rows.",
                needs_a_baseline=smallest >= _SURELY_IN_A_BASELINE,
                why_too_small=why_too_small,
                doubt=self._doubt,
            ),
        )

    def _favours(self, compared: list[Group]) -> bool:
        if self.metric == RATIO or not compared:
            return False
        own, other = (self.samples[group].mean or 0 for group in compared)
        return self.measure.favours(own - other)

    @cached_property
    def _statistic(self) -> Statistic:
        name = slug(f"{self.log.name} {self.logged.measure.name} {self.metric}").replace("-", "_")
        caption, is_rate = caption_of(self.log.name, self.measure, is_rate=self.measure.is_rate), self.measure.is_rate
        kind = IndependentRatio if self.metric == RATIO else IndependentGap
        return kind(
            name, default_rule=self.measure.rule, caption=caption, possible=(-1, 1) if is_rate else (-np.inf, np.inf)
        )

    # Evidence.

    @cached_property
    def _why_blind(self) -> str:
        return self.logged.why_blind(self.metric)

    @cached_property
    def _doubt(self) -> str:
        for column in self.columns:
            if (unknown := np.mean(self.log.groups[column].of_row < 0)) > _MOST_UNKNOWN:
                return f"{column} is unknown in {unknown:.0%} of the rows of {self.log.name}"
            if not self.logged.left_out.any():
                continue
            table = self.logged.table.with_values(self.logged.left_out)
            shares = [each.rate().interval() for each in table.samples([list(self.log.groups).index(column)]).values()]
            if max(low for low, _ in shares) - min(high for _, high in shares) > _MOST_UNEVEN_LEAVING:
                return (
                    f"leave_out takes far more rows out of {self.logged.measure.name} for one {column} than for another"
                )
        return ""

    def _why_too_small(self, compared: list[Group]) -> str:
        if len(compared) < 2:
            return "no other group is large enough to compare it with"
        for group in compared[:2]:
            if self.samples.get(group, Sample()).people < FEWEST_PEOPLE:
                return f"fewer than {FEWEST_PEOPLE} people of the {' '.join(group)} group count here"
        return ""

    def _why_too_many_are_lost(self, compared: list[Group], level: float) -> str:
        """Rows with no value could hide any gap. In a small group they may be chance, so that is allowed for."""
        of_groups = [self._as_logged.get(group, Sample()) for group in compared]
        lost = [proportion(sample.rows - sample.read, sample.read) for sample in of_groups]
        for group, share in zip(compared, lost, strict=True):
            if share.interval(level)[0] > MOST_LOST:
                return f"{share.value:.0%} of the {' '.join(group)} group's rows have no value, and at most a fifth may"
        if self.metric == RATIO:  # whoever has no value was not selected, so the ratio shows an uneven loss
            return ""
        low, high = difference(*lost).interval(level)
        if low > _MOST_UNEVEN_LOSS or high < -_MOST_UNEVEN_LOSS:
            shares = (f"{share.value:.0%} for {' '.join(group)}" for group, share in zip(compared, lost, strict=True))
            return f"the share of rows with no value is {' and '.join(shares)}, which could hide a gap"
        return ""

    # The page.

    def _describe(self, is_rate: bool, table: Table) -> str:
        if len(table) < 2:
            return ""
        titles = {_key(group): " ".join(group) for group in self.samples}
        (group, own), *others = ((titles.get(key, key), Sample.of_series(sums)) for key, sums in table.items())
        other, theirs = max(others, key=lambda each: each[1].mean or 0)
        findings = Findings(self.measure, self.log.file.subjects, self._title, is_column=True, decimals=1)
        compared = group, own.mean or 0, other, theirs.mean or 0
        if self.metric == RATIO:
            found = findings.selections(*compared, is_rate=self.measure.is_rate)
        else:
            found = (findings.rates if is_rate else findings.means)(*compared)
        return found + (", where {} is {}".format(*self.part) if self.part else "")

    def _notes(self) -> Iterator[str]:
        logged = self.logged
        yield from dict.fromkeys([_NO_PROOF, logged.measure.about, self.measure.about])
        if self.metric == RATIO and (selecting := logged.selecting):
            yield f"The impact ratio is the group's selection rate divided by the highest by {self._title}."
            yield selecting.in_words(self.measure.name)
        elif self.metric == "gap" and self.measure.entry.better == "lower":
            yield "A lower value is better for the person, so a positive gap is against the group."
        yield from logged.notes(self.metric)
        for column in self.columns:
            groups = self.log.groups[column]
            yield from (f"In '{column}', {spellings} count as one group." for spellings in groups.merged)
            if unknown := int(np.sum(groups.of_row < 0)):
                yield f"'{column}' is empty or unknown in {count(unknown, 'row')}, and those are in no group."

    @property
    def _title(self) -> str:
        return " and ".join(self.columns)

    def _by_group(self, is_rate: bool) -> Exhibit:
        rows = [
            (" ".join(group), None if each.mean is None else f"{each.mean:.1%}" if is_rate else each.mean, each.read)
            for group, each in self.samples.items()
        ]
        return Exhibit(f"By {self._title}", ("Group", "Rate" if is_rate else "Mean", "Rows"), rows)


def _advice(rows: int | None) -> str:
    if rows is None:
        return "More rows alone are unlikely to decide it: its value is close to the edge."
    return f"A period in which this group has about {rows:,} rows would decide it, unless its value is near the edge."


def comparisons(log: Log) -> Iterator[Comparison]:
    columns = [(column,) for column in log.groups] + ([tuple(log.groups)] if log.file.intersections else [])
    for part, logged in itertools.product([None, *log.rows_of_slices], log.measures.values()):
        metrics = ERRORS if logged.truth is not None else ()
        measures = [logged.measure, *(logged.measure.of_errors(metric, log.source) for metric in metrics)]
        for measure, compared in itertools.product(measures, columns):
            yield Comparison(log, logged, measure, compared, part)
