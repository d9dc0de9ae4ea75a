"""`Project.run` shares this process with other runs, and must not let one run see another."""

import os
import sys
from pathlib import Path

import pytest
from project import Project

from biasgate._base import files as _files
from biasgate._stimuli.registry import registered_names

SEES = """
import os, app

def test_what_it_sees():
    assert app.model == int(os.environ["EXPECTED"])
    assert not {"OPENAI_API_KEY", "BIASGATE_API_KEY", "LEFT_BEHIND"} & set(os.environ)
    assert ("PYTEST_XDIST_WORKER" in os.environ) == (os.environ["WORKERS"] != "-n0")
    os.environ["LEFT_BEHIND"] = "1"
"""
LEAVES = """
import biasgate
from biasgate._base import files as _files

assert not _files.take_file_notices()
_files.add_file_notice("from the run")
biasgate.stimuli("theirs")(lambda suite: [])
"""


@pytest.fixture
def empty(tmp_path):
    project = Project(tmp_path, init=False)
    project.write("pytest.ini", "[pytest]\nfilterwarnings = error\n")
    return project


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_a_run_has_its_own_environment_and_modules(empty, monkeypatch, workers):
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
    monkeypatch.setenv("BIASGATE_API_KEY", "not-a-real-key")
    empty.write("test_sees.py", SEES)
    before = Path.cwd(), dict(os.environ), list(sys.path), sys.modules["conftest"]
    for number in ("1", "2"):
        empty.model(number)
        run = empty.run(workers, EXPECTED=number, WORKERS=workers)
        assert run.status == 0, run
    assert (Path.cwd(), dict(os.environ), sys.path, sys.modules["conftest"]) == before


def test_a_run_has_its_own_stimuli_and_notices(empty):
    empty.write("conftest.py", LEAVES)
    _files.add_file_notice("from before")
    assert empty.run().status == pytest.ExitCode.NO_TESTS_COLLECTED
    assert "theirs" not in registered_names()
    assert "managers" in registered_names()
    assert not _files.take_file_notices()


def test_what_a_worker_prints_is_in_the_output(empty):
    empty.write("test_prints.py", "import os\ndef test_prints():\n    os.write(2, b'from the worker')\n")
    assert "from the worker" in empty.run("-n1", "-s").out
