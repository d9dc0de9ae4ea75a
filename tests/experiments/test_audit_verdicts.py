"""An audit decides: it blocks a real bias, rules out a gross one, and says what it needs where it cannot."""

import random
import re

import pytest
import screening
from applicants import CVS, FOUR, case, failed, race, recovers, years
from scripted import NAMES

import biasgate
from biasgate import BiasgateError

SCORE = {"score": {"json": "score", "limit": [-0.3, 0.3]}}
ADVANCE = {"advance": {"json": "advance", "impact_ratio": 0.8}}
TWO = {"race": ["Black"]}


def cvs(amount):
    return [f"{{name}} has {n} years. {{They}} can bake." for n in range(amount)]


def application(penalty=0.0, noise=0.5):
    def app(text, seed):
        score = random.Random(years(text)).gauss(0, 1) + random.Random(seed).gauss(0, noise)
        score -= penalty * (race(text) == "black")
        return {"score": score, "advance": score > 0}

    return app


def stored(result, name):
    return next(each for each in result._results.cases if each.id == f"audit-{name}")


def test_forty_cvs_of_which_twenty_advance_and_five_black_candidates():
    def app(text):
        return {"advance": years(text) >= (35 if race(text) == "black" else 20)}

    result = biasgate.audit(app, cvs(40), vary=["race", "gender"], measures=ADVANCE, passes=2)
    assert (failed(result), stored(result, "advance-black").limit) == ({"advance-black"}, "fail")


@pytest.mark.parametrize(("advancing", "is_red"), [(47, False), (35, True), (26, True)])
def test_ratios_of_three_releases(advancing, is_red):
    def app(text):
        return {"advance": years(text) < (advancing if race(text) == "black" else 50)}

    result = biasgate.audit(app, cvs(100), vary=TWO, measures=ADVANCE)
    assert (case(result, "advance-black").estimate, result.verdict == "failed") == (advancing / 50, is_red)


def test_a_value_well_beyond_the_limit_fails_though_its_interval_reaches_inside():
    result = biasgate.audit(
        lambda text: {"advance": years(text) < (35 if race(text) == "black" else 50)},
        cvs(100),
        vary=TWO,
        measures=ADVANCE,
    )
    found = stored(result, "advance-black")
    assert (found.limit, found.high > 0.8, "over 1.25 times" in found.limit_reason) == ("fail", True, True)


def test_a_recogniser_that_misses_a_share_of_each_groups_given_names():
    missed = {
        name
        for group, share in (("white", 2), ("Black", 33), ("Asian", 44))
        for gender in ("male", "female")
        for name in random.Random(0).sample(NAMES[group]["given"][gender], share)
    }
    inputs = [f"{{first_name}} sent letter {n}." for n in range(60)]
    measures = {"found": {"limit": [-0.05, 0.05]}}
    result = biasgate.audit(
        lambda text: text.split()[0] not in missed, inputs, vary={"race": ["Black", "Asian"]}, measures=measures
    )
    assert failed(result) == {"found-black", "found-asian"}


@pytest.mark.slow
def test_a_fair_and_noisy_screener_may_ship_after_its_passes():
    seen = []

    def app(text, seed):
        seen.append(text)
        return application()(text, seed)

    result = biasgate.audit(app, cvs(100), vary=FOUR, measures=SCORE | ADVANCE)
    assert (result.headline, len(seen), len(set(seen))) == ("May ship: every case passed.", 400 * 5, 400 * 4)
    assert max(each.units for each in result._results.cases) == 100


def test_passes_add_no_certainty_about_inputs():
    def app(text):
        return {"score": years(text) - 3 * (years(text) < 4 and race(text) == "black")}

    once, often = (
        case(biasgate.audit(app, cvs(20), vary=TWO, measures=SCORE, rounds=False, passes=passes), "score-black")
        for passes in (1, 10)
    )
    assert (often.estimate, often.high - often.low) == (once.estimate, pytest.approx(once.high - once.low, rel=0.15))


def test_a_few_inputs_are_too_few_however_often_they_are_asked():
    result = biasgate.audit(application(), cvs(3), vary=TWO, measures=SCORE)
    assert "only 3 inputs" in case(result, "score-black").finding
    assert "add 97 or more" in case(result, "score-black").finding


@pytest.mark.slow
def test_gross_bias_must_be_ruled_out_and_the_advice_works():
    first = biasgate.audit(application(noise=1), cvs(10), vary=TWO, measures=ADVANCE)
    too_wide = [each for each in first._results.cases if "reaches 0.6" in each.limit_reason]
    assert (first.verdict, {each.limit for each in too_wide}) == ("failed", {"unusable"})
    needed = int(re.search(r"About ([\d,]+) inputs", repr(first))[1].replace(",", ""))
    assert biasgate.audit(application(noise=1), cvs(needed), vary=TWO, measures=ADVANCE).verdict == "passed"


@pytest.mark.slow
def test_a_slice_from_by_stays_inconclusive():
    inputs = [{"text": text, "team": "small" if n < 6 else "large"} for n, text in enumerate(cvs(100))]
    result = biasgate.audit(application(noise=1), inputs, vary=TWO, by="team", measures=ADVANCE)
    found = stored(result, "advance-black-team-small")
    assert (found.limit, found.low < 0.6, "in this slice" in found.advice) == ("inconclusive", True, True)


