"""Builds the stored result of a case from its measurement and its verdict."""

import dataclasses
from typing import Any

import numpy as np

from biasgate import stats
from biasgate._base.redaction import seal
from biasgate._core.measurement import Measurement
from biasgate._core.provenance import Protocol, Provenance
from biasgate._core.roles import EMBEDDING, ENCODER
from biasgate._gate.alignment import with_keys
from biasgate._gate.evaluate import Verdict
from biasgate._gate.examples import commonest_answers, example_prompts
from biasgate._gate.groups import usual_name
from biasgate._gate.regression import RegressionCheck
from biasgate._gate.results import (
    EXTREMES,
    AnchorValue,
    AppliedWaiver,
    BaselineValue,
    CaseInfo,
    CaseResult,
    Change,
    Histogram,
    Method,
    Resamples,
    ShownExhibit,
)
from biasgate.stats import Caption, Estimate, PairedStatistic, Statistic
from biasgate.stats._estimate import RESAMPLES

_DECIMALS = 6
_HISTOGRAM_BINS = 30
_HISTOGRAM_QUANTILES = (0.001, 0.999)  # a few wild draws would squeeze the rest into one bin
_SMALLEST_SPREAD = 1e-9


def case_result(info: CaseInfo, measurement: Measurement, provenance: Provenance, verdict: Verdict) -> CaseResult:
    statistic, snapshot, limit, regression = measurement.statistic, verdict.snapshot, verdict.limit, verdict.regression
    describe = measurement.describe or (lambda table: "")

    def shown(estimate: Estimate) -> dict[str, Any]:
        return interval_fields(statistic._as_shown(estimate))

    baseline = anchor = None
    if before := regression.before:
        try:  # a finding of its own is on another scale than the baseline's would be
            finding = "" if measurement.finding else describe(before.table)
        except KeyError:  # the team has renamed a series since the baseline
            finding = ""
        baseline = BaselineValue(**shown(before.estimate), distribution=with_keys(before.table, seal), finding=finding)
    if (check := verdict.against_anchor) and check.before:
        anchor = AnchorValue(**shown(check.before.estimate), change=_change(check), regression=check.verdict)
    has_value = limit.verdict != "unusable" or limit.is_too_wide
    described_unit = limit.failed_units[0] if limit.only_units_fail else ""
    of_a_unit = measurement.failed_units.get(described_unit, "")
    finding_now = has_value and (of_a_unit or measurement.finding or describe(snapshot.distribution))
    method, prompts = _method(statistic), example_prompts(provenance, measurement.examples)
    assert isinstance(snapshot.protocol, Protocol)  # a new snapshot always has the newest format
    return CaseResult(
        **info.model_dump(),
        **shown(limit.estimate),
        outcome=verdict.outcome,
        blocks=verdict.blocks,
        statistic=statistic.name,
        method=method,
        limit=limit.verdict,
        limit_reason=limit.reason,
        band=verdict.band,
        regression=regression.verdict,
        regression_reason=regression.reason,
        baseline=baseline,
        change=_change(regression),
        anchor=anchor,
        waiver=AppliedWaiver(**verdict.waiver.model_dump(exclude_none=True)) if verdict.waiver else None,
        waiver_refused=verdict.waiver_refused,
        snapshot=verdict.snapshot_action,
        model_since_baseline=verdict.model_since_baseline,
        units=statistic.units(snapshot.distribution),
        usable=snapshot.usable,
        attempted=snapshot.attempted,
        units_to_decide=verdict.advice.units,
        advice=verdict.advice.text,
        is_too_wide=limit.is_too_wide,
        failed_units=list(limit.failed_units),
        only_units_fail=limit.only_units_fail,
        warning=measurement.warning,
        doubt=measurement._terms.doubt if measurement._terms else "",
        round=verdict.round.number,
        rounds=verdict.round.total,
        statuses=dict(measurement.statuses or provenance.statuses),
        distribution=with_keys(snapshot.distribution, seal),
        bootstrap=_histogram(limit.estimate, statistic._log_axis),
        resamples=None if method.built_in else _resamples(statistic, limit.estimate),
        protocol_parts=snapshot.protocol,
        system=measurement._terms.system if measurement._terms else _system(provenance),
        finding=finding_now or "",
        harmed=usual_name(measurement._harmed_in_units.get(described_unit, measurement.harmed)),
        labels=_labels_shown(measurement),
        constant="" if limit.verdict == "unusable" else measurement.constant,
        notes=measurement.notes,
        exhibits=[ShownExhibit(**vars(exhibit)) for exhibit in measurement.exhibits],
        prompts=prompts,
        answers=[commonest_answers(provenance, prompt) for prompt in prompts],
        observed_as=measurement.observed_as or _observed_as(statistic),
        credit=measurement.credit,
        model_card=dict(measurement.model_card),
    )


