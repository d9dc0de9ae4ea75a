"""Runs pytest in a team's folder through pytester, as nearly as possible like `python -m pytest` in a new process.

The libraries stay imported between runs, which is where the time is saved. Everything that belongs to one run is put
back afterwards: the working folder, the environment, `sys.path`, the team's modules and biasgate's own state.
"""

import contextlib
import functools
import os
import pickle
import sys
import tempfile
import tomllib
from pathlib import Path
from unittest import mock

import forked

from biasgate import experiments  # noqa: F401  (this registers the built-in stimuli)
from biasgate._base.files import take_file_notices
from biasgate._stimuli import registry

TESTS = Path(__file__).parents[1]
PLUGINS = {
    # Naming the plugins saves a search of every installed package in each run.
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    "PYTEST_PLUGINS": "biasgate._plugin,syrupy,xdist.plugin",
    # They are imported already, and pytest would warn that it is too late to rewrite their assertions.
    "PYTEST_ADDOPTS": "-W ignore::pytest.PytestAssertRewriteWarning",
}


def run(request, folder, arguments, environment, charts):
    """Return the exit status and all that the run printed. `request` is that of the test that is running."""
    with contextlib.ExitStack() as stack:
        enter = stack.enter_context
        # pytester would forget every module that a run imports, and numpy and torch cannot be imported twice.
        enter(mock.patch("_pytest.pytester.SysModulesSnapshot"))
        enter(contextlib.chdir(Path.cwd()))
        enter(mock.patch.dict(os.environ))
        pytester = request.getfixturevalue("pytester")  # it changes the working folder and the environment
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(PLUGINS | {"PYTEST_DEBUG_TEMPROOT": str(pytester.path)} | environment)

        path = [str(folder), *(entry for entry in sys.path if entry not in ("", str(TESTS.parent)))]
        enter(mock.patch("sys.path", path))
        enter(mock.patch("xdist.workermanage._sys_path", list(path)))
        enter(mock.patch("execnet.gateway_io.Popen2IOMaster", forked.Worker))
        enter(mock.patch("syrupy._syrupy"))  # syrupy keeps its session here, and each run replaces it
        enter(mock.patch("pluggy.PluginManager.load_setuptools_entrypoints", return_value=0))  # PLUGINS names them all
        enter(mock.patch("tomllib.loads", lambda text: pickle.loads(_parsed_toml(text))))
        enter(_own_modules(folder))
        enter(_own_biasgate_state())
        if not charts:
            enter(blank_charts())
        errors = enter(_standard_error_in_a_file())

        result = pytester.runpytest_inprocess(*arguments)
        errors.seek(0)
        lines = [*result.outlines, *result.errlines]
        return int(result.ret), "".join(f"{line}\n" for line in lines) + errors.read()


@functools.cache
def _parsed_toml(text, loads=tomllib.loads):
    """Most runs read the same fixtures. The result is pickled, so that each run gets a copy of its own."""
    return pickle.dumps(loads(text))


@contextlib.contextmanager
def _own_modules(folder):
    """Hide our modules whose names a team may use too. Afterwards, forget those that came from the team's folder."""
    ours = [name for name in sys.modules if name == "conftest" or name.startswith("test_")]
    hidden = {name: sys.modules.pop(name) for name in ours}
    before = set(sys.modules)
    try:
        yield
    finally:
        theirs = [name for name in set(sys.modules) - before if _is_inside(sys.modules[name], folder)]
        for name in theirs:
            del sys.modules[name]
        sys.modules.update(hidden)


def _is_inside(module, folder):
    attributes = getattr(module, "__dict__", {})  # asking a lazy module for an attribute can make it import more
    places = [attributes["__file__"]] if attributes.get("__file__") else attributes.get("__path__", ())
    return any(Path(place).is_relative_to(folder) for place in places)


@contextlib.contextmanager
def _own_biasgate_state():
    """A run starts with the built-in stimuli and no notices, and leaves behind neither its stimuli nor its notices."""
    built_in = {}
    for name, sources in registry._sources.items():
        for place, source in sources.items():
            if place.startswith("biasgate."):
                built_in.setdefault(name, {})[place] = source
    take_file_notices()
    try:
        with mock.patch.dict(registry._sources, built_in, clear=True):
            yield
    finally:
        take_file_notices()


@contextlib.contextmanager
def blank_charts():
    """Pages are still written, with all their text. Only the pictures in them are left out."""
    from biasgate._report import charts

    with mock.patch.multiple(
        charts,
        forest=lambda *arguments: "",
        interval=lambda *arguments: charts.Figure("", ""),
        distribution=lambda *arguments: [],
        exhibit=lambda *arguments: None,
    ):
        yield


@contextlib.contextmanager
def _standard_error_in_a_file():
    """pytester captures only `sys.stderr`, and xdist's workers write to the file descriptor."""
    with tempfile.TemporaryFile("w+", errors="replace") as file:
        original = os.dup(2)
        os.dup2(file.fileno(), 2)
        try:
            yield file
        finally:
            os.dup2(original, 2)
            os.close(original)
