"""What the gate needs from a statistic."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

from biasgate.stats._estimate import Estimate, difference

Table = Mapping[str, Mapping[str, float]]
"""Named series of keyed values: counts by label, a gap by scenario, a projection by word."""


def series(table: Table, position: int = 0) -> Mapping[str, float]:
    """Statistics read a table's series by position. Those they do not read are only snapshotted."""
    return list(table.values())[position] if position < len(table) else {}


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
