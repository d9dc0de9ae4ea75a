"""Gate model releases on bias, with pytest.

The public names are those in `__init__.pyi`, those of `biasgate.stats`, and those in each experiment's `__all__`.
docs/reference/ describes them all. Everything else is private, and may change.
"""

import lazy_loader

# pytest imports this package in every run on the machine, so nothing else is imported until it is used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
