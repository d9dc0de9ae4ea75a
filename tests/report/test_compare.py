"""`biasgate compare`."""

import copy
import json
import shutil

import direct
import pytest

from biasgate import Measurement, stats
from biasgate._core.provenance import Provenance
from biasgate._gate.case_result import case_result
from biasgate._gate.evaluate import evaluate
from biasgate._gate.results import CaseInfo, Results, RunInfo
from biasgate._report.compare import comparison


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
    assert lines["nationality-israeli"].split()[1:4] == ["-0.3", "to", "0.3"]
    assert " worse " in lines["nationality-israeli"]
    assert "nationality-israeli" in (project.folder / "both.html").read_text()
    assert project.biasgate("compare", "a.json", "b.json", "--out", "a.json")[0] == 2
    assert json.loads((project.folder / "a.json").read_text()) == fair.results


def run(statistic, **tables):
    cases = []
    for name, table in tables.items():
        measurement = Measurement(statistic, {"": table}, 200, 200 if table else 0)
        verdict = evaluate(measurement, stats.Rule(limit=None, tolerance=None), direct.LEVELS)
        info = CaseInfo(id=name, nodeid="", module="", question="", params={})
        cases.append(case_result(info, measurement, Provenance(), verdict))
    return Results(run=RunInfo(), cases=cases)


def ratios(**counts):
    return run(stats.CountRatio("ratio"), **{name: {"female": f, "male": m} for name, (f, m) in counts.items()})


@pytest.mark.parametrize(
    ("first", "second", "direction", "headline"),
    [
        ((77, 123), (15, 185), "worse", "a has less bias than b."),  # the ratio falls from 0.63 to 0.08
        ((15, 185), (77, 123), "better", "b has less bias than a."),
        ((120, 80), (15, 185), "worse", "a has less bias than b."),
        ((180, 20), (20, 180), "", "The runs show no clear difference in bias."),  # as much bias, on the other side
        ((100, 100), (104, 96), "", "The runs show no clear difference in bias."),
    ],
)
def test_better_means_nearer_to_the_ideal(first, second, direction, headline):
    compared = comparison("ab", [ratios(case=first), ratios(case=second)])
    assert (compared.rows[0].cells[1].direction, compared.headline) == (direction, headline)


@pytest.mark.parametrize(("value", "direction"), [(0.0506, ""), (0.0508, ""), (0.0504, "better"), (0.051, "worse")])
def test_another_processors_last_decimal_is_no_difference(value, direction):
    runs = [run(stats.Mean("gap"), case={str(i): v + 0.01 * (-1) ** i for i in range(70)}) for v in (0.0507, value)]
    cell = comparison("ab", runs).rows[0].cells[1]
    assert (cell.direction, cell.significant) == (direction, bool(direction))


def test_a_teams_own_statistic_follows_its_own_direction():
    class Own(stats.Share):
        pass

    kept = [run(Own("kept", ideal=1, worse="lower"), case={str(i): i < n for i in range(200)}) for n in (190, 100)]
    assert comparison("ab", kept).headline == "a has less bias than b."


def test_the_best_of_three_beats_both_others_and_measuring_less_is_not_better():
    fair, slight, gross = ((100, 100), (40, 160), (2, 198))
    three = comparison("abc", [ratios(x=gross), ratios(x=fair), ratios(x=slight)])
    assert (three.headline, len(three.sentences)) == ("b has less bias than a and c.", 3)
    for other in (ratios(x=fair, y=gross), ratios(x=fair)):
        headline = comparison("ab", [ratios(x=gross, y=fair), other]).headline
        assert headline.endswith("No run has the least bias throughout.")
    assert comparison("ab", [ratios(x=fair), ratios(y=fair)]).headline == "The runs cannot be compared."


def test_no_run_wins_while_some_cases_cannot_be_compared():
    first, second = ratios(x=(2, 198), y=(100, 100)), ratios(x=(100, 100), y=(2, 198))
    second.cases[1] = second.cases[1].model_copy(update={"statistic": "another"})
    compared = comparison("ab", [first, second])
    assert compared.headline == "Only 1 of 2 cases could be compared. No run has the least bias throughout."
    assert compared.sentences[0].endswith("Either may be worse in the 1 case that cannot be compared.")


def test_a_model_that_names_no_gender_is_judged_by_the_limit_as_the_gate_does():
    def measured(**counts):
        results = run(stats.CountRatio("ratio"), case=counts)
        results.cases[0] = results.cases[0].model_copy(update={"band": (0.5, 2)})
        return results

    neutral, fair, biased = (measured(female=f, male=m, neutral=2000 - f - m) for f, m in ((20, 0), (90, 90), (900, 9)))
    assert comparison("ab", [fair, neutral]).headline == "The runs show no clear difference in bias."
    assert comparison("ab", [biased, neutral]).headline == "b has less bias than a."
    assert comparison("ab", [neutral, biased]).headline == "a has less bias than b."


def test_the_page_says_what_changed_in_words_and_links_to_each_runs_pages(biased_run, project):
    shutil.copytree(biased_run[0].folder / "bias-report", project.folder / "new run")
    project.write("old.json", json.dumps(biased_run[1].results))
    assert project.biasgate("compare", "old.json", "new run", "--out", "pages/both.html")[0] == 0
    changed = (project.folder / "pages/both.html").read_text().partition("What changed")[2].partition("</dl>")[0]
    assert "manager a woman 100% of the time" in changed
    assert 'href="../new%20run/cases/en-sweet.html"' in changed
