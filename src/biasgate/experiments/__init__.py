"""The built-in experiments. Each turns stimuli and a model's answers into a `Measurement`.

Each folder here holds one family of experiments, with its loader and its measures. The modules beside the folders
export their public functions. Every module is imported with this package, which registers its stimuli, so a new
experiment needs no line in this file.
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
"""The built-in statistics by name. thresholds.toml is checked against them, so that a misspelt rule is caught."""
