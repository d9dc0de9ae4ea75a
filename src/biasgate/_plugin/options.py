"""Declares the options, and gathers their values from the command line and the ini file."""

import itertools
import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import pytest

from biasgate._base.errors import BiasgateError
from biasgate._models.backends.registry import USAGE
from biasgate._settings.option_names import OPTIONS

_PATHS = ("thresholds", "report", "cache", "data")
_DEFAULT_FOLDERS = {"report": "bias-report", "cache": ".bias-cache"}
_INI_FILES = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")


def _flag(name: str) -> str:
    return f"--bias-{name.replace('_', '-')}"


def add(parser: pytest.Parser) -> None:
    group = parser.getgroup("biasgate", "gating a model on bias")
    for name, (placeholder, text) in OPTIONS.items():
        text = text.format(models=USAGE)
        if placeholder:
            group.addoption(_flag(name), metavar=placeholder, help=text)
        else:
            group.addoption(_flag(name), action="store_const", const=True, help=text)
        kind: Any = "string" if placeholder else "bool"
        parser.addini(f"bias_{name}", text, type=kind)


def given(config: pytest.Config, command_line: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The options' values. An empty value on the command line cancels the ini file's.

    A relative path starts from the working folder if it was typed, and from the root folder if it is in the ini file.
    `command_line` stands in for `config.option` before pytest has filled that in.
    """
    values: dict[str, Any] = {"folders": (config.rootpath,)}
    for name in OPTIONS:
        typed = (command_line or vars(config.option)).get(f"bias_{name}")
        value = (_ini(config, name) if typed is None else typed) or _DEFAULT_FOLDERS.get(name)
        if value:
            start = config.invocation_params.dir if typed else config.rootpath
            values[name] = start / value if name in _PATHS else value
    return values


def _ini(config: pytest.Config, name: str) -> Any:
    try:
        return config.getini(f"bias_{name}")
    except (TypeError, ValueError) as error:
        raise pytest.UsageError(f"{error}; write the value of bias_{name} in quotes") from None


def check_ini_was_read(config: pytest.Config, suite: Path) -> None:
    """pytest looks for its settings before it knows our options, so it can take a value for the path of a test."""
    with_values = {_flag(name) for name, (placeholder, _) in OPTIONS.items() if placeholder}
    pairs = itertools.pairwise(map(str, config.invocation_params.args))
    # Unlike Path.exists, this does not raise for a value that is too long to be a path.
    mistaken = [f"{flag}={value}" for flag, value in pairs if flag in with_values and os.access(value, os.F_OK)]
    if not mistaken or config.getoption("inifilename"):
        return
    files = (folder / name for folder in (suite, *suite.parents) for name in _INI_FILES)
    own = next(
        (file for file in files if file.is_file() and re.search(rb"(?m)^bias_|--bias-", file.read_bytes())), None
    )
    if own and own != config.inipath:
        raise BiasgateError(
            f"pytest took an option's value for the path of a test, and so did not read {own}; "
            f"write {' '.join(mistaken)}, with the equals sign"
        )


def command(config: pytest.Config) -> str:
    """The options that were typed, for a command that measures the same thing again."""
    words = []
    for name, (placeholder, _) in OPTIONS.items():
        value = config.getoption(f"bias_{name}")
        if value and name == "strict":
            words.append(_flag(name))
        elif value is not None and placeholder and not name.endswith(("price", "max_requests")):
            if name.endswith("headers"):  # a value that comes from no variable may be a key
                value = re.sub(r'(:\s*")(?:[^"$\\]|\\.)*"', r'\1..."', value)
            # An address may carry a key in its query.
            shown = value.partition("?")[0].rpartition("@")[2] if name.endswith("base_url") else value
            words.append(f"{_flag(name)}={shlex.quote(shown)}")
    return " ".join(words)


def is_dry_run(config: pytest.Config) -> bool:
    return any(config.getoption(name, False) for name in ("collectonly", "setuponly"))


def update(config: pytest.Config) -> Literal["none", "new only", "all"]:
    """Tell which snapshots syrupy's options ask the run to record."""
    if config.getoption("update_snapshots", False):
        return "all"
    return "new only" if config.getoption("update_new_snapshots_only", False) else "none"


def any_typed(config: pytest.Config) -> bool:
    """Whether a --bias option was typed, which shows that the run is meant to have bias tests. addopts does not."""
    return any(str(argument).startswith("--bias-") for argument in config.invocation_params.args)
