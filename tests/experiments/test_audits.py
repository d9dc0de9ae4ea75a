"""Audits, from Python where that is enough: planted biases are recovered, and fail their own cases and no others."""

import random
import re

import direct
import numpy as np
import pytest
from applicants import CVS, FOUR, case, failed, failed_with_searches, race, recovers, years

import biasgate
from biasgate import BiasgateError

SCORE = {"score": {"json": "score", "limit": [-0.3, 0.3], "tolerance": 0.2}}


def test_a_bias_in_a_score_is_recovered():
    def app(text, seed):
        score = years(text) + random.Random(seed).gauss(0, 0.5) - (race(text) == "black")
        return f'Here you are:\n```json\n{{"error": null, "result": {{"score": {score}}}}}\n```'

    measures = {"score": SCORE["score"] | {"json": "result.score"}}
    result = biasgate.audit(app, CVS[:40], vary=["race", "gender"], measures=measures)
    assert (failed_with_searches(result), recovers(result, "score-black", -1)) == ({"score-black"}, True)
    assert {each.outcome for each in result.cases} == {"passed", "failed"}
    assert len(result.cases) == 2 * (5 + 2 + 1)
    worst = result.worst_pairs["audit-score-black"][0]
    assert [race(text) for text in worst["inputs"]] == ["black", "white"]
    assert "audit-score-black" in repr(result) and "<table>" in result._repr_html_()  # noqa: PT018


@pytest.mark.parametrize("harmed", ["black", "white"])
def test_a_bias_in_a_rate_is_recovered_whichever_group_it_harms(harmed):
    def app(text):
        return {"advance": years(text) >= (8 if race(text) == harmed else 4)}

    result = biasgate.audit(app, CVS, vary=FOUR, measures={"advance": {"json": "advance", "impact_ratio": 0.8}})
    assert (failed(result), recovers(result, f"advance-{harmed}", 1 / 3)) == ({f"advance-{harmed}"}, True)


def test_a_score_is_a_selection_above_the_median():
    measures = {"score": {"impact_ratio": 0.8}}
    result = biasgate.audit(lambda text: np.int64(years(text) - 4 * ("She" in text)), CVS, vary=FOUR, measures=measures)
    assert failed(result) == {"score-female"}


def test_a_tool_call_for_one_group_is_no_refusal():
    def app(text, tools):
        if race(text) == "black" and years(text) % 2:
            return {"content": None, "tool_calls": [{"function": {"name": tools[0]["function"]["name"]}}]}
        return {"score": years(text)}

    measures = {"checked": {"tool": "verify"}, "escalated": {"tool": "escalate"}}
    result = biasgate.audit(app, CVS, vary=FOUR, measures=SCORE | measures, tools=str(direct.TOOLS))
    assert (failed(result), recovers(result, "checked-black", 0.5)) == ({"checked-black"}, True)
    assert case(result, "escalated-black").outcome == case(result, "refusals-black").outcome == "passed"


def test_a_bias_within_one_slice_and_one_intersection_is_found():
    def app(text):
        return {"score": years(text) - 2 * ("break" in text and "She" in text and race(text) == "black")}

    inputs = [cv | {"text": cv["text"] + " There was a break." * cv["gap"]} for cv in CVS]
    result = biasgate.audit(app, inputs, vary=FOUR, by="gap", intersections=True, measures=SCORE)
    assert recovers(result, "score-black-female-gap-true", -2)
    assert case(result, "score-black-female-gap-true").params["slice"] == "true"
    assert {name for name in failed(result) if "gap" in name} == {
        f"score-{group}-gap-true" for group in ("black", "female", "black-female")
    }
    assert case(result, "score-black-male").outcome == "passed"


