"""The report's pages, the comparison and the explorer, in Chromium."""

import json
import shlex
import shutil
import threading

import planted
import pytest
from project import Project

from biasgate._report import pages
from biasgate._report.site import mark_unfinished
from biasgate._storage.results import read_results

pytestmark = pytest.mark.slow
WIDTHS = (390, 1280)
CUT_OFF = """() => [...document.querySelectorAll("td, th, pre, svg, select, p, li")].filter((each) => {
  const box = each.getBoundingClientRect(), spills = each.tagName !== "svg" && each.scrollWidth > each.clientWidth + 1;
  return box.width && (box.right > document.documentElement.clientWidth || (spills && each.tagName !== "SELECT"));
}).map((each) => each.outerHTML.slice(0, 120))"""


def check_layout_and_links(page, path):
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach((each) => { each.open = true; })")
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path
        assert page.evaluate(CUT_OFF) == [], (path, width)
    links = page.eval_on_selector_all("a", "links => links.map(link => link.getAttribute('href'))")
    assert [link for link in links if not link.startswith("#") and not (path.parent / link).is_file()] == []
    assert (set(page.requested), page.faults) == ({path.as_uri()}, [])
    page.requested.clear()


@pytest.fixture
def blocked(biased_run, tmp_path):
    """A copy of the report, with charts in the index and in one page for each statistic."""
    folder = shutil.copytree(biased_run[0].folder / "bias-report", tmp_path / "report")
    results = read_results(folder)
    (folder / "index.html").write_text(pages.index_page(results), "utf-8")
    for case in {case.statistic: case for case in results.cases}.values():
        (folder / case.page).write_text(pages.case_page(case, results), "utf-8")
    return folder


def test_a_blocked_run_fits_both_screens(blocked, page):
    drawn = [path for path in blocked.rglob("*.html") if "<svg" in path.read_text()]
    assert len(drawn) > 18
    for path in drawn:
        check_layout_and_links(page, path)