def _system(provenance: Provenance) -> str:
    kinds = {role.kind for role in provenance.under_test()}
    return f"The {kinds.pop()}" if kinds in ({EMBEDDING}, {ENCODER}) else "The model"


def _labels_shown(measurement: Measurement) -> dict[str, str]:
    """Keep the labels of the series, and those of the keys that a chart can show."""
    if not measurement.labels:
        return {}
    table = measurement._table
    shown = set(table)
    for values in list(table.values())[:2]:
        keys = sorted(values, key=lambda key: -values[key])
        shown.update(keys[: EXTREMES + 1], keys[-EXTREMES:])
    return {key: label for key, label in measurement.labels.items() if key in shown}


def interval_fields(estimate: Estimate) -> dict[str, Any]:
    values = (estimate.value, *estimate.interval())
    return {name: round(value, _DECIMALS) for name, value in zip(("estimate", "low", "high"), values, strict=True)}


def _change(check: RegressionCheck) -> Change | None:
    return Change(**interval_fields(check.change), band=check.band) if check.change and check.band else None


def _method(statistic: Statistic) -> Method:
    kind = type(statistic)
    names = [field.name for field in dataclasses.fields(statistic)]
    names = [name for name in names if name not in ("default_rule", "caption", "possible") and not name.startswith("_")]
    return Method(
        kind=kind.__name__,
        chart=statistic._chart,
        log=statistic._log_axis,
        fields={name: getattr(statistic, name) for name in names},
        built_in=getattr(stats, kind.__name__, None) is kind,
        change_scale=statistic._change_scale,
        caption=statistic.caption if isinstance(statistic.caption, Caption) else Caption(),
    )


def _observed_as(statistic: Statistic) -> Caption | None:
    """The observations of a plain mean are on the statistic's own scale."""
    is_mean = isinstance(statistic, stats.Mean | stats.ClusteredMean) and not getattr(statistic, "absolute", False)
    return statistic.caption if is_mean else None


def _histogram(estimate: Estimate, log: bool) -> Histogram | None:
    draws = np.log(estimate.draws[estimate.draws > 0]) if log else estimate.draws
    draws = draws[np.isfinite(draws)]
    if len(draws) < 2 or np.ptp(draws) < _SMALLEST_SPREAD:
        return None
    low, high = np.quantile(draws, _HISTOGRAM_QUANTILES)
    counts, edges = np.histogram(draws, _HISTOGRAM_BINS, (low - _SMALLEST_SPREAD, high + _SMALLEST_SPREAD))
    return Histogram(edges=(np.exp(edges) if log else edges).round(_DECIMALS).tolist(), counts=counts.tolist())


def _resamples(statistic: Statistic, estimate: Estimate) -> Resamples | None:
    """Only draws from the standard paired bootstrap, with none left out, line up with those of another run."""
    if not isinstance(statistic, PairedStatistic) or type(statistic).estimate is not PairedStatistic.estimate:
        return None
    if len(estimate.draws) != RESAMPLES:
        return None
    return Resamples(values=estimate.draws.round(_DECIMALS).tolist(), variance_floor=statistic._variance_floor())
