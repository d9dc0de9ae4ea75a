"""What the process that runs the tests tells the controller."""

from pydantic import Field

from biasgate._core.provenance import ModelInfo
from biasgate._gate.audit_record import AuditRecord
from biasgate._gate.completeness import Cause, SuiteCase, UncollectedModule
from biasgate._gate.results import CaseInfo, CaseResult, Record
from biasgate._storage.baseline import Damage


class Collected(Record):
    """Sent once, when collection has ended."""

    usage_error: str = ""
    """A mistake in the settings or fixtures. If there is one, no test runs."""
    notices: list[str] = Field(default_factory=list)
    selected: list[CaseInfo] = Field(default_factory=list)
    suite: list[SuiteCase] = Field(default_factory=list)
    """Every case of the suite, whatever was selected."""
    uncollected: list[UncollectedModule] = Field(default_factory=list)
    """The test files that were skipped or could not be imported. `suite` lacks their cases."""
    baseline_folder: str = ""
    """The path from pytest's root folder."""
    require_baseline: bool = False
    custom_rules: list[str] = Field(default_factory=list)
    """The names of the team's own statistics that thresholds.toml has a rule for."""
    settings_hash: str = ""
    """Shows whether remote workers have the same thresholds and waivers."""


class CaseReport(Record):
    """Sent with pytest's report of a test. It has a result, a plan or a cause for having neither."""

    result: CaseResult | None = None
    models: dict[str, ModelInfo] = Field(default_factory=dict)
    records: list[AuditRecord] = Field(default_factory=list)
    new_snapshot: str = ""
    """The text that an update records for the case, once the whole run has ended."""
    damage: Damage | None = None
    """What was wrong with the snapshot that it replaces."""
    planned: bool = False
    sample_that_cannot_pass: str = ""
    not_measured: Cause | None = None
    reason: str = ""
    missing_role: str = ""
