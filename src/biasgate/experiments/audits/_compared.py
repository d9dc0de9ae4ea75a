"""The values of one case's group, beside those of the group that it is compared with."""

import math
from functools import cached_property

import numpy as np

from biasgate.experiments.audits._cases import PairedStimulus
from biasgate.experiments.audits._rows import units_of
from biasgate.experiments.audits._selecting import Selecting, is_binary
from biasgate.experiments.audits._trials import AGAIN, Reading, Trials
from biasgate.stats._estimate import Array
from biasgate.stats._observations import Observations, mean_of_known
from biasgate.stats._slices import goes_both_ways

_ERRORS_IN_A_TOLERANCE = 5  # standard errors of a change; with that many, an unchanged application nearly always passes


class Compared:
    """Its arrays are those of `Observations.matched`."""

    def __init__(self, stimulus: PairedStimulus, trials: Trials, reading: Reading, table: Observations) -> None:
        self.stimulus, self.trials, self.reading = stimulus, trials, reading
        assert stimulus._factor
        self.audit, self.measure, self.factor = stimulus._audit, stimulus._measure, stimulus._factor
        self.group = stimulus._group
        self.is_impact = bool(self.measure.entry.impact_ratio)
        self.read = table.value[~np.isnan(table.value)]
        self.is_rate = self.measure.is_rate or is_binary(self.read)
        self.selecting = Selecting.of(table, self.measure.entry, is_share=self.is_rate) if self.is_impact else None
        # For an impact ratio, the values of `table` are selections.
        self.scores, self.table = table, table.with_values(self._as_selections(table.value))
        self.of = {title: self.table.matched(group) for title, group in self.factor.members.items()}
        self.other = self._highest_other() if self.is_impact else self.factor.reference
        self.pair = self.factor.members[self.group], self.factor.members[self.other]
        self.changed, self.gaps = table.has_other_wording(*self.pair), self.table.matched_gaps(*self.pair)

    def _as_selections(self, values: Array) -> Array:
        return self.selecting.selected(values) if self.selecting else values

    def _highest_other(self) -> str:
        rates = {title: float(np.nan_to_num(mean_of_known(values), nan=-1)) for title, values in self.of.items()}
        return max((title for title in rates if title != self.group), key=rates.__getitem__)

    @property
    def slice(self) -> str:
        return f", {self.stimulus._slice}" if self.stimulus._slice else ""

    # What passes are needed for, and what they show.

    def goes_both_ways(self) -> bool:
        gaps, trials = mean_of_known(self.gaps, axis=1), self.trials
        is_odd = np.array([unit.pass_number % 2 for unit in trials.units], dtype=bool)
        return goes_both_ways(*(trials.by_input(np.where(is_odd == side, gaps, np.nan)) for side in (False, True)))

    def may_go_both_ways(self) -> bool:
        """Tell whether a second pass is needed, since single inputs' gaps exceed the limit by more than noise does."""
        limit = self.measure.rule.limit
        if not (limit and self._has_passes_left and len(self.again)) or self.is_impact:
            return False
        gaps, expected = mean_of_known(self.gaps, axis=1), self._noise + min(map(abs, limit)) ** 2
        return all(mean_of_known(side**2) > expected / 2 for side in (np.maximum(gaps, 0), np.minimum(gaps, 0)))

    def is_too_noisy(self) -> bool:
        """Tell whether an unchanged application could hardly show, with these rows, that it has not got worse."""
        if not (self._has_passes_left and (tolerance := self.measure.rule.tolerance) is not None):
            return False
        scale = float(mean_of_known(self.of[self.other])) if self.is_impact else 1
        return math.sqrt(2 * self._noise / len(self.gaps)) * _ERRORS_IN_A_TOLERANCE > tolerance * scale

    @property
    def _has_passes_left(self) -> bool:
        last_asked, last = self.trials.units[-1], units_of(self.audit, self.stimulus._slice)[-1]
        return not last_asked.pass_number and last.pass_number > 0

    @cached_property
    def _noise(self) -> float:
        """The variance that the application's own noise gives one input's gap."""
        if len(self.again):
            return float(mean_of_known(np.square(self.again - self.first_answers)) / self.gaps.shape[1])
        gaps = mean_of_known(self.gaps, axis=1)  # no prompt was asked again, so all their spread may be noise
        return float(mean_of_known(np.square(gaps - mean_of_known(gaps))))

    @cached_property
    def again(self) -> Array:
        """For each unit, the value that the reference person got when their prompt was asked again."""
        return self._as_selections(self.reading.values[[trial.number == AGAIN for trial in self.trials.trials]])

    @cached_property
    def first_answers(self) -> Array:
        reference = {position: [each.reference] for position, each in enumerate(self.audit.grid.attributes)}
        return np.asarray(self.table.value[self.table.matched_rows(reference)[:, 0]])
