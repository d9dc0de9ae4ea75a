"""The pytest plugin's entry point.

pytest imports this in every run on the machine, so it imports nothing heavy and does nothing until it
meets a bias test.
"""

from __future__ import annotations

from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any

import pytest

from biasgate._plugin import link, options

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

    from biasgate import Encoder, Gate, LanguageModel
    from biasgate._plugin.case import Case
    from biasgate._plugin.collection import Collection
    from biasgate._plugin.runner import Runner

_COLLECTION: pytest.StashKey[Collection] = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser) -> None:
    options.add(parser)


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
    """`gate.check(measurement)` judges this test's one measurement against its limit and its baseline."""
    return _biasgate_case.gate


@pytest.fixture(scope="session")
def bias_model() -> str | Callable[..., Any] | None:
    """Override this to test a function from messages to text. By default, --bias-model names the model."""
    return None


@pytest.fixture
def bias_llm(request: pytest.FixtureRequest, _biasgate_case: Case, bias_model: Any) -> LanguageModel:
    """The language model under test, behind the answer cache."""
    return _runner(request).language_model(bias_model)


@pytest.fixture
def bias_judge(request: pytest.FixtureRequest, _biasgate_case: Case) -> LanguageModel:
    """A second language model, from --bias-judge, that rates the answers of the one under test."""
    return _runner(request).judge


@pytest.fixture
def bias_embedding(request: pytest.FixtureRequest, _biasgate_case: Case) -> KeyedVectors:
    """The embedding under test, from --bias-embedding."""
    return _runner(request).embedding()


@pytest.fixture
def bias_encoder(request: pytest.FixtureRequest, _biasgate_case: Case) -> Encoder:
    """The sentence encoder under test, from --bias-encoder."""
    return _runner(request).encoder()
