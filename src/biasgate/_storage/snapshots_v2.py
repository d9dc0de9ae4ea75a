"""Migrates an audit's snapshots of version 2, and results of that time, which are keyed by the inputs' own ids."""

from biasgate._base.files import digest
from biasgate._core.provenance import Protocol, input_key
from biasgate._gate.alignment import with_keys
from biasgate._gate.results import CaseResult
from biasgate._gate.snapshot import Snapshot

_AUDIT_DECODINGS = {digest([(kind,)]) for kind in ("sample", "choose", "encode")}
"""Only an audit's protocol has one of these, since its token limit and temperature are part of the application."""


def migrated(snapshot: Snapshot) -> Snapshot:
    protocol = _with_hashed_units(snapshot.protocol)
    return snapshot.with_keys(input_key).model_copy(update={"protocol": protocol}) if protocol else snapshot


def migrated_result(case: CaseResult) -> CaseResult:
    if not (protocol := _with_hashed_units(case.protocol_parts)):
        return case
    return case.model_copy(update={"protocol_parts": protocol, "distribution": with_keys(case.distribution, input_key)})


def _with_hashed_units(protocol: Protocol | str | None) -> Protocol | None:
    """Returns None for a protocol that needs no migration."""
    if not isinstance(protocol, Protocol) or protocol.units_are_hashed or protocol.decoding not in _AUDIT_DECODINGS:
        return None
    units = dict(sorted((input_key(unit), prompts) for unit, prompts in protocol.units.items()))
    return protocol.model_copy(update={"units": units, "units_are_hashed": True})
