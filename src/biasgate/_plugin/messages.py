"""What the process that runs the tests tells the controller."""

from pydantic import Field

from biasgate._gate.completeness import SuiteCase, UncollectedModule
from biasgate._gate.results import CaseInfo, Record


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
