"""The fork server of forked.py imports this once, so that no worker has to import these modules."""

import gc
import importlib

import pluggy

# in_process.PLUGINS names every plugin, so a worker need not search the installed packages for more.
pluggy.PluginManager.load_setuptools_entrypoints = lambda *arguments, **keywords: 0

gc.set_threshold(50_000)  # as in conftest.py
for name in (
    *("pytest", "syrupy", "xdist.plugin", "xdist.remote", "pdb", "scipy.stats", "gensim.models"),
    *("biasgate._plugin.runner", "forked"),
):
    importlib.import_module(name)

gc.freeze()  # otherwise each worker's garbage collector would visit every object again, and so copy its memory
