"""Loads the settings of a run: its thresholds, its suite and its baseline."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from biasgate import experiments
from biasgate._base.errors import BiasgateError
from biasgate._models.backends.registry import USAGE, names_a_model
from biasgate._settings.options import Options
from biasgate._settings.thresholds import Thresholds
from biasgate._stimuli.suite import Suite
from biasgate._storage.baseline import BaselineStore

Update = Literal["none", "new only", "all"]
"""Which snapshots a run records."""


@dataclass(frozen=True)
class Setup:
    thresholds: Thresholds
    suite: Suite
    store: BaselineStore
    update: Update = "none"

    @classmethod
    def load(cls, root: Path, options: Options, update: Update) -> Self:
        """Read and check the settings beside `root`/bias_tests, so that a mistake stops the run before any request."""
        for name, spec in (("model", options.model), ("judge", options.judge)):
            if spec and not names_a_model(spec):
                raise BiasgateError(f"--bias-{name}: '{spec}' is none of {USAGE}")
        thresholds = Thresholds.load(options.thresholds or root / "thresholds.toml", experiments._STATISTICS)
        suite = Suite(root / "fixtures", thresholds.profile(options.profile), options)
        store = BaselineStore(root / "bias_tests" / "baselines" / options.baseline, options.profile)
        store.waivers  # noqa: B018  (this reads them)
        return cls(thresholds, suite, store, update)

    @property
    def options(self) -> Options:
        return self.suite.options

    @property
    def root(self) -> Path:
        return self.suite.fixtures.parent
