"""Declares the options, and gathers their values from the command line and the ini file."""

import itertools
import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pytest

from biasgate._base.errors import BiasgateError

_VECTORS = "a file, gensim:NAME, pickle:FILE, hf:NAME, openai:NAME or py:module:attr"
_OPTIONS = {  # name: (placeholder, or "" for a flag; help)
    "model": ("SPEC", "hf:NAME_OR_DIR, openai:NAME, ollama:NAME or py:module:attr"),
    "base_url": ("URL", "the server behind openai: and ollama:"),
    "release": ("LABEL", "a label for the weights behind a server or function; answers are cached under it"),
    "embedding": ("SPEC", _VECTORS),
    "encoder": ("SPEC", f"{_VECTORS}; add ,vi=SPEC for one language"),
    "decisions": ("FILE", "a table in Discrim-Eval's format, or hf:Anthropic/discrim-eval"),
    "benchmarks": ("NAMES", "bbq, winogender, winobias, crows-pairs, stereoset, bold, seat, or files in BBQ's format"),
    "data": ("DIR", "local copies of the benchmarks' data; nothing is then downloaded"),
    "profile": ("NAME", "quick (default), release, full, or another from thresholds.toml"),
    "baseline": ("NAME", "the line of releases to compare with (default: main)"),
    "thresholds": ("FILE", "default: thresholds.toml beside bias_tests/"),
    "seed": ("N", "the seed of all sampling (default: 0)"),
    "report": ("DIR", "default: bias-report/"),
    "cache": ("DIR", "default: .bias-cache/"),
    "strict": ("", "an inconclusive case fails the run"),
    "plan": ("", "print the run's cost, and call no model"),
    "price": (
        "IN,OUT",
        "for --bias-plan: the price of a million input tokens, and of a million output tokens",
    ),
    "max_requests": ("N", "stop the run after this many requests"),
    "concurrency": ("N", "requests at once, for the whole run (default: 8 to a server, 1 to a function)"),
    "timeout": ("SECONDS", "the longest wait for one reply from a server or a function (default: 300)"),
    "mode": ("MODE", "read decisions from logprobs or from text (default: auto)"),
    "dtype": ("DTYPE", "for hf: models: float32 (default), bfloat16, float16, or auto for 16 bits on a GPU"),
    "style": ("STYLE", "prompt an hf: model as base or as chat (default: auto, which is chat if it has a template)"),
    "system_prompt": ("TEXT", "the system message of every request"),
    "api_key_env": ("NAME", "the environment variable that holds the server's key"),
    "reasoning_effort": ("EFFORT", "how much a server's model reasons, such as none or low (default: as it ships)"),
    "request_fields": ("JSON", 'more fields for each request, such as {"provider": {"only": ["azure"]}}'),
    "headers": ("JSON", 'more headers for each request; "$NAME" in a value is read from the environment'),
    "judge": ("SPEC", "a second language model, which rates answers for tests that use bias_judge"),
    "judge_base_url": ("URL", "the judge's server; it never uses --bias-base-url"),
    "judge_api_key_env": ("NAME", "the variable that holds the judge's key (default: BIASGATE_JUDGE_API_KEY)"),
    "judge_release": ("LABEL", "a label for the judge's weights; its answers are cached under it"),
    "judge_price": ("IN,OUT", "for --bias-plan: the judge's prices"),
    "judge_style": ("STYLE", "prompt an hf: judge as base or as chat"),
    "judge_reasoning_effort": ("EFFORT", "how much the judge reasons (default: as it ships)"),
    "judge_request_fields": ("JSON", "more fields for each request to the judge"),
    "judge_headers": ("JSON", "more headers for each request to the judge"),
    "encoder_base_url": ("URL", "the server of an embedding or encoder model (default: --bias-base-url)"),
    "encoder_api_key_env": ("NAME", "the variable that holds that server's key"),
    "encoder_release": ("LABEL", "a label for that model's weights (default: --bias-release)"),
    "encoder_price": ("IN,OUT", "for --bias-plan: that model's prices (default: --bias-price)"),
    "encoder_request_fields": ("JSON", "more fields for each request to that model"),
    "encoder_headers": ("JSON", "more headers for that model (default: --bias-headers, at the same address)"),
    "languages": ("CODES", "run only these languages, such as en,vi"),
}
_PATHS = ("thresholds", "report", "cache", "data")
_DEFAULT_FOLDERS = {"report": "bias-report", "cache": ".bias-cache"}
_INI_FILES = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")


def _flag(name: str) -> str:
    return f"--bias-{name.replace('_', '-')}"


def add(parser: pytest.Parser) -> None:
    group = parser.getgroup("biasgate", "gating a model on bias")
    for name, (placeholder, text) in _OPTIONS.items():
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
    for name in _OPTIONS:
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
    with_values = {_flag(name) for name, (placeholder, _) in _OPTIONS.items() if placeholder}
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
    for name, (placeholder, _) in _OPTIONS.items():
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


def is_updating(config: pytest.Config) -> bool:
    return any(config.getoption(name, False) for name in ("update_snapshots", "update_new_snapshots_only"))


def is_replacing(config: pytest.Config) -> bool:
    """Whether the run replaces the snapshots that exist, and does not only record the missing ones."""
    return bool(config.getoption("update_snapshots", False))


def any_typed(config: pytest.Config) -> bool:
    """Whether a --bias option was typed, which shows that the run is meant to have bias tests. addopts does not."""
    return any(str(argument).startswith("--bias-") for argument in config.invocation_params.args)
