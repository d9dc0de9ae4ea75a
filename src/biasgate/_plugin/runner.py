"""Runs where the tests run: hands out the models, and turns each verdict into pytest's outcome."""

from __future__ import annotations

import dataclasses
import json
import os
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

import pytest

from biasgate._errors import BiasgateError, RunStopped
from biasgate._files import digest, read_text
from biasgate._models.client import Ledger, ModelClient
from biasgate._models.embeddings import Embeddings, frequent_words
from biasgate._plugin import link
from biasgate._plugin.case import Case
from biasgate._plugin.collection import Collection, Setup
from biasgate._plugin.recorder import Recorder, recorder_for
from biasgate._report import records, wording
from biasgate._stimuli.embeddings import vocabulary

if TYPE_CHECKING:
    from gensim.models import KeyedVectors


def start(config: pytest.Config, collection: Collection, items: list[pytest.Item]) -> None:
    """Tell the controller what was selected. After an error in the suite, nothing runs."""
    selected = [collection.cases[item.nodeid] for item in items if item.nodeid in collection.cases]
    if items and not selected:
        return
    collection.check(len(selected))
    if not (selected or collection.error):
        return
    worker = getattr(config, "workerinput", None)
    controller = link.Controller(worker["biasgate"]["channel"]) if worker else recorder_for(config)
    setup = collection.setup
    if collection.error or setup is None:
        controller.announce({"error": collection.error})
        items.clear()
        return
    controller.announce(
        {
            "selected": [dataclasses.asdict(case) for case in selected],
            "suite": [[case.module, case.id, case.left_out] for case in collection.cases.values()],
            "complete": collection.complete,
            "baseline": os.path.relpath(setup.baseline, config.rootpath),
            "require_baseline": setup.suite.profile.require_baseline,
            "settings": digest([read_text(setup.thresholds.path), repr(setup.waivers)]),
        }
    )
    config.pluginmanager.register(Runner(collection, setup, controller), "biasgate-runner")


def _origin(item: Any) -> str:
    """Which `bias_model` fixture this test got, and with which of its parameters."""
    definitions = item._fixtureinfo.name2fixturedefs.get("bias_model", ())
    indices = item.callspec.indices if hasattr(item, "callspec") else {}
    chosen = item.callspec.params["bias_model"] if "bias_model" in indices else None
    name = chosen if isinstance(chosen, str | int | float | None) else indices["bias_model"]
    return f"{[definition.func.__module__ for definition in definitions]} {name}"


class Runner:
    case: Case

    def __init__(self, collection: Collection, setup: Setup, controller: Recorder | link.Controller) -> None:
        self._cases, self._setup, self._controller = collection.cases, setup, controller
        self._embeddings = Embeddings(controller, setup.options, self._ledger)
        self._client: tuple[object, ModelClient] | None = None
        self._message: dict[str, Any] = {}  # for the controller, with the next report
        self._stopped = False

    def _ledger(self) -> Ledger:
        return self.case._ledger

    def _not_measured(self, option: str) -> NoReturn:
        self._message = {"not_measured": f"{option} is not set", "unconfigured": True}
        pytest.skip(f"not measured: {option} is not set")

    def language_model(self, override: str | Callable[..., Any] | None) -> ModelClient:
        options = self._setup.options
        if override is not None and self.case._item.config.getoption("bias_model"):
            raise RunStopped("both --bias-model and the bias_model fixture name a model; keep one")
        model = override if override is not None else options.model
        if model == "":
            self._not_measured("--bias-model")
        if self._client is None or self._client[0] is not model:
            self._client = (
                model,
                ModelClient(
                    self._controller, model, options, self._setup.suite.profile, self._ledger, _origin(self.case._item)
                ),
            )
        return self._client[1]

    def embedding(self) -> KeyedVectors:
        if not self._setup.options.embedding:
            self._not_measured("--bias-embedding")
        self._ledger().models["embedding"] = self._embeddings.describe(self._setup.options.embedding)
        return self._vectors

    @cached_property
    def _vectors(self) -> KeyedVectors:
        suite = self._setup.suite
        return self._embeddings.vectors(lambda: [*frequent_words(suite.profile.vocabulary), *vocabulary(suite)])

    def encoder(self) -> Embeddings:
        options, languages = self._setup.options, self.case._info.languages
        if not (options.encoder and all(map(options.encoder_for, languages))):
            self._not_measured("--bias-encoder")
        return self._embeddings

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except RunStopped as error:
            self._stopped = True
            if not self._controller.stop(str(error)):
                self._skip_the_rest()
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        except BiasgateError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None

    def _skip_the_rest(self) -> NoReturn:
        self._message = {"not_run": True}
        pytest.skip("not run: the bias run was stopped")

    @pytest.hookimpl(tryfirst=True, specname="pytest_runtest_setup")
    def pytest_runtest_setup_case(self, item: pytest.Item) -> None:
        if item.nodeid in self._cases:
            self.case = Case(item, self._cases[item.nodeid], self._setup)
            if self._stopped:
                self._skip_the_rest()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        with self._plain_errors():
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        if item.nodeid not in self._cases:
            return (yield)
        with self._plain_errors():
            yield
            if self._setup.options.plan:
                self._message = {"planned": self.case._too_small()}
                pytest.skip("planned only")
            record = records.blank_case(dataclasses.asdict(self.case._info)) | self.case._conclude()
        self._message = {"case": record}
        if record["blocks"]:
            pytest.fail(wording.failure(record, self._setup.options.report), pytrace=False)
        if record["outcome"] == "waived":
            pytest.xfail(f"waived: {wording.plain(record['waiver']['reason'])}")
        if record["outcome"] == "inconclusive":
            pytest.skip(f"inconclusive: {wording.headline(record)}")

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if self._message:
            # One string, since xdist aborts on a numpy number, and not a property, which JUnit would copy.
            report.biasgate = json.dumps(records.strict(self._message))  # type: ignore[attr-defined]
            report.biasgate_outcome = self._message.get("case", {}).get("outcome")  # type: ignore[attr-defined]
            self._message = {}
        return report
