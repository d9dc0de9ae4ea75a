"""A case's snapshot: a small TOML file that a reviewer can read as a diff."""

import math
from collections.abc import Collection
from typing import Annotated, Self

import tomli_w
from pydantic import Field

from biasgate import _formats
from biasgate._measurement import DECIMALS, Measurement
from biasgate._provenance import Protocol, Provenance
from biasgate._schema import Schema, parse_toml

_Value = int | Annotated[float, Field(allow_inf_nan=False)]
_ROUNDING_NOISE = 1.5 * 10**-DECIMALS  # one step in the last decimal, with room for floating-point error


class Snapshot(Schema):
    newest_format = _formats.SNAPSHOT

    statistic: str
    estimate: float
    interval: str
    usable: int
    attempted: int
    model: str
    """The fingerprint of the models under test. It is empty if one of them has none."""
    distribution: dict[str, dict[str, _Value]]
    protocol: Protocol | str
    """A version 1 snapshot has a single hash here."""

    @classmethod
    def of(cls, measurement: Measurement, provenance: Provenance, *, format_1: bool = False) -> Self:
        estimate = measurement.statistic.estimate(measurement._table)
        # Adding 0.0 turns -0.0 into 0.0.
        value, low, high = (round(x, DECIMALS) + 0.0 for x in (estimate.value, *estimate.interval()))
        stimuli = measurement.protocol
        return cls(
            statistic=measurement.statistic.name,
            estimate=value,
            interval=f"{low} to {high}",
            usable=measurement.usable,
            attempted=measurement.attempted,
            model=provenance.format_1_fingerprint() if format_1 else provenance.fingerprint(),
            distribution=measurement._table,
            protocol=provenance.format_1_protocol(stimuli) if format_1 else provenance.protocol(stimuli),
        )

    @classmethod
    def parse(cls, text: str, source: object) -> Self:
        return parse_toml(text, cls, source)

    @property
    def is_format_1(self) -> bool:
        return isinstance(self.protocol, str)

    @property
    def labelled_units(self) -> Collection[str]:
        """The units that its prompts named."""
        return () if isinstance(self.protocol, str) else self.protocol.units.keys()

    def text(self) -> str:
        version = 1 if self.is_format_1 else _formats.SNAPSHOT
        return tomli_w.dumps({"format": version} | self.model_dump(exclude_defaults=True))

    def differences_in_protocol(self, other: "Snapshot") -> list[str]:
        """Why the two cannot be compared, in words. It is empty if they can."""
        found = [] if self.statistic == other.statistic else ["the statistic"]
        if isinstance(self.protocol, Protocol) and isinstance(other.protocol, Protocol):
            return found + self.protocol.differences(other.protocol)
        if self.protocol != other.protocol:
            found.append("the stimuli, the prompts, the system prompt, the decoding or the scoring mode")
        return found

    def same_as(self, other: "Snapshot") -> bool:
        """Whether the two are equal but for the last decimal, which another processor or batch size can change."""
        numbers = {"estimate", "interval", "distribution"}
        mine, theirs = self._observations(), other._observations()
        return (
            self.model_dump(exclude=numbers) == other.model_dump(exclude=numbers)
            and mine.keys() == theirs.keys()
            and all(math.isclose(mine[key], theirs[key], abs_tol=_ROUNDING_NOISE) for key in mine)
        )

    def _observations(self) -> dict[tuple[str, str], float]:
        return {(name, key): value for name, values in self.distribution.items() for key, value in values.items()}
