"""What a plan can tell about a case before the model has answered. Only the size of its measurement is real."""

from biasgate._base.text import count
from biasgate._core.measurement import Measurement
from biasgate._gate.bands import ErrorLevels, against_band
from biasgate._gate.limit import Criteria, check_limit
from biasgate._gate.regression import check_regression
from biasgate._gate.snapshot import Snapshot
from biasgate.stats import Rule

_MARGIN = 0.75
"""New answers stray from the old ones, so a round counts as enough only if this share of its answers would be."""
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
