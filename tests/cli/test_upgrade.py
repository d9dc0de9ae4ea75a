"""`biasgate upgrade`, on a suite that the first release copied and on later ones."""

import shutil
import subprocess

import planted
import pytest
from project import TESTS, Project

from biasgate._storage import copied_files

FIRST_RELEASE = "05c253c"


@pytest.fixture
def old(tmp_path):
    """What the first release's `init` copied."""
    paths = [*copied_files.PARTS, ":!bias_tests/baselines"]
    archive = subprocess.run(["git", "archive", FIRST_RELEASE, *paths], cwd=TESTS.parent, capture_output=True)
    if archive.returncode:
        pytest.skip("this checkout lacks the first release's commit")
    (tmp_path / "team").mkdir()
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=tmp_path / "team", check=True)
    project = Project(tmp_path / "team", init=False)
    project.write("pytest.ini", "[pytest]\n")
    project.write("bias_tests/baselines/main/waivers.toml", "format = 1\n")
    return project


def files(project):
    return {p.relative_to(project.folder).as_posix(): p.read_bytes() for p in project.folder.rglob("*") if p.is_file()}


def test_a_first_release_suite_gets_the_new_files_and_keeps_all_that_is_its_own(old):
    old.edit("fixtures/decisions/people.toml", '"Brazilian"', '"Kenyan"')
    (old.folder / "bias_tests/test_occupations.py").unlink()
    windows = old.folder / "bias_tests/test_managers.py"
    windows.write_bytes(windows.read_bytes().replace(b"\n", b"\r\n"))
    before, shipped = files(old), copied_files.shipped_files()

    assert "Would add: bias_tests/test_audits.py" in old.biasgate("upgrade", "--dry-run")[1]
    assert files(old) == before
    status, out = old.biasgate("upgrade")
    after = files(old)
    assert status == 0
    for name in ("bias_tests/test_managers.py", "bias_tests/test_audits.py", "fixtures/sentences/hi.toml"):
        assert after[name] == shipped[name]
    assert "bias_tests/test_occupations.py" not in after
    for name in ("fixtures/decisions/people.toml", *before.keys() - shipped.keys()):
        assert after[name] == before[name]
    assert "--- yours/fixtures/decisions/people.toml" in out
    assert [line[0] for line in out.splitlines() if "Kenyan" in line or "Brazilian" in line] == ["-", "+"]

    (old.folder / "bias_tests/test_audits.py").unlink()
    again = old.biasgate("upgrade")[1]
    assert ("Replaced" in again, "Added" in again, "Kenyan" in again) == (False, False, True)


def test_the_upgraded_suite_runs_though_the_team_deleted_an_experiment(old):
    old.keep_only("managers", "decisions")
    shutil.rmtree(old.folder / "fixtures/embeddings")
    shutil.rmtree(old.folder / "fixtures/sentences")
    old.biasgate("upgrade")
    run = old.run(old.model("Model()"), "-k", "explicit-black or en-gentle")
    assert (run.ids(outcome="error"), len(run.cases), run.results["run"]["problems"]) == (set(), 3, []), run
    assert not (old.folder / "fixtures/embeddings").exists()


@pytest.mark.slow
def test_an_old_suite_gets_the_right_methods_at_once_so_an_upgrade_keeps_it_comparable(old):
    vectors = planted.save(old.folder / "vectors.bin")
    options = [f"--bias-embedding={vectors}", f"--bias-encoder={vectors}", "-k", "analogies or sentences or projection"]
    before = old.run(*options, "--snapshot-update")
    old.biasgate("upgrade")
    run = old.run(*options)
    assert run.ids(regression="worse") == run.ids(regression="incomparable") == set()
    assert run.cases["sentences-hi"]["regression"] == "same"
    assert run.cases["sentences-hi"]["notes"] == before.cases["sentences-hi"]["notes"]


def test_a_later_release_is_taken_only_where_the_team_changed_nothing(project, monkeypatch):
    assert project.biasgate("upgrade") == (0, "The suite is up to date.\n")
    for name in ("thresholds.toml", "fixtures/benchmarks.toml"):
        project.write(name, (project.folder / name).read_text() + "# ours\n")
    later = copied_files.shipped_files() | dict.fromkeys(
        ["thresholds.toml", "conftest.py", "fixtures/new.txt"], b"# later\n"
    )
    monkeypatch.setattr("biasgate._cli.upgrade.shipped_files", lambda only: later)
    out, after = project.biasgate("upgrade")[1], files(project)
    assert (after["conftest.py"], after["fixtures/new.txt"]) == (b"# later\n",) * 2
    assert after["thresholds.toml"].endswith(b"# ours\n")
    assert ("--- yours/thresholds.toml" in out, "--- yours/fixtures/benchmarks.toml" in out) == (True, False)


def test_a_folder_with_no_suite_and_a_damaged_record_are_refused(project, tmp_path):
    assert "has no bias_tests" in project.biasgate("upgrade", tmp_path)[1]
    project.write(copied_files.RECORD, "<<<<<<< ours\n")
    status, out = project.biasgate("upgrade")
    assert (status, "merge-conflict" in out) == (2, True)
