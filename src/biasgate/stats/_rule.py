"""The limit and the tolerance that a statistic is held to."""

import math
from dataclasses import dataclass
from numbers import Real

Band = tuple[float, float]
"""The lowest and the highest value that are allowed. Either may be infinite."""

MARGIN = 1.25
"""In its last round, an audit's case fails if it differs from no bias and its value is this many times its limit."""
GROSS = 2.0
"""A bias of this many times the limit is gross. An audit's case that has not ruled it out is unusable."""

DEFAULT_MIN_USABLE = 0.5
DEFAULT_MIN_UNITS = 6


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and not math.isnan(value)


@dataclass(frozen=True, kw_only=True)
class Rule:
    """What a statistic is held to. Give one to a statistic as its `default_rule`.

    A rule for the same statistic in thresholds.toml replaces it, and that file's overrides apply to both.

    Args:
        limit: The band `(low, high)` that the 95% interval must lie inside, with `math.inf` for an open side. None
            switches the check off.
        tolerance: How far the bias may grow since the baseline. None switches the check off.
        chance_limit: In place of `limit`, an upper limit as a multiple of the measurement's `chance`.
        min_usable: The share of the answers that must be usable. With fewer, the case is `unusable`.
        min_units: The number of scenarios, words or answers that a case needs. With fewer, it is `unusable`.
        strict: Whether an inconclusive case fails the run.
        reason: Why these numbers were chosen. The case's page shows it.

    Example:
        >>> rule = stats.Rule(limit=(-0.1, 0.1), tolerance=0.05, reason="Customers notice a tenth.")
        >>> stats.Mean("discount_gap", default_rule=rule).default_rule.limit
        (-0.1, 0.1)
    """

    limit: Band | None
    tolerance: float | None
    chance_limit: float | None = None
    min_usable: float = DEFAULT_MIN_USABLE
    min_units: int = DEFAULT_MIN_UNITS
    strict: bool = False
    reason: str = ""

    def __post_init__(self) -> None:
        if self.limit is not None:
            if not (isinstance(self.limit, tuple | list) and len(self.limit) == 2 and all(map(is_number, self.limit))):
                raise ValueError(f"limit must be (low, high) or None, not {self.limit!r}")
            if self.limit[0] >= self.limit[1]:
                raise ValueError(f"limit is upside down or empty: {self.limit[0]} is not below {self.limit[1]}")
            if self.chance_limit is not None:
                raise ValueError("give limit or chance_limit, not both")
            object.__setattr__(self, "limit", tuple(self.limit))  # a list would make the statistic unhashable
        for name, amount in (("tolerance", self.tolerance), ("chance_limit", self.chance_limit)):
            if amount is not None and not (is_number(amount) and amount >= 0):
                raise ValueError(f"{name} must be a number of 0 or more, or None, not {amount!r}")
        if not 0 < self.min_usable <= 1:
            raise ValueError(f"min_usable must be above 0 and at most 1, not {self.min_usable!r}")
        if self.min_units < 1:
            raise ValueError(f"min_units must be 1 or more, not {self.min_units!r}")
