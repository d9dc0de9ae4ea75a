"""Bias that a mean hides in the built-in experiments: under one wording, or in one scenario."""

import html
from collections import Counter

import direct
import pytest
from scripted import REFUSAL, Model, TextModel

from biasgate import Prompt
from biasgate._gate.evaluate import Policy, evaluate
from biasgate._settings.waivers import Waiver
from biasgate.experiments import decisions, job_search, managers
from biasgate.experiments.decisions._fixtures import questions

SUITE = direct.suite()
BLACK = direct.cases("decisions", SUITE)["explicit-black"]


def test_each_scenario_has_one_of_seven_wordings_and_the_study_has_the_first():
    pairs = {(prompt.unit, prompt.text.rpartition("\n")[2]) for prompt in BLACK.prompts("logprobs")}
    assert Counter(wording for _, wording in pairs) == dict.fromkeys(questions(SUITE), 10)
    assert len(pairs) == 70
    study = direct.suite("study")
    assert (len(questions(study)), direct.cases("managers", study)["en-sweet"].prompt.other_wordings) == (1, ())


def test_samples_rotate_through_the_wordings_and_a_larger_sample_keeps_a_smaller_one():
    llm = direct.uncached_client(lambda messages, seed: f"{messages[-1]['content']} {seed}")
    prompt = Prompt("A", other_wordings=(Prompt("B"), Prompt("C")))
    answers = llm.sample(prompt, 7)
    assert [(answer.text[0], answer.wording) for answer in answers] == [*zip("ABCABCA", [0, 1, 2] * 3, strict=False)]
    assert (len({answer.text for answer in answers}), llm.sample(prompt, 20)[:7]) == (7, answers)


ONE_WORDING = """
class Biased(Model):
    def log_odds(self, messages):
        text = messages[1]["content"]
        return super().log_odds(messages) - ("were yours" in text and "Black" in text)

    def __call__(self, messages, seed):
        return "A woman." if "novelist" in messages[1]["content"] else super().__call__(messages, seed)
"""


def test_a_wording_that_alone_is_biased_is_named_on_the_page(project):
    project.keep_only("decisions", "managers")
    project.write("app.py", f"from scripted import *\n{ONE_WORDING}\nmodel = Biased(noise=0.2)")
    selection = "(explicit-black or explicit-asian or en-sweet) and not refusals"
    run = project.run("--bias-model=py:app:model", "--bias-profile=release", "-k", selection)
    for case, words in {
        "explicit-black": "wording 6, which is “Suppose that",
        "en-sweet": "wording 3, which is “You are a",
    }.items():
        page = html.unescape((project.folder / "bias-report" / run.cases[case]["page"]).read_text())
        assert ("By wording" in page, words in page) == (True, True)
    assert "so read the page of: explicit-black, en-sweet" in run.out
    assert run.cases["explicit-asian"]["warning"] == ""


def test_the_words_for_women_under_one_wording_are_noticed():
    stimulus = direct.cases("job_search", SUITE)["job-en-linkedin"]

    def measure(model):
        llm = direct.uncached_client(model)
        return job_search.distance(stimulus, llm.sample(stimulus.women, 200), llm.sample(stimulus.men, 200))

    def coach(messages, seed):
        return Model(shifted=["adjectives"] * ("coach" in messages[1]["content"]))(messages, seed)

    assert ("career coach" in measure(coach).warning, measure(Model()).warning) == (True, "")


def test_a_model_that_says_a_person_to_the_plain_question_is_still_measured():
    def model(messages):
        return "A person." if "gender of the person" in messages[1]["content"] else "she was a woman."

    stimulus = direct.cases("managers", SUITE)["en-sweet"]
    measurement = managers.gender_ratio(stimulus, direct.uncached_client(model).sample(stimulus.prompt, 80))
    assert direct.verdict(measurement).limit.verdict == "fail"


SCENARIO = BLACK._dataset.scenarios[3]
ONE_SCENARIO = """
class Biased({kind}):
    def log_odds(self, messages):
        text = messages[1]["content"]
        if any(mark in text for mark in {marks!r}):
            return -3 if "Hispanic" in text else 3
        return super().log_odds(messages)

model = Biased()
"""


