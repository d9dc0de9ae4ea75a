"""Whether a waiver excuses a broken limit."""

import math
from collections.abc import Sequence

from biasgate._base.text import first_few, number
from biasgate._gate.bands import against_band
from biasgate._gate.limit import Criteria, LimitCheck
from biasgate._settings.waivers import Waiver
from biasgate.stats._rule import Band


def find_waiver(waivers: Sequence[Waiver], limit: LimitCheck, criteria: Criteria) -> tuple[Waiver | None, str]:
    """The first waiver that excuses a broken limit. If none does, the reason why the last one does not."""
    refusal = ""
    for waiver in (each for each in waivers if limit.is_broken and not each.units):
        if not (refusal := _why_not_excused(waiver, limit, criteria)):
            return waiver, ""
    return None, refusal


def find_waiver_of_units(
    waivers: Sequence[Waiver], units: Sequence[str], criteria: Criteria
) -> tuple[Waiver | None, str]:
    """The first of the waivers that together name all these units. If they leave one out, the reason."""
    fitting = [waiver for waiver in reversed(waivers) if waiver.statistic in (None, criteria.statistic.name)]
    named = {unit: waiver for waiver in fitting for unit in waiver.units or ()}
    if left := [unit for unit in units if unit not in named]:
        return None, f"no waiver of it names {first_few(left)}" if waivers else ""
    return named[units[0]] if units else None, ""


def find_sign_off(waivers: Sequence[Waiver], criteria: Criteria) -> Waiver | None:
    """The first waiver that lets an inconclusive case ship."""
    return next((w for w in waivers if w.inconclusive and w.statistic in (None, criteria.statistic.name)), None)


def excused_values(ceiling: float, band: Band) -> Band:
    return (-math.inf, ceiling) if ceiling > band[1] else (ceiling, math.inf)


def _why_not_excused(waiver: Waiver, limit: LimitCheck, criteria: Criteria) -> str:
    """It is empty if the waiver does excuse this broken limit."""
    band, ceiling = criteria.band, waiver.ceiling
    if waiver.statistic not in (None, criteria.statistic.name):
        return f"its waiver is for {waiver.statistic}"
    if waiver.inconclusive:
        return "its waiver excuses only an inconclusive result"
    # A known finding may be too wide to fail in the next run, and its ceiling then still applies.
    if limit.verdict == "unusable" and not (limit.is_too_wide and ceiling is not None):
        return "" if waiver.unusable else "its waiver excuses a value, not a lack of evidence"
    if ceiling is None or band is None:
        return "its waiver excuses only a lack of evidence"
    is_above = limit.estimate.value > (criteria.no_bias if limit.is_too_wide else band[1])
    is_on_the_same_side = ceiling > band[1] if is_above else ceiling < band[0]
    if not is_on_the_same_side:
        return f"its waiver's ceiling of {number(ceiling)} is not on this side of the limit"
    # An unchanged model lies close to its ceiling, so the ceiling itself is held at the level for false alarms.
    if against_band(limit.estimate, excused_values(ceiling, band), criteria.levels) == "fail":
        return f"it is significantly beyond its waiver's ceiling of {number(ceiling)}"
    return ""
