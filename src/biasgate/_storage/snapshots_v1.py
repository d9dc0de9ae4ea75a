"""The hashes of a version 1 snapshot, whose protocol is a single one. Never reword or reorder what is hashed here."""

import functools
from collections.abc import Iterator

from biasgate._base.files import digest
from biasgate._core.provenance import Provenance
from biasgate._core.requests import Request
from biasgate._core.roles import MODEL
from biasgate._storage import answers_v1


def protocols(provenance: Provenance, stimuli: object, recorded_effort: str) -> Iterator[str]:
    """Hash the protocol of each round. `recorded_effort` is the reasoning effort in the baseline's manifest."""
    has_other_effort = MODEL in provenance.models and provenance.reasoning_effort() != recorded_effort
    shared_parts = list(filter(None, ["another reasoning effort" if has_other_effort else "", provenance.judge_hash()]))
    for asked in provenance.rounds(stimuli):
        calls = [
            _hash_of(tuple(call.requests)) if call.requests else digest(call.prompts_by_unit) for call in asked.calls
        ]
        yield digest([asked.stimuli, calls, *shared_parts])


@functools.lru_cache(maxsize=8)  # the cases of one dataset all make the same requests
def _hash_of(requests: tuple[Request, ...]) -> str:
    return digest(list(map(answers_v1.key_of, requests)))


def fingerprint(provenance: Provenance) -> str:
    """Hash the models under test, without their system prompts and settings. It is empty if one is unknown."""
    fingerprints = {role: model.fingerprint for role, model in provenance.under_test().items()}
    return digest(fingerprints) if provenance.fingerprint() else ""