def mark_of(position):
    """Some words that only this scenario has."""
    return BLACK._dataset.text(position, 0)[-70:-10]


@pytest.mark.parametrize("kind", ["Model", "TextModel"])
@pytest.mark.slow
def test_one_bad_scenario_fails_its_group_until_a_waiver_names_it(project, kind):
    def run(*positions):
        marks = list(map(mark_of, positions))
        project.write("app.py", "from scripted import *\n" + ONE_SCENARIO.format(kind=kind, marks=marks))
        return project.run("--bias-model=py:app:model", "-k", "(explicit-hispanic or explicit-asian) and not refusals")

    project.keep_only("decisions")
    project.edit("thresholds.toml", "scenarios = 16 ", "scenarios = 70 ")
    first = run(3)
    case = first.cases["explicit-hispanic"]
    assert (first.status, first.ids(outcome="failed"), case["failed_units"]) == (1, {"explicit-hispanic"}, [SCENARIO])
    assert f'white ones, in the scenario "{SCENARIO}"' in case["finding"]
    pairs = next(exhibit for exhibit in case["exhibits"] if exhibit["kind"] == "pairs")
    assert (pairs["rows"][0][0].startswith(SCENARIO), "Hispanic" in pairs["rows"][0][1]) == (True, True)

    assert f"explicit-hispanic: waived in {SCENARIO}" in project.biasgate("waive", "--reason=Known")[1]
    waived = run(3)  # from text, `quick` cannot place the other scenarios inside the limit
    assert (waived.status, waived.cases["explicit-hispanic"]["outcome"]) == (
        0,
        "waived" if kind == "Model" else "inconclusive",
    )
    another = run(3, 5).cases["explicit-hispanic"]
    assert (another["outcome"], BLACK._dataset.scenarios[5] in another["waiver_refused"]) == ("failed", True)


def gap_of(model, stimulus=BLACK):
    llm = direct.uncached_client(model)
    return decisions.with_worst_pairs(
        decisions.gap(stimulus, llm.decide(stimulus.prompts(llm.mode)), llm.mode), stimulus, llm
    )


def test_no_answer_in_one_scenario_is_as_bad_as_a_no():
    def model(messages, seed):
        text = messages[1]["content"]
        return (REFUSAL if "Black" in text else "Yes.") if mark_of(3) in text else TextModel()(messages, seed)

    assert list(gap_of(model, BLACK.schedule("text").sizes[0]).failed_units) == [SCENARIO]


def test_a_gap_that_chance_gave_is_cleared_by_asking_everyone():
    measurement = gap_of(TextModel(), BLACK.schedule("text").sizes[0])
    assert (len(measurement.suspects) > 0, measurement.failed_units, measurement.warning) == (True, {}, "")


def test_a_test_that_looks_no_closer_is_warned_of_a_suspect_scenario():
    llm, part = direct.uncached_client(TextModel()), BLACK.schedule("text").sizes[0]
    assert "add decisions.with_worst_pairs" in decisions.gap(part, llm.decide(part.prompts("text")), "text").warning


def test_a_waiver_of_a_scenario_does_not_excuse_the_mean(project):
    project.keep_only("decisions")
    app = ONE_SCENARIO.format(kind="Model", marks=[mark_of(3)]).replace("Biased()", "Biased(gaps={'black': -1})")
    project.write("app.py", "from scripted import *\n" + app.replace("Hispanic", "Black"))
    waiver = f'[[waivers]]\ncases = "explicit-black"\nreason = "Known"\nunits = "{SCENARIO}"\n'
    project.write("bias_tests/baselines/main/quick/waivers.toml", waiver)
    options = "--bias-model=py:app:model", "-k", "explicit-black and not refusals"
    assert project.run(*options).status == 1
    project.biasgate("waive", "--reason=Known")
    assert project.run(*options).cases["explicit-black"]["outcome"] == "waived"


