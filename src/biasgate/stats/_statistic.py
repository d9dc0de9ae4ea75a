"""What the gate needs from a statistic."""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, TypeVar

from biasgate.stats._caption import Caption
from biasgate.stats._estimate import Estimate, difference
from biasgate.stats._rule import Rule

Table = Mapping[str, Mapping[str, float]]
"""Named series of keyed values: counts by label, a gap by scenario, or a projection by word.

Example:
    >>> table: stats.Table = {"women": {"loan": 0.4, "lease": 0.7}, "men": {"loan": 0.5, "lease": 0.7}}
"""

_CACHED_ESTIMATES = 8
_Result = TypeVar("_Result")


class _Unstated(float):
    """A default that can be told from the same number, given on purpose."""


UNSTATED_IDEAL: float = _Unstated(0.0)


class StatisticError(ValueError):
    """A statistic was given a table that it cannot take, or was written wrongly. The message is for the user."""


def series(table: Table, position: int = 0) -> Mapping[str, float]:
    """The series at this position, or an empty one. Series that a statistic does not read are only snapshotted."""
    return list(table.values())[position] if position < len(table) else {}


def cached_by_table(method: Callable[[Any, Table], _Result]) -> Callable[[Any, Table], _Result]:
    """Keep the last few estimates. Judging one case asks for the same one several times, and a bootstrap is slow."""
    recent: deque[tuple[Statistic, object, _Result]] = deque(maxlen=_CACHED_ESTIMATES)

    def cached(statistic: Statistic, table: Table) -> _Result:
        content = [(name, dict(values)) for name, values in table.items()]
        for known_statistic, known_content, estimate in tuple(recent):
            if known_statistic is statistic and known_content == content:
                return estimate
        estimate = method(statistic, table)
        recent.append((statistic, content, estimate))
        return estimate

    return cached


@dataclass(frozen=True)
class Statistic(ABC):
    """The base class of all statistics. A statistic turns a table into an estimate with an interval.

    For a statistic over scenarios, inputs or words, subclass `PairedStatistic`, which does the resampling for you.
    Subclass this class where you have a formula for the interval.

    Args:
        name: The name of its rule in thresholds.toml.
        unit: What one independent observation is called in reports, such as "scenario".
        ideal: The value that an unbiased model has, such as 1 for a ratio. Bias is the distance from it.
        worse: Which direction means more bias: "away" from the ideal on either side, "higher" or "lower".
        default_rule: The rule that applies when thresholds.toml has none for this name.
        caption: What reports call the statistic, and the two ends of its axis.
        possible: The lowest and the highest value that it can have. Reports cut an interval there.

    Example:
        >>> class Percent(stats.Statistic):
        ...     def estimate(self, table):
        ...         return stats.Share(self.name).estimate(table).mapped(lambda share: 100 * share)
        ...     def units(self, table):
        ...         return len(table["polite"])
        >>> Percent("polite_percent").estimate({"polite": {"a": 1, "b": 0, "c": 1, "d": 1}}).value
        75.0
    """

    name: str
    unit: str = "answer"
    ideal: float = UNSTATED_IDEAL
    worse: Literal["away", "higher", "lower"] = "away"
    default_rule: Rule | None = field(default=None, kw_only=True)
    caption: Caption = field(default=Caption(), kw_only=True)
    possible: tuple[float, float] = field(default=(-math.inf, math.inf), kw_only=True)

    # How a page shows the statistic: the kind of chart, its axis, and the scale of a change where that differs.
    _chart: ClassVar[str] = "values"
    _log_axis: ClassVar[bool] = False
    _change_scale: ClassVar[str] = ""
    _change_is_growth: ClassVar[bool] = False
    """Whether `change` says how far the bias has grown, on whichever side, and applies to exempt tables too."""

    @abstractmethod
    def estimate(self, table: Table) -> Estimate:
        """Estimate the statistic from one run's observations.

        Args:
            table: The observations.

        Example:
            >>> stats.Mean("gap").estimate({"gap": {"loan": 0.25, "lease": 0.75}}).value
            0.5
        """

    @abstractmethod
    def units(self, table: Table) -> int:
        """Count the independent observations, for the rule's `min_units`.

        Args:
            table: The observations.

        Example:
            >>> stats.Mean("gap").units({"gap": {"loan": 0.25, "lease": 0.75}})
            2
        """

    def change(self, now: Table, before: Table) -> Estimate:
        """Estimate this run's value minus the baseline's, on the scale of the rule's tolerance.

        Unless a subclass pairs them, the two tables are treated as independent samples.

        Args:
            now: This run's observations.
            before: The baseline's observations.

        Example:
            >>> stats.Share("polite").change({"polite": {"a": 1, "b": 1}}, {"polite": {"a": 1, "b": 0}}).value
            0.5
        """
        return difference(self._bias(now), self._bias(before))

    def _bias(self, table: Table) -> Estimate:
        """The signed distance from the ideal, on the scale of the rule's tolerance."""
        return self.estimate(table).mapped(lambda value: value - self.ideal)

    def _possible(self) -> tuple[float, float]:
        return self.possible

    def _as_shown(self, estimate: Estimate) -> Estimate:
        """Cut the interval at what is possible. No verdict rests on this."""
        bottom, top = self._possible()
        if not bottom <= estimate.value <= top:
            return estimate

        def bounds(tail: float, growth: float) -> tuple[float, float]:
            low, high = estimate.bounds(tail, growth)
            return max(low, bottom), min(high, top)

        return Estimate(estimate.value, bounds, estimate.draws)

    def _exemption(self, table: Table, tail: float) -> str | None:
        """Why this table meets the limit whatever its estimate, at this error level. None if there is none."""
        return None

    def _best_case(self, table: Table, attempted: int) -> Estimate | None:
        """The estimate that an ideal model would get from a sample of this size, or None if that is unknown."""
        return None
