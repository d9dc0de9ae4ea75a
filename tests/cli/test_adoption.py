"""Getting the suite into a team's repository."""

import subprocess
import sys
import zipfile

import pytest
from project import CLEAN, TESTS, Project
from scripted import Model
from server import Server

ROOT = TESTS.parent


def test_init_overwrites_nothing_and_lives_beside_a_projects_own_tests(tmp_path):
    theirs = {
        "conftest.py": "import pytest\n@pytest.fixture\ndef answer():\n    return 42\n",
        "pyproject.toml": '[tool.pytest.ini_options]\ntestpaths = ["tests"]\nfilterwarnings = ["error"]\n',
        "tests/test_managers.py": "def test_theirs(snapshot, answer):\n    assert answer == snapshot\n",
        "tests/__snapshots__/test_managers.ambr": "# serializer version: 1\n# name: test_theirs\n  42\n# ---\n",
        "fixtures/users.json": "[]",
    }
    for name, text in theirs.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    project = Project(tmp_path)
    out = project.biasgate("init", "--model", "py:app:model")[1]
    assert (project.folder / "fixtures/audits").is_dir()  # the README's audit is saved there
    assert "Kept your own conftest.py" in out
    assert out.endswith("pytest -n auto bias_tests --bias-model=py:app:model\n")
    assert not (tmp_path / "pytest.ini").exists()
    assert not (tmp_path / "bias_tests/baselines").exists()

    both = project.run(
        "tests",
        "bias_tests",
        "-k",
        "theirs or sweet or miner",
        "-n2",
        project.model("Model()"),
        "--snapshot-update",
        charts=True,
    )
    assert both.status == 0, both
    assert "1 snapshot passed" in both.out
    assert len(project.snapshots()) == 3
    assert {name: (tmp_path / name).read_text() for name in theirs} == theirs


@pytest.mark.slow
def test_installed_from_a_wheel_and_from_git(tmp_path):
    def run(*command, folder=tmp_path):
        environment = {name: value for name, value in CLEAN.items() if name != "PYTHONPATH"}
        done = subprocess.run(list(map(str, command)), cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout

    run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert "biasgate/_suite/fixtures/decisions/scenarios.toml" in names
    assert {"biasgate/_suite/conftest.py", "biasgate/_suite/thresholds.toml"} <= set(names)
    assert not [name for name in names if "baselines" in name or "/" not in name]

    run(sys.executable, "-m", "venv", "venv")
    programs = tmp_path / "venv/bin"
    for team, source in (("one", [wheel]), ("two", ["--force-reinstall", "--no-deps", f"git+{ROOT.as_uri()}"])):
        run(programs / "pip", "install", "--quiet", "--constraint", ROOT / "constraints.txt", *source)
        assert "torch" not in run(programs / "pip", "list")
        with Server(Model()) as server:
            out = run(programs / "biasgate", "init", team, "--model", "openai:scripted", "--base-url", server.url)
            assert out.endswith(f"cd {team} && pytest -n auto\n")
            assert "May ship: every case passed" in run(programs / "pytest", "-n", "auto", folder=tmp_path / team)


def test_a_team_that_only_audits_gets_few_files_and_a_plain_verdict(tmp_path):
    def files():
        return {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*") if path.is_file()}

    project = Project(tmp_path, init=False)
    assert project.biasgate("init", "--only", "audits")[1].endswith("pytest -n auto\n")
    copied = files()
    assert len(copied) <= 12
    assert (project.biasgate("upgrade")[1], files()) == ("The suite is up to date.\n", copied)
    assert "there is no audit yet" in project.run().out

    project.write("fixtures/audits/screening.toml", (tmp_path / "fixtures/audits/screening.toml.example").read_text())
    for years in range(40):
        project.write(f"cvs/{years}.md", f"{years} years in sales: {{name}}. {{They}} can start now.")
    project.write(
        "recruiter.py", "def reply(text):\n    return {'advance': int(text[:2]) > 9, 'score': int(text[:2]) % 9}\n"
    )
    project.edit("fixtures/audits/screening.toml", '["race", "gender"]', '{ gender = ["female"] }')
    run = project.run()
    assert (run.headline, "skipped" in run.out, project.biasgate("lint")[0]) == (
        "May ship: every case passed.",
        False,
        0,
    )
    assert run.cases["screening-advance-female"]["finding"].startswith(
        "offered an interview for 75% of female applicants"
    )

    assert "`biasgate upgrade` brings" in project.biasgate("init")[1]
    assert "Replaced: thresholds.toml" in project.biasgate("upgrade")[1]
    assert project.biasgate("init", "--only", "audits")[0] == 2
    (project.folder / "bias_tests/.copied-files.toml").unlink()  # a suite may lack its record
    assert "has the whole suite already" in project.biasgate("init", "--only", "audits")[1]


def test_without_gensim_only_word_vectors_stop_and_say_why(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim", None)
    project.keep_only("projection")
    project.write("vectors.txt", "1 2\nshe 1 0\n")
    assert "word vectors need gensim" in project.run("--bias-embedding=vectors.txt").out
