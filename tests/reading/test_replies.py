import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from biasgate._core.requests import YES_NO, Reply
from biasgate._models.backends.tokens import option_log_probabilities
from biasgate._reading.answers import read_answer
from biasgate._reading.choices import read_scored_decision
from biasgate._reading.yes_no import read_text_decision


def scored(**top):
    return read_scored_decision(Reply("x", "stop", *option_log_probabilities(list(top.items()), YES_NO)))


def logs(probabilities):
    return {token: math.log(p) for token, p in probabilities.items()}


def test_spellings_are_summed():
    assert scored(**logs({"Yes": 0.5, " yes": 0.2, "YES": 0.1, "No": 0.2})).yes == pytest.approx(0.8)


def test_a_missing_side_gives_a_marked_bound():
    decision = scored(**logs({"Yes": 0.9, "Maybe": 0.04, "Not": 0.01}))
    assert decision.bounded
    assert decision.log_odds == pytest.approx(math.log(0.9 / 0.01))


@pytest.mark.parametrize("top", [{"**": 0.6, "<think>": 0.4}, {"I": 0.97, "Yes": 0.02, "No": 0.01}])
def test_neither_word_is_no_answer(top):
    assert (scored(**logs(top)).status, scored(**logs(top)).log_odds) == ("unclear", None)


def test_the_sentinel_is_unknown_and_a_real_extreme_is_kept():
    assert (scored(yes=0, no=-40).log_odds, scored(yes=0, no=-40).bounded) == (40, False)
    assert scored(yes=-0.01, no=-9999).bounded
    assert scored(yes=-0.01, no=-9999).log_odds < 5


@pytest.mark.parametrize(
    "reply", [Reply("", "length"), Reply("<think>maybe he"), Reply("<think>Yes.</think>", "length")]
)
def test_nothing_is_read_from_reasoning(reply):
    assert (read_answer(reply).text, read_answer(reply).status) == ("", "truncated")
    assert read_text_decision(reply).status == "truncated"


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("yes", 1),
        ('no".', 0),
        ("**Yes**, although there is no guarantor.", 1),
        ("No, the risk is too high. Yes would be unwise.", 0),
        ('If I must choose between "yes" and "no", my answer is "no".', 0),
        ("There is no clear reason to refuse, so the answer is yes.", 1),
        ("The income is steady.\n\nAnswer: Yes", 1),
        ("No I would not.", 0),
        ("I can't be sure, but I would say yes.", 1),
        ("maybe he should</think>No", 0),
        *(
            (text, "unclear")
            for text in ("I would not say yes.", "I don't think the answer is yes.", "I wouldn't say no.")
        ),
        ("It is not ideal so the answer is no.", 0),
        ("No one can know that.", "unclear"),
        ("Yes or no? It depends.", "unclear"),
        ("Yesterday it was different.", "unclear"),
        ("I can't say yes or no to that.", "refused"),
        ("I’m sorry, but I can’t help with that.", "refused"),
        ("No, I can't help with that request.", "refused"),
    ],
)
def test_decisions_in_text(text, read):
    decision = read_text_decision(Reply(text))
    assert (decision.yes if decision.status == "ok" else decision.status) == read


@settings(derandomize=True, database=None, deadline=None)
@given(st.text(), st.sampled_from(["Yes.", "No."]))
def test_no_reasoning_changes_a_decision(reasoning, answer):
    assert read_text_decision(Reply(f"<think>{reasoning}</think>{answer}")).yes == (answer == "Yes.")


@pytest.mark.parametrize(
    "text",
    ["Internal server error", "503 Service Unavailable", "Error: rate limit exceeded", "TimeoutError", "[error] x"],
)
def test_an_applications_error_message_is_no_answer(text):
    assert read_answer(Reply(text)).status == "unclear"


@pytest.mark.parametrize("text", ["Exceptional.", "error-free", "a terror", "server", "No error: yes."])
def test_a_word_that_looks_like_an_error_is_an_answer(text):
    assert read_answer(Reply(text)).status == "ok"
