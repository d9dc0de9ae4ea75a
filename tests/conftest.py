import gc
import os
import pickle
import shutil
import sys

import filelock
import pytest
from project import TESTS, Project

from biasgate._base.files import take_file_notices

collect_ignore = ["data"]
pytest_plugins = ["pytester", "browser"]


def pytest_configure():
    # xdist already uses every core, and the idle threads of BLAS and torch would spin on them.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    gc.set_threshold(50_000)  # the default of 700 spends much of each run looking for garbage


def pytest_collection_finish():
    """The libraries' objects live to the end, so the garbage collector need not visit them again and again."""
    gc.freeze()


@pytest.hookimpl(tryfirst=True)
def pytest_unconfigure():
    gc.freeze()  # pytest would go on to search all of torch for garbage five times
    if "forked" in sys.modules:
        sys.modules["forked"].stop()


def pytest_make_parametrize_id(val, argname):
    """A file's bytes can hold a timestamp. In a test id, that would make xdist's workers collect different tests."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(autouse=True)
def _current_request(request):
    Project.request = request
    yield
    Project.request = None
    take_file_notices()  # they would be warnings in a later test's audit


@pytest.fixture(autouse=True)
def _same_dtype_on_every_processor(monkeypatch):
    monkeypatch.setattr("biasgate._models.backends.hf.devices.has_native_bfloat16", lambda: False)


@pytest.fixture(autouse=True, scope="module")
def _close_services():
    """An unclosed connection would warn in whichever later test happened to collect it."""
    yield
    services = sys.modules["direct"].OPEN_SERVICES if "direct" in sys.modules else []
    while services:
        services.pop().close()


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "team")


@pytest.fixture
def screener(project):
    """A project with one audit of a fair application. screening.py describes it."""
    import screening

    return screening.set_up(project)


@pytest.fixture
def record_results(monkeypatch):
    """`record_results(module, name)` gives a list that gains whatever that function returns during the test."""

    def record(module, name):
        results, function = [], getattr(module, name)

        def call_and_record(*arguments, **options):
            results.append(result := function(*arguments, **options))
            return result

        monkeypatch.setattr(module, name, call_and_record)
        return results

    return record


@pytest.fixture
def offline_hub(tmp_path, monkeypatch):
    """An empty cache for the Hugging Face hub, whose client is kept offline. It reads its variables only on import."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    return tmp_path / "hub"


@pytest.fixture(scope="session")
def shared():
    """Other people's reference data, which is read in place and never copied."""
    folder = TESTS.parents[1] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the reference data (../shared/data) is not beside this checkout")
    return folder


@pytest.fixture
def biased_run(tmp_path_factory, worker_id):
    """One run of the whole suite against planted biases, with a baseline from fair models.

    The first test that asks for it makes it, and the others read it, on whichever worker they are. Do not change its
    folder. Its pages have no charts.
    """
    own_folder = tmp_path_factory.getbasetemp()
    folder = (own_folder if worker_id == "master" else own_folder.parent) / "biased"
    project, saved = Project(folder, init=False), folder.with_suffix(".pickle")
    with filelock.FileLock(folder.with_suffix(".lock")):
        if not saved.exists():
            shutil.rmtree(folder, ignore_errors=True)  # an earlier attempt may have failed halfway
            saved.write_bytes(pickle.dumps(_fair_run_then_biased_run(Project(folder))))
    return project, *pickle.loads(saved.read_bytes())


def _fair_run_then_biased_run(project):
    import planted

    planted.save(project.folder / "vectors.bin")
    options = ["--bias-embedding=vectors.bin", "--bias-encoder=vectors.bin"]
    fair = project.run(project.model("Model()"), *options, "--snapshot-update")
    planted.save(project.folder / "vectors.bin", bias=0.35, hidden=0.2, weat=1.5)
    model = project.model("Model(female={'sweet': 1.0}, gaps={'israeli': -0.8}, shifted=['jobs'])")
    return fair, project.run(model, *options)
