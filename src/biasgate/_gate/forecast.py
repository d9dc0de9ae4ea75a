"""Foresees whether a case will need another round. In a plan, only the size of its measurement is real."""

from collections.abc import Collection

from biasgate._base.text import count
from biasgate._core.measurement import Measurement
from biasgate._core.schedule import Round
from biasgate._gate.bands import ErrorLevels, against_band
from biasgate._gate.limit import Criteria, check_limit
from biasgate._gate.regression import check_regression
from biasgate._gate.snapshot import Snapshot
from biasgate.stats import Rule

_MARGIN = 0.75
"""New answers stray from the old ones, so a round counts as enough only if this share of its answers would be."""
_ROWS_THAT_DECIDE = 400  # in simulation, nearly every audit of a noisy application needs as many
_MARGIN_WITHOUT_BASELINE = 0.5
"""The same for a fair model, whose answers stray further from the ideal ones."""


def sample_that_cannot_pass(measurement: Measurement, rule: Rule, levels: ErrorLevels) -> str:
    """Describes the sample if even an ideal model cannot pass the limit with it, and is otherwise empty."""
    statistic = measurement.statistic
    best = statistic._best_case(measurement._table, measurement.attempted)
    if rule.limit is None or best is None or against_band(best, rule.limit, levels) == "pass":
        return ""
    size = measurement.attempted if statistic.unit == "answer" else statistic.units(measurement._table)
    return f"{statistic.name} with {count(size, statistic.unit)}"


def likely_decides(measurement: Measurement, rule: Rule, levels: ErrorLevels, baseline: Snapshot | None) -> bool:
    """Whether this size would decide the case for a model like the baseline's, or for a fair one if there is none."""
    statistic, criteria = measurement.statistic, Criteria.of(measurement, rule, levels)
    if baseline is None or baseline.statistic != statistic.name or not baseline.attempted:
        best = statistic._best_case(measurement._table, measurement.attempted)
        growth = _MARGIN_WITHOUT_BASELINE if statistic.unit == "answer" else 1.0
        return best is None or rule.limit is None or against_band(best, rule.limit, levels, growth=growth) == "pass"
    regression = check_regression(baseline, baseline, criteria)
    if regression.before is None:
        return False  # an unusable case goes on to the size of a baseline, at the least
    # More people in each scenario narrow an interval by an unknown amount, so only more answers are counted as growth.
    growth = _MARGIN * measurement.attempted / baseline.attempted if statistic.unit == "answer" else 1.0
    limit = check_limit(baseline, criteria)
    verdicts = []
    if criteria.band and not limit.exempt:
        verdicts.append(against_band(limit.estimate, criteria.band, levels, criteria.no_bias, growth))
    if regression.change and regression.band:
        # Only this run's side of the change grows, which is as if both sides had the harmonic mean of their sizes.
        verdicts.append(against_band(regression.change, regression.band, levels, 0, 2 / (1 + 1 / growth)))
    return "inconclusive" not in verdicts


def likely_decides_audit(
    measurement: Measurement, rule: Rule, levels: ErrorLevels, baseline: Snapshot | None, rows: Collection[str]
) -> bool:
    """The same for an audit's case. `rows` are the keys of this round's inputs and passes."""
    if len(rows) >= _ROWS_THAT_DECIDE and not (baseline and baseline.labelled_units.keys() > set(rows)):
        return True
    if baseline is None or not baseline.labelled_units.keys() >= set(rows):
        return False
    of_round = {name: {k: v for k, v in values.items() if k in rows} for name, values in baseline.distribution.items()}
    return likely_decides(measurement, rule, levels, baseline.model_copy(update={"distribution": of_round}))


def is_open(measurement: Measurement, current: Round) -> bool:
    """Tell whether an audit's case needs another round to be held against the limit in the audit's own file."""
    terms, statistic = measurement._terms, measurement.statistic
    if not (terms and statistic.default_rule and statistic.default_rule.limit) or measurement.why_unusable:
        return False
    levels = ErrorLevels(false_alarm=0).for_case(terms).in_round(current)
    verdict = against_band(
        statistic.estimate(measurement._table), statistic.default_rule.limit, levels, statistic.ideal
    )
    return verdict == "inconclusive" or (verdict == "pass" and not terms.may_pass_early)
