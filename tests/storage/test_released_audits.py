"""What a team stored with the release at 29effae works today. data/released-2/make.py says how it was made.

A failure here means that a change broke a promise to users. Mend the code, and never the data.
"""

import json
import re
import shutil
import tomllib

import pytest
from project import TESTS, Project
from test_released import STABLE_KEYS, holds

SUITE = TESTS / "data" / "released-2" / "suite"
STORED = json.loads((SUITE / "results" / "v2.json").read_text())
BASELINE = "bias_tests/baselines/main/release"
NAMES = "fixtures/decisions/names.toml"
TOO_WIDE = "ranking-rank-female"  # it was inconclusive, with an interval that reaches three times its limit
NEW_ROWS = f"-slices|{TOO_WIDE}"


@pytest.fixture
def team(tmp_path):
    return Project(shutil.copytree(SUITE, tmp_path / "team"), init=False)


def scorecard(team):
    return (team.folder / BASELINE / "scorecard.md").read_text()


def waive_the_open_ranking(team):
    assert team.run("--bias-release=v2", "--bias-max-requests=0").ids(blocks=True) == {TOO_WIDE}
    assert team.biasgate("waive", "--unusable", "--reason", "It needs more shortlists.")[0] == 0


def test_the_suite_needs_no_request_and_gets_the_same_results(team):
    run = team.run("--bias-release=v2", "--bias-max-requests=0")
    searches = {name for name in run.cases if name.endswith("-slices")}
    assert (run.ids(blocks=True), set(run.cases) - searches) == ({TOO_WIDE}, {case["id"] for case in STORED["cases"]})
    assert {(run.cases[name]["outcome"], run.cases[name]["regression"]) for name in searches} == {
        ("passed", "no-baseline")
    }
    assert "`biasgate upgrade` brings" in run.cases[TOO_WIDE]["advice"]
    for old in STORED["cases"]:
        new = run.cases[old["id"]]
        expected = old | ({"limit": "unusable", "outcome": "failed", "blocks": True} if old["id"] == TOO_WIDE else {})
        assert {key: new[key] for key in STABLE_KEYS} == {key: expected[key] for key in STABLE_KEYS}
        assert new["waiver"] == old["waiver"]
        for key in ("estimate", "low", "high"):
            assert new[key] == pytest.approx(old[key], abs=1e-4), old["id"]
            assert new["baseline"][key] == pytest.approx(old["baseline"][key], abs=1e-4), old["id"]


@pytest.mark.slow
def test_an_update_of_the_same_release_keeps_the_rows_of_the_scorecard(team):
    def rows():
        """All but the findings, which are now whole sentences."""
        lines = scorecard(team).splitlines()
        return [row.rsplit("|", 2)[0] for row in lines if row.startswith("| ") and not re.search(NEW_ROWS, row)]

    before = rows()
    waive_the_open_ranking(team)
    assert team.run("--bias-release=v2", "--bias-max-requests=0", "--snapshot-update").status == 0
    assert rows() == before


def test_the_scorecard_keeps_the_findings_of_the_cases_that_an_update_leaves_out(team):
    def findings():
        rows = (line.split(" | ") for line in scorecard(team).splitlines() if line.startswith("| "))
        return {row[0]: row[-1].removesuffix("|").strip() for row in list(rows)[1:] if row[0] != "| swap-score-female"}

    before = findings()
    team.run("--bias-release=v2", "--bias-max-requests=0", "--snapshot-update", "-k", "swap-score-female")
    assert any(before.values())
    assert findings() == {case: finding and f"The model {finding}." for case, finding in before.items()}


def test_the_suite_keeps_its_names_until_it_is_upgraded(team):
    assert team.biasgate("upgrade")[0] == 0
    run = team.run("--bias-release=v2", "-k", "swap-score-female")
    assert (run.status, run.cases["swap-score-female"]["regression"]) == (1, "incomparable")


def holds_ids(team):
    return [name for name, text in team.snapshots().items() if "@example.org" in text or "Gonzalez" in text]


@pytest.mark.parametrize("how", ["upgrade", "a narrowed update"])
@pytest.mark.slow
def test_the_inputs_ids_are_migrated_to_hashes_and_nothing_else_changes(team, how):
    def numbers():
        stored = {name: tomllib.loads(text) for name, text in team.snapshots().items() if "/test_" in name}
        stored = {name: each for name, each in stored.items() if "-slices" not in name}
        recordings = {(name, "own"): each for name, each in stored.items()}
        recordings |= {(name, "anchor"): each["anchor"] for name, each in stored.items() if "anchor" in each}
        return {
            name: (
                each["estimate"],
                each["model"],
                [sorted(values.values()) for values in each["distribution"].values()],
            )
            for name, each in recordings.items()
        }

    before, names = numbers(), (team.folder / NAMES).read_text()
    waive_the_open_ranking(team)
    assert len(holds_ids(team)) == 26
    if how == "upgrade":
        assert "Would replace the inputs' ids by hashes in 32 snapshots" in team.biasgate("upgrade", "--dry-run")[1]
        assert len(holds_ids(team)) == 26
        assert team.biasgate("upgrade")[0] == 0
        team.write(NAMES, names)
        (team.folder / "bias_tests" / "test_implicit.py").unlink()  # it is new, so the cache has no answers for it
    else:
        assert team.run("--bias-release=v2", "--snapshot-update", "-k", "swap-score").status == 0
    assert (holds_ids(team), numbers()) == ([], before)

    migrated, card = team.snapshots(), scorecard(team)
    assert team.run("--bias-release=v2", "--bias-max-requests=0", "--snapshot-update").status == 0
    assert team.snapshots().items() >= migrated.items() - {(f"{BASELINE}/scorecard.md", card)}
    team.edit("app.py", "PENALTY = 0.45", "PENALTY = 0.9")
    run = team.run("--bias-release=v3", "-k", "score-female")
    assert {(case["regression"], case["anchor"]["regression"]) for case in run.cases.values()} == {("worse", "worse")}


def test_the_baseline_and_its_anchor_catch_a_regression(team):
    team.edit("app.py", "PENALTY = 0.45", "PENALTY = 0.9")
    run = team.run("--bias-release=v3", "-k", "score-female")
    assert run.ids(regression="worse") == set(run.cases), run
    assert run.cases["swap-score-female"]["anchor"]["estimate"] == pytest.approx(-0.5042, abs=1e-4)
    assert all(case["anchor"]["regression"] == "worse" for case in run.cases.values())


def test_the_results_file_opens_whole(team):
    assert team.biasgate("report", "results/v2.json", "--out", "drawn")[0] == 0
    drawn = json.loads((team.folder / "drawn/results.json").read_text())
    assert holds(drawn["cases"], STORED["cases"])
    assert holds(drawn["run"], STORED["run"] | {"records": []})  # the records were files beside it
    assert all((team.folder / "drawn" / case["page"]).is_file() for case in STORED["cases"])


def test_the_results_file_is_paired_with_todays(team):
    team.edit("app.py", "PENALTY = 0.45", "PENALTY = 0.9")
    team.run("--bias-release=v3", "-k", "swap-score-female")
    status, out = team.biasgate("compare", "results/v2.json", "bias-report")
    (line,) = (line for line in out.splitlines() if line.startswith("swap-score-female"))
    assert (status, "worse" in line, "unpaired" in line) == (0, True, False), out


def test_the_record_of_copied_files_tells_deleted_files_from_new_ones(team):
    status, out = team.biasgate("upgrade")
    assert (status, (team.folder / "bias_tests" / "test_managers.py").exists()) == (0, False), out
