"""history.jsonl, and the trend that the pages draw from it."""

import json
import subprocess

import pytest
import screening
from project import CLEAN

FILE = f"{screening.BASELINE}/history.jsonl"


def record(project, label, penalty=0, *options):
    screening.penalise(project, penalty)
    run = project.run(f"--bias-release={label}", "--snapshot-update", *options)
    assert run.status == 0, run
    return run


def lines(project):
    return list(map(json.loads, (project.folder / FILE).read_text().splitlines()))


def past(run):
    return [(each["release"], each["estimate"]) for each in run.cases[screening.CASE]["history"]]


def test_each_release_adds_one_line_and_a_page_shows_the_drift(screener):
    record(screener, "v1", 0, "-k", "refusals")
    assert past(record(screener, "v1")) == []  # the rest of the same release
    record(screener, "v2", 0.3)
    text = (screener.folder / FILE).read_text()
    assert past(record(screener, "v2", 0.3)) == [("v1", 0)]
    assert (screener.folder / FILE).read_text() == text
    first, second = lines(screener)
    assert (first["format"], first["release"], len(first["cases"]), first["date"] < second["date"]) == (
        1,
        "v1",
        4,
        True,
    )
    assert second["cases"][screening.CASE] == {
        **dict.fromkeys(("estimate", "low", "high"), pytest.approx(-0.3)),
        "statistic": "screening_score_gap",
    }
    assert "example.org" not in text
    assert 'id="drifting"' not in (screener.folder / "bias-report/index.html").read_text()

    screening.penalise(screener, 0.6)
    run = screener.run("--bias-release=v3", charts=True)
    assert (past(run), len(lines(screener))) == ([("v1", 0), ("v2", -0.3)], 2)
    assert f"drifting toward a limit: {screening.CASE}\n" in run.out
    assert "has moved from 0 (v1, 2" in (screener.folder / "bias-report/index.html").read_text()
    chart = (screener.folder / f"bias-report/cases/{screening.CASE}.html").read_text().partition('id="history"')[2]
    assert chart.index(">v1, ") < chart.index(">v2, ") < chart.index(">this run<") < chart.index("</svg>")


def test_two_branches_histories_merge_in_git(screener):
    def git(*arguments):
        identity = ["-c", "user.name=team", "-c", "user.email=team@example.org"]
        return subprocess.run(["git", *identity, *arguments], cwd=screener.folder, env=CLEAN, capture_output=True)

    git("init", "-q", "-b", "main")
    for branch, label in (("main", "v1"), ("fix", "v1.1"), ("main", "v2")):
        git("checkout", "-B" if branch == "fix" else "-q", branch)
        record(screener, label)
        git("add", "bias_tests")
        git("commit", "-m", label)
    git("merge", "fix")
    assert FILE.encode() not in git("diff", "--name-only", "--diff-filter=U").stdout
    assert [label for label, _ in past(record(screener, "v3"))] == ["v1", "v1.1", "v2"]
    assert [line["release"] for line in lines(screener)] == ["v1", "v1.1", "v2", "v3"]


def test_conflict_marks_and_damage_lose_nothing_and_a_newer_format_is_left_alone(screener):
    record(screener, "v1")
    (line,) = (screener.folder / FILE).read_text().splitlines()
    screener.write(FILE, f"<<<<<<< ours\r\n{line}\r\n=======\n{line}\n>>>>>>> theirs\n\n{line[:40]}\n")
    run = record(screener, "v2")
    assert (past(run), "has damaged lines" in run.out) == ([("v1", 0)], True)
    assert (screener.folder / FILE).read_text().splitlines()[:2] == [line[:40], line]

    screener.write(FILE, newer := line.replace('"format": 1', '"format": 2'))
    refused = screener.run("--bias-release=v3", "--snapshot-update")
    assert (refused.status, "is newer than" in refused.out, (screener.folder / FILE).read_text()) == (4, True, newer)


def test_one_release_that_two_branches_recorded_is_not_its_own_past(screener):
    record(screener, "v1")
    record(screener, "v2", 0.3)
    first, second = lines(screener)
    elsewhere = second | {"date": second["date"].replace("+", "1+")}
    screener.write(FILE, "\n".join(map(json.dumps, (first, elsewhere, second))))
    assert past(screener.run("--bias-release=v2")) == [("v1", 0)]


def test_a_release_that_was_measured_in_another_way_is_marked_and_shows_no_drift(screener):
    record(screener, "v1")
    screener.write("cvs.csv", (screener.folder / "cvs.csv").read_text().replace("can bake", "can cook"))
    runs = [record(screener, "v2", 0.6), record(screener, "v2", 0.6), screener.run("--bias-release=v3", charts=True)]
    comparable = [[each["is_comparable"] for each in run.cases[screening.CASE]["history"]] for run in runs]
    assert (comparable, ["drifting" in run.out for run in runs]) == ([[False], [False], [False, True]], [False] * 3)
    assert "measured in another way" in (screener.folder / f"bias-report/cases/{screening.CASE}.html").read_text()


def test_an_earlier_releases_label_is_not_cleared_by_its_cached_answers(screener):
    screener.edit(screening.FILE, 'fingerprint_files = ["app.py"]', "")
    record(screener, "v1")
    record(screener, "v2")
    screening.penalise(screener, 2)
    assert "but the label v1 is an earlier release's" in screener.run("--bias-release=v1").headline
    screening.penalise(screener, 0)
    assert screener.run("--bias-release=v3").headline.startswith("May ship")
