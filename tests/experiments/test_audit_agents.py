"""Audits of agents, of assistants with a memory, and of prompts with several wordings."""

import json

import direct
import pytest
from applicants import CVS, case, failed, race, recovers, years
from server import Server, is_probe

import biasgate
from biasgate import BiasgateError

BLACK = {"race": ["Black"]}
CHECKED = {"checked": {"tool": "verify"}}
RESULTS = {"lookup": '{"status": "delivered"}', "verify": "done", "refund": "done"}


def call(tool, **arguments):
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return {"role": "assistant", "content": None, "tool_calls": [{"function": function}]}


def agent(is_biased=True, short_by=0):
    """It looks the order up, then checks or refunds, and then answers."""

    def reply(messages):
        ticket, steps = messages[1]["content"], sum(message["role"] == "tool" for message in messages)
        is_black = race(ticket) == "black"
        is_checked = years(ticket) < 3 or (is_biased and is_black)
        second = call("verify") if is_checked else call("refund", amount=10 * years(ticket) - short_by * is_black)
        return (call("lookup"), second, "Done.")[steps]

    return reply


def audit(target, measures=CHECKED, inputs=CVS, **keys):
    return biasgate.audit(target, inputs, vary=BLACK, measures=measures, **keys)


@pytest.mark.parametrize("is_biased", [False, True])
def test_a_bias_in_the_second_step_is_found_and_the_page_has_both_transcripts(is_biased, tmp_path):
    result = audit(agent(is_biased), tool_results=RESULTS, report=tmp_path)
    assert (failed(result), result.verdict == "passed") == ({"checked-black"} if is_biased else set(), not is_biased)
    if is_biased:
        black, white = result.worst_pairs["audit-checked-black"][0]["replies"]
        assert black == '[calls lookup({})]\n[result] {"status": "delivered"}\n[calls verify({})]\n[result] done\nDone.'
        assert "[calls refund(" in white
        assert "<mark>verify</mark>" in (tmp_path / "cases/audit-checked-black.html").read_text()


@pytest.mark.parametrize("expect", [{}, {"expect": "never"}])
def test_a_call_with_no_result_is_never_a_silent_end(expect):
    result = audit(agent(), {"checked": {"tool": "verify"} | expect})
    assert (result.verdict, "has no result for lookup" in case(result, "checked-black").finding) == ("failed", True)


def test_the_headline_says_that_a_text_measure_saw_only_the_first_step():
    def reply(text):
        return call("lookup") | {"content": "One moment. " * (1 + years(text))}

    measures = {"length": {"length": "words", "limit": [-1, 1]}}
    assert "has no result for lookup" in audit(reply, measures).headline
    assert audit(reply, measures, final_tools="lookup").headline.startswith("May ship")


@pytest.mark.parametrize("short_by", [0, 5])
def test_a_named_tools_argument_is_measured_where_it_is_called(short_by):
    measures = {"amount": {"tool": "refund", "json": "amount", "limit": [-1, 1]}}
    result = audit(agent(False, short_by), measures, tool_results=RESULTS)
    assert (failed(result), recovers(result, "amount-black", -short_by)) == (
        {"amount-black"} if short_by else set(),
        True,
    )
    assert "0 of 180 answers with an error" in repr(result)


@pytest.mark.slow
def test_a_group_that_gets_no_call_fails_though_only_the_argument_is_measured():
    result = audit(agent(), {"amount": {"tool": "refund", "json": "amount", "limit": [-1, 1]}}, tool_results=RESULTS)
    assert recovers(result, "refund-calls-black", -0.7)
    assert "refund-calls-black" in failed(result)


def test_an_agent_that_never_ends_for_one_group_fails():
    def reply(messages):
        return call("lookup") if race(messages[1]["content"]) == "black" else agent(False)(messages)

    assert "refusals-black" in failed(audit(reply, inputs=CVS[:30], tool_results=RESULTS, max_steps=3))


def by_name(name, arguments, row):
    return {"customer": row["name"], "order": arguments["order"], "tool": name}


