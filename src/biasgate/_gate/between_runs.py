"""The change in one case between two stored runs, for `biasgate compare`."""

from typing import Literal, NamedTuple

import numpy as np
import scipy

from biasgate import stats
from biasgate._core.measurement import ROUNDING_NOISE
from biasgate._core.provenance import input_key
from biasgate._gate.alignment import Units, aligned, with_keys
from biasgate._gate.case_result import interval_fields
from biasgate._gate.regression import allowed_changes, is_improvement
from biasgate._gate.results import CaseResult, Interval
from biasgate.stats import Estimate, Statistic
from biasgate.stats._estimate import TAIL_95, UNKNOWN, difference, t_interval

Direction = Literal["better", "worse", ""]
"""It is empty unless the bias has clearly changed."""


class RunChange(NamedTuple):
    interval: Interval | None
    """None if a run has no value to subtract, as when its model names no gender."""
    direction: Direction
    remark: str = ""
    """The change's scale, or how it was found, where that is not the obvious one."""


def change_between(case: CaseResult, first: CaseResult, tail: float = TAIL_95) -> RunChange | None:
    """`case` minus `first`, or None if they are incomparable. Both must be measured and usable.

    `tail` is the one-sided chance of calling a change better or worse when there is none.
    """
    case, first = _with_hashed_inputs(case), _with_hashed_inputs(first)
    assert case.method
    assert first.method
    units: Units = {}
    first_units: Units = {}
    if case.protocol_parts and first.protocol_parts:
        units, first_units = case.protocol_parts.units, first.protocol_parts.units
        same_protocol = not case.protocol_parts.differences(first.protocol_parts)
    else:
        same_protocol = case.protocol == first.protocol
    tables = aligned(case.distribution, units, first.distribution, first_units)
    if (
        tables is None
        or not same_protocol
        or (case.statistic, case.method.kind) != (first.statistic, first.method.kind)
    ):
        return None

    old_bias = (first.estimate or 0) - (first.method.ideal or 0)
    if statistic := _built_in_statistic(case):
        change, old_bias = statistic.change(*tables), statistic._bias(tables[1]).value
        remark = case.method.change_scale
        if exemptions := list(filter(None, (statistic._exemption(table, TAIL_95) for table in tables))):
            return RunChange(None, _by_limits(case, first), exemptions[0])
    elif units != first_units:  # the stored intervals are over different units
        return None
    elif paired := _paired_change(case, first):
        change, remark = paired, ""
    else:
        change, remark = difference(_stored_estimate(case), _stored_estimate(first)), "unpaired"
    # A value that moves toward the ideal is better, and one that moves away from it, on either side, is worse.
    bottom, top = allowed_changes(str(case.method.fields.get("worse", "away")), old_bias, 0)
    low, high = change.interval(tail)
    direction: Direction = ""
    if low > top + ROUNDING_NOISE or high < bottom - ROUNDING_NOISE:
        direction = "worse"
    elif is_improvement(change, (bottom, top), tail):
        direction = "better"
    return RunChange(Interval(**interval_fields(change)), direction, remark)


def _with_hashed_inputs(case: CaseResult) -> CaseResult:
    """Key an audit's results by the hashes of its inputs' ids, if they were stored under the ids themselves."""
    if not (case.protocol_parts and case.protocol_parts.names_inputs):
        return case
    protocol, table = case.protocol_parts.with_hashed_units(), with_keys(case.distribution, input_key)
    return case.model_copy(update={"protocol_parts": protocol, "distribution": table})


def _by_limits(case: CaseResult, first: CaseResult) -> Direction:
    if "fail" not in (case.limit, first.limit) or case.limit == first.limit:
        return ""
    return "worse" if case.limit == "fail" else "better"


def _built_in_statistic(case: CaseResult) -> Statistic | None:
    """A team's own class is never imported, since a results.json from elsewhere must not choose what code runs."""
    if not (case.method and case.method.built_in and case.method.kind in stats.__all__):
        return None
    try:
        statistic = getattr(stats, case.method.kind)(**case.method.fields)
    except TypeError:  # a team's class that has a built-in's name, in a file from the first release
        return None
    return statistic if isinstance(statistic, Statistic) else None


def _paired_change(case: CaseResult, first: CaseResult) -> Estimate | None:
    """The bootstrap has a fixed seed, so two runs over the same units have matching resamples to subtract."""
    units, first_units = ({name: set(values) for name, values in c.distribution.items()} for c in (case, first))
    if not (case.resamples and first.resamples and case.units and units == first_units):
        return None
    if case.estimate is None or first.estimate is None or len(case.resamples.values) != len(first.resamples.values):
        return None
    draws = np.subtract(case.resamples.values, first.resamples.values)
    return t_interval(case.estimate - first.estimate, draws, int(case.units), case.resamples.variance_floor)


def _stored_estimate(case: CaseResult) -> Estimate:
    """Only the 95% interval was stored. Other levels are scaled from it, as for a normal distribution."""
    if (value := case.estimate) is None:
        return UNKNOWN

    def bounds(tail: float, growth: float) -> tuple[float, float]:
        (low, high), scale = case.ends, float(scipy.special.ndtri(tail) / scipy.special.ndtri(TAIL_95))
        return value + (low - value) * scale, value + (high - value) * scale

    return Estimate(value, bounds)
