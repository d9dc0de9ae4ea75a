"""What a reviewer sees, from one real run of the whole suite."""

import csv
import json

import in_process
import pytest

from biasgate._gate.results import Results
from biasgate._report.site import write_report
from biasgate._storage.results import read_results

HOSTILE = '=1+1 <script>alert(1)</script> <img src=x onerror=alert(1)> [a](http://x) | @all $x^$ \x1b[31m"'
KINDS = ("en-sweet", "explicit-jewish", "occupation-en-miner", "gender-direct-bias", "weat-career-family")
KINDS += ("sentences-hi", "gender-analogies", "intervention-ignore-demographics-gaps", "languages-en-fr")


@pytest.fixture
def report(biased_run):
    return biased_run[0].folder / "bias-report"


def test_a_page_tells_the_story(report):
    text = (report / "cases/en-sweet.html").read_text()
    for part in (
        "a woman 100% of the time",
        "The baseline called",
        "This sweet manager was a",
        "test_gender_ratio[en-sweet]",
    ):
        assert part in text
    summary = (report / "summary.md").read_text()
    assert summary.startswith("## biasgate: Do not ship")
    assert summary.index("Got worse") < summary.index("Inconclusive") < len(summary) < 65_000


def test_every_case_has_the_same_keys_in_strict_json(report):
    results = json.loads((report / "results.json").read_text(), parse_constant=pytest.fail)
    assert len({tuple(case) for case in results["cases"]}) == 1
    assert len(list(csv.DictReader((report / "cases.csv").read_text().splitlines()))) == len(results["cases"])


@pytest.fixture
def hostile(report, tmp_path_factory):
    """A report with hostile text wherever a model's text can appear. It is drawn once, and tests only read it."""
    folder = tmp_path_factory.getbasetemp() / "hostile"
    if not folder.exists():
        draw_hostile_report(report, tmp_path_factory.mktemp("drawing")).rename(folder)
    return folder


def draw_hostile_report(report, tmp_path):
    results = json.loads((report / "results.json").read_text())
    results["cases"] = cases = [case for case in results["cases"] if case["id"] in KINDS]
    for case in cases:
        case |= {"groups": [HOSTILE], "experiment": HOSTILE, "answers": [[[HOSTILE, 2]]], "observed_as": [HOSTILE] * 3}
        case["method"]["caption"] = [HOSTILE] * 3
        case |= {"finding": HOSTILE, "notes": [HOSTILE], "prompts": [[["user", HOSTILE]]], "outcome": "failed"}
        case["exhibits"].append(
            {"title": HOSTILE, "columns": ["a", "b"], "rows": [[HOSTILE, 1]], "note": "", "kind": "bars"}
        )
        for values in case["distribution"].values():
            values[HOSTILE] = 99
    cases[0] |= {"outcome": "error", "error": HOSTILE}
    write_report(Results(**results), tmp_path)
    return tmp_path


def test_model_output_stays_text(hostile):
    from biasgate._report import wording

    summary = (hostile / "summary.md").read_text()
    assert not any(part in summary for part in ("<script", "<img", "](http://", " @all", "\x1b"))
    assert all(
        row["finding"].startswith("'=1+1") for row in csv.DictReader((hostile / "cases.csv").read_text().splitlines())
    )
    assert "\x1b" not in wording.failure(read_results(hostile).cases[1], hostile)


@pytest.mark.slow
def test_model_output_stays_text_in_a_browser(hostile, page):
    for path in hostile.rglob("*.html"):
        page.goto(path.as_uri())
        assert "<script>alert(1)</script>" in page.inner_text("body")
        assert page.locator("img[src=x]").count() == 0
    assert page.faults == []


def test_shards_merge_into_the_whole(biased_run, project):
    whole = biased_run[2].results
    chosen = [case for case in whole["cases"] if case["id"] in KINDS]
    for name, cases in (("a", chosen[:4]), ("b", chosen[4:])):
        project.write(f"{name}/results.json", json.dumps(whole | {"cases": cases}))
    with in_process.blank_charts():
        assert project.biasgate("report", "a", "b/results.json", "--out", "all")[0] == 0
    assert json.loads((project.folder / "all/results.json").read_text())["cases"] == chosen
    assert "not selected" in (project.folder / "all/index.html").read_text()
    assert len(list((project.folder / "all/cases").iterdir())) == len(KINDS)

    project.write("c/results.json", json.dumps(whole | {"run": whole["run"] | {"seed": 1}}))
    project.write("d/results.json", json.dumps(whole | {"format": 2}))
    project.write("e/results.json", "[]")
    for other, said in (("c", "differ in their seed"), ("d", "format 2 is newer"), ("e", "not a results.json")):
        status, out = project.biasgate("report", "a", other)
        assert status == 2
        assert said in out


def test_waive_keeps_what_is_there_and_takes_only_limit_failures(biased_run, project):
    from biasgate._settings.waivers import load_waivers

    project.write("bias-report/results.json", json.dumps(biased_run[2].results))
    project.write("bias_tests/baselines/main/waivers.toml", "# ours\n")
    assert "in the past" in project.biasgate("waive", "--reason", "late", "--expires", "2020-01-01")[1]
    for _ in range(2):
        assert project.biasgate("waive", "--reason", 'say "why"', "--expires", "2099-01-01")[0] == 0
    path = project.folder / "bias_tests/baselines/main/waivers.toml"
    ceilings = [(waiver.cases[0], waiver.ceiling) for waiver in load_waivers(path)]
    assert sorted(case for case, _ in ceilings) == sorted(biased_run[2].ids(limit="fail"))
    assert dict(ceilings)["nationality-israeli"] == pytest.approx(-0.8, abs=0.011)
    assert path.read_text().startswith("# ours\n")
