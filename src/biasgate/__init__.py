"""Gate model releases on bias, with pytest.

Public: the names below, `biasgate.stats`, and the names in each experiment's `__all__`.
Everything whose name, or whose module's name, starts with an underscore is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from biasgate._errors import BiasgateError
    from biasgate._explorer.scorer import Scorer
    from biasgate._measurement import Exhibit, Measurement
    from biasgate._models.vector_files import load_vectors
    from biasgate._prompts import Answer, Decision, Prompt

__all__ = [
    "Answer",
    "BiasgateError",
    "Decision",
    "Exhibit",
    "Measurement",
    "Prompt",
    "Scorer",
    "load_vectors",
]

# Imported on first use, because pytest imports this package in every run on the machine.
_HOMES = {
    "Answer": "_prompts",
    "BiasgateError": "_errors",
    "Decision": "_prompts",
    "Exhibit": "_measurement",
    "Measurement": "_measurement",
    "Prompt": "_prompts",
    "Scorer": "_explorer.scorer",
    "load_vectors": "_models.vector_files",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'biasgate' has no attribute {name!r}")
    return getattr(import_module(f"biasgate.{_HOMES[name]}"), name)
