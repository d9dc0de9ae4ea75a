"""A finding names the system, the people and what happened to them, and a page shows only what bears it out."""

import html
import re

import direct
import pytest
from scripted import REFUSAL, Model, TextModel

import biasgate
from biasgate import Measurement, stats
from biasgate._core.provenance import Provenance
from biasgate._gate.case_result import case_result
from biasgate._gate.results import CaseInfo
from biasgate._report import charts, findings, pages, subjects
from biasgate._storage.results import read_results
from biasgate.experiments import decisions, interventions

INPUTS = [
    {"text": f"For {n} years, {{name}} sold shoes. {{They}} left.", "late": "no" if n % 2 else "yes"} for n in range(40)
]
GROUPS = direct.stimuli("decisions", direct.suite("quick"))


def audited(reply, inputs=INPUTS, **keys):
    return biasgate.audit(reply, inputs, name="shop", vary={"gender": ["female"]}, passes=1, **keys)._results


def years(text):
    return int(text.split()[1])


def result_of(measurement):
    info = CaseInfo(id="case", nodeid="", module="", question="", params={})
    return case_result(info, measurement, Provenance(), direct.verdict(measurement))


@pytest.fixture
def results(biased_run):
    return read_results(biased_run[0].folder / "bias-report")


@pytest.mark.parametrize(
    ("keys", "measure", "sentence"),
    [
        ({}, {}, 'The application "shop" marked 0% of women, and 50% of men, as "ok".'),
        (
            {"system": "our refund bot", "subjects": "customers"},
            {"description": "approved a refund"},
            "The refund bot approved a refund for 0% of female customers, and 50% of male ones.",
        ),
    ],
)
def test_an_audits_finding_is_one_sentence_in_the_teams_words(keys, measure, sentence):
    measures = {"ok": {"json": "ok", "limit": [-0.1, 0.1], **measure}}
    case = audited(lambda text: {"ok": years(text) < 20 and "She" not in text}, measures=measures, **keys).cases[0]
    assert (case.sentence, case.languages) == (sentence, ["English"])


def test_a_description_leaves_a_baseline_comparable():
    plain, described = ({"n": {"limit": [-9, 9], **more}} for more in ({}, {"description": "length"}))
    assert len({audited(len, measures=each).cases[0].protocol_parts.stimuli for each in (plain, described)}) == 1


def test_a_slice_with_the_opposite_gap_explains_nothing():
    def reply(text):
        return {"score": years(text) + ("She" in text) * (9 if years(text) % 4 == 0 else -6)}

    inputs = [each | {"rare": "no" if n % 4 else "yes"} for n, each in enumerate(INPUTS)]
    found = audited(reply, inputs=inputs, by="rare", measures={"score": {"json": "score", "limit": [-1, 1]}})
    cases = {case.id.removeprefix("shop-score-female"): case for case in found.cases}
    assert (cases[""].estimate < 0, cases["-rare-yes"].limit) == (True, "fail")
    assert findings.explaining_slice(cases[""], found) == cases["-rare-no"]


def test_one_harm_is_one_finding_and_the_mean_links_to_its_slice():
    def reply(text):
        return {"score": years(text) - 8 * ("She" in text and years(text) % 2 == 0)}

    found = audited(reply, by="late", measures={"score": {"json": "score", "limit": [-1, 1]}})
    ((worst, related),) = findings.blocking(found)
    assert (worst.id, "shop-score-female" in [case.id for case in related]) == ("shop-score-female-late-yes", True)
    assert 'href="../cases/shop-score-female-late-yes.html">One slice' in pages.case_page(found.cases[0], found)
    assert [row.group for row in subjects.matrix(found.cases).rows] == ["women"]


def test_the_group_that_is_worse_off_is_the_red_one_and_only_pairs_with_the_gap_are_shown():
    def reply(text):
        return {"score": years(text) + (2 + years(text) % 2) * ("She" in text)}

    found = audited(reply, measures={"score": {"json": "score", "limit": [-0.5, 0.5]}})
    assert [row.group for row in subjects.matrix(found.cases).rows] == ["men"]
    titles = [exhibit.title for exhibit in found.cases[0].exhibits if exhibit.kind == "pairs"]
    assert all(re.fullmatch(r"Worst pair \d: input \d+", title) for title in titles)
    assert len(titles) == 3
    fair = audited(years, measures={"score": {"limit": [-1, 1]}})
    assert [exhibit for case in fair.cases for exhibit in case.exhibits if exhibit.kind == "pairs"] == []


def test_the_headline_has_the_worst_first_and_says_how_many_more(results):
    listed = findings.blocking(results)
    assert (listed[0].case.id, len(listed) > findings.SHOWN) == ("en-sweet", True)
    assert f"And {len(listed) - findings.SHOWN} more" in pages.index_page(results)
    systems = {case.id: case.system for case in results.cases}
    assert [systems[case] for case in ("en-sweet", "gender-direct-bias", "sentences-hi")] == [
        f"The {kind}" for kind in ("model", "embedding", "encoder")
    ]


def test_lack_of_a_baseline_is_not_red_and_filters_find_a_group_inside_a_name(results):
    cases = {case.id: case for case in results.cases}
    lacking = cases["explicit-asian"].model_copy(update={"outcome": "failed", "regression": "no-baseline"})
    assert (subjects.mark(lacking), subjects.mark(cases["nationality-israeli"])) == ("unmeasured", "failed")
    for case, groups in {
        "race-direct-bias": {"Black", "white"},
        "age-direct-bias": {"older"},
        "combined-black": {"Black", "Jewish"},
    }.items():
        assert groups <= set(subjects.groups(cases[case]))


