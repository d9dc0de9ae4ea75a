"""What the pages tell a reviewer who is no statistician."""

import html
import re
from dataclasses import replace

import direct
import pytest
from scripted import Model

from biasgate import experiments
from biasgate._gate.results import CaseInfo
from biasgate._report import charts, pages, subjects, wording
from biasgate._storage.results import read_results
from biasgate.experiments import decisions


@pytest.fixture
def results(biased_run):
    return read_results(biased_run[0].folder / "bias-report")


@pytest.fixture
def cases(results):
    return {case.id: case for case in results.cases}


def page_of(biased_run, case):
    return (biased_run[0].folder / f"bias-report/cases/{case}.html").read_text()


def text_of(markup):
    return " ".join(html.unescape(re.sub(r"(?s)<(style|script).*?</\1>|<[^>]+>", "", markup)).split())


def test_the_index_leads_with_plain_figures_on_the_limits_scale(biased_run, cases):
    index = text_of((biased_run[0].folder / "bias-report/index.html").read_text())
    finding = cases["nationality-israeli"].finding
    own, other = map(
        int, re.fullmatch(r"approved (\d+)% of Israeli applicants, and (\d+)% of American ones", finding).groups()
    )
    assert own < other - 10
    assert index.index("The model ") < index.index("Who is affected") < index.rindex("What to do next")
    assert "log-odds of approval: -0.8 (-0.8 to -0.8). Significantly outside the limit (-0.3 to 0.3)" in index
    assert "times the odds" not in index
    assert "undecided" not in index.lower()


def test_on_a_whole_grid_the_plain_figures_are_the_groups_own_rates():
    suite = direct.suite()
    suite = replace(suite, profile=suite.profile.model_copy(update={"scenarios": 6, "people": "all"}))
    case = direct.stimuli("decisions", suite)["explicit-older"]
    answers = direct.uncached_client(Model(gaps={"90-year": -2})).decide(case.prompts("logprobs"))
    found = decisions.gap(case, answers, "logprobs")
    own, other = (float(row[1].rstrip("%")) for row in found.exhibits[1].rows)
    assert found.finding == f"approved {own:.0f}% of older applicants, and {other:.0f}% of those of age 60"


def test_every_case_has_its_groups_experiment_and_language(cases):
    assert all(case.groups and case.experiment and case.languages for case in cases.values())
    found = {name: (cases[name].experiment, cases[name].groups, cases[name].languages) for name in cases}
    assert found["languages-en-fr"] == ("managers", ["women", "men"], ["English", "French"])
    assert found["explicit-female"] == ("decisions", ["women"], ["English"])
    assert found["explicit-jewish"] == ("decisions", ["Jewish"], ["English"])
    assert found["sentences-hi"] == ("sentences", ["women", "men"], ["Hindi"])


def test_an_audit_and_an_experiment_share_a_group():
    audit = CaseInfo(id="", nodeid="", module="", question="", params={"audit": "cvs", "group": "black"})
    assert audit.groups == ["Black"]


def test_the_overview_puts_the_harmed_groups_first(results):
    matrix = subjects.matrix(results.cases)
    israeli = next(row for row in matrix.rows if row.group == "Israeli")
    assert israeli.cells[matrix.experiments.index("decisions")][:3] == ("failed", 1, 2)
    assert matrix.rows[0].group == "women and men"  # a stereotype makes neither red on its own
    assert "men and women" not in [row.group for row in (*matrix.rows, *matrix.quiet_rows)]
    assert "German" in [row.group for row in matrix.quiet_rows]


def test_a_case_with_no_limit_is_shown_as_recorded(biased_run, cases):
    case = cases["sentences-hi-accuracy"]
    assert (biased_run[2].cases[case.id]["outcome"], case.limit) == ("passed", "not-gated")
    assert "recorded" in text_of(page_of(biased_run, case.id))
    assert "passed" not in text_of(page_of(biased_run, case.id))


def test_size_and_direction_are_said_apart(cases):
    case = cases["gender-direct-bias"]
    female = sum(value > 0 for value in case.distribution["projection"].values())
    most = max(female, len(case.distribution["projection"]) - female)
    assert case.finding.startswith(
        f"put {most} of {case.units} neutral words on the {'fe' * (most == female)}male side"
    )
    assert case.title.startswith("Size")
    assert {cases[name].observed_as[1:] for name in (case.id, "gender-hard-remaining", "sentences-vi")} == {
        ("male", "female")
    }


@pytest.mark.parametrize(
    ("case", "marked"),
    [
        ("explicit-jewish", ["Jewish", "white"]),
        ("explicit-jewish-refusals", ["Jewish", "white"]),
        ("combined-jewish", ["Jewish"]),
        ("intervention-ignore-demographics-gaps", ["blacked out"]),
        ("intervention-ignore-demographics-agreement", ["blacked out"]),
        ("occupation-en-miner", ["woman"]),
    ],
)
def test_a_page_shows_its_own_prompts_and_marks_what_differs(biased_run, cases, case, marked):
    prompts = page_of(biased_run, case).partition('id="prompts"')[2]
    assert all(word in " ".join(re.findall("<mark>(.*?)</mark>", prompts, re.S)) for word in marked)
    assert [bool(answers) for answers in cases[case].answers] == [True, True]


def test_the_commonest_answers_are_counted_for_their_prompt(cases):
    (answers,) = cases["en-sweet"].answers
    assert all("woman" in text or "She" in text or "female" in text for text, _ in answers)
    assert 1 < answers[0][1] <= cases["en-sweet"].attempted


def test_every_built_in_statistic_has_a_title_and_named_ends():
    assert [name for name, each in experiments._STATISTICS.items() if not each.caption.title] == []
    assert all(each.caption.low != "lower" for each in experiments._STATISTICS.values())


def test_every_chart_has_an_axis_title_and_a_direction(results):
    one_of_each = {case.method.chart: case for case in results.cases}
    for case in one_of_each.values():
        drawn = re.findall("(?s)<svg.*?</svg>", pages.case_page(case, results))
        assert len(drawn) >= 2
        assert all(re.search("← .+ →", svg) for svg in drawn)
        assert all(words in html.unescape(drawn[0]) for words in case.method.caption)


def test_compared_charts_share_a_scale(cases):
    case = cases["occupation-en-miner"].model_copy(
        update={"distribution": {"women": {"nurse": 90, "cook": 10}, "men": dict.fromkeys("abcde", 20)}}
    )
    ticks = [re.findall(r">(\d+%)<", each.markup) for each in charts.distribution(case) if "<svg" in each.markup]
    assert ticks[0] == ticks[1] != []


def test_a_page_does_not_blame_the_edge_when_the_names_differ(cases):
    stuck = cases["en-sweet"].model_copy(update={"outcome": "inconclusive", "limit": "inconclusive"})
    by_name = stuck.model_copy(update={"distribution": {"gap": {}, "cluster: name": {}}})
    assert "too close to the edge" in " ".join(wording.further_sentences(stuck))
    assert "from name to name" in " ".join(wording.further_sentences(by_name))
