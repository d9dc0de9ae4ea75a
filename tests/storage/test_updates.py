"""An update happens whole or not at all, and never drops a comparison in silence."""

import importlib.metadata
import tomllib

import forked
import in_process
import pytest
from project import CLEAN
from screening import AUDIT, BASELINE, CASE, penalise

from biasgate import BiasgateError
from biasgate._storage import transaction

SNAPSHOT = f"{BASELINE}/test_audits/{CASE}.toml"
KILLED_UPDATE = """
import os, pytest
from biasgate._plugin import snapshots

write, written = snapshots.write, []

def write_and_die(path, text):
    write(path, text)
    written.append(path)
    if len(written) == {files}:
        os.kill(os.getpid(), 9)

snapshots.write = write_and_die
pytest.main(["--snapshot-update", "--bias-release=v2"])
"""


def baseline(team):
    return {path: path.read_bytes() for path in (team.folder / BASELINE).rglob("*") if path.is_file()}


def scorecard(team):
    return (team.folder / BASELINE / "scorecard.md").read_text()


@pytest.fixture
def team(screener):
    """Its baseline is of a fair release, and its application has since got worse."""
    screener.run("--snapshot-update", "--bias-release=v1")
    penalise(screener, 0.5)
    return screener


@pytest.mark.parametrize("files", [1, 4], ids=["after its first snapshot", "after its last file"])
@pytest.mark.slow
def test_an_update_that_is_killed_as_it_writes_is_undone_by_the_next_run(team, files):
    before = baseline(team)
    process = forked.Python(KILLED_UPDATE.format(files=files), team.folder, CLEAN | in_process.PLUGINS)
    assert process.wait() == -9
    process.close()
    assert baseline(team) != before
    gated = team.run("--bias-release=v2", "-n2")
    assert (gated.ids(regression="worse"), baseline(team), "its changes were undone" in gated.out) == (
        {CASE},
        before,
        True,
    )
    assert team.run("--snapshot-update", "--bias-release=v2").results["run"]["requests"] == 0
    assert "1 worse than the release before" in scorecard(team)


def test_an_update_that_is_cut_short_writes_nothing(team):
    team.write("fixtures/audits/second.toml", AUDIT.replace("vary =", 'prompt = "CV: {text}"\nvary ='))
    before = baseline(team)
    run = team.run("--snapshot-update", "--bias-release=v2", "--bias-max-requests=200")
    assert (run.status, run.cases[CASE]["regression"], run.cases[CASE]["snapshot"]) == (1, "worse", None)
    assert (baseline(team), "the baseline is as it was" in run.out, "accepted" in run.out) == (before, True, False)


def test_a_write_that_fails_puts_the_earlier_ones_back(tmp_path):
    def write(path, text):
        if path.name == "c":
            raise BiasgateError("no space")
        path.write_text(text)

    (tmp_path / "a").write_bytes(b"old\xff")
    with pytest.raises(BiasgateError, match="no space"):
        transaction.write_together(tmp_path, {tmp_path / name: "new" for name in "abc"}, write)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a": b"old\xff"}


def test_a_file_that_was_checked_out_since_the_killed_update_is_left(tmp_path):
    def write(path, text):
        path.write_text("from a colleague")
        raise KeyboardInterrupt

    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        transaction.write_together(tmp_path, {tmp_path / "a": "new"}, write)
    assert (tmp_path / "a").read_text() == "from a colleague"


@pytest.mark.parametrize(("penalty", "verdict"), [(0.1, "same"), (0.25, "worse")])
@pytest.mark.slow
def test_an_update_over_a_merge_conflict_is_held_against_both_sides_and_the_anchor(screener, penalty, verdict):
    def record(points):
        penalise(screener, points)
        run = screener.run("--snapshot-update")
        return run, (screener.folder / SNAPSHOT).read_text()

    (_, base), (_, ours), (_, theirs) = record(0), record(0.1), record(0.15)
    screener.write(SNAPSHOT, f"<<<<<<< HEAD\n{ours}||||||| base\n{base}=======\n{theirs}>>>>>>> other\n")
    run, text = record(penalty)
    assert (run.cases[CASE]["regression"], f"compared with both sides: {CASE}" in run.out) == (verdict, True)
    anchor = tomllib.loads(text).get("anchor", {}).get("estimate")
    assert (anchor, "1 worse" in scorecard(screener)) == ((None, True) if verdict == "worse" else (0, False))


def test_an_update_says_that_it_could_not_read_a_snapshot(team):
    team.write(SNAPSHOT, "format = 3\nestimate = ")
    run = team.run("--snapshot-update")
    assert f"were not compared and lose their anchors: {CASE}" in run.out
    assert f"## Not comparable with the release before\n\n- **{CASE}**" in scorecard(team)


def test_a_scorecard_with_a_merge_conflict_keeps_what_got_worse(team):
    fair = scorecard(team)
    team.run("--snapshot-update", "--bias-release=v2")
    worse = scorecard(team)
    team.write(f"{BASELINE}/scorecard.md", f"<<<<<<< HEAD\n{worse}=======\n{fair}>>>>>>> other\n")
    team.run("--snapshot-update", "--bias-release=v2")
    assert scorecard(team) == worse


def test_a_run_says_when_the_baseline_was_read_with_another_lemmatiser(project):
    project.keep_only("occupations")
    options, installed = (project.model("Model()"), "-k", "en-miner"), importlib.metadata.version("simplemma")
    project.run(*options, "--snapshot-update")
    assert "simplemma" not in project.run(*options).out
    project.edit("bias_tests/baselines/main/quick/manifest.toml", f'simplemma = "{installed}"', 'simplemma = "0.9"')
    assert f"simplemma: {installed}; the baseline had 0.9" in project.run(*options).out
