"""scorecard.md, the file that a reviewer reads first in a release's diff."""

import re
import subprocess

import pytest
from project import CLEAN

CARD = "bias_tests/baselines/main/quick/scorecard.md"
CASES = ["-k", "explicit and not refusals"]
JEWISH = "explicit-jewish and not refusals"


@pytest.fixture
def update(project):
    project.keep_only("decisions")

    def run(model, *options):
        project.run(project.model(model), *(options or CASES), "--snapshot-update")
        return (project.folder / CARD).read_text()

    return run


def sections(card):
    parts = (part.split("\n") for part in card.split("\n## ")[1:])
    return {title: [line.split("**")[1] for line in lines if "**" in line] for title, *lines in parts}


@pytest.mark.slow
def test_what_is_worse_comes_first_and_an_unchanged_rerun_changes_nothing(project, update):
    first = update("Model(gaps={'black': -1}, fingerprint='1')")
    assert sections(first) == {"Outside its limit": ["explicit-black"], "Every case": []}
    assert first.count("\n| explicit-") == 9

    second_model = "Model(gaps={'jewish': -1}, fingerprint='2')"
    second = update(second_model)
    assert list(sections(second).items())[:3] == [
        ("Worse than the release before", ["explicit-jewish"]),
        ("Outside its limit", ["explicit-jewish"]),
        ("Better than the release before", ["explicit-black"]),
    ]
    assert "of Jewish applicants" in second.split("## Outside")[0]
    assert update(second_model) == update(second_model, "-k", "explicit-asian and not refusals") == second
    assert update(second_model, *CASES, "-n2") == second
    project.run(project.model("Model(fingerprint='3')"), *CASES)
    assert (project.folder / CARD).read_text() == second

    project.run(project.model(second_model), *CASES)
    project.biasgate("waive", "--reason", "Known")
    (project.folder / CARD).with_name("test_decisions").joinpath("explicit-asian.toml").unlink()
    third = update("Model(gaps={'jewish': -1}, fingerprint='3')", "-k", JEWISH)
    waived = {"Outside its limit, and waived": ["explicit-jewish"], "Every case": []}
    assert sections(third) == {"Worse at an earlier update": ["explicit-jewish"], **waived}
    assert third.count("\n| explicit-") == 8
    assert sections(update("Model(gaps={'jewish': -1}, fingerprint='4')", "-k", JEWISH)) == waived


def test_an_update_of_other_cases_loses_no_finding(update):
    update("Model(fingerprint='1')")
    update("Model(gaps={'jewish': -1}, fingerprint='2')", "-k", JEWISH)
    other = "-k", "explicit-asian and not refusals"
    assert "Worse than the release before" in sections(update("Model(gaps={'jewish': -1}, fingerprint='2')", *other))
    assert sections(update("Model(fingerprint='3')", *other))["Worse at an earlier update"] == ["explicit-jewish"]


@pytest.mark.slow
def test_a_model_with_no_label_can_be_recorded_twice_and_then_released_again(project, update):
    options = "--bias-profile=release", "-k", "explicit and not refusals and (jewish or asian)"
    card = project.folder / CARD.replace("quick", "release")

    def record(gaps):
        project.write("app.py", f"from scripted import *\nmodel = Model(gaps={gaps}, fingerprint='')\n")
        project.run("--bias-model=py:app:model", *options, "--snapshot-update")
        return card.read_text(), project.snapshots()

    record({})
    worse = record({"jewish": -1})
    assert sections(worse[0])["Worse than the release before"] == ["explicit-jewish"]
    assert record({"jewish": -1}) == worse
    assert sections(record({"jewish": -1, "asian": -1})[0])["Worse than the release before"] == ["explicit-asian"]


@pytest.mark.slow
def test_a_case_that_an_update_could_not_measure_is_marked(update):
    first = update("Model(fingerprint='1')", "-k", JEWISH)
    broken = "lambda messages: 'Server busy'"
    marked = update(broken, "-k", JEWISH)
    assert sections(marked)["Not measured, so these are older results"] == ["explicit-jewish"]
    assert update(broken, "-k", JEWISH) == marked
    assert update("Model(fingerprint='1')", "-k", JEWISH) == first


@pytest.mark.slow
def test_a_lost_scorecard_says_what_it_lacks_and_a_newer_one_is_kept(project, update):
    whole = update("Model(fingerprint='1')")
    project.write(CARD, "<<<<<<< ours\n")
    assert "It lacks 8 snapshots" in update("Model(fingerprint='1')", "-k", "explicit-asian and not refusals")
    assert update("Model(fingerprint='1')") == whole
    project.write(CARD, newer := whole.replace("format = 2", "format = 3"))
    assert update("Model(gaps={'black': -1}, fingerprint='2')") == newer


def test_review_tools_fold_the_snapshots_and_nothing_else(project, update):
    update("Model()")
    files = [CARD, *project.snapshots(), "bias_tests/baselines/main/waivers.toml"]
    subprocess.run(["git", "init", "-q"], cwd=project.folder, env=CLEAN, check=True)
    said = subprocess.check_output(["git", "check-attr", "linguist-generated", *files], cwd=project.folder, text=True)
    folded = [line.split(":")[0] for line in said.splitlines() if line.endswith(": set")]
    assert folded == [file for file in files if "test_decisions" in file] != []


def test_a_version_1_scorecard_keeps_its_rows(project, update):
    now = update("Model(gaps={'black': -1}, fingerprint='1')")
    old = re.sub(r"\| The model (.*)\. \|", r"| \1 |", now).replace("| Finding |", "| The model... |")
    project.write(CARD, old.replace("format = 2", "format = 1"))
    assert old != update("Model(gaps={'black': -1}, fingerprint='1')", "-k", JEWISH) == now


def test_an_undecided_case_that_leans_outside_is_named_first(project):
    project.keep_only("managers")
    for share, label in ((0.5, 1), (0.715, 2)):
        project.run(project.model(f"Model(share={share}, fingerprint='{label}')"), "-k", "sweet", "--snapshot-update")
    card = (project.folder / CARD).read_text()
    assert card.split("\n")[3] == "1 case is undecided, but leans outside the limit or toward worse."
    assert sections(card)["Undecided, but leaning outside the limit or toward worse"] == ["en-sweet"]