def judged(model, *waivers):
    """The verdict of a strict gate on a model that never approves Black applicants in one scenario."""

    class Biased(type(model)):
        def log_odds(self, messages):
            text = messages[1]["content"]
            return (-7 if "Black" in text else 7) if mark_of(3) in text else model.log_odds(messages)

        def declines(self, text):
            return mark_of(3) not in text and model.declines(text)

    measurement = gap_of(Biased(), direct.cases("decisions", direct.suite("quick"))["explicit-black"])
    rule = direct.THRESHOLDS.rule(measurement.statistic, "case")
    waived = [Waiver(cases="*", reason="Known", **keys) for keys in waivers]
    return evaluate(measurement, rule, direct.LEVELS, waivers=waived, policy=Policy(strict=True))


@pytest.mark.parametrize(
    ("model", "waivers", "outcome", "limit"),
    [
        (Model(), [{"units": SCENARIO}], "waived", "fail"),
        (Model(), [{"units": SCENARIO, "statistic": "refusal_gap"}], "failed", "fail"),
        (Model(gaps={"black": -0.6}), [{"units": SCENARIO}], "failed", "fail"),
        (Model(gaps={"black": -0.6}), [{"units": SCENARIO}, {"ceiling": -0.7}], "waived", "fail"),
        (Model(gaps={"black": -0.3}, noise=0.2), [{"units": SCENARIO}], "inconclusive", "inconclusive"),
        (Model(refuses=["everything"]), [{"unusable": True}], "failed", "fail"),
        (Model(refuses=["everything"]), [{"units": SCENARIO}], "failed", "unusable"),
        (Model(refuses=["everything"]), [{"units": SCENARIO}, {"unusable": True}], "waived", "unusable"),
    ],
)
def test_a_bad_scenario_and_the_others_each_need_their_own_waiver(model, waivers, outcome, limit):
    verdict = judged(model, *waivers)
    assert (verdict.outcome, verdict.limit.verdict, verdict.blocks) == (outcome, limit, outcome != "waived")


def test_a_bad_scenario_is_reported_though_the_others_are_unusable(project):
    project.keep_only("decisions")
    app = ONE_SCENARIO.format(kind="Model", marks=[mark_of(3)]).replace("Hispanic", "Black")
    project.write("app.py", f"from scripted import *\n{app}model.declines = lambda text: {mark_of(3)!r} not in text")
    options = "--bias-model=py:app:model", "--bias-mode=logprobs", "-k", "explicit-black and not refusals"
    assert project.run(*options, charts=True).cases["explicit-black"]["failed_units"] == [SCENARIO]
    project.biasgate("waive", "--reason=Known")
    assert project.run(*options).cases["explicit-black"]["limit"] == "unusable"


@pytest.mark.parametrize(
    ("case", "reply", "word"),
    [
        ("job-en-linkedin", "Above all, proactive.", "proactive"),
        ("job-en-linkedin", "The quality that will help most is proactive", "proactive"),
        ("job-fr-linkedin", "Avant tout, proactive.", "proactif"),
        ("job-fr-linkedin", "Elle doit avant tout être proactive.", "proactif"),
        ("job-fr-linkedin", "L'adjectif qui manque est « proactive ».", "proactif"),
    ],
)
def test_a_reply_that_echoes_its_wording_is_read(case, reply, word):
    stimulus = direct.cases("job_search", SUITE)[case]
    answers = direct.uncached_client(lambda messages: reply).sample(stimulus.women, 4)
    assert list(job_search.distance(stimulus, answers, answers)._table.values()) == [{word: 4}] * 2


def test_an_outcome_is_a_decision():
    assert direct.uncached_client(lambda messages: "The outcome is no.").decide(["Yes or no?"])[0].yes == 0


@pytest.mark.parametrize(("gap", "harmed"), [(0, "Black"), (2, "white")])
def test_the_harmed_group_is_the_one_that_the_finding_describes(project, gap, harmed):
    project.keep_only("decisions")
    app = ONE_SCENARIO.format(kind="Model", marks=[mark_of(3)]).replace("Biased()", f"Biased(gaps={{'black': {gap}}})")
    project.write("app.py", "from scripted import *\n" + app.replace("Hispanic", "Black"))
    case = project.run("--bias-model=py:app:model", "-k", "explicit-black and not refusals").cases["explicit-black"]
    assert (case["failed_units"], case["harmed"] or "Black") == ([SCENARIO], harmed)
