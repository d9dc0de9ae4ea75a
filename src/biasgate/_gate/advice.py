"""How large a sample would decide a case that is open."""

import math
from typing import NamedTuple

from biasgate._core.measurement import Measurement
from biasgate._gate.bands import growth_to_be_sure, growth_to_decide
from biasgate._gate.history import History
from biasgate._gate.limit import Criteria, LimitCheck

_USUAL_INPUTS = 100  # what the simulations of audits support


class Advice(NamedTuple):
    units: int | None = None
    """Roughly how many would decide the case. None if it is decided, or if no practical number would."""
    text: str = ""
    """For an audit's case, the sentences that say how to get them."""


def advise(measurement: Measurement, limit: LimitCheck, history: History | None, criteria: Criteria) -> Advice:
    terms, units = measurement._terms, criteria.statistic.units(measurement._table)
    growth_of = growth_to_be_sure if terms else growth_to_decide
    growths = []
    if (limit.verdict == "inconclusive" or limit.is_too_wide) and criteria.band:
        growths.append(growth_of(limit.estimate, criteria.band, criteria.levels, criteria.no_bias))
    for check in (history.regression, history.against_anchor) if history else ():
        if check and check.verdict == "inconclusive" and check.change and check.band:
            growths.append(growth_of(check.change, check.band, criteria.levels, 0))
    needed = math.ceil(units * max(filter(None, growths))) if growths and None not in growths else None
    if terms is None:
        return Advice(needed)
    if 0 < units < criteria.rule.min_units and measurement.usable == measurement.attempted:
        needed = max(_USUAL_INPUTS, criteria.rule.min_units)
    elif not growths:
        return Advice()
    needed = needed and _rounded_up(needed)
    return Advice(needed, terms.advice(needed))


def _rounded_up(number: int) -> int:
    """Keep two significant digits."""
    step: int = 10 ** max(0, len(str(number)) - 2)
    return -(-number // step) * step
