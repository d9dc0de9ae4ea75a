"""Runs in the process that runs the tests. It hands out the models, and turns each verdict into pytest's outcome."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

import pytest

from biasgate._base.errors import BiasgateError, DataMissing, NotMeasured, RunStopped, quoting, with_quotes_withheld
from biasgate._base.files import digest, read_text, short_path, take_file_notices
from biasgate._base.redaction import clean, keep_secret
from biasgate._core.provenance import Provenance
from biasgate._core.roles import EMBEDDING, ENCODER, JUDGE, MODEL, Role
from biasgate._gate.results import page_of
from biasgate._models.client import ModelClient, fixture_spec
from biasgate._models.encoder import Encoder, VectorSources, frequent_words
from biasgate._models.language_model import LanguageModel
from biasgate._plugin.collection import Collection
from biasgate._plugin.link import RemoteRecorder
from biasgate._plugin.messages import Collected
from biasgate._plugin.options import any_typed
from biasgate._plugin.recorder import Recorder, recorder_for
from biasgate._plugin.reports import clean_in_place
from biasgate._report import wording
from biasgate._runner.case import Case, CaseReport
from biasgate._runner.setup import Setup
from biasgate._settings.models import ModelSettings
from biasgate.experiments.audits import Auditor
from biasgate.experiments.embeddings._fixtures import vocabulary
from biasgate.stats._statistic import StatisticError

if TYPE_CHECKING:
    from gensim.models import KeyedVectors


def start(config: pytest.Config, collection: Collection, items: list[pytest.Item]) -> None:
    """Tell the controller what was selected. After an error in the suite, no test runs."""
    selected = [collection.cases[item.nodeid].info for item in items if item.nodeid in collection.cases]
    has_lost_its_tests = _has_lost_its_tests(config, collection)
    if items and not (selected or has_lost_its_tests):
        return
    collection.check(len(selected))
    if not (selected or has_lost_its_tests or collection.error):
        return
    worker = getattr(config, "workerinput", None)
    recorder = RemoteRecorder(worker["biasgate"]["channel"]) if worker else recorder_for(config)
    setup = collection.setup
    if collection.error or setup is None:
        recorder.announce(Collected(usage_error=collection.error, notices=take_file_notices()))
        items.clear()
        return
    collected = Collected(
        selected=selected,
        suite=collection.suite({case.nodeid for case in selected}),
        uncollected=list(collection.uncollected.values()),
        baseline_folder=os.path.relpath(setup.store.folder, config.rootpath),
        require_baseline=setup.suite.profile.require_baseline,
        custom_rules=setup.thresholds.custom_rules,
        settings_hash=digest([read_text(setup.thresholds.path), repr(setup.store.waivers)]),
        notices=take_file_notices(),
    )
    recorder.announce(collected)
    config.pluginmanager.register(Runner(collection, setup, recorder), "biasgate-runner")


def _has_lost_its_tests(config: pytest.Config, collection: Collection) -> bool:
    """Whether the run was meant to have bias tests, though they may all be broken, skipped or deleted."""
    if any(module.state == "failed" for module in collection.uncollected.values()):
        return True
    may_want_none = (config.getoption("keyword") or config.getoption("markexpr")) and not any_typed(config)
    if collection.cases or may_want_none:
        return False
    setup = collection.setup
    return bool(collection.uncollected or (setup and setup.suite.profile.require_baseline and setup.store.snapshots()))


def _model_fixtures(item: Any) -> list[Any]:
    """The team's `bias_model` fixtures that this test got."""
    functions = (definition.func for definition in item._fixtureinfo.name2fixturedefs.get("bias_model", ()))
    return [function for function in functions if function.__module__ != "biasgate._plugin"]


def _fixture_origin(item: Any) -> str:
    """Says which `bias_model` fixture this test got, and with which of its parameters."""
    indices = item.callspec.indices if hasattr(item, "callspec") else {}
    parameter = item.callspec.params["bias_model"] if "bias_model" in indices else None
    name = parameter if isinstance(parameter, str | int | float | None) else indices["bias_model"]
    return f"{[function.__module__ for function in _model_fixtures(item)]} {name}"


