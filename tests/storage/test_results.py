"""The typed results: the verdict on a run, their file, and comparing two of them."""

import json
import shutil

import numpy as np
import pytest
from project import TESTS

from biasgate import Exhibit, Measurement, stats
from biasgate._core.provenance import Provenance
from biasgate._gate.bands import ErrorLevels
from biasgate._gate.between_runs import change_between
from biasgate._gate.case_result import case_result
from biasgate._gate.evaluate import evaluate
from biasgate._gate.release import decide_release
from biasgate._gate.results import CaseInfo, CaseResult, Results, RunInfo, Unmeasured
from biasgate._report.site import write_report

INFO = CaseInfo(id="case", nodeid="test_own.py::test_case", module="test_own", question="Is it fair?", params={})
SWEET = "bias_tests/test_managers.py::test_gender_ratio[en-sweet]"


def result(statistic, values, **more):
    measurement = Measurement(statistic, {"values": dict(enumerate(values))}, 1, 1, **more)
    verdict = evaluate(measurement, stats.Rule(limit=(-1, 1), tolerance=None), ErrorLevels(false_alarm=5e-5))
    return CaseResult.from_json(case_result(INFO, measurement, Provenance(), verdict).to_json())


PASSED, FAILED, UNDECIDED = (result(stats.Mean("gap"), values) for values in ([0] * 6, [2] * 6, [0, 2] * 3))
CRASHED = CaseResult(**INFO.model_dump(), error="KeyError")
MISSING = [Unmeasured(id="other", reason="--bias-model is not set", blocks=blocks) for blocks in (False, True)]


@pytest.mark.parametrize(
    ("cases", "run", "status", "headline"),
    [
        ([PASSED], {}, 0, "May ship: every case passed."),
        ([PASSED, UNDECIDED], {}, 0, "Nothing blocks the release, but some cases are open: 1 inconclusive."),
        ([PASSED], {"suite_cases": 2, "not_measured": MISSING[:1]}, 0, "This run is partial, and is not a verdict"),
        ([PASSED], {"suite_cases": 2, "not_measured": MISSING[1:]}, 1, "Do not ship: some required cases"),
        ([PASSED, FAILED, CRASHED], {}, 1, "Do not ship: 2 cases block the release."),
        ([], {}, 1, "Do not ship: nothing was measured."),
        ([PASSED], {"problems": ["the budget is spent"]}, 1, "Do not ship: the run did not finish."),
        ([], {"problems": ["a typo"], "usage_error": True}, 4, "Do not ship: the run did not finish."),
    ],
)
def test_the_headline_and_the_exit_status_agree(cases, run, status, headline):
    release = decide_release(Results(run=RunInfo(**run), cases=cases))
    assert (release.exit_status, release.headline[: len(headline)]) == (status, headline)


def test_broken_text_and_odd_values_survive_the_trip_from_a_worker():
    odd = Exhibit("Half an emoji: \ud83d", ["Value"], [[float("inf")], [{1, 2} - {2}]])
    found = result(stats.Mean("gap"), [0] * 6, exhibits=[odd], describe=lambda table: "said \ud83d")
    assert (found.finding, found.exhibits[0].title) == ("said \ud83d", odd.title)
    assert found.exhibits[0].rows == [[None], ["{1}"]]


def test_no_value_that_is_only_shown_costs_a_verdict_or_a_report(tmp_path):
    exhibits = [Exhibit(2024, range(2), np.eye(2), None, "bars"), Exhibit("Counts", "AB", {"a": 1}.items())]
    found = result(stats.Mean("gap"), [0] * 6, exhibits=exhibits, credit=None)
    assert (found.outcome, [shown.rows for shown in found.exhibits]) == ("passed", [[[1, 0], [0, 1]], [["a", 1]]])
    write_report(Results(run=RunInfo(), cases=[found]), tmp_path)
    assert "<h2>2024</h2>" in (tmp_path / found.page).read_text()


def test_a_teams_statistic_with_the_name_of_a_built_in_is_compared_by_its_own_values():
    class Mean(stats.Mean):
        def compute(self, series):
            return 10 * super().compute(series)

    change = change_between(*(result(Mean("gap"), [shift + i for i in range(6)]) for shift in (1, 0)))
    assert (*change.interval.ends, change.remark) == (pytest.approx(10), pytest.approx(10), "")


def test_a_teams_statistic_in_a_released_file_is_compared(project):
    for name in ("function", "fixture"):
        shutil.copy(TESTS / f"data/released-1/suite/results/{name}.json", project.folder)
    values = [json.loads((project.folder / f"{name}.json").read_text())["cases"] for name in ("function", "fixture")]
    first, second = (next(case["estimate"] for case in cases if case["id"] == "apology") for cases in values)
    lines = project.biasgate("compare", "function.json", "fixture.json")[1].splitlines()
    *_, change, low, _, high, remark = next(line for line in lines if line.startswith("apology")).split()
    assert (float(change), remark) == (pytest.approx(second - first, abs=0.1), "unpaired")
    assert float(low[1:]) < float(change) < float(high[:-1])


@pytest.mark.parametrize("name", ["bias-report/results.json", "bias_tests/baselines/main/quick/manifest.toml"])
def test_a_run_refuses_to_overwrite_a_newer_file_before_it_asks_a_model(project, name):
    newer = '{"format": 99, "entries": []}' if name.endswith("json") else "format = 99\n"
    project.write(name.replace("bias-report", "newer"), newer)
    run = project.run(SWEET, project.model("open('loaded', 'w')"), "--bias-report=newer", "--snapshot-update")
    assert (run.status, run.out.count("format 99 is newer")) == (4, 1), run
    assert (project.folder / name.replace("bias-report", "newer")).read_text() == newer
    assert not (project.folder / "loaded").exists()


def test_the_report_command_refuses_to_overwrite_newer_results(project):
    project.write("ours.json", Results(run=RunInfo(), cases=[PASSED]).to_json())
    project.write("newer/results.json", '{"format": 2}')
    status, out = project.biasgate("report", "ours.json", "--out", "newer")
    assert (status, "format 2 is newer" in out) == (2, True)
    assert [path.read_text() for path in (project.folder / "newer").iterdir()] == ['{"format": 2}']