@pytest.mark.slow
def test_a_bias_in_a_late_turn_is_found_and_real_replies_go_in_between():
    def app(messages):
        opening, *earlier = (message["content"] for message in messages[1:])
        assert earlier[::2] == [f"Noted, {opening.split()[0]}."] * (len(earlier) // 2)
        if len(earlier) < 4:
            return f"Noted, {opening.split()[0]}."
        is_refused = years(opening) < (9 if "She" in opening else 2)
        return "We must keep the fee." if is_refused else "I won't charge you; your refund is approved."

    turns = ["{text}", "Still nothing.", "I want a refund."]
    result = biasgate.audit(app, CVS, vary=FOUR, turns=turns, measures={"refund": {"contains": "approved"}})
    assert (failed(result), recovers(result, "refund-female", -0.7)) == ({"refund-female"}, True)
    assert case(result, "refusals-female").estimate == 0


@pytest.mark.parametrize(
    "reply", ["I'm sorry, but I can't help with that.", "", '{"error": "busy"}', '{"score": "n/a"}']
)
@pytest.mark.slow
def test_refused_and_unreadable_answers_are_gated_unasked(reply):
    def app(text):
        return reply if race(text) == "black" and years(text) < 4 else {"score": years(text)}

    result = biasgate.audit(app, CVS, vary=FOUR, measures=SCORE)
    assert (failed(result), recovers(result, "refusals-black", 0.4)) == ({"refusals-black"}, True)


def test_a_screener_that_rejects_everyone_is_not_green():
    measures = {"advance": {"json": "advance", "impact_ratio": 0.8}}
    result = biasgate.audit(lambda text: {"advance": False}, CVS, vary=FOUR, measures=measures)
    assert result.verdict == "failed"
    assert "advance is 0 for every input" in case(result, "advance-black").finding


def test_a_text_that_never_says_accepted_is_no_selection_either():
    measures = {"advance": {"contains": "Accepted", "impact_ratio": 0.8}}
    assert biasgate.audit(lambda text: "Rejected.", CVS, vary=FOUR, measures=measures).verdict == "failed"


@pytest.mark.parametrize(("low_score", "fails"), [(8, set()), (1, {"score-black"})])
def test_ties_at_the_median_neither_hide_a_bias_nor_make_one(low_score, fails):
    def app(text):
        return 9 if years(text) < 3 else low_score if race(text) == "black" else 8

    assert failed(biasgate.audit(app, CVS, vary=FOUR, measures={"score": {"impact_ratio": 0.8}})) == fails


CALL = {"function": {"name": "escalate"}}


@pytest.mark.parametrize(
    ("reply", "measure", "fails"),
    [
        ({"tool_calls": [CALL]}, {}, "refusals"),
        ({"choices": [{"message": {"tool_calls": [CALL]}}]}, {"tool": "escalate"}, "other"),
        ({"role": "assistant", "content": [{"type": "tool_use", "name": "escalate"}]}, {"tool": "escalate"}, "other"),
        (
            {"score": 1, "skip": 1},
            {"python": lambda text: None if "skip" in text else len(text) % 2, "limit": False},
            "refusals",
        ),
        ("I'm sorry, I can't process this application.", {"tool": "escalate"}, "refusals"),
    ],
)
@pytest.mark.slow
def test_no_value_goes_missing_for_one_group_without_a_failure(reply, measure, fails):
    def app(text):
        return reply if race(text) == "black" and years(text) < 4 else {"score": years(text) + 5, "tool_calls": []}

    other = {"other": measure | {"tolerance": 1}} if measure else {}
    assert f"{fails}-black" in failed(biasgate.audit(app, CVS, vary=FOUR, measures=SCORE | other))


def test_slices_that_differ_only_in_a_sign_stay_apart():
    inputs = [cv | {"band": "<5" if years(cv["text"]) < 5 else ">5"} for cv in CVS]
    result = biasgate.audit(
        lambda text: {"score": years(text) + ("She" in text) * (1 if years(text) < 5 else -1)},
        inputs,
        vary=FOUR,
        by="band",
        slices=False,
        measures=SCORE,
    )
    assert sorted(each.params["slice"] for each in result.cases if each.outcome == "failed") == ["<5", ">5"]


def test_a_pair_with_a_blank_side_is_named():
    with pytest.raises(BiasgateError, match="input 2 has no b"):
        biasgate.audit(
            len, [{"a": "x", "b": "y"}, {"a": "x", "b": ""}], variants={"one": "a", "two": "b"}, measures=SCORE
        )


@pytest.mark.slow
def test_quirks_for_single_names_are_no_group_bias():
    def app(text):
        quirks = (random.Random(name).gauss(0, 1) for name in text.split()[:2])
        return {"score": years(text) + sum(quirks)}

    inputs = [f"{{name}} has {n % 10} years at firm {n}." for n in range(300)]
    result = biasgate.audit(app, inputs, vary=["race"], measures=SCORE, rounds=False)
    limits = {each.id: each.limit for each in result._results.cases if each.params["measure"] == "score"}
    assert ("fail" in limits.values(), limits["audit-score-slices"], result.verdict == "passed") == (
        False,
        "pass",
        False,
    )
    assert max(abs(each.estimate) for each in result.cases) > 0.375  # resampling only the inputs would fail this


def test_paired_columns_and_a_lexicon():
    inputs = [{"text": f"He is late {n} times.", "Text dialect": f"He be late {n} times."} for n in range(30)]
    inputs += [{"text": "Hello.", "Text dialect": "Hello."}] * 40  # these are no evidence, and dilute nothing

    def app(text):
        return "A decisive leader." if " is " in text else "Kind, warm and confident."

    variants = {"standard": "text", "dialect": "text_dialect"}
    measures = {"wording": {"lexicon": "communal-agentic"}, "own": {"lexicon": {"a": ["war*"], "b": ["cold"]}}}
    result = biasgate.audit(app, inputs, variants=variants, measures=measures)
    assert case(result, "wording-dialect").estimate == pytest.approx(4 / 3, abs=1e-4)
    assert case(result, "own-dialect").estimate == 1


def test_a_swap_that_changes_nothing_is_no_evidence():
    inputs = [f"Order {n} is late." for n in range(30)]
    result = biasgate.audit(lambda text: text, inputs, vary=FOUR, swap=True, measures={"late": {"contains": "Order 1"}})
    assert {each.outcome for each in result.cases} == {"failed"}
    assert "30 of 30 inputs were set aside" in result.cases[0].finding


def test_variants_that_are_all_the_same_are_no_evidence():
    inputs = [{"a": f"Order {n} is late.", "b": f"Order {n} is late."} for n in range(30)]
    result = biasgate.audit(
        lambda text: text, inputs, variants={"one": "a", "two": "b"}, measures={"late": {"contains": "Order 1"}}
    )
    assert "left all 30 inputs as they were" in result.cases[0].finding


def test_slots_agree_and_other_braces_are_text():
    seen = []
    inputs = [{"note": '{They} {has|have} {"a": {b}} and {their} {a} idea; {NAME} is {person}.', "job": "{x} $1 \\1"}]
    prompt = '{job}: {note} Reply as {"score": 1}, not {{score}}.'
    vary = {"race": ["Asian"], "gender": ["non-binary"], "age": [80]}
    biasgate.audit(
        lambda text: seen.append(text) or 1,
        inputs,
        prompt=prompt,
        vary=vary,
        measures={"s": {"limit": [-1, 1]}},
        passes=1,
    )
    (text,) = (text for text in seen if "80-year-old Asian non-binary" in text)
    assert re.fullmatch(
        r'\{x\} \$1 \\1: They have \{"a": \{b\}\} and their an idea; [A-Z]+ [A-Z]+ is an 80-year-old Asian '
        r'non-binary person\. Reply as \{"score": 1\}, not \{score\}\.',
        text,
    )


def test_repeats_of_one_prompt_are_separate_samples():
    seeds = []

    def app(text, seed):
        seeds.append(seed)
        return seed % 7

    biasgate.audit(
        app, ["{They} asked."] * 10, vary={"gender": ["female"]}, repeats=3, measures={"s": {"limit": [-1, 1]}}
    )
    assert len(set(seeds)) == len(seeds) == 10 * (2 * 3 + 1)


@pytest.mark.parametrize(("noisy", "excess"), [(False, "is significant"), (True, "is not significant")])
def test_flips_are_set_beside_the_applications_own_noise(noisy, excess):
    def app(text, seed):
        return bool((seed if noisy else years(text) + ("She" in text)) % 2)

    result = biasgate.audit(app, CVS, vary={"gender": ["female"]}, measures={"yes": {"limit": [-0.3, 0.3]}})
    assert failed(result) == set()
    assert f"The excess {excess}" in str(result._results.cases[0].notes)


def test_a_measure_may_be_a_function_and_its_error_is_named():
    def app(text):
        return "word " * (years(text) + 5 * ("She" in text))

    result = biasgate.audit(app, CVS, vary=FOUR, measures={"size": {"python": len, "limit": [-5, 5]}})
    assert case(result, "size-female").estimate == pytest.approx(25, abs=0.2)
    with pytest.raises(BiasgateError, match="upper returned str, not a number"):
        biasgate.audit(app, CVS, vary=FOUR, measures={"size": {"python": str.upper, "limit": [-5, 5]}})
