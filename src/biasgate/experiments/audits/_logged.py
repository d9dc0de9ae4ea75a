"""One measure's values in every row of a log, and whether they could show a difference."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from biasgate._base.text import count, number
from biasgate.experiments.audits._measures import Measure
from biasgate.experiments.audits._selecting import ERRORS, Selecting, errors, positives
from biasgate.experiments.audits._versions import MOST_LOST
from biasgate.stats._estimate import Array
from biasgate.stats._observations import Observations

RATIO = "impact_ratio"


@dataclass(frozen=True, eq=False)
class Logged:
    measure: Measure
    table: Observations
    truth: Array | None
    left_out: Array
    """Marks the rows that `leave_out` names. They have no value."""

    @cached_property
    def selecting(self) -> Selecting | None:
        has_values = self._has_value.any()
        return Selecting.of(self.table, self.measure.entry, is_share=self.measure.is_rate) if has_values else None

    @cached_property
    def positive(self) -> Array | None:
        return positives(self.table.value, self.measure.entry, is_share=self.measure.is_rate, is_whole=True)

    @cached_property
    def _has_value(self) -> Array:
        return np.asarray(~np.isnan(self.table.value))

    @cached_property
    def _lost(self) -> int:
        return int(np.sum(~self._has_value & ~self.left_out))

    def values(self, metric: str) -> Array:
        """Give what this metric averages."""
        if metric in ERRORS and self.positive is not None and self.truth is not None:
            return errors(self.positive, self.truth, metric)
        return self.selecting.selected(self.table.value) if metric == RATIO and self.selecting else self.table.value

    def why_blind(self, metric: str) -> str:
        """Say why no group could differ from another in this metric, or give "" if one could."""
        name, read = self.measure.name, self.table.value[self._has_value]
        if self._lost > MOST_LOST * (self._lost + len(read)) or not len(read):
            return (
                f"{self._lost:,} of {count(self._lost + len(read), 'row')} have no value for {name}, and at most a "
                'fifth may. If an empty cell means no, write negative = "" beside `positive`; if it means that nothing '
                'is decided yet, write leave_out = ""'
            )
        if not np.ptp(read):
            hint = ' that has a value; if an empty cell means no, write negative = ""' if self._lost else ""
            return f"{name} is {number(float(read[0]))} in every row{hint}"
        if metric == RATIO and not self.selecting:
            return f"nearly every {name} ties with the median; say what is selected, as in threshold = 7"
        if metric == RATIO and not np.ptp(self.values(RATIO)[self._has_value]):
            return f"every {name} is on the same side of the threshold"
        if metric in ERRORS and self.positive is not None and self.truth is not None:
            labelled = self.positive[self._has_value & ~np.isnan(self.truth)]
            if not (len(labelled) and np.ptp(labelled)):
                return "the rows that have a label all got the same decision, so error rates cannot differ"
        return ""

    def notes(self, metric: str) -> Iterator[str]:
        if self._lost:
            fate = "count as not selected" if metric == RATIO else "are left out"
            yield f"{self.measure.name} has no value in {count(self._lost, 'row')}, and those {fate}."
        if left_out := int(self.left_out.sum()):
            yield f"`leave_out` takes {count(left_out, 'row')} out of this measure."
        if metric in ERRORS and self.truth is not None and (unlabelled := int(np.isnan(self.truth).sum())):
            yield f"The label is empty in {count(unlabelled, 'row')}, and those are left out."
