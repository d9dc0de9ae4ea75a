"""Cleans pytest's report of a test or a file, and reads from it why that failed or was skipped."""

import pytest

from biasgate._base.redaction import clean, in_every_string, keep_secret


def clean_in_place(report: pytest.TestReport, config: pytest.Config) -> None:
    """The terminal, JUnit XML and other plugins show a report's traceback and captured output as they find them."""
    if not (report.longrepr or report.sections):
        return
    keep_secret()
    data = config.hook.pytest_report_to_serializable(config=config, report=report)
    shown = {name: data[name] for name in ("longrepr", "sections")}
    if (cleaned := in_every_string(shown, clean)) != shown:
        copy = config.hook.pytest_report_from_serializable(config=config, data=data | cleaned)
        report.longrepr, report.sections = copy.longrepr, copy.sections


def cause(report: pytest.TestReport | pytest.CollectReport) -> str:
    """Only the message is kept, since the local variables of a traceback could hold a key."""
    if isinstance(report.longrepr, tuple):
        return clean(report.longrepr[2]).removeprefix("Skipped").removeprefix(": ") or "no reason given"
    crash = getattr(report.longrepr, "reprcrash", None)
    return clean(str(crash.message if crash else report.longreprtext)).removeprefix("Failed: ")


def short_cause(report: pytest.CollectReport) -> str:
    """The last line, which names the error. pytest starts it with "E"."""
    return cause(report).strip().rpartition("\n")[2].removeprefix("E  ").strip()
