"""Marks the last report unfinished before any conftest.py is imported, so that no crash can leave it green.

At that point, only the command line and the ini file show whether the run has bias tests. Where they leave doubt, the
report is marked after collection, or at the end of a run that ran no test. Where they mislead, it is put back at the
end.
"""

import argparse
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest

from biasgate._base.errors import BiasgateError
from biasgate._plugin import options

RECORDER = "biasgate-recorder"
"""The name of the plugin that writes the report. It is registered only in a run that has bias tests."""
_RESTORE: pytest.StashKey[Callable[[], None]] = pytest.StashKey()
_SETTLED: pytest.StashKey[bool] = pytest.StashKey()
_RAN_TO_THE_END = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
# pytest's options that may deselect every bias test, and those with which no test runs.
_FILTERS = ("keyword", "markexpr", "ignore", "ignore_glob", "deselect", "lf")
_NO_RUN = (
    *("help", "version", "markers", "showfixtures", "show_fixtures_per_test", "cacheshow"),
    *("collectonly", "setuponly", "setupplan", "bias_plan"),
)


def when_loaded(config: pytest.Config) -> None:
    """Arrange to mark the report if pytest ends before that is settled, as it does after a mistyped option."""
    config.add_cleanup(lambda: None if _SETTLED in config.stash else _mark_report_unfinished(config))


def before_conftests(config: pytest.Config) -> None:
    is_in_doubt = any(map(_typed(config).get, _FILTERS)) and not options.any_typed(config)
    if not is_in_doubt:
        config.stash[_SETTLED] = True
        _mark_report_unfinished(config)


def _typed(config: pytest.Config) -> dict[str, Any]:
    """Give the options as far as pytest has read them. If it failed before it read ours, the report's is read here."""
    typed = vars(config.known_args_namespace)
    if "bias_report" in typed:
        return typed
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--bias-report", nargs="?")
    return typed | vars(parser.parse_known_args(list(map(str, config.invocation_params.args)))[0])


def _mark_report_unfinished(config: pytest.Config) -> None:
    typed = _typed(config)
    if "PYTEST_XDIST_WORKER" in os.environ or any(map(typed.get, _NO_RUN)):
        return
    if not (options.any_typed(config) or any(map(_may_have_bias_tests, _paths(config)))):
        return
    given = options.given(config, typed)
    if not given.get("plan") and (given["report"] / "results.json").exists():
        from biasgate._report.outdated import set_aside_on_failure

        # A run that gets any further meets the same error, and reports it.
        with suppress(BiasgateError, OSError), set_aside_on_failure(given["report"]):
            from biasgate._report.site import mark_unfinished

            config.stash[_RESTORE] = mark_unfinished(given["report"])


def _may_have_bias_tests(path: Path) -> bool:
    """A path that does not exist may be a misspelt bias_tests."""
    return not os.access(path, os.F_OK) or "bias_tests" in path.parts or (path / "bias_tests").is_dir()


def _paths(config: pytest.Config) -> list[Path]:
    """Where pytest will look for tests."""
    start = config.invocation_params.dir
    names = config.known_args_namespace.file_or_dir or (config.getini("testpaths") if start == config.rootpath else [])
    return [start / name.partition("::")[0] for name in names] or [start]


def after_the_run(session: pytest.Session) -> None:
    """Put the old report back, or leave it, if the run turns out to have been one of other tests."""
    config = session.config
    had_bias_tests = config.pluginmanager.has_plugin(RECORDER)
    ran_other_tests = session.testscollected and session.exitstatus in _RAN_TO_THE_END
    if had_bias_tests or ran_other_tests:
        config.stash[_SETTLED] = True
    if _RESTORE in config.stash and ran_other_tests and not (had_bias_tests or options.any_typed(config)):
        config.stash[_RESTORE]()
