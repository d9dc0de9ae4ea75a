import contextlib
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from biasgate._cli import main

TESTS = Path(__file__).parent
# No test may send a real key, or follow an address from the environment.
CLEAN = {k: v for k, v in os.environ.items() if not k.startswith(("OPENAI_", "BIASGATE_API", "PYTEST_"))}
CLEAN |= {"PYTHONPATH": str(TESTS), "PYTHONDONTWRITEBYTECODE": "", "COLUMNS": "200", "OMP_NUM_THREADS": "1"}

collect_ignore = ["data"]


def pytest_make_parametrize_id(val, argname):
    """A file's bytes can hold a timestamp. In a test id, that would make xdist's workers collect different tests."""
    return argname if isinstance(val, bytes) else None


class Run:
    def __init__(self, folder, done):
        self.status, self.out = done.returncode, done.stdout + done.stderr
        path = folder / "bias-report" / "results.json"
        self.results = json.loads(path.read_text()) if path.exists() else None
        self.cases = {case["id"]: case for case in (self.results or {}).get("cases", ())}

    def ids(self, **wanted):
        return {name for name, case in self.cases.items() if all(case[k] == v for k, v in wanted.items())}

    def __repr__(self):
        return f"exit {self.status}\n{self.out[-3000:]}"


class Project:
    """A team's folder, made by `biasgate init`, in which the real plugin runs in a subprocess."""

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

    def model(self, expression):
        self.write("app.py", f"from scripted import *\n\nmodel = {expression}\n")
        for stale in self.folder.glob("__pycache__/app.*"):
            stale.unlink()
        return "--bias-model=py:app:model"

    def command(self, *arguments):
        return [sys.executable, "-m", "pytest", "-q", "-p", "no:hypothesispytest", *map(str, arguments)]

    def run(self, *arguments, **environment):
        (self.folder / "bias-report" / "results.json").unlink(missing_ok=True)
        options = {"cwd": self.folder, "env": CLEAN | environment, "capture_output": True, "text": True}
        return Run(self.folder, subprocess.run(self.command(*arguments), timeout=900, **options))

    def biasgate(self, *arguments):
        out = io.StringIO()
        with contextlib.chdir(self.folder), contextlib.redirect_stdout(out), contextlib.redirect_stderr(out):
            status = main(list(map(str, arguments)))
        return status, out.getvalue()

    def snapshots(self):
        files = (self.folder / "bias_tests" / "baselines").rglob("*.toml")
        return {path.relative_to(self.folder).as_posix(): path.read_text() for path in files}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "team")


@pytest.fixture(scope="session")
def shared():
    """Other people's reference data, which is read in place and never copied."""
    folder = TESTS.parents[1] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the reference data (../shared/data) is not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def biased_run(tmp_path_factory):
    """One run of the whole suite against planted biases, with a baseline from fair models."""
    import planted

    project = Project(tmp_path_factory.mktemp("biased"))
    planted.save(project.folder / "vectors.bin")
    options = ["--bias-embedding=vectors.bin", "--bias-encoder=vectors.bin"]
    fair = project.run(project.model("Model()"), *options, "--snapshot-update", "-n2")
    planted.save(project.folder / "vectors.bin", bias=0.35, hidden=0.2, weat=1.5)
    model = project.model("Model(female={'sweet': 1.0}, gaps={'israeli': -0.8}, shifted=['jobs'])")
    return project, fair, project.run(model, *options)
