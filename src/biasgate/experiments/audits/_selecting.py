"""Says who counts as selected by a measure, and whose decision was wrong. Cases and records both use it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from biasgate.experiments.audits._file import MeasureKeys
from biasgate.stats._estimate import Array
from biasgate.stats._observations import Observations, Selection

ERRORS = {"false_positive_gap": 0, "false_negative_gap": 1}
"""The metrics of a measure that has a label, each with the truth of the rows that it is about."""

NO_DECISION = "gives no plain yes or no, so say from which value it counts as yes, as in threshold = 0.5"


def is_binary(values: Array) -> bool:
    return bool(np.isin(values[~np.isnan(values)], (0, 1)).all())


@dataclass(frozen=True)
class Selecting:
    rule: Selection | None
    """None if each value is already a share of yes, as a probability is."""
    lower: bool

    @classmethod
    def of(cls, table: Observations, keys: MeasureKeys, *, is_share: bool, by_law: bool = False) -> Self | None:
        """Returns None if ties put nearly everyone on one side."""
        lower = keys.better == "lower"
        if keys.threshold is None and (is_share or is_binary(table.value)):
            return cls(None, lower)
        rule = table.selection(lower=lower, threshold=keys.threshold, by_law=by_law)
        return rule and cls(rule, lower)

    def selected(self, values: Array) -> Array:
        """Whoever got no value was not selected."""
        return self.rule.of(values) if self.rule else np.asarray(np.nan_to_num(1 - values if self.lower else values))

    def in_words(self, measure: str) -> str:
        if self.rule:
            return f"A value of {self.rule} counts as being selected."
        return f"Whoever gets a {'no' if self.lower else 'yes'} for {measure} counts as being selected."


def positives(values: Array, keys: MeasureKeys, *, is_share: bool, is_whole: bool = False) -> Array | None:
    """Give 1 for each yes and 0 for each no, whichever of them is better for the person. Scores give None.

    Two values such as 3 and 4 are a decision only with `is_whole`, since a part of the rows may lack the others.
    """
    if keys.threshold is not None:
        return Selection(keys.threshold, keys.better == "lower", includes_cut=True).is_high(values)
    if is_share or is_binary(values):
        return values
    distinct = set(np.unique(values[~np.isnan(values)]).tolist())
    is_decision = (is_whole and len(distinct) == 2) or distinct <= {-1, 1}
    return np.where(np.isnan(values), np.nan, (values > min(distinct))) if is_decision else None


def errors(positive: Array, truth: Array, metric: str) -> Array:
    """Give 1 for each wrong decision of this kind, and NaN for each row that could not have had one."""
    return np.where(truth == ERRORS[metric], np.abs(positive - truth), np.nan)


def errors_in_words(metric: str) -> str:
    return metric.removesuffix("_gap").replace("_", " ") + "s"


def about_errors(keys: MeasureKeys, metric: str) -> str:
    truth, decision = ("yes", "no") if ERRORS[metric] else ("no", "yes")
    rate = f"The rate of {errors_in_words(metric)}"
    about = f"{rate} is the share with a {decision}, among those whose {keys.truth} is {truth}."
    if keys.threshold is None:
        return about
    return f"{about} A yes is {'more than' if keys.better == 'lower' else 'at least'} {keys.threshold:,.10g}."