class Runner:
    case: Case
    """The bias test that is running."""
    _item: pytest.Item

    def __init__(self, collection: Collection, setup: Setup, recorder: Recorder | RemoteRecorder) -> None:
        keep_secret()
        self._cases, self._setup, self._recorder = collection.cases, setup, recorder
        self._options = setup.options
        self._vector_sources = VectorSources(recorder.models, setup.options, self._provenance)
        self._model_under_test: tuple[object, LanguageModel] | None = None  # what named it, and the fixture's value
        self._auditor = Auditor(recorder.models, self._model_for_audit, self._provenance)
        self._override: str | Callable[..., Any] | None = None  # the running test's `bias_model`
        self._report: CaseReport | None = None  # goes to the controller with pytest's next report
        self._stopped = False
        self._error_detail = ""  # goes to the case's page with pytest's next report

    def _provenance(self) -> Provenance:
        return self.case.provenance

    # The values of the fixtures.

    def language_model(self, override: str | Callable[..., Any] | None) -> LanguageModel:
        """`override` is the value of the `bias_model` fixture."""
        model = self._named_model(override)
        if self._model_under_test is None or self._model_under_test[0] is not model:
            self._model_under_test = model, self._language_model(self._connect_to(model, MODEL))
        return self._model_under_test[1]

    def auditor(self, override: str | Callable[..., Any] | None) -> Auditor:
        self._override = override
        return self._auditor

    def _model_for_audit(self, role: Role, files_hash: str) -> ModelClient:
        if not files_hash:
            return self.language_model(self._override)._client
        return self._connect_to(self._named_model(self._override), role, files_hash)

    def _named_model(self, override: str | Callable[..., Any] | None) -> str | Callable[..., Any]:
        if override is not None and self._item.config.getoption("bias_model"):
            raise RunStopped("both --bias-model and the bias_model fixture name a model; keep one")
        model = override if override is not None else self._options.model
        if model == "":
            self._skip_for_lack_of(MODEL)
        return model

    def _connect_to(self, model: str | Callable[..., Any], role: Role, files_hash: str = "") -> ModelClient:
        spec, function = (model, None) if isinstance(model, str) else (fixture_spec(model), model)
        settings = self._options.model_settings(spec).model_copy(update={"files_hash": files_hash})
        return self._connect(role, settings, function)

    @cached_property
    def judge(self) -> LanguageModel:
        if not self._options.judge:
            self._skip_for_lack_of(JUDGE)
        return self._language_model(self._connect(JUDGE, self._options.judge_settings()))

    def _connect(self, role: Role, settings: ModelSettings, function: Callable[..., Any] | None = None) -> ModelClient:
        profile, seed = self._setup.suite.profile, self._options.seed
        origin, fixtures = _fixture_origin(self._item), _model_fixtures(self._item)
        return ModelClient(self._recorder.models, role, settings, profile.temperature, seed, function, origin, fixtures)

    def _language_model(self, client: ModelClient) -> LanguageModel:
        return LanguageModel(client, self._setup.suite.profile.samples, self._provenance)

    def embedding(self) -> KeyedVectors:
        if not self._options.embedding:
            self._skip_for_lack_of(EMBEDDING)
        self._vector_sources.open(EMBEDDING, self._options.embedding)
        return self._embedding

    @cached_property
    def _embedding(self) -> KeyedVectors:
        suite = self._setup.suite
        return self._vector_sources.embedding(lambda: [*frequent_words(suite.profile.vocabulary), *vocabulary(suite)])

    def encoder(self) -> Encoder:
        languages = self._cases[self.case.info.nodeid].languages
        if not (self._options.encoder and all(map(self._options.encoder_for, languages))):
            self._skip_for_lack_of(ENCODER)
        return Encoder(self._vector_sources)

    # Outcomes.

    def _skip_for_lack_of(self, role: Role) -> NoReturn:
        self._skip_as_not_measured(f"--bias-{role} is not set", role)

    def _skip_as_not_measured(self, reason: str, missing_role: str = "") -> NoReturn:
        self._report = CaseReport(not_measured="no model", reason=reason, missing_role=missing_role)
        pytest.skip(f"not measured: {reason}")

    def _skip_after_stop(self) -> NoReturn:
        self._report = CaseReport(not_measured="not reached")
        pytest.skip("not run: the bias run was stopped")

    @contextmanager
    def _errors_without_tracebacks(self) -> Iterator[None]:
        try:
            yield
        except DataMissing as error:
            self._report = CaseReport(not_measured="skipped", reason=str(error))
            pytest.skip(f"not measured: {error}")
        except NotMeasured as error:
            self._skip_as_not_measured(str(error))
        except RunStopped as error:
            self._stopped = True
            is_first = self._recorder.stop(str(error))
            if not is_first:
                self._skip_after_stop()
            raise self._failure(error) from None
        except (BiasgateError, StatisticError) as error:
            raise self._failure(error) from None

    def _failure(self, error: Exception) -> BaseException:
        self._error_detail = getattr(error, "detail", "")
        return pytest.fail.Exception(self._with_page(str(error)), pytrace=False)

    def _with_page(self, message: str) -> str:
        if not self._error_detail:
            return message
        return f"{message}\n  page      {short_path(self._options.report / page_of(self.case.info.id))}"

    def _withhold_inputs(self, report: pytest.TestReport, call: pytest.CallInfo[None]) -> None:
        """Keep an audit's inputs out of pytest's report, which reaches the terminal and JUnit XML.

        A traceback shows the arguments of its calls, and the application may have printed or logged what it was sent.
        """
        quotes = self.case.provenance.quotes
        if quotes == "anywhere":
            return
        if report.failed and call.excinfo and getattr(call.excinfo.value, "pytrace", True):
            crash = quoting(BiasgateError(report.longreprtext), f"the test raised {call.excinfo.typename}")
            withheld = with_quotes_withheld(crash, quotes)
            self._error_detail = withheld.detail
            report.longrepr = self._with_page(str(withheld))
        note = "It may quote an input, so it is left out. Run pytest with -s to see it."
        report.sections = [(title, note) for title, _ in report.sections]

    @pytest.hookimpl(tryfirst=True, specname="pytest_runtest_setup")
    def pytest_runtest_setup_case(self, item: pytest.Item) -> None:
        if item.nodeid in self._cases:
            self._item, self.case = item, Case(self._cases[item.nodeid].info, self._setup)
            if self._stopped:
                self._skip_after_stop()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        with self._errors_without_tracebacks():
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        if item.nodeid not in self._cases:
            return (yield)
        with self._errors_without_tracebacks():
            # An application's warning may quote an audit's input, and pytest would list it in its summary.
            is_audit = "bias_auditor" in getattr(item, "fixturenames", ())
            with warnings.catch_warnings(record=True) if is_audit else nullcontext():
                yield
            if self._options.plan:
                self._report = CaseReport(planned=True, sample_that_cannot_pass=self.case.sample_that_cannot_pass())
                pytest.skip("planned only")
            report = self.case.conclude()
        self._report, result = report.model_copy(update={"records": self._auditor._take_records()}), report.result
        assert result
        if result.blocks:
            pytest.fail(wording.failure(result, self._options.report), pytrace=False)
        if result.waiver:
            pytest.xfail(f"waived: {wording.plain(result.waiver.reason)}")
        if result.outcome == "inconclusive":
            pytest.skip(f"inconclusive: {wording.case_summary(result)}")

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if item.nodeid in self._cases:
            self._withhold_inputs(report, call)
            clean_in_place(report, item.config)
        # These are strings, since xdist aborts on a numpy number. They are not properties, which JUnit would copy.
        if self._report:
            outcome = self._report.result.outcome if self._report.result else None
            vars(report).update(biasgate=self._report.to_json(), biasgate_outcome=outcome)
            self._report = None
        if self._error_detail:
            vars(report).update(biasgate_detail=clean(self._error_detail))
            self._error_detail = ""
        if notices := take_file_notices():
            vars(report).update(biasgate_notices=notices)
        return report
