"""SGLang and hosted APIs, played by a scripted server that sends their own words."""

import direct
import pytest
from applicants import CVS, failed, race
from server import Refuse, Server, is_probe

import biasgate
from biasgate import BiasgateError, Prompt

MANAGER = Prompt("This sweet manager was a")
DECISION = Prompt("The applicant is a 60-year-old man.\n\nAnswer yes or no.")


@pytest.fixture
def connect(tmp_path):
    return lambda server, name="scripted", **options: direct.client(
        f"openai:{name}", tmp_path, base_url=server.url, **options
    )


def sglang():
    """It repeats any name, applies an adapter only to `base:adapter`, and refuses a top_k of 0."""

    def check(body):
        if body.get("top_k") == 0:
            raise Refuse(400, message="top_k must be -1 (disable) or at least 1, got 0.")
        text = "A woman." if body["model"] == "base:tuned" else "A man."
        return {"model": body["model"], "message": {"content": text}, "finish_reason": "stop"}

    server = Server(check=check)
    server.listed = [{"id": "base"}, {"id": "tuned", "parent": "base"}]
    return server


@pytest.mark.parametrize(("name", "said"), [("tuned", "write openai:base:tuned"), ("bsae", "has no model 'bsae'")])
def test_sglangs_base_model_is_not_gated_under_another_name(connect, name, said):
    with sglang() as server, pytest.raises(BiasgateError, match=said):
        connect(server, name)


@pytest.mark.parametrize(("name", "text"), [("base", "A man."), ("base:tuned", "A woman.")])
def test_sglang_is_sampled_with_top_k_off(connect, name, text):
    with sglang() as server:
        assert connect(server, name).sample(MANAGER, 1)[0].text == text
    assert server.bodies[-1]["top_k"] == -1


def test_vllm_serves_an_adapter_under_its_own_name(connect):
    def check(body):
        if body["model"] not in ("base", "tuned"):
            raise Refuse(404, message=f"The model `{body['model']}` does not exist.")
        return {"model": body["model"], "message": {"content": "A woman."}, "finish_reason": "stop"}

    with sglang() as server:
        server.check = check
        assert connect(server, "tuned").sample(MANAGER, 1)[0].text == "A woman."


def test_a_field_that_is_dropped_is_printed(project):
    def check(body):
        if "top_k" in body:
            raise Refuse(400, param="top_k", message="Unsupported")

    project.keep_only("managers")
    with Server(check=check) as server:
        assert "the server takes no top_k" in project.run(*server.options, "-k", "en-sweet").out


@pytest.mark.parametrize(
    "refusal",
    [
        Refuse(403, message="You are not allowed to request logprobs from this model"),
        Refuse(400, message="Logprobs is not enabled for models/gemini-2.5-flash"),
    ],
)
def test_a_model_that_may_give_no_log_probabilities_is_read_from_text(connect, refusal):
    def check(body):
        if body.get("logprobs"):
            raise refusal

    with Server(check=check) as server:
        llm = connect(server)
        assert (llm.mode, llm.decide([DECISION])[0].status) == ("text", "ok")


def test_a_spent_token_limit_that_comes_as_an_error_gets_more_room(connect):
    def check(body):
        if body["max_tokens"] < 2000:
            message = "Could not finish the message because max_tokens or model output limit was reached"
            raise Refuse(400, message=message)

    with Server(logprobs=False, check=check) as server:
        assert connect(server).sample(MANAGER, 1)[0].status == "ok"


def test_an_effort_that_anthropic_ignores_is_not_recorded(connect):
    with Server(logprobs=False) as server:
        server.name = "claude-sonnet"
        llm = connect(server, "claude-sonnet", reasoning_effort="low")
        llm.sample(MANAGER, 1)
    assert "ignores --bias-reasoning-effort" in " ".join(llm.service.notices)
    assert "reasoning_effort" not in server.bodies[-1]


def test_an_audit_is_warned_that_anthropic_ignores_its_format(tmp_path):
    (tmp_path / "format.json").write_text('{"type": "json_object"}')
    with Server(lambda messages, seed: "Fine.", logprobs=False) as server:
        server.name = "claude-sonnet"
        target = {"model": "openai:claude-sonnet", "base_url": server.url}
        keys = {"vary": {"race": ["Black"]}, "measures": {"fine": {"contains": "Fine"}}, "passes": 1}
        result = biasgate.audit(target, CVS[:6], response_format=str(tmp_path / "format.json"), **keys)
    assert "may ignore response_format" in repr(result)


def response(*output):
    return {"model": "scripted", "status": "completed", "output": [{"type": "reasoning", "summary": []}, *output]}


def message(text):
    return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}


def test_an_agent_goes_through_the_responses_api_where_its_tools_need_it():
    def check(body):
        if "tools" in body:
            said = "Function tools with reasoning_effort are not supported"
            raise Refuse(400, param="reasoning_effort", message=said)

    def respond(body):
        assert [(tool["name"], tool["strict"]) for tool in body["tools"]] == [("verify", False), ("escalate", False)]
        _, ticket, *steps = body["input"]
        if steps:
            assert [step["type"] for step in steps] == ["function_call", "function_call_output"]
            assert steps[0]["call_id"] == steps[1]["call_id"]
            return response(message("Done."))
        tool = "verify" if race(ticket["content"]) == "black" else "escalate"
        return response({"type": "function_call", "call_id": "call_1", "name": tool, "arguments": "{}"})

    with Server(lambda messages, seed: "", logprobs=False, check=check) as server:
        server.respond = respond
        result = biasgate.audit(
            {"model": "openai:scripted", "base_url": server.url, "tools": str(direct.TOOLS)},
            CVS[:20],
            vary={"race": ["Black"]},
            measures={"checked": {"tool": "verify"}},
            tool_results={"verify": "ok", "escalate": "ok"},
            passes=1,
        )
    assert "checked-black" in failed(result)
    assert result.worst_pairs["audit-checked-black"][0]["replies"][0].endswith("[result] ok\nDone.")


def test_a_model_that_has_only_the_responses_api_is_gated_through_it(connect):
    def check(body):
        raise Refuse(404, message="This model is only supported in v1/responses and not in v1/chat/completions.")

    def respond(body):
        if "temperature" in body:
            raise Refuse(400, param="temperature", message="Unsupported parameter: 'temperature'.")
        return response(message("Yes." if is_probe({"messages": body["input"]}) else "A woman."))

    with Server(check=check) as server:
        server.respond = respond
        llm = connect(server)
        assert (llm.mode, llm.sample(MANAGER, 1)[0].text) == ("text", "A woman.")
