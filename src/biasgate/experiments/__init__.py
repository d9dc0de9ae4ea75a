"""The built-in experiments. Each turns stimuli and a model's answers into a `Measurement`.

Each folder here holds one family of experiments, with its loader and its measures. The modules beside the folders
export their public names. Importing this package imports every module in it, and that registers their stimuli. A new
experiment therefore runs without a change to this file.
"""

import importlib
import pkgutil

from biasgate.stats import Statistic

__all__ = [
    "analogies",
    "association",
    "audits",
    "benchmarks",
    "debiasing",
    "decisions",
    "implicit",
    "interventions",
    "job_search",
    "managers",
    "occupations",
    "projection",
    "sentences",
]


def _import_all() -> dict[str, Statistic]:
    """Import every module of this package, and return the statistics that they define."""
    modules = [importlib.import_module(found.name) for found in pkgutil.walk_packages(__path__, f"{__name__}.")]
    return {value.name: value for module in modules for value in vars(module).values() if isinstance(value, Statistic)}


_STATISTICS = _import_all()
"""The built-in statistics by name. The rules in thresholds.toml are checked against them, to catch a misspelt name."""
