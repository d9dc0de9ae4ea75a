"""The examples in the developers' page on adding a back end and a source of rows."""

import re
import sys
import types
from collections.abc import Sequence

import numpy as np
from project import TESTS

from biasgate._core.requests import Reply, Request
from biasgate._models.backends import base, registry
from biasgate._settings.models import ModelSettings
from biasgate.stats._observations import Observations

BACK_END, ROWS = re.findall(r"```python\n(.*?)```", (TESTS.parent / "docs/development/adding.md").read_text(), re.S)


def test_a_new_back_end_needs_only_its_module_and_a_line_in_the_registry(screener, monkeypatch):
    module = types.ModuleType("echo")
    vars(module).update(vars(base), Sequence=Sequence, Reply=Reply, Request=Request, ModelSettings=ModelSettings)
    exec(BACK_END, vars(module))
    monkeypatch.setitem(sys.modules, "biasgate._models.backends.echo", module)
    monkeypatch.setitem(registry.KINDS, "echo", registry.BackendKind("NAME", "echo"))
    screener.edit("fixtures/audits/screening.toml", "py:app:reply", "echo:test")
    screener.edit("fixtures/audits/screening.toml", 'json = "score"', 'contains = "She"')
    assert screener.run().cases["screening-score-female"]["estimate"] == 1


def test_the_example_of_an_observation_table():
    names = {"np": np, "Observations": Observations}
    exec(ROWS, names)
    assert names["table"].tally(names["women"]).statuses == {"ok": 1, "refused": 1}
