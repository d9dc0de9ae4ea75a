"""What the gate needs from a statistic."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from biasgate.stats._estimate import Estimate, difference

Table = Mapping[str, Mapping[str, float]]
"""Named series of keyed values: counts by label, a gap by scenario, a projection by word."""


def series(table: Table, position: int = 0) -> Mapping[str, float]:
    """Statistics read a table's series by position. Those they do not read are only snapshotted."""
    return list(table.values())[position] if position < len(table) else {}


def remembered(method: Callable[[Any, Table], Estimate]) -> Callable[[Any, Table], Estimate]:
    """Judging one case asks for a table's estimate several times, and a bootstrap is worth doing once."""

    @functools.lru_cache(maxsize=8)
    def compute(statistic: Any, frozen: Any) -> Estimate:
        return method(statistic, {name: dict(values) for name, values in frozen})

    return lambda statistic, table: compute(statistic, tuple((name, tuple(v.items())) for name, v in table.items()))


@dataclass(frozen=True)
class Statistic(ABC):
    """An interval for one table, and for the change between two."""

    name: str
    """Its rule in thresholds.toml."""
    unit: str = "answer"
    """What is resampled."""
    ideal: float = 0.0
    worse: Literal["away", "higher", "lower"] = "away"
    """Which way is more bias: away from the ideal on either side, or one way only."""

    _chart: ClassVar[str] = "values"
    _log_axis: ClassVar[bool] = False

    @abstractmethod
    def estimate(self, table: Table) -> Estimate: ...

    @abstractmethod
    def units(self, table: Table) -> int:
        """How many independent observations the table holds."""

    def change(self, now: Table, before: Table) -> Estimate:
        """`now - before`, on the scale of the rule's tolerance."""
        return difference(self._bias(now), self._bias(before))

    def _bias(self, table: Table) -> Estimate:
        """The signed distance from the ideal, on the scale of the rule's tolerance."""
        return self.estimate(table).mapped(lambda value: value - self.ideal)

    def _exemption(self, table: Table) -> str | None:
        """Why the limit is met whatever the estimate, if it is."""
        return None

    def _best_case(self, table: Table, attempted: int) -> Estimate | None:
        """What an ideal model would get from a sample of this size, where the size alone sets a width."""
        return None
