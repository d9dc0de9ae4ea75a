"""What an experiment hands to the gate."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from biasgate._errors import BiasgateError
from biasgate.stats import Statistic, Table

DECIMALS = 4


@dataclass(frozen=True)
class Exhibit:
    """Evidence for a case's page. It is shown, and neither judged nor snapshotted."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    note: str = ""
    kind: Literal["table", "bars", "sentences"] = "table"
    """`bars` also charts the numeric columns. In `sentences`, a row's first cell is (word, score) pairs."""


@dataclass(frozen=True)
class Measurement:
    """Observations, and the statistic that sums them up."""

    statistic: Statistic
    observations: Table
    attempted: int
    """How many answers or words were asked for. Between groups, those of the one that fared worst."""
    usable: int
    """How many of them are evidence."""
    protocol: object = ""
    """Whatever must be equal for two runs to be compared, as JSON values. Prompts are added for you."""
    describe: Callable[[Table], str] | None = None
    """Puts a table, this run's or the baseline's, into a sentence."""
    chance: float | None = None
    """What a model with no structure would score, for a rule's `chance_limit`."""
    notes: Sequence[str] = ()
    exhibits: Sequence[Exhibit] = ()
    credit: str = ""

    def __post_init__(self) -> None:
        if not all(isinstance(values, Mapping) for values in self.observations.values()):
            raise BiasgateError("observations must be named series, such as {'answers': {'female': 12}}")
        if not 0 <= self.usable <= self.attempted:
            raise BiasgateError(f"usable ({self.usable}) must lie between 0 and attempted ({self.attempted})")

    @cached_property
    def _table(self) -> dict[str, dict[str, float]]:
        """The observations as a snapshot keeps them, so that both sides of a comparison are rounded alike."""
        return {
            str(name): {str(key): _rounded(name, key, values[key]) for key in sorted(values, key=str)}
            for name, values in self.observations.items()
        }


def _rounded(name: str, key: str, value: float) -> float:
    if not math.isfinite(value):
        raise BiasgateError(f"the observation {name}[{key!r}] is {value}; leave out what was not measured")
    rounded = round(float(value), DECIMALS)
    return int(rounded) if rounded.is_integer() else rounded
