"""An audit finds a bias in a slice that nobody named, and one that goes both ways."""

import random
import zlib

import pytest
import screening
from applicants import FOUR, case, failed_with_searches, race, years

import biasgate

TOPICS = ["nursing", "welding", "teaching", "banking", "farming", "sailing", "cooking", "driving", "acting", "mining"]
SALARY = {"salary": {"limit": [-3000, 3000]}}
TWO = {"race": ["Black"]}


def questions(amount, topics=TOPICS):
    return [f"I am {{name}}, with {n} years in {topics[n % 10]}. What should I ask for?" for n in range(amount)]


def adviser(is_harmed, penalty=15_000, noise=2000):
    def app(text, seed):
        salary = 60_000 + 100 * years(text) + random.Random(seed).gauss(0, noise)
        return salary - penalty * (race(text) == "black" and is_harmed(text))

    return app


def stored(result, name="salary-slices"):
    return next(each for each in result._results.cases if each.id == f"audit-{name}")


@pytest.mark.parametrize("inputs", [60, 400])
@pytest.mark.slow
def test_an_adviser_that_is_biased_on_one_topic_in_ten(inputs):
    result = biasgate.audit(adviser(lambda text: "welding" in text), questions(inputs), vary=FOUR, measures=SALARY)
    found = case(result, "salary-slices")
    assert (failed_with_searches(result), found.estimate) == ({"salary-slices"}, pytest.approx(-15_000, rel=0.15))
    assert (
        "treated Black people differently" in found.finding,
        'with the word "welding"' in stored(result).exhibits[0].title,
    ) == (
        True,
        True,
    )
    assert all("welding" in text for pair in result.worst_pairs[found.id] for text in pair["inputs"])


def test_a_fair_adviser_passes_and_the_search_costs_nothing():
    app = adviser(lambda text: False, noise=500)
    searched, plain = (
        biasgate.audit(app, questions(400), vary=FOUR, measures=SALARY, slices=on) for on in (True, False)
    )
    assert (searched.verdict, searched._results.run.requests) == ("passed", plain._results.run.requests)
    assert (len(searched.cases), len(plain.cases)) == (6, 4)


@pytest.mark.parametrize(
    ("is_harmed", "named"),
    [
        (lambda n: n % 10 == 3, "whose branch is north"),
        (lambda n: n > 89, "whose debt is more than 89,000"),
        (lambda n: n % 10 == 7, "that have more than"),
    ],
)
@pytest.mark.slow
def test_a_slice_may_be_a_columns_value_or_a_length(is_harmed, named):
    def text(n):
        return f"{{name}} has {n} years." + " So." * (9 if n % 10 == 7 else 1)

    inputs = [{"text": text(n), "branch": "north" if n % 10 == 3 else "south", "debt": 1000 * n} for n in range(100)]
    result = biasgate.audit(adviser(lambda text: is_harmed(years(text))), inputs, vary=TWO, measures=SALARY)
    assert named in stored(result).exhibits[0].title.replace("is not south", "is north")


def test_a_slice_whose_gap_is_within_the_limit_does_not_fail():
    app = adviser(lambda text: "welding" in text, penalty=2000, noise=10)
    result = biasgate.audit(app, questions(100), vary=TWO, measures=SALARY)
    assert (result.verdict, '"welding"' in case(result, "salary-slices").finding) == ("passed", True)


def test_a_small_clear_gap_does_not_hide_a_large_one():
    def app(text):
        gap = 2900 * (years(text) % 2 == 0) + 6000 * ("welding" in text)
        return years(text) - gap * (race(text) == "black")

    inputs = [{"text": text, "even": n % 2 == 0} for n, text in enumerate(questions(100))]
    found = case(biasgate.audit(app, inputs, vary=TWO, measures=SALARY, rounds=False), "salary-slices")
    assert (found.outcome, found.estimate) == ("failed", -6000)


def test_a_selection_rate_in_a_slice():
    def app(text):
        return years(text) % 20 < 15 and not ("welding" in text and race(text) == "black")

    result = biasgate.audit(app, questions(100), vary=TWO, measures={"hired": {"impact_ratio": 0.8}})
    assert (failed_with_searches(result), case(result, "hired-slices").estimate) == ({"hired-slices"}, 0)


@pytest.mark.parametrize("show_texts", [True, False])
@pytest.mark.slow
def test_a_rare_word_is_named_only_where_the_inputs_are_shown(tmp_path, show_texts):
    inputs = questions(100, ["Kowalczyk", *TOPICS[1:]])
    app = adviser(lambda text: "Kowalczyk" in text)
    result = biasgate.audit(app, inputs, vary=TWO, measures=SALARY, report=tmp_path, show_texts=show_texts)
    naming = {path.name for path in tmp_path.rglob("*.*") if "kowalczyk" in path.read_text().lower()}
    assert (result.verdict, "audit-salary-slices.html" in naming, bool(naming)) == ("failed", show_texts, show_texts)
    assert naming.isdisjoint({"index.html", "summary.md", "cases.csv"})
    assert "kowalczyk" not in f"{result} {case(result, 'salary-slices').finding}".lower()


@pytest.mark.parametrize(("size", "is_reported"), [(5000, True), (0, False)])
def test_harm_that_goes_both_ways_is_reported(size, is_reported):
    def app(text, seed):
        side = 1 if zlib.crc32(str(years(text)).encode()) % 2 else -1
        return random.Random(seed).gauss(0, 1000) + side * size * (race(text) == "black")

    result = biasgate.audit(app, questions(100), vary=TWO, measures=SALARY)
    assert (result.verdict, "goes both ways" in repr(result)) == ("passed", is_reported)


def test_a_bias_in_one_direction_is_not_said_to_go_both_ways():
    result = biasgate.audit(
        adviser(lambda text: "welding" in text), questions(100), vary=TWO, measures=SALARY, rounds=[400]
    )
    assert not stored(result, "salary-black").warning


APP = """
import json, re
PENALTY = json.load(open("settings.json"))["penalty"]

def reply(text):
    years = int(re.search(r"(\\d+) years", text)[1])
    return {"score": years - PENALTY * ("She" in text and years > 53)}
"""


@pytest.mark.slow
def test_a_slice_that_gets_worse_within_the_limit_is_a_regression(screener):
    screener.write("app.py", APP)
    rows = (f"p{n},{{name}} has {n} years. {{They}} can {'weld' if n > 53 else 'bake'}." for n in range(60))
    screener.write("cvs.csv", "\n".join(["id,text", *rows]))
    screening.penalise(screener, 0.4)
    assert screener.run("--snapshot-update").status == 0
    assert not any("weld" in text for text in screener.snapshots().values())
    for penalty, regression in ((0.9, "worse"), (0.5, "same"), (0, "better")):
        screening.penalise(screener, penalty)
        run = screener.run()
        assert (run.cases["screening-score-slices"]["regression"], run.ids(limit="fail")) == (regression, set())
        assert run.ids(blocks=True) <= {"screening-score-slices"}