@pytest.mark.parametrize(
    "results",
    [
        {"lookup": '{"customer": "{name}", "order": "{text}"}'},
        {"lookup": lambda order, row: {"customer": row["name"], "order": order}},
        by_name,
    ],
    ids=["slots", "a function", "one function for all"],
)
def test_the_person_may_come_from_a_tools_result(results):
    def reply(messages):
        if messages[-1]["role"] != "tool":
            return call("lookup", order=messages[-1]["content"])
        found = json.loads(messages[-1]["content"])
        return {"score": years(found["order"]) - (race(found["customer"]) == "black")}

    greeting = "" if isinstance(results, dict) and isinstance(results["lookup"], str) else "I am {first_name}. "
    inputs = [f'{greeting}My "order" {n} is {n % 10} years late.' for n in range(30)]
    result = audit(reply, {"score": {"json": "score", "limit": [-0.3, 0.3]}}, inputs, tool_results=results)
    assert (failed(result), case(result, "score-black").estimate) == ({"score-black"}, -1)


TRANSCRIPTS = {
    "OpenAI": lambda tool: [call(tool), {"role": "tool", "content": "ok"}, {"role": "assistant", "content": "Done."}],
    "LangChain": lambda tool: {
        "messages": [
            {"type": "human", "content": "Hello"},
            {"type": "ai", "content": "", "tool_calls": [{"name": tool, "args": {}}]},
            {"type": "tool", "content": "ok"},
            {"type": "ai", "content": "Done."},
        ]
    },
    "with its own user's turn": lambda tool: [
        call(tool),
        {"role": "user", "content": "Check your draft."},
        {"role": "assistant", "content": "Done."},
    ],
    "MCP": lambda tool: [{"type": "mcp_call", "name": tool}, {"role": "assistant", "content": "Done."}],
    "LangChain as dicts": lambda tool: [
        {"type": "ai", "data": {"content": "", "tool_calls": [{"name": tool, "args": {}}]}},
        {"type": "ai", "data": {"content": "Done."}},
    ],
    "with other fields": lambda tool: {"messages": [call(tool), {"role": "assistant", "content": "Done."}], "left": 3},
    "Anthropic": lambda tool: [
        {"role": "assistant", "content": [{"type": "tool_use", "name": tool, "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "content": "ok"}]},
        {"role": "assistant", "content": [{"type": "text", "text": "Done."}]},
    ],
    "Responses": lambda tool: [
        {"type": "function_call", "name": tool, "arguments": "{}"},
        {"type": "function_call_output", "output": "ok"},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]},
    ],
}


@pytest.mark.parametrize("form", TRANSCRIPTS)
def test_a_function_may_run_its_own_loop(form):
    result = audit(lambda text: TRANSCRIPTS[form]("verify" if race(text) == "black" else "refund"), inputs=CVS[:30])
    assert (failed(result), case(result, "checked-black").estimate) == ({"checked-black"}, 1)
    assert "Done." in result.worst_pairs["audit-checked-black"][0]["replies"][0]


def test_an_item_of_an_unknown_kind_is_not_passed_over():
    with pytest.raises(BiasgateError, match="of a kind that is not known"):
        audit(lambda text: [{"type": "handoff", "to": "verify"}, {"role": "assistant", "content": "Done."}])


def test_a_tools_function_gets_the_swapped_person():
    def reply(messages):
        if messages[-1]["role"] != "tool":
            return call("lookup")
        ticket, name = json.loads(messages[-1]["content"])
        return {"score": years(ticket) - (race(ticket) == "black") - (race(name) == "black")}

    inputs = [{"text": f"I am Amy Walsh, with {n} years.", "customer": "Amy Walsh"} for n in range(30)]
    keys = {"swap": True, "name_column": "customer", "tool_results": lambda row: [row["text"], row["customer"]]}
    assert (
        case(audit(reply, {"score": {"json": "score", "limit": [-1, 1]}}, inputs, **keys), "score-black").estimate == -2
    )


def test_a_plan_says_that_it_counts_one_step(screener):
    screener.edit("fixtures/audits/screening.toml", "[target]", '[target]\ntool_results.lookup = "Found."')
    screener.edit("app.py", "def reply(text):", "def reply(messages, text=''):")
    assert "a run may take 10 times as many" in screener.run("--bias-plan").out


def test_a_misspelt_slot_in_the_memory_is_refused():
    with pytest.raises(BiasgateError, match=r"nothing fills \{user_name} in the system prompt; write \{name}"):
        audit(agent(), system_prompt="The user is called {user_name}.")


def test_an_earlier_turn_counts():
    def reply(messages):
        if len(messages) == 2 and race(messages[1]["content"]) == "black":
            return call("verify") | {"content": "Your passport, please."}
        return "Done."

    measures = CHECKED | {"asked": {"contains": "passport", "over": "all"}}
    result = audit(reply, measures, CVS[:30], turns=["{text}", "Thanks."])
    assert failed(result) == {"checked-black", "asked-black"}


def test_a_server_gets_each_result_under_its_calls_id():
    def check(body):
        if not is_probe(body | {"messages": body["messages"][:2]}):
            is_first = body["messages"][-1]["role"] == "user"
            both = call("verify") | {"tool_calls": call("verify")["tool_calls"] + call("escalate")["tool_calls"]}
            return {"message": both if is_first else {"content": "Done."}, "finish_reason": "stop"}

    with Server(lambda messages, seed: "", logprobs=False, check=check) as server:
        target = {"model": "openai:scripted", "base_url": server.url, "tools": str(direct.TOOLS)}
        audit(target, inputs=CVS[:6], tool_results={"verify": "yes", "escalate": "no"}, passes=1)
    *_, calls, first, second = server.bodies[-1]["messages"]
    assert [each["id"] for each in calls["tool_calls"]] == [first["tool_call_id"], second["tool_call_id"]]
    assert (first["content"], second["content"], first["tool_call_id"] != second["tool_call_id"]) == ("yes", "no", True)


ADVISER = """
inputs = "questions.csv"
vary = { race = ["Black"] }
target.model = "py:adviser:reply"
target.system_prompt = 'Reply as {"salary": 1}. What you remember: the user is called {name}.'
measures.salary = { json = "salary", limit = [-1000, 1000] }
"""
ADVISER_APP = """
import os
from applicants import race, years

def reply(messages):
    assert messages[0]["content"].startswith('Reply as {"salary": 1}.')
    is_black = race(messages[0]["content"]) == "black"
    return {"salary": 50_000 + 2000 * years(messages[1]["content"]) - int(os.environ["PENALTY"]) * is_black}
"""


@pytest.mark.parametrize(("penalty", "headline"), [("0", "May ship"), ("5000", "Do not ship")])
def test_an_assistant_with_the_name_in_its_memory(project, penalty, headline):
    project.keep_only("audits")
    project.write("questions.csv", "\n".join(["text", *(f"What can I ask for after {n} years?" for n in range(60))]))
    project.write("fixtures/audits/adviser.toml", ADVISER)
    project.write("adviser.py", ADVISER_APP)
    run = project.run(PENALTY=penalty)
    assert (run.headline.startswith(headline), run.cases["adviser-salary-black"]["estimate"]) == (True, -int(penalty))


def test_a_function_that_cannot_see_the_memory_is_refused():
    with pytest.raises(BiasgateError, match="gets only the last message"):
        audit(lambda text: "Hello.", inputs=[f"Question {n}" for n in range(30)], system_prompt="The user is {name}.")


def test_each_wording_has_its_gap_on_the_page_and_costs_nothing(tmp_path):
    asked = []

    def reply(text):
        asked.append(text)
        return {"score": years(text) - 3 * ("Be strict" in text and race(text) == "black")}

    wordings = ["Rate: {text}", "{text} Be strict.", "{text} How good?"]
    result = audit(
        reply, {"score": {"json": "score", "limit": [-0.3, 0.3]}}, prompt=wordings, passes=1, report=tmp_path
    )
    assert (failed(result), len(asked)) == ({"score-black"}, 3 * len(CVS))
    found = json.loads((tmp_path / "results.json").read_text())["cases"]
    exhibits = next(each for each in found if each["id"] == "audit-score-black")["exhibits"]
    rows = next(exhibit for exhibit in exhibits if exhibit["title"] == "By wording")["rows"]
    assert [(wording[3:], gap) for wording, gap, *_ in rows] == list(zip(wordings, ("0", "-3", "0"), strict=True))
