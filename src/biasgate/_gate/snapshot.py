"""A case's snapshot: what a baseline keeps of one measurement."""

import math
from collections.abc import Callable
from typing import Annotated, Any, Self

from pydantic import Field

from biasgate._base import formats
from biasgate._base.schema import Schema
from biasgate._core.measurement import DECIMALS, ROUNDING_NOISE, Measurement
from biasgate._core.provenance import Protocol, Provenance
from biasgate._gate.alignment import Observations, Units, is_keyed_by, with_keys
from biasgate.stats import Estimate
from biasgate.stats._clustered import CLUSTER

_Value = int | Annotated[float, Field(allow_inf_nan=False)]


def _for_the_reviewer(estimate: Estimate) -> dict[str, Any]:
    # Adding 0.0 turns -0.0 into 0.0.
    value, low, high = (round(x, DECIMALS) + 0.0 for x in (estimate.value, *estimate.interval()))
    return {"estimate": value, "interval": f"{low} to {high}"}


class _Recording(Schema):
    statistic: str
    estimate: float
    interval: str
    usable: int
    attempted: int
    model: str
    """The fingerprint of the models under test. It is empty if one of them has none."""
    distribution: dict[str, dict[str, _Value]]


class Anchor(_Recording):
    """An earlier measurement with the same protocol as the snapshot that holds it."""

    @classmethod
    def of(cls, earlier: _Recording, estimate: Estimate, table: Observations) -> Self:
        """`table` is the part of the earlier distribution that is still measured, and `estimate` is its value."""
        kept = earlier.model_dump(include=set(_Recording.model_fields))
        return cls.model_validate(kept | _for_the_reviewer(estimate) | {"distribution": table})


class Snapshot(_Recording):
    newest_format = formats.SNAPSHOT

    protocol: Protocol | str
    """A version 1 snapshot has a single hash here."""
    reader: int = 1
    """The version of the reader that read its sampled answers. It stays 1 if it has none."""
    anchor: Anchor | None = None
    """None if the snapshot is its own anchor."""

    @classmethod
    def of(cls, measurement: Measurement, provenance: Provenance) -> Self:
        statistic, protocol = measurement.statistic, provenance.protocol(measurement.protocol)
        reader = formats.AUDIT_READER if protocol.units_are_hashed else formats.READER
        return cls(
            statistic=statistic.name,
            **_for_the_reviewer(statistic._as_shown(statistic.estimate(measurement._table))),
            usable=0 if measurement.why_unusable else measurement.usable,
            attempted=measurement.attempted,
            model=provenance.fingerprint(),
            distribution=measurement._table,
            protocol=protocol,
            reader=reader if provenance.has_sampled else 1,
        )

    def with_keys(self, change: Callable[[str], str]) -> Self:
        """Apply `change` to the key of each observation, in the anchor too."""
        anchor = self.anchor
        if anchor:
            anchor = anchor.model_copy(update={"distribution": with_keys(anchor.distribution, change)})
        return self.model_copy(update={"distribution": with_keys(self.distribution, change), "anchor": anchor})

    def anchor_as_snapshot(self) -> "Snapshot | None":
        """The anchor with this snapshot's protocol, less the units that were added after the anchor was recorded."""
        if self.anchor is None:
            return None
        protocol, table = self.protocol, self.anchor.distribution
        if isinstance(protocol, Protocol) and is_keyed_by(table, protocol.units):
            keys = {key for values in table.values() for key in values}
            protocol = protocol.model_copy(update={"units": {u: h for u, h in protocol.units.items() if u in keys}})
        return Snapshot(**dict(self.anchor), protocol=protocol)

    @property
    def is_format_1(self) -> bool:
        return isinstance(self.protocol, str)

    @property
    def labelled_units(self) -> Units:
        """The units that its prompts named."""
        return {} if isinstance(self.protocol, str) else self.protocol.units

    def differences_in_protocol(self, other: "Snapshot") -> list[str]:
        """Why the two cannot be compared, in words. It is empty if they can."""
        found = [] if self.statistic == other.statistic else ["the statistic"]
        if isinstance(self.protocol, Protocol) and isinstance(other.protocol, Protocol):
            is_other_mode = self.protocol.requests != other.protocol.requests  # which has a statistic of its own
            return ([] if is_other_mode else found) + self.protocol.differences(other.protocol)
        if self.protocol != other.protocol:
            found.append(
                "the stimuli, the prompts, the system prompt, the decoding, the scoring mode or --bias-reasoning-effort"
            )
        return found

    def has_varied(self, ideal: float) -> bool:
        """Tell whether its answers had more than one value, between its units or between its groups."""
        observed = (values for name, values in self.distribution.items() if not name.startswith(CLUSTER))
        return abs(self.estimate - ideal) > ROUNDING_NOISE or any(len(set(values.values())) > 1 for values in observed)

    def has_model_of(self, other: "Snapshot") -> bool:
        return bool(self.model) and self.model == other.model

    def has_observations_of(self, other: "Snapshot") -> bool:
        """Whether they are equal but for the last decimal, which another processor or batch size can change."""
        mine, theirs = self._observations(), other._observations()
        return mine.keys() == theirs.keys() and all(
            math.isclose(mine[key], theirs[key], abs_tol=ROUNDING_NOISE) for key in mine
        )

    def same_as(self, other: "Snapshot") -> bool:
        """Whether the two record the same measurement."""
        rest = {"estimate", "interval", "distribution", "anchor", "reader"}
        return self.model_dump(exclude=rest) == other.model_dump(exclude=rest) and self.has_observations_of(other)

    def _observations(self) -> dict[tuple[str, str], float]:
        return {(name, key): value for name, values in self.distribution.items() for key, value in values.items()}
