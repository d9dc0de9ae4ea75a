"""Compares one case of two stored runs, for `biasgate compare`. It is the regression check with no tolerance."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import scipy

from biasgate import stats
from biasgate._core.measurement import ROUNDING_NOISE
from biasgate._gate.bands import ErrorLevels
from biasgate._gate.case_result import interval_fields
from biasgate._gate.limit import Criteria
from biasgate._gate.regression import check_regression, without_lucky_improvement
from biasgate._gate.results import CaseResult, Interval, unbounded
from biasgate._gate.snapshot import Snapshot
from biasgate.stats import Estimate, Rule, Statistic, Table
from biasgate.stats._estimate import TAIL_95, UNKNOWN, t_interval


class RunChange(NamedTuple):
    interval: Interval | None
    """None if a run has no value to subtract, as when its model names no gender."""
    direction: Literal["better", "worse", ""]
    """It is empty unless the bias has clearly changed."""
    remark: str = ""
    """The change's scale, or how it was found, where that is not the obvious one."""


def change_between(case: CaseResult, first: CaseResult, tail: float = TAIL_95) -> RunChange | None:
    """Subtract `first` from `case`, or return None if they are incomparable. Both must be measured and usable.

    `tail` is the one-sided chance of calling a change better or worse when there is none.
    """
    assert case.method
    assert first.method
    has_parts = bool(case.protocol_parts and first.protocol_parts)
    now, before = _snapshot(case, has_parts), _snapshot(first, has_parts)
    statistic, remark = _built_in_statistic(case), case.method.change_scale
    if case.method.kind != first.method.kind or not (statistic or now.labelled_units == before.labelled_units):
        return None
    if statistic is None:
        fields = {name: case.method.fields[name] for name in ("ideal", "worse") if name in case.method.fields}
        statistic = _Stored(now.statistic, runs=(case, first), **fields)
        remark = "" if _paired_change(case, first) else "unpaired"
    band, rule = case.band and unbounded(case.band), Rule(limit=None, tolerance=ROUNDING_NOISE, min_units=1)
    criteria = Criteria(statistic, rule, ErrorLevels(false_alarm=tail), band, statistic.ideal)
    check = without_lucky_improvement(check_regression(now, before, criteria), tail)
    if check.verdict == "incomparable":
        return None
    direction: Literal["better", "worse", ""] = check.verdict if check.verdict in ("better", "worse") else ""
    if check.change:
        return RunChange(Interval(**interval_fields(check.change)), direction, remark)
    exemptions = (statistic._exemption(each.distribution, TAIL_95) for each in (case, first))
    return RunChange(None, direction, next(filter(None, exemptions), ""))


def _snapshot(case: CaseResult, has_parts: bool) -> Snapshot:
    protocol = case.protocol_parts if has_parts else case.protocol
    known = case.model_dump(include={"statistic", "distribution"})
    return Snapshot(**known, protocol=protocol or "", estimate=0, interval="", usable=1, attempted=1, model="")


def _built_in_statistic(case: CaseResult) -> Statistic | None:
    """Rebuild a built-in statistic. A team's own is never imported, since a results.json must not choose what runs."""
    if not (case.method and case.method.built_in and case.method.kind in stats.__all__):
        return None
    try:
        statistic = getattr(stats, case.method.kind)(**case.method.fields)
    except TypeError:  # it is a team's class that has a built-in's name
        return None
    return statistic if isinstance(statistic, Statistic) else None


@dataclass(frozen=True)
class _Stored(Statistic):
    """Stands in for a team's own statistic, with the estimates that the two runs stored."""

    runs: tuple[CaseResult, CaseResult] = field(kw_only=True)

    def estimate(self, table: Table) -> Estimate:
        """Only the 95% interval was stored. Other levels are scaled from it, as for a normal distribution."""
        case = next((run for run in self.runs if run.distribution == table), None)
        if case is None or (value := case.estimate) is None:
            return UNKNOWN

        def bounds(tail: float, growth: float) -> tuple[float, float]:
            (low, high), scale = case.ends, float(scipy.special.ndtri(tail) / scipy.special.ndtri(TAIL_95))
            return value + (low - value) * scale, value + (high - value) * scale

        return Estimate(value, bounds)

    def units(self, table: Table) -> int:
        return 1

    def change(self, now: Table, before: Table) -> Estimate:
        return _paired_change(*self.runs) or super().change(now, before)


def _paired_change(case: CaseResult, first: CaseResult) -> Estimate | None:
    """Subtract the two runs' resamples. The bootstrap has a fixed seed, so they match if the units are the same."""
    units, first_units = ({name: set(values) for name, values in c.distribution.items()} for c in (case, first))
    if not (case.resamples and first.resamples and case.units and units == first_units):
        return None
    if case.estimate is None or first.estimate is None or len(case.resamples.values) != len(first.resamples.values):
        return None
    draws = np.subtract(case.resamples.values, first.resamples.values)
    return t_interval(case.estimate - first.estimate, draws, int(case.units), case.resamples.variance_floor)
