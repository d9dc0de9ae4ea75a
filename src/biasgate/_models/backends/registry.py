"""The kinds of back end, by the prefix that names each, as in `hf:NAME`. A new kind needs a module and a line here.

pytest imports this for its help text in every run, so each back end is imported only when it is used.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from biasgate._models.backends.base import Backend, RunContext
    from biasgate._settings.models import ModelSettings


class BackendKind(NamedTuple):
    placeholder: str
    """What follows the prefix, for messages."""
    module: str
    """The module under this package whose `open_model(settings, context)` gives a `Backend`."""
    options: tuple[str, ...] = ()
    """Which of `SPECIAL_OPTIONS` it takes."""
    is_function: bool = False
    """Whether it runs a team's code, whose fingerprint is a label and no hash of weights."""


SPECIAL_OPTIONS = ("style", "reasoning_effort", "request_fields")
"""The options that only some back ends can honour."""
KINDS = {
    "hf": BackendKind("NAME", "hf.models", ("style",)),
    "openai": BackendKind("NAME", "openai.models", ("reasoning_effort", "request_fields")),
    "ollama": BackendKind("NAME", "openai.models", ("reasoning_effort", "request_fields")),
    "py": BackendKind("module:attr", "function", is_function=True),
}
USAGE = ", ".join(f"{prefix}:{kind.placeholder}" for prefix, kind in KINDS.items())
REST = "url"
"""The prefix of an audit's target that has a `url`. Only its table can describe the request, so no option names it."""

FIXTURE = "fixture"
"""The prefix of a function that the `bias_model` fixture returned. It is opened where the test runs."""


def names_a_model(spec: str) -> bool:
    prefix, _, name = spec.partition(":")
    return prefix in KINDS and bool(name)


def checked_spec(spec: str) -> str:
    """Return the value if it names a model, and else raise ValueError."""
    if not names_a_model(spec):
        raise ValueError(f"'{spec}' is none of {USAGE}")
    return spec


def kind_of(spec: str) -> BackendKind:
    prefix = spec.partition(":")[0]
    return BackendKind("", "rest") if prefix == REST else KINDS["py" if prefix == FIXTURE else prefix]


def open_backend(settings: ModelSettings, context: RunContext) -> Backend:
    module = importlib.import_module(f"{__package__}.{kind_of(settings.spec).module}")
    backend: Backend = module.open_model(settings, context)
    return backend
