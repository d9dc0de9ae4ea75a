"""A snapshot's file, in each version of its format. docs/reference/formats.md describes them."""

from collections.abc import Callable

import tomli_w

from biasgate._base.files import digest
from biasgate._base.redaction import seal, unseal
from biasgate._base.schema import parse_toml
from biasgate._core.provenance import Protocol, Provenance
from biasgate._gate.snapshot import Snapshot
from biasgate._storage import snapshots_v1, snapshots_v2


def parse(text: str, source: object) -> Snapshot:
    return snapshots_v2.migrated(parse_toml(text, Snapshot, source).with_keys(unseal))


def to_text(snapshot: Snapshot) -> str:
    """Write the file. An observation's key may be a model's word, so a secret in one is replaced by its hash."""
    return tomli_w.dumps({"format": version_of(snapshot)} | snapshot.with_keys(seal).model_dump(exclude_defaults=True))


def version_of(snapshot: Snapshot) -> int:
    """Find the oldest version of the format that can hold the snapshot."""
    if isinstance(snapshot.protocol, str):
        return 1
    return 3 if snapshot.protocol.units_are_hashed else 2


def in_terms_of(
    baseline: Snapshot, now: Snapshot, provenance: Provenance, stimuli: object, recorded_effort: Callable[[], str]
) -> Snapshot:
    """Make the hashes of this run's snapshot in the way that the baseline's were made.

    A baseline from a test without rounds has the protocol of its one size, which any of today's rounds may have.
    """
    stored, earlier_stimuli = baseline.protocol, provenance.format_2_stimuli
    if isinstance(stored, str):
        first, *later = snapshots_v1.protocols(provenance, stimuli, recorded_effort())
        model = snapshots_v1.fingerprint(provenance)
        return now.model_copy(update={"model": model, "protocol": stored if stored in later else first})
    if earlier_stimuli and stored.stimuli == digest(earlier_stimuli):
        return now.model_copy(update={"protocol": provenance.protocol(earlier_stimuli)})
    assert isinstance(now.protocol, Protocol)
    if not (now.protocol.differences(stored) or now.protocol.edited_units(stored)):
        return now
    candidates = [now.protocol, *provenance.protocol_of_each_round(stimuli)[1:]]
    comparable = (each for each in candidates if not each.differences(stored))
    closest = min(comparable, key=lambda each: len(each.edited_units(stored)), default=now.protocol)
    return now.model_copy(update={"protocol": closest})
