import contextlib
import gc
import io
import json
import os
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import filelock
import pytest

from biasgate._cli import main

TESTS = Path(__file__).parent
# No test may send a real key, or follow an address from the environment.
CLEAN = {k: v for k, v in os.environ.items() if not k.startswith(("OPENAI_", "BIASGATE_", "PYTEST_"))}
CLEAN |= {"PYTHONPATH": str(TESTS), "PYTHONDONTWRITEBYTECODE": "", "COLUMNS": "200", "OMP_NUM_THREADS": "1"}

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


class Run:
    def __init__(self, folder, status, out):
        self.status, self.out = status, out
        path = folder / "bias-report" / "results.json"
        self.results = json.loads(path.read_text()) if path.exists() else None
        self.cases = {case["id"]: case for case in (self.results or {}).get("cases", ())}
        summary = folder / "bias-report" / "summary.md"
        self.headline = summary.read_text().split("\n")[0].removeprefix("## biasgate: ") if summary.exists() else None

    def ids(self, **wanted):
        return {name for name, case in self.cases.items() if all(case[k] == v for k, v in wanted.items())}

    def __repr__(self):
        return f"exit {self.status}\n{self.out[-3000:]}"


class Project:
    """A team's folder, made by `biasgate init`, in which the real plugin runs."""

    request = None
    """pytest's `request` for the test that is running, from which `run` gets pytester."""

    def __init__(self, folder, init=True):
        self.folder = folder
        if init:
            with contextlib.redirect_stdout(io.StringIO()):
                assert main(["init", str(folder)]) == 0

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new, 1))

    def keep_only(self, *experiments):
        """Delete the other test files, such as test_decisions.py, since every run collects the whole suite."""
        files = {path.stem.removeprefix("test_"): path for path in (self.folder / "bias_tests").glob("test_*.py")}
        assert set(experiments) <= set(files)
        for name in set(files) - set(experiments):
            files[name].unlink()

    def without_rounds(self):
        """Every case then asks once, for a number of answers that is known beforehand."""
        thresholds = (self.folder / "thresholds.toml").read_text()
        self.write("thresholds.toml", re.sub(r"^\[profiles\.\w+\.rounds].*\n(?:.+\n)*", "", thresholds, flags=re.M))

    def model(self, expression):
        self.write("app.py", f"from scripted import *\n\nmodel = {expression}\n")
        return "--bias-model=py:app:model"

    def command(self, *arguments):
        return [sys.executable, "-m", "pytest", "-q", "-p", "no:hypothesispytest", *map(str, arguments)]

    def run(self, *arguments, charts=False, keep_report=False, **environment):
        """Run pytest in this process. With `-n`, the workers are real processes.

        The report's pages have no charts unless `charts` is true, because drawing is slow. The last run's
        results.json is deleted first, unless `keep_report` is true.
        """
        import in_process  # it imports numpy, which must wait until pytest_configure has limited the threads

        assert self.request, "outside a test, use run_in_subprocess"
        self._forget_the_last_run(keep_report)
        arguments = ["-q", *map(str, arguments)]
        return Run(self.folder, *in_process.run(self.request, self.folder, arguments, CLEAN | environment, charts))

    def run_in_subprocess(self, *arguments, keep_report=False, **environment):
        """Run pytest in a new interpreter, exactly as a user does. This takes seconds, and more for each worker.

        Use it to test what gets imported, a variable that a library reads on import, or the end of the process.
        """
        self._forget_the_last_run(keep_report)
        options = {"cwd": self.folder, "env": CLEAN | environment, "capture_output": True, "text": True}
        done = subprocess.run(self.command(*arguments), timeout=900, **options)
        return Run(self.folder, done.returncode, done.stdout + done.stderr)

    def _forget_the_last_run(self, keep_report):
        if not keep_report:
            (self.folder / "bias-report" / "results.json").unlink(missing_ok=True)
        # Python would trust the bytecode of a file that was rewritten within a second and kept its size.
        for bytecode in list(self.folder.rglob("__pycache__")):
            shutil.rmtree(bytecode)

    def biasgate(self, *arguments):
        out = io.StringIO()
        with contextlib.chdir(self.folder), contextlib.redirect_stdout(out), contextlib.redirect_stderr(out):
            status = main(list(map(str, arguments)))
        return status, out.getvalue()

    def snapshots(self):
        files = (self.folder / "bias_tests" / "baselines").rglob("*.toml")
        return {path.relative_to(self.folder).as_posix(): path.read_text() for path in files}


@pytest.fixture(autouse=True)
def _current_request(request):
    Project.request = request
    yield
    Project.request = None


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
