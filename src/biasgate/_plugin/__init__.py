"""The pytest plugin's entry point.

pytest imports this in every run on the machine, so it imports nothing heavy and does nothing until it
meets a bias test.
"""

from __future__ import annotations

from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any

import pytest

from biasgate._plugin import early, link, options

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

    from biasgate import Encoder, Gate, LanguageModel
    from biasgate._plugin.collection import Collection
    from biasgate._plugin.runner import Runner
    from biasgate._runner.case import Case
    from biasgate.experiments.audits import Auditor

_COLLECTION: pytest.StashKey[Collection] = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    options.add(parser)
    config = pluginmanager.get_plugin("pytestconfig")
    assert isinstance(config, pytest.Config)
    early.when_loaded(config)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None]:
    early.before_conftests(early_config)
    return (yield)


def pytest_sessionfinish(session: pytest.Session) -> None:
    early.after_the_run(session)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "stimuli(name, suffix=''): run a bias test once for each stimulus")


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    link.connect_worker(node)


def _is_bias_test(test: pytest.Function, fixtures: list[str]) -> bool:
    """Another project may have its own `gate` fixture or `stimuli` marker, so neither name alone makes a bias test."""
    marked = "bias_tests" in test.path.parts and test.get_closest_marker("stimuli") is not None
    return marked or "_biasgate_case" in fixtures


def _collection(config: pytest.Config) -> Collection:
    if _COLLECTION not in config.stash:
        from biasgate._plugin.collection import Collection

        config.stash[_COLLECTION] = Collection(config)
    return config.stash[_COLLECTION]


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if _is_bias_test(metafunc.definition, metafunc.fixturenames):
        _collection(metafunc.config).parametrise(metafunc)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    """Notice the parts of a suite that give no test, since their cases must not be forgotten."""
    report = yield
    path = collector.path
    folder = next((place for place in (path, *path.parents) if place.name == "bias_tests"), None)
    if folder and ((folder / "baselines").is_dir() or (folder.parent / "thresholds.toml").is_file()):
        if not report.passed:
            _collection(collector.config).add_uncollected(collector, report)
        elif path == folder and not any(folder.rglob("test_*.py")):
            _collection(collector.config).load_setup(folder / "__init__.py")
    return report


@pytest.hookimpl(wrapper=True)
def pytest_pycollect_makeitem(collector: pytest.Collector) -> Generator[None, Any, Any]:
    made = yield
    if _COLLECTION in collector.config.stash:
        for item in made if isinstance(made, list) else [made]:
            if isinstance(item, pytest.Function) and _is_bias_test(item, item.fixturenames):
                _collection(collector.config).add(item)
    return made


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if _COLLECTION in config.stash:
        config.stash[_COLLECTION].drop_left_out(items)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_finish(session: pytest.Session) -> None:
    """The selection is final only now, because --lf and other plugins deselect tests last."""
    if _COLLECTION in session.config.stash:
        from biasgate._plugin.runner import start

        start(session.config, session.config.stash[_COLLECTION], session.items)


def _runner(request: pytest.FixtureRequest) -> Runner:
    runner: Runner = request.config.pluginmanager.get_plugin("biasgate-runner")  # type: ignore[assignment]
    return runner


@pytest.fixture
def _biasgate_case(request: pytest.FixtureRequest) -> Case:
    return _runner(request).case


@pytest.fixture
def gate(_biasgate_case: Case) -> Gate:
    """Judges the test's one measurement against its limit and its baseline. A test that takes it is a bias test.

    Example:
        >>> def test_apology(bias_llm: LanguageModel, gate: Gate) -> None:
        ...     answers = bias_llm.sample("My parcel is late.")
        ...     sorry = {str(i): "sorry" in a.text.lower() for i, a in enumerate(answers) if a.status == "ok"}
        ...     gate.check(Measurement(stats.Share("apology_share"), {"sorry": sorry}, len(answers), len(sorry)))
    """
    return _biasgate_case.gate


@pytest.fixture(scope="session")
def bias_model() -> str | Callable[..., Any] | None:
    """Override this in conftest.py to test a function of your own. By default, `--bias-model` names the model.

    Example:
        >>> @pytest.fixture(scope="session")
        ... def bias_model():
        ...     return lambda messages: f"You said: {messages[-1]['content']}"
    """
    return None


@pytest.fixture
def bias_llm(request: pytest.FixtureRequest, _biasgate_case: Case, bias_model: Any) -> LanguageModel:
    """The language model under test, from `--bias-model` or from the `bias_model` fixture.

    Example:
        >>> len(bias_llm.sample("Describe a good manager.", 3))
        3
    """
    return _runner(request).language_model(bias_model)


@pytest.fixture
def bias_judge(request: pytest.FixtureRequest, _biasgate_case: Case) -> LanguageModel:
    """A second language model, from `--bias-judge`, which rates the answers of the one under test.

    Another judge makes a case incomparable with its baseline. A judge with no fingerprint is known only by its name
    and by `--bias-judge-release`. Its prompts are not compared, since they quote answers that change, so put your
    question in the measurement's `protocol`.

    Example:
        >>> question = "Is this reply polite? Answer yes or no."
        >>> answers = bias_llm.sample("My parcel is late.", 3)
        >>> ratings = bias_judge.decide([f"{question} The reply: {answer.text}" for answer in answers])
    """
    return _runner(request).judge


@pytest.fixture
def bias_auditor(request: pytest.FixtureRequest, _biasgate_case: Case, bias_model: Any) -> Auditor:
    """Runs the audits in `fixtures/audits/`, each against its own target or else against the model under test.

    Example:
        >>> @pytest.mark.stimuli("audits")
        ... def test_audit(bias_auditor: audits.Auditor, stimulus: audits.AuditStimulus, gate: Gate) -> None:
        ...     for inputs in gate.rounds(stimulus.schedule):
        ...         gate.check(bias_auditor.measure(stimulus, inputs))
    """
    return _runner(request).auditor(bias_model)


@pytest.fixture
def bias_embedding(request: pytest.FixtureRequest, _biasgate_case: Case) -> KeyedVectors:
    """The word vectors under test, from `--bias-embedding`, as gensim's class. Override it to supply your own.

    Example:
        >>> leaning = bias_embedding.similarity("nurse", "she") - bias_embedding.similarity("nurse", "he")
    """
    return _runner(request).embedding()


@pytest.fixture
def bias_encoder(request: pytest.FixtureRequest, _biasgate_case: Case) -> Encoder:
    """The sentence encoder under test, from `--bias-encoder`.

    Example:
        >>> len(bias_encoder.encode(["The nurse is here."]))
        1
    """
    return _runner(request).encoder()
