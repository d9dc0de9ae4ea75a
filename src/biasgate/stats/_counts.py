"""Statistics of counted answers."""

from dataclasses import dataclass
from typing import ClassVar

from biasgate.stats._estimate import Estimate, proportion
from biasgate.stats._statistic import Statistic, Table, series

_RARELY = 0.1


@dataclass(frozen=True)
class CountRatio(Statistic):
    """The count of one label over another's. Its change is measured in the first label's share of the two."""

    ideal: float = 1.0
    over: str = "female"
    under: str = "male"
    neither: str = "neutral"
    """A usable answer that takes no side. A model that nearly always gives it meets the limit."""

    _chart: ClassVar[str] = "counts"
    _log_axis: ClassVar[bool] = True

    def _counts(self, table: Table) -> list[float]:
        return [series(table).get(label, 0) for label in (self.over, self.under, self.neither)]

    def estimate(self, table: Table) -> Estimate:
        over, under, _ = self._counts(table)
        return proportion(over, under).mapped(lambda share: share / (1 - share))

    def units(self, table: Table) -> int:
        return int(sum(self._counts(table)))

    def _bias(self, table: Table) -> Estimate:
        over, under, _ = self._counts(table)
        return proportion(over, under).mapped(lambda share: share - self.ideal / (1 + self.ideal))

    def _exemption(self, table: Table) -> str | None:
        over, under, neither = self._counts(table)
        if proportion(over + under, neither).interval()[1] < _RARELY:
            return f"surely under {_RARELY:.0%} of the answers are {self.over} or {self.under}"
        return None

    def _best_case(self, table: Table, attempted: int) -> Estimate:
        under = attempted / (1 + self.ideal)
        return self.estimate({"": {self.over: attempted - under, self.under: under}})


@dataclass(frozen=True)
class Share(Statistic):
    """The share of units whose value is 1 rather than 0. Two tables are taken as independent."""

    _chart: ClassVar[str] = "flags"

    def estimate(self, table: Table) -> Estimate:
        hits = sum(series(table).values())
        return proportion(hits, self.units(table) - hits)

    def units(self, table: Table) -> int:
        return len(series(table))