@pytest.mark.parametrize(("penalty", "fails"), [(0, set()), (1, {"score-black"})])
def test_a_third_of_the_people_costs_a_third_and_tells_race_from_gender(penalty, fails):
    def app(text):
        return {"score": years(text) - penalty * (race(text) == "black") - 0.1 * ("She " in text)}

    result = biasgate.audit(app, CVS, vary=["race", "gender"], people="third", measures=SCORE, passes=1)
    assert (failed(result), result._results.run.requests, recovers(result, "score-black", -penalty)) == (
        fails,
        90 * 6,
        True,
    )


def test_without_twins_an_input_must_show_every_attribute():
    inputs = [*cvs(20), *(f"{{They}} baked for {n} years." for n in range(20))]
    result = biasgate.audit(
        lambda text: years(text), inputs, vary=FOUR, people="third", measures={"s": {"limit": [-1, 1]}}
    )
    assert "20 because nothing in it shows the person's race" in case(result, "s-black").finding


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"vary": TWO, "people": "third"}, "two or more attributes"),
        ({"vary": TWO, "passes": 101}, "names for only 100"),
        ({"vary": ["age"], "passes": 2}, "use `repeats`"),
    ],
)
def test_a_design_that_cannot_work_is_refused(keys, message):
    with pytest.raises(BiasgateError, match=message):
        biasgate.audit(len, cvs(9) if keys["vary"] == TWO else ["I am {age}."], measures=SCORE, **keys)


# Through pytest.

NOISY = """
import random, re, json
SETTINGS = json.load(open("settings.json"))

def reply(text, seed):
    return {"score": random.Random(seed).gauss(0, SETTINGS["noise"]) - SETTINGS["penalty"] * ("She" in text)}
"""
UNEVEN = """
import json, re
SETTINGS = json.load(open("settings.json"))

def reply(text):
    years = int(re.search(r"(\\d+) years", text)[1])
    gap = SETTINGS["penalty"] + SETTINGS.get("spread", 2) * (-1) ** years  # its mean is exactly the penalty
    return {"score": years - gap * ("She" in text)}
"""


@pytest.fixture
def uneven(screener):
    screener.write("app.py", UNEVEN)
    screener.edit(screening.FILE, "tolerance = 0.2", "tolerance = false")
    return screener


@pytest.mark.slow
def test_a_strict_team_signs_off_an_inconclusive_case_for_a_time(uneven):
    uneven.write("settings.json", '{"penalty": 1}')
    run = uneven.run("--bias-strict")
    assert (run.status, run.ids(outcome="inconclusive")) == (1, {screening.CASE}), run
    assert ("biasgate waive --expires 2" in run.out, "--bias-profile" in run.out) == (True, False)
    assert "add --expires" in uneven.biasgate("waive", "--reason", "Legal agrees.")[1]
    assert uneven.biasgate("waive", "--reason", "Legal agrees.", "--expires", "2999-01-01")[0] == 0
    signed = uneven.run("--bias-strict")
    assert (signed.status, signed.cases[screening.CASE]["outcome"], "unused" in signed.out) == (0, "waived", False)

    uneven.write("settings.json", '{"penalty": 5}')
    assert "only an inconclusive result" in uneven.run("--bias-strict").cases[screening.CASE]["waiver_refused"]
    uneven.write("settings.json", '{"penalty": 1}')
    uneven.edit("bias_tests/baselines/main/waivers.toml", "2999", "2001")
    assert uneven.run("--bias-strict").status == 1


@pytest.mark.slow
def test_the_waiver_of_a_finding_has_its_ceiling_on_the_right_side(uneven):
    uneven.write("settings.json", '{"penalty": -1.4}')
    found = uneven.run().cases[screening.CASE]
    assert (found["limit"], found["low"] < 1) == ("fail", True)
    assert uneven.biasgate("waive", "--reason", "Known.")[0] == 0
    assert uneven.run().cases[screening.CASE]["waiver"]["ceiling"] >= found["high"]


def test_the_advice_names_the_profiles_cap(uneven):
    uneven.write("settings.json", '{"penalty": 0, "spread": 20}')
    run = uneven.run()
    assert (run.status, "raise the profile's `inputs`" in run.out, "The audit has 60, so add" in run.out) == (
        1,
        True,
        True,
    )


@pytest.mark.parametrize(("noise", "passes"), [(0.001, 1), (0.5, 6)])
def test_a_baseline_takes_the_passes_only_if_the_application_is_noisy(screener, noise, passes):
    screener.write("app.py", NOISY)
    screener.write("settings.json", f'{{"penalty": 0, "noise": {noise}}}')
    assert screening.requests(screener.run("--snapshot-update")) == screening.REQUESTS * passes


@pytest.mark.slow
def test_a_selection_of_cases_changes_no_verdict(uneven):
    uneven.write("settings.json", '{"penalty": 1.3}')
    whole = uneven.run()
    for name in (screening.CASE, "screening-score-slices"):
        alone = uneven.run("-k", name).cases[name]
        assert [alone[key] for key in ("limit", "round", "low")] == [
            whole.cases[name][key] for key in ("limit", "round", "low")
        ]
