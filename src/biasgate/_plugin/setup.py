"""Loads the settings of a run: its options, thresholds and baseline."""

from dataclasses import dataclass
from pathlib import Path

import pytest

from biasgate import experiments
from biasgate._plugin import options
from biasgate._settings.options import Options
from biasgate._settings.thresholds import Thresholds
from biasgate._settings.waivers import Waiver
from biasgate._stimuli.suite import Suite
from biasgate._storage.baseline import BaselineStore


@dataclass(frozen=True)
class Setup:
    root: Path
    """The folder that holds bias_tests/."""
    options: Options
    thresholds: Thresholds
    suite: Suite
    baseline_folder: Path
    store: BaselineStore
    waivers: tuple[Waiver, ...]
    """They are read with the other settings, so that a mistake in them stops the run before any model loads."""

    @classmethod
    def load(cls, config: pytest.Config, test: Path) -> "Setup":
        """`test` is the file of any bias test, from which the suite's folder is found."""
        root = next((folder.parent for folder in test.parents if folder.name == "bias_tests"), config.rootpath)
        options.check_ini_was_read(config, root)
        chosen = Options.parse(**options.given(config))
        thresholds = Thresholds.load(chosen.thresholds or root / "thresholds.toml", experiments._STATISTICS)
        suite = Suite(root / "fixtures", thresholds.profile(chosen.profile), chosen)
        baseline_folder = root / "bias_tests" / "baselines" / chosen.baseline
        store = BaselineStore(baseline_folder, chosen.profile)
        return cls(root, chosen, thresholds, suite, baseline_folder, store, store.waivers)
