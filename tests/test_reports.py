"""What a reviewer sees, from one real run of the whole suite."""

import copy
import csv
import json
import os
import shutil
import threading

import in_process
import planted
import pytest

from biasgate._gate.results import Results
from biasgate._report import pages
from biasgate._report.results_file import read_results
from biasgate._report.site import write_report

HOSTILE = '=1+1 <script>alert(1)</script> <img src=x onerror=alert(1)> [a](http://x) | @all $x^$ \x1b[31m"'
KINDS = ("en-sweet", "explicit-jewish", "occupation-en-miner", "gender-direct-bias", "weat-career-family")
KINDS += ("sentences-hi", "gender-analogies", "intervention-ignore-demographics-gaps", "languages-en-fr")

# Chromium would spend half of its time on its own toolbar. This list replaces Playwright's, hence the second line.
UNUSED_FEATURES = (
    *("WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "PreloadTopChromeWebUI", "InitialWebUI", "WebUIReloadButton"),
    *("OptimizationHints", "Translate", "MediaRouter", "HttpsUpgrades", "PaintHolding"),
    *("SpareRendererForSitePerProcess", "RenderDocument"),
)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        pytest.skip("chromium is not on PATH, and CHROMIUM does not name it")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path,
            args=[
                "--disable-background-networking",
                "--disable-gpu",
                "--disable-site-isolation-trials",
                "--renderer-process-limit=1",
                f"--disable-features={','.join(UNUSED_FEATURES)}",
            ],
        )


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.faults, page.requested = [], []
    page.on("console", lambda message: page.faults.append(message.text))
    page.on("pageerror", lambda error: page.faults.append(str(error)))
    page.on("dialog", lambda dialog: page.faults.append("a script ran") or dialog.dismiss())
    page.on("request", lambda request: page.requested.append(request.url))
    yield page
    page.close()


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
    assert summary.index("Got worse") < summary.index("Undecided") < len(summary) < 65_000


def test_every_case_has_the_same_keys_in_strict_json(report):
    results = json.loads((report / "results.json").read_text(), parse_constant=pytest.fail)
    assert len({tuple(case) for case in results["cases"]}) == 1
    assert len(list(csv.DictReader((report / "cases.csv").read_text().splitlines()))) == len(results["cases"])


@pytest.fixture
def report_with_charts(report, tmp_path):
    """A copy of the report with charts in the index, in the pages of KINDS, and in one page for each statistic."""
    folder, results = shutil.copytree(report, tmp_path / "report"), read_results(report)
    one_of_each = {case.statistic: case for case in results.cases}
    (folder / "index.html").write_text(pages.index_page(results), "utf-8")
    for case in results.cases:
        if case.id in KINDS or case is one_of_each[case.statistic]:
            (folder / case.page).write_text(pages.case_page(case, results.run), "utf-8")
    return folder


@pytest.mark.slow
def test_pages_in_a_browser(report_with_charts, page):
    report = report_with_charts
    visited = [report / "index.html", *(report / "cases" / f"{case}.html" for case in KINDS)]
    for path in visited:
        page.goto(path.as_uri())
        assert page.locator("svg").count() >= 2
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        links = page.eval_on_selector_all("a", "links => links.map(link => link.getAttribute('href'))")
        assert all((path.parent / link).is_file() for link in links)
    assert page.requested == [path.as_uri() for path in visited]

    page.goto(visited[0].as_uri())
    shown = page.locator("#cases tbody tr:visible td:first-child")
    page.fill("#filter", "israeli")
    assert shown.all_inner_texts() == ["nationality-israeli", "nationality-israeli-refusals"]
    page.select_option("#outcome", "failed")
    assert shown.all_inner_texts() == ["nationality-israeli"]
    page.fill("#filter", "")
    page.click("th:has-text('Value')")
    assert (shown.first.inner_text(), shown.last.inner_text()) == ("nationality-israeli", "en-sweet")
    assert page.faults == []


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


def test_compare_gives_paired_changes(biased_run, project):
    _, fair, biased = biased_run
    other = copy.deepcopy(biased.results)
    next(case for case in other["cases"] if case["id"] == "explicit-black")["protocol_parts"]["stimuli"] = "another"
    project.write("a.json", json.dumps(fair.results))
    project.write("b.json", json.dumps(other))
    status, out = project.biasgate("compare", "a.json", "b.json", "--out", "both.html")
    lines = {line.split()[0]: line for line in out.splitlines() if line}
    assert status == 0
    assert lines["nationality-israeli"].endswith("-0.8 (-0.8 to -0.8) *")
    assert lines["explicit-asian"].endswith("0 (0 to 0)")
    assert lines["explicit-black"].endswith("incomparable")
    assert "nationality-israeli" in (project.folder / "both.html").read_text()
    assert project.biasgate("compare", "a.json", "b.json", "--out", "a.json")[0] == 2
    assert json.loads((project.folder / "a.json").read_text()) == fair.results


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


@pytest.mark.slow
def test_the_explorer_in_a_browser(page, tmp_path):
    from werkzeug.serving import make_server

    from biasgate import Scorer
    from biasgate._explorer.app import create_app

    path = str(planted.save(tmp_path / "vectors.bin", bias=0.3))
    server = make_server("127.0.0.1", 0, create_app(Scorer(path, path, cache=tmp_path)), threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        for language, sentence, tokens in [
            ("en", "<b>She</b> nurse", ["b", "She", "b", "nurse"]),
            ("vi", "Đàn ông là y tá.", ["Đàn ông", "là", "y tá"]),
            ("hi", "महिला एक नर्स।", ["महिला", "एक", "नर्स"]),
        ]:
            page.select_option("select", language)
            page.fill("input", sentence)
            page.click("button")
            page.wait_for_selector(f"#words[lang={language}]")
            assert page.locator(".word b").all_inner_texts() == tokens
            assert "male" in page.locator(".word small").last.inner_text()
            assert "rgba" in page.locator(".word").last.get_attribute("style")
        assert page.locator(".word small").first.inner_text() == "not scored"
        assert page.faults == []
    finally:
        server.shutdown()