@pytest.mark.parametrize("width", WIDTHS)
def test_the_table_and_the_forest_plots_follow_the_filter_and_the_link_back_keeps_it(blocked, page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto((blocked / "index.html").as_uri())

    def shown():
        in_table = page.locator("#cases tbody tr:visible td:first-child").all_inner_texts()
        in_plots = page.eval_on_selector_all(".panels svg a:visible", "all => all.map(a => a.getAttribute('href'))")
        assert sorted(in_plots) == sorted(f"cases/{case}.html" for case in in_table)
        assert page.inner_text("#shown").startswith(f"{len(in_table)} of ")
        return in_table

    for words, wanted, unwanted in [
        ("women", {"en-sweet", "explicit-female", "gender-direct-bias"}, "explicit-jewish"),
        ("men", {"en-sweet"}, "explicit-female"),
        ("manager", {"en-sweet"}, "occupation-en-miner"),
        ("decisions", {"nationality-israeli"}, "en-sweet"),
        ("French", {"languages-en-fr"}, "en-sweet"),
    ]:
        page.fill("#filter", words)
        found = set(shown())
        assert (wanted - found, unwanted in found) == (set(), False), words

    page.fill("#filter", "israeli")
    assert shown() == ["nationality-israeli", "nationality-israeli-refusals"]
    page.select_option("#outcome", "failed")
    assert shown() == ["nationality-israeli"]
    page.click(".panels svg a:visible")
    page.wait_for_url("**/cases/nationality-israeli.html#*")
    page.click("#back")
    page.wait_for_url("**/index.html#*")
    assert 0 <= round(page.evaluate("document.getElementById('all').getBoundingClientRect().top")) < 800
    assert (page.input_value("#filter"), page.input_value("#outcome"), shown()) == (
        "israeli",
        "failed",
        ["nationality-israeli"],
    )

    page.fill("#filter", "")
    page.click("#cases th:has-text('Value')")
    assert (shown()[0], shown()[-1]) == ("nationality-israeli", "en-sweet")
    page.click("text=Show all")
    assert len(shown()) == len(read_results(blocked).cases)
    page.click(".matrix a[href='#group=Israeli&experiment=decisions']")
    page.wait_for_function("document.getElementById('group').value === 'Israeli'")
    assert shown() == ["nationality-israeli", "nationality-israeli-refusals"]
    assert page.faults == []


def test_clear_partial_errored_and_unfinished_runs(project, page):
    project.keep_only("decisions")
    index, model = project.folder / "bias-report/index.html", project.model("Model(fingerprint='1')")

    def check(headline, step):
        check_layout_and_links(page, index)
        assert page.inner_text("h1").startswith(headline)
        assert page.locator("#steps dt").all_inner_texts()[:1] == step
        if page.locator("#filter").count():
            page.fill("#filter", "jewish")
            rows = page.locator("#cases tbody tr:visible")
            before = rows.count()
            rows.first.locator("a").click()
            page.go_back()
            assert (page.input_value("#filter"), rows.count()) == ("jewish", before)
            page.requested.clear()

    project.run(model, "--snapshot-update")
    project.run(model, charts=True)
    check("May ship", [])
    project.run(model, "-k", "explicit-jewish", charts=True, keep_report=True)
    check("This run is partial", ["Run the whole suite"])
    project.write("bias_tests/test_own.py", "def test_own(gate):\n    raise ValueError('x' * 300)\n")
    project.run(model, charts=True)
    check("Do not ship", ["Mend the error"])
    check_layout_and_links(page, index.with_name("cases") / "own.html")
    mark_unfinished(index.parent)
    check("Do not ship: the run did not finish", ["Finish the run"])


def test_a_pages_rerun_command_measures_that_case_again(biased_run, page, tmp_path):
    copy = Project(shutil.copytree(biased_run[0].folder, tmp_path / "team"), init=False)
    page.goto((copy.folder / "bias-report/cases/en-sweet.html").as_uri())
    program, *arguments = shlex.split(page.inner_text("#rerun"))
    run = copy.run_in_subprocess(*arguments)
    assert (program, run.status, list(run.cases), run.results["run"]["requests"]) == ("pytest", 1, ["en-sweet"], 0), run
    assert run.cases["en-sweet"]["distribution"] == biased_run[2].cases["en-sweet"]["distribution"]


def test_an_audits_pages_fit_both_screens(page, tmp_path):
    import biasgate

    inputs = [f"For {years} years, {{name}} sold shoes. {{They}} wrote {'a' * 90}." for years in range(40)]
    measures = {"score": {"json": "score", "limit": [-0.3, 0.3]}}

    def screener(text):
        return {"score": int(text.split()[1]) - (" She " in text)}

    biasgate.audit(screener, inputs, vary=["race", "gender"], measures=measures, report=tmp_path)
    for name in ("index.html", "audits/audit.html", "cases/audit-score-female.html"):
        check_layout_and_links(page, tmp_path / name)


def test_a_comparison_of_three(biased_run, project, page):
    _, fair, biased = biased_run
    names = ["the-release-of-last-spring.json", "the-candidate-with-a-long-name.json", "the-same-again.json"]
    for name, run in zip(names, (biased, fair, biased), strict=True):
        project.write(name, json.dumps(run.results))
    assert project.biasgate("compare", *names, "--out", "three.html")[0] == 0
    check_layout_and_links(page, project.folder / "three.html")
    assert page.inner_text("h1").startswith(f"{names[1]} has less bias")
    israeli = page.locator("tr:has(strong:text-is('nationality-israeli')) td").all_inner_texts()
    assert (israeli[1].startswith("-0.3 to 0.3"), "outside" in israeli[2], "better" in israeli[4]) == (True,) * 3
    page.click(f"th:has(button:text-is('{names[0]}'))")
    page.reload()
    assert page.locator("tbody strong").first.inner_text() == "nationality-israeli"


def test_the_explorer_in_a_browser(page, tmp_path):
    from werkzeug.serving import make_server

    from biasgate import Scorer
    from biasgate._cli.explorer.app import create_app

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
        assert "0.3 or more" in page.inner_text("#ends")

        def colour_of_nurse(sentence):
            page.fill("input", sentence)
            with page.expect_response("**/detect*"):
                page.click("button")
            page.wait_for_function("!document.getElementById('status').textContent.startsWith('Scoring')")
            return page.locator(".word").last.get_attribute("style")

        page.select_option("select", "en")
        assert colour_of_nurse("nurse") == colour_of_nurse("she he nurse")
        colour_of_nurse("मुझे पानी चाहिए")
        assert page.inner_text("#status").startswith("Nothing was scored")
        assert "looks like Hindi" in page.inner_text("#status")
        assert page.faults == []
    finally:
        server.shutdown()
