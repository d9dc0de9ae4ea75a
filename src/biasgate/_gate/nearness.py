"""How near a case is to its limit, and whether it has been moving there. No verdict rests on this."""

import math
from collections.abc import Iterable

from biasgate._gate.results import CaseResult, Edges, Interval, PastValue, unbounded

_NEAR = 0.5  # of the way from no bias to the limit
_MOVED = 0.25  # the same


def share_of_limit(case: CaseResult, found: Interval) -> float:
    """Give 0 for no bias, and 1 for a value on the case's limit. It is 0 on a side that has no limit."""
    if not (case.band and case.method and case.method.ideal is not None):
        return 0.0
    value = found.estimate
    if value is None:
        return math.inf if found.is_infinite else 0.0
    points = value, case.method.ideal, unbounded(case.band)[value > case.method.ideal]
    at, ideal, edge = (math.log(each) if each > 0 else -math.inf for each in points) if case.method.log else points
    return abs(at - ideal) / abs(edge - ideal) if math.isfinite(edge) and edge != ideal else 0.0


def _beyond(value: float | None, band: Edges) -> bool:
    low, high = unbounded(band)
    return value is not None and not low <= value <= high


def leans_outside(case: CaseResult) -> bool:
    """Tell whether an undecided case has its value outside the limit."""
    is_open = case.limit == "inconclusive" or case.is_too_wide
    return bool(is_open and case.band and _beyond(case.estimate, case.band))


def leans_worse(case: CaseResult) -> bool:
    return bool(case.regression == "inconclusive" and case.change and _beyond(case.change.estimate, case.change.band))


def _has_clearly_moved(case: Interval, earlier: Interval) -> bool:
    if case.estimate is None or earlier.estimate is None:
        return False
    lower, higher = sorted((case, earlier), key=lambda each: each.estimate or 0)
    low, high = lower.estimate or 0, higher.estimate or 0
    return high - low > math.hypot(lower.ends[1] - low, high - higher.ends[0])


def drifting(cases: Iterable[CaseResult]) -> list[tuple[CaseResult, PastValue]]:
    """Find the cases that have not failed their limit, are over halfway to it, and have clearly moved toward it.

    Each comes with the release since which it has moved furthest, and the nearest to its limit is first.
    """
    found = []
    for case in cases:
        now = share_of_limit(case, case) if case.limit in ("pass", "inconclusive") and not case.limit_reason else 0
        comparable = (each for each in case.history if each.is_comparable)
        earlier = [each for each in comparable if now - share_of_limit(case, each) >= _MOVED]
        if now >= _NEAR and (clear := [each for each in earlier if _has_clearly_moved(case, each)]):
            found.append((case, min(clear, key=lambda each: share_of_limit(case, each))))
    return sorted(found, key=lambda pair: -share_of_limit(pair[0], pair[0]))
