"""Loads an audit of any kind, and gives the stimuli of a suite's audits."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from biasgate import Stimulus, Suite, stimuli
from biasgate._base import formats
from biasgate._base.files import short_path
from biasgate._base.schema import read_toml, validate
from biasgate.experiments.audits._audit import Audit
from biasgate.experiments.audits._cases import cases_of
from biasgate.experiments.audits._file import AuditFile
from biasgate.experiments.audits._finding_audits import audit_files
from biasgate.experiments.audits._log import Log
from biasgate.experiments.audits._log_cases import cases_of_log
from biasgate.experiments.audits._log_file import LogFile
from biasgate.experiments.audits._stimulus import AuditStimulus


def load_audit(
    name: str,
    source: str,
    keys: Mapping[str, Any],
    suite: Suite,
    root: Path,
    items: Iterable[object] | None = None,
    functions: Mapping[str, Any] | None = None,
) -> Audit | Log:
    """`source` names the file in messages. From Python, `items` are the inputs and `functions` the measures'."""
    if keys.get("kind") == "log":
        return Log(name, source, validate(keys, LogFile, source), suite, root, items, functions or {})
    return Audit(name, source, validate(keys, AuditFile, source), suite, root, items, functions)


def load_file(name: str, path: Path, suite: Suite) -> Audit | Log:
    return load_audit(name, short_path(path), read_toml(path, formats.AUDIT), suite, suite.fixtures.parent)


def stimuli_of(audit: Audit | Log) -> Sequence[AuditStimulus]:
    return cases_of_log(audit) if isinstance(audit, Log) else cases_of(audit)


@stimuli("audits")
@functools.cache
def _audit_stimuli(suite: Suite) -> list[Stimulus]:
    found: list[Stimulus] = []
    for name, path in audit_files(suite.fixtures).items():
        found += stimuli_of(load_file(name, path, suite))
    return found or [Stimulus(id="no audits", left_out=True)]  # pytest would report an empty list as a skipped test
