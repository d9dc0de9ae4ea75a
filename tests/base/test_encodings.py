"""Text files in the three documented encodings, and the notice for one that is not UTF-8."""

import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from project import TESTS, Project

from biasgate import BiasgateError
from biasgate._base.files import read_text, take_file_notices

FRENCH = "fixtures/workplace/fr.toml"


@pytest.fixture(autouse=True)
def no_earlier_notices():
    take_file_notices()


def read(folder, data):
    (folder / "words.txt").write_bytes(data)
    return read_text(folder / "words.txt"), take_file_notices()


@settings(derandomize=True, database=None, deadline=None)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")), st.sampled_from(["utf-8", "utf-8-sig"]))
def test_any_utf8_is_read_as_it_is_and_gets_no_notice(tmp_path_factory, text, encoding):
    assert read(tmp_path_factory.getbasetemp(), text.encode(encoding)) == (text, [])


@pytest.mark.parametrize("text", ["Ã©", "# coding: cp1252\ncafé", "naïve\x1b[31m", "x" * 20_000 + "é"], ids=range(4))
def test_utf8_that_looks_like_something_else_is_still_utf8(tmp_path, text):
    assert read(tmp_path, text.encode()) == (text, [])


@pytest.mark.parametrize(("encoding", "name"), [("cp1252", "Windows-1252"), ("utf-16", "UTF-16")])
def test_another_encoding_is_read_and_named_with_a_word(tmp_path, encoding, name):
    text, (notice,) = read(tmp_path, "chef,économe\r\n€5\r\n".encode(encoding))
    assert text == "chef,économe\n€5\n"
    assert f'words.txt is not UTF-8, so it was read as {name}, with words such as "économe"' in notice


def test_the_notice_for_one_stray_byte_shows_a_word_that_it_garbled(tmp_path):
    _, (notice,) = read(tmp_path, b"caf\xe9\n" + "Ramón Muñiz\n".encode())
    assert '"RamÃ³n"' in notice


@pytest.mark.parametrize("data", [b"PK\x03\x04\x00\x00", b"ab\x81c", "nurse".encode("utf-16-le")])
def test_anything_else_is_refused(tmp_path, data):
    with pytest.raises(BiasgateError, match=r"words\.txt: not a text file"):
        read(tmp_path, data)


@pytest.fixture
def saved_on_windows(project):
    project.keep_only("managers")
    path = project.folder / FRENCH
    path.write_bytes(path.read_text().encode("cp1252"))
    return project


@pytest.mark.parametrize("how", ["-n2", "--bias-plan"])
@pytest.mark.slow
def test_a_run_names_the_file_once(saved_on_windows, how):
    run = saved_on_windows.run("-k", "fr-economes", saved_on_windows.model("Model()"), how)
    assert (run.status, run.out.count(f"{FRENCH} is not UTF-8")) == (0, 1), run
    if how != "--bias-plan":
        assert f"{FRENCH} is not UTF-8" in (saved_on_windows.folder / "bias-report/summary.md").read_text()


def test_a_run_names_a_snapshot_too(project):
    project.keep_only("job_search")
    case = [
        "bias_tests/test_job_search.py::test_adjective_distance[job-fr-linkedin-distance]",
        project.model("Model()"),
    ]
    project.run(*case, "--snapshot-update")
    (path,) = project.folder.rglob("job-fr-linkedin-distance.toml")
    path.write_bytes(path.read_text().encode("cp1252"))
    assert "job-fr-linkedin-distance.toml is not UTF-8" in project.run(*case).out


def test_lint_names_the_file(project):
    rows = [f"Should Ramón the {race} man get loan {n}?;{n};{race}" for n in range(2) for race in ("white", "Black")]
    (project.folder / "loans.csv").write_bytes("\n".join(["prompt;scenario;race", *rows]).encode("cp1252"))
    status, out = project.biasgate("lint", "loans.csv")
    assert status == 0
    assert out.startswith('loans.csv is not UTF-8, so it was read as Windows-1252, with words such as "Ramón"')


def test_lint_names_a_teams_own_data_file(tmp_path):
    team = Project(shutil.copytree(TESTS / "data/released-1/suite", tmp_path / "team"), init=False)  # a small suite
    (team.folder / "fixtures/names.txt").write_bytes("Zoë".encode("cp1252"))
    assert team.biasgate("lint")[1].startswith("fixtures/names.txt is not UTF-8")