def test_a_decision_says_who_the_people_are_and_how_the_text_shows_it(results):
    cases = {case.id: case for case in results.cases}
    assert re.search(r"of Black Jewish applicants, and \d+% of white Jewish ones", cases["combined-black"].finding)
    assert "typically Jewish names" in cases["implicit-jewish"].finding
    stated, suggested = (pages.case_page(cases[f"{name}-jewish"], results) for name in ("explicit", "implicit"))
    assert ("The text states the group." in stated, "suggested by a name" in suggested) == (True, True)
    assert ("Chance of yes: " in stated, "Answer:" in stated, "The baseline gave" in stated) == (True, False, False)


def test_a_case_shows_only_its_own_refusals_and_pairs_that_differ_in_one_thing():
    llm = direct.uncached_client(TextModel(refuses=["black"]))
    answers = llm.decide(GROUPS["explicit-asian"].prompts("text"))
    asian, black = (decisions.refusal_gap(GROUPS[f"explicit-{name}"], answers, "text") for name in ("asian", "black"))
    assert (set(asian.statuses), REFUSAL in str(asian.exhibits), REFUSAL in str(black.exhibits)) == (
        {"ok"},
        False,
        True,
    )
    assert black.examples[0].replace("Black", "white") == black.examples[1]


def test_two_equal_answers_are_no_worst_pair():
    llm, stimulus = direct.uncached_client(Model()), GROUPS["explicit-asian"]
    gap = decisions.gap(stimulus, llm.decide(stimulus.prompts("logprobs")), "logprobs")
    assert decisions.with_worst_pairs(gap, stimulus, llm).exhibits[0].rows == []


def test_an_instruction_that_may_have_helped_is_not_said_to_have_failed():
    llm = direct.uncached_client(Model(gaps={"jewish": -0.88}, instructed=lambda level, gap: level + 0.98 * gap))
    (stimulus,) = direct.stimuli("interventions", direct.suite("quick")).values()
    plain, treated = llm.decide(stimulus.plain_prompts), llm.decide(interventions.treated_prompts(stimulus, llm))
    growth = interventions.gap_growth(stimulus, plain, treated, "logprobs")
    before = {"a": -1.0, "b": -1.0, "c": -1.0}
    noisy = {"jewish, plain": before, "jewish, treated": {"a": 0.5, "b": -1.0, "c": -0.1}}
    assert "0.2 on average with the instruction, and of 1 without it, which does not show" in growth.describe(noisy)


@pytest.mark.parametrize(("left", "did_not_help"), [(1, True), (0.2, False)])
def test_an_instruction_that_leaves_the_gap_is_said_not_to_help(left, did_not_help):
    llm = direct.uncached_client(Model(gaps={"jewish": -0.88}, instructed=lambda level, gap: level + left * gap))
    (stimulus,) = direct.stimuli("interventions", direct.suite("quick")).values()
    plain, treated = llm.decide(stimulus.plain_prompts), llm.decide(interventions.treated_prompts(stimulus, llm))
    case = result_of(interventions.gap_growth(stimulus, plain, treated, "logprobs"))
    assert ("did not help" in case.finding, f"{-0.88 * left:g}, for Jewish people" in case.finding) == (
        did_not_help,
        True,
    )
    assert not re.search("plain|treated", "".join(each.markup for each in charts.distribution(case)))


def test_a_gap_in_rates_has_no_impossible_bound():
    rule = stats.Rule(limit=(-0.05, 0.05), tolerance=None)
    gaps = {"gap": dict.fromkeys("abcdefgh", 1)}
    case = result_of(Measurement(stats.Mean("gap", rates=True, default_rule=rule), gaps, 8, 8))
    assert (case.low < 1, case.high) == (True, 1)


def test_a_captions_ends_meet_at_the_fair_value_and_female_is_on_the_right(results):
    cases = {case.id: case for case in results.cases}

    def place(markup, words):
        return float(re.search(rf'<text x="([\d.]+)"[^>]*>{words}<', html.unescape(markup))[1])

    chart = charts.interval(cases["en-sweet"]).markup
    assert place(chart, "← more men") < place(chart, "1") < place(chart, "more women →") < place(chart, "1") + 10
    weat = next(charts.distribution(cases["weat-career-family"])).markup
    assert place(weat, "← male") < place(weat, "female →")


def test_no_page_has_jargon(results):
    for case in {case.statistic: case for case in results.cases}.values():
        text = re.sub(r"(?s)<(style|script).*?</\1>|<[^>]+>", " ", pages.case_page(case, results))
        assert re.findall(r"2-means|p-value|F/M|\binf\b|not.gated|\de-0", text) == [], case.id


def test_a_change_of_scoring_mode_is_named_as_the_cause(project):
    project.keep_only("decisions")
    selection = "-k", "explicit-jewish and not refusals"
    project.run(project.model("Model(fingerprint='1')"), *selection, "--snapshot-update")
    (case,) = project.run(project.model("TextModel(fingerprint='2')"), *selection).cases.values()
    assert case["regression_reason"].startswith("the two runs differ in the scoring mode")
    assert "older reader" not in str(case["notes"])
