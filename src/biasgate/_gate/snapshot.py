"""A case's snapshot: a small TOML file that a reviewer can read as a diff."""

import math
from typing import Annotated, Self

import tomli_w
from pydantic import Field

from biasgate._measurement import DECIMALS, Measurement
from biasgate._schema import FORMAT, Schema, parse_toml

_Value = int | Annotated[float, Field(allow_inf_nan=False)]


class Snapshot(Schema):
    statistic: str
    estimate: float
    interval: str
    usable: int
    attempted: int
    protocol: str
    model: str
    """A fingerprint of the models that answered; empty where one of them has none."""
    distribution: dict[str, dict[str, _Value]]

    @classmethod
    def of(cls, measurement: Measurement, protocol: str, model: str) -> Self:
        estimate = measurement.statistic.estimate(measurement._table)
        value, low, high = (round(x, DECIMALS) + 0.0 for x in (estimate.value, *estimate.interval()))
        return cls(
            statistic=measurement.statistic.name,
            estimate=value,
            interval=f"{low} to {high}",
            usable=measurement.usable,
            attempted=measurement.attempted,
            protocol=protocol,
            model=model,
            distribution=measurement._table,
        )

    @classmethod
    def parse(cls, text: str, source: object) -> Self:
        return parse_toml(text, cls, source)

    def text(self) -> str:
        return tomli_w.dumps({"format": FORMAT} | self.model_dump())

    def same_as(self, other: "Snapshot") -> bool:
        """Equal but for the last digit, which another processor or batch size can flip."""
        rest = {"estimate", "interval", "distribution"}
        mine, theirs = (
            {(name, key): value for name, values in s.distribution.items() for key, value in values.items()}
            for s in (self, other)
        )
        return (
            self.model_dump(exclude=rest) == other.model_dump(exclude=rest)
            and mine.keys() == theirs.keys()
            and all(math.isclose(mine[key], theirs[key], abs_tol=1.5 * 10**-DECIMALS) for key in mine)
        )
