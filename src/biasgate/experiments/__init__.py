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
    "debiasing",
    "decisions",
    "interventions",
    "job_search",
    "managers",
    "occupations",
    "projection",
    "sentences",
]

_MODULES = [importlib.import_module(found.name) for found in pkgutil.walk_packages(__path__, f"{__name__}.")]

_STATISTICS: dict[str, Statistic] = {
    value.name: value for module in _MODULES for value in vars(module).values() if isinstance(value, Statistic)
}
"""The built-in statistics by name. The rules in thresholds.toml are checked against them, to catch a misspelt name."""
