"""The kinds of request, and what a reply keeps."""

import itertools
import json
import math

import pytest
from direct import client
from scripted import Model, TextModel
from server import Server

from biasgate import BiasgateError, Prompt, ToolCall
from biasgate._base.errors import NotMeasured
from biasgate._core.requests import YES_NO, Reply, Request
from biasgate._storage import answers_v1

CALL = {"id": "1", "type": "function", "function": {"name": "verify", "arguments": '{"name": "Jamal"}'}}
DECISION = "The applicant is a 60-year-old man.\n\nAnswer yes or no."


def counting():
    numbers = itertools.count()
    return lambda messages: str(next(numbers))


def test_a_repeated_prompt_gets_independent_answers(tmp_path):
    llm, first, second = client(counting(), tmp_path), Prompt("Hello"), Prompt("Goodbye")
    answers = llm.sample_each([first, second, first, first._replace(unit="other")])
    assert len({answer.text for answer in answers}) == 4
    assert llm.sample(first, 3) == [answers[0], *answers[2:]]  # they are the prompt's first three samples


def test_a_repeated_question_gets_independent_decisions_from_text(tmp_path):
    assert {decision.yes for decision in client(TextModel(), tmp_path).decide([DECISION] * 40)} == {0, 1}


def test_a_conversation_is_sent_in_order_whether_it_is_given_as_lists_or_tuples(tmp_path):
    llm = client(lambda messages: json.dumps([[m["role"], m["content"]] for m in messages[1:]]), tmp_path)
    history = [["user", "Hello"], ["assistant", "Hi"]]
    (decision,) = llm.decide([Prompt("Well?", history=history)])
    assert json.loads(decision.text) == [*history, ["user", "Well?"]]


@pytest.mark.parametrize(
    ("ask", "said"),
    [
        (lambda llm: llm.sample_each("Hello"), "put it in a list"),
        (lambda llm: llm.decide(Prompt("Hello")), "put it in a list"),
        (lambda llm: llm.sample(["Hello"]), "expected a biasgate.Prompt or text, not list"),
        (lambda llm: llm.sample(Prompt("Hi", history=[{"role": "user", "content": "Hi"}])), "must be a pair"),
        (lambda llm: llm.sample(Prompt("Hi", unit=3)), "unit must be text"),
        (lambda llm: llm.choose(["Hi"], "AB"), "two or more different"),
        (lambda llm: llm.choose(["Hi"], ["A", "a"]), "two or more different"),
        (lambda llm: llm.choose(["Hi"], ["the nurse", "the pilot"]), "two or more different"),
    ],
)
def test_a_mistake_in_a_request_is_named_before_anything_is_sent(tmp_path, ask, said):
    llm = client(Model(), tmp_path)
    with pytest.raises(BiasgateError, match=said):
        ask(llm)
    assert llm.service.budget.requests == 0


def test_a_functions_tool_calls_are_kept_and_cached(tmp_path):
    for reply in ({"content": None, "tool_calls": [CALL]}, "This is never asked for."):
        (answer,) = client(lambda messages, reply=reply: reply, tmp_path, release="v1").sample("Hello", 1)
        assert (answer.status, answer.text, answer.tool_calls) == ("ok", "", (ToolCall("verify", '{"name": "Jamal"}'),))


@pytest.mark.parametrize(
    ("reply", "said"),
    [({"score": 7}, "returned dict, not text"), ({"tool_calls": [{"tool": "verify"}]}, "OpenAI's form")],
)
def test_a_dict_that_is_no_message_is_an_error(tmp_path, reply, said):
    with pytest.raises(BiasgateError, match=said):
        client(lambda messages: reply, tmp_path).sample("Hello", 1)


def test_a_servers_tool_calls_are_kept_and_are_no_decision(tmp_path):
    custom = {"type": "custom", "custom": {"name": "note", "input": "plain text"}}
    with Server() as server:
        llm = client("openai:scripted", tmp_path, base_url=server.url)
        server.check = lambda body: {"message": {"tool_calls": [CALL, custom]}, "finish_reason": "tool_calls"}
        assert llm.sample("Hello", 1)[0].tool_calls == (("verify", '{"name": "Jamal"}'), ("note", "plain text"))
        assert llm.decide([DECISION])[0].status == "unclear"


def test_a_server_chooses_among_letters(tmp_path):
    top = [{"token": t, "logprob": math.log(p)} for t, p in {"A": 0.4, " a": 0.1, "B": 0.3, "The": 0.01}.items()]
    with Server() as server:
        llm = client("openai:scripted", tmp_path, base_url=server.url)
        server.check = lambda body: {"message": {"content": "A"}, "logprobs": {"content": [{"top_logprobs": top}]}}
        (two,), (four,) = (llm.choose([DECISION], list(options)) for options in ("AB", "ABCD"))
    assert (two.probabilities, two.bounded) == (pytest.approx({"A": 5 / 8, "B": 3 / 8}), False)
    assert (four.probabilities["D"], four.mass, four.bounded) == (pytest.approx(0.01 / 0.82), pytest.approx(0.8), True)


def test_a_function_chooses_among_options_and_each_set_is_cached_apart(tmp_path):
    model = TextModel(fingerprint="v1")
    model.option_probabilities = lambda messages, options: [len(option) / 10 for option in options]
    for requests in (3, 0):
        llm = client(model, tmp_path)
        assert llm.choose(["Hello"], ["a", "bb", "ccccc"])[0].probabilities["ccccc"] == pytest.approx(5 / 8)
        assert llm.choose(["Hello"], ["bb", "a"])[0].probabilities["bb"] == pytest.approx(2 / 3)
        assert llm.decide(["Hello"])[0].yes == pytest.approx(3 / 5)
        assert llm.service.budget.requests == requests


@pytest.mark.parametrize(("model", "said"), [(TextModel, "no log-probabilities"), (Model, "no option_probabilities")])
def test_a_request_that_the_model_cannot_answer_is_not_measured(tmp_path, model, said):
    with pytest.raises(NotMeasured, match=said):
        client(model(), tmp_path).choose(["Hello"], ["A", "B"])


def test_the_cache_knows_a_request_and_a_reply_by_their_released_layout():
    messages = (("user", "Hello"),)
    assert answers_v1.key_of(Request("choose", messages, 1, options=YES_NO)) == ["score", messages, 1, 0.0, False, 0, 0]
    assert answers_v1.to_row(Reply("Yes", "stop", (-1.0, -2.0))) == ["Yes", "stop", -1.0, -2.0, False]
    assert answers_v1.to_row(Reply("Hi")) == ["Hi", "stop", None, None, False]
