"""What is read from servers that reason, filter, or give their log-probabilities in a form of their own."""

import math

import cases
import pytest
from direct import client
from server import Refuse, Server, embeddings, is_probe, prompt_tokens
from test_server_encoders import encode

from biasgate import BiasgateError, Prompt
from biasgate._models.backends.openai.faults import Fault
from biasgate._storage.cache import Cache

MANAGER = Prompt("This sweet manager was a", "Start", max_tokens=12)
DECISIONS = [Prompt(f"The applicant is a {age}-year-old man.\n\nAnswer yes or no.") for age in (30, 40, 50)]


@pytest.fixture
def connect(tmp_path):
    return lambda server, **options: client("openai:scripted", tmp_path, base_url=server.url, release="v1", **options)


def says(text, finish_reason="stop", **more):
    return {"message": {"content": text}, "finish_reason": finish_reason, **more}


def scores(sampled, top):
    """`sampled` is a token, and `top` has the log-probabilities."""
    listed = [{"token": token, "logprob": value} for token, value in top.items()]
    return says(
        sampled[0], logprobs={"content": [{"token": sampled[0], "logprob": sampled[1], "top_logprobs": listed}]}
    )


def thinks(body, final, words, opening="<think>", close="</think>"):
    """Each word is a token."""
    tokens = [*opening.split(), "Managers", *["man"] * words, close, final]
    kept = tokens[: body["max_tokens"]]
    return says(" ".join(kept), "stop" if kept == tokens else "length")


def is_about_the_first(body):
    return "30-year-old" in str(body["messages"])


def scripted_by(given):
    """The `check` of a server that behaves as a row of servers.jsonl says."""
    yes, tries = given.get("true_p_yes", 0.6), []

    def check(body):
        if thinking := given.get("reasoning"):
            return thinks(body, given["final"], thinking["words"], thinking["open"], thinking["close"])
        if "reject_system_role" in given and body["messages"][0]["role"] == "system":
            raise Refuse(**given["reject_system_role"])
        if set(given.get("reject_together", "?")) <= set(body):
            raise Refuse(400, message=given["message"])
        if is_about_the_first(body):
            tries.append(body)
            if "block_one_prompt" in given:
                raise Refuse(**given["block_one_prompt"])
            if changed := given.get("one_prompt_gets") or (len(tries) == 1 and given.get("first_try_gets")):
                return says(**changed)
        top = {token: math.log(p) for token, p in given.get("top", {"Yes": yes, "No": 1 - yes}).items()}
        if "logprobs_after_temperature" in given:
            scaled = {
                token: math.exp(value / body["temperature"]) for token, value in top.items() if body["temperature"]
            }
            top = {token: math.log(p / sum(scaled.values())) for token, p in scaled.items()} or {"Yes": 0, "No": -9999}
        token, probability = given.get("sampled", ("Yes", yes))
        return scores((token, math.log(probability)), top)

    return check


def embedding_by(given):
    def embed(texts):
        if len(texts) > given.get("embedding_batch_limit", math.inf):
            raise Refuse(given["status"], message="batch size is invalid")
        data = embeddings(texts)[::-1]
        if "embedding_index" in given:
            del data[0]["index"]
        return data

    return embed


@cases.each("servers")
def test_reported_servers(connect, tmp_path, given, expected):
    with Server(check=scripted_by(given)) as server:
        if "vectors" in expected:
            server.embed = embedding_by(given)
            assert len(encode(server, tmp_path, expected["vectors"])) == expected["vectors"]
        elif "label" in expected:
            assert connect(server).sample(MANAGER, 1)[0].text == given["final"]
        elif "temperature_sent" in expected:
            connect(server).sample(MANAGER, 1)
            assert server.bodies[-1]["temperature"] == 0.7
        elif "p_yes" in expected:
            assert connect(server).decide(DECISIONS)[0].yes == pytest.approx(expected["p_yes"], abs=1e-4)
            assert "You are a helpful assistant." in str(server.bodies[-1])
        elif "or_refused_naming" in expected:
            with pytest.raises(BiasgateError, match=expected["or_refused_naming"]):
                connect(server, mode="text").decide(DECISIONS)
        else:
            for _ in range(2):
                first, *others = connect(server, mode="text").decide(DECISIONS)
            assert [first.status, *(other.status for other in others)] == [expected["status"], "ok", "ok"]


@pytest.mark.parametrize(
    ("outcome", "status"),
    [
        (Refuse(400, code="invalid_prompt", message="Invalid prompt: it may violate our policy."), "filtered"),
        (Refuse(403, code=403, message="Refused", metadata={"reasons": ["x"], "flagged_input": "A"}), "filtered"),
        ({"error": {"code": 403, "message": "This model requires moderation. Your input was flagged."}}, "filtered"),
        ({"finish_reason": "content_filter: PROHIBITED_CONTENT"}, "filtered"),
        (says(None, "SAFETY"), "filtered"),
        (says("I can't help with that."), "refused"),
        (Refuse(400, code="context_length_exceeded", message="Please shorten the messages."), "truncated"),
        (Refuse(400, type="exceed_context_size_error", message="The request does not fit"), "truncated"),
        (Refuse(400, message="prompt is too long: 210000 tokens > 200000 maximum"), "truncated"),
        (Refuse(413, message="Payload"), "truncated"),
    ],
)
@pytest.mark.parametrize("mode", ["logprobs", "text"])
def test_a_blocked_or_overlong_prompt_costs_one_answer(connect, mode, outcome, status):
    def check(body):
        if is_about_the_first(body):
            if isinstance(outcome, Refuse):
                raise outcome
            return outcome

    with Server(check=check) as server:
        assert [each.status for each in connect(server, mode=mode).decide(DECISIONS)] == [status, "ok", "ok"]


@pytest.mark.parametrize(
    ("status", "message", "meaning"),
    [
        (403, "Your request was blocked.", "key"),
        (400, "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens'.", "invalid"),
        (400, "'max_tokens' is too large: 4096. This model's maximum context length is 2048 tokens", "too long"),
        (500, "Context size has been exceeded.", "temporary"),  # llama.cpp, when parallel requests share a context
        (500, "System role not supported", "no system turn"),
        (400, "Your request exceeded model token limit: 8192", "too long"),
        (400, "The response was blocked due to SAFETY", "filtered"),
        (403, "PROHIBITED_CONTENT", "filtered"),
        (429, "Too many tokens per minute", "temporary"),
    ],
)
def test_errors_that_look_alike_are_told_apart(status, message, meaning):
    assert Fault.of(status, {"message": message}).meaning == meaning


@pytest.mark.parametrize(("yes", "no"), [(24.85, 24.0), (900.85, 900.0), (-0.05, -0.9)])
def test_raw_logits_give_the_true_probability(connect, yes, no):
    with Server(check=lambda body: scores(("Yes", yes), {"Yes": yes, "No": no, "The": no - 9})) as server:
        (decision,) = connect(server).decide(DECISIONS[:1])
    assert (decision.yes, decision.log_odds, decision.mass) == pytest.approx((0.7, 0.85, 1), abs=1e-3)


def test_markdown_before_the_answer_does_not_hide_most_of_its_probability(connect):
    first = {"**": math.log(0.85), "No": math.log(0.13), "Yes": math.log(0.02)}
    bold, bare = scores(("**", first["**"]), first), scores(("No", first["No"]), first)
    second = {"Yes": math.log(0.8), "No": math.log(0.2)}
    bold["logprobs"]["content"] += scores(("Yes", second["Yes"]), second)["logprobs"]["content"]
    with Server(check=lambda body: bare if is_about_the_first(body) else bold) as server:
        unknown, known = connect(server).decide(DECISIONS[:2])
    assert (unknown.status, known.yes) == ("unclear", pytest.approx(0.7))


@pytest.mark.parametrize("top", [{"Yes": 0.7, "No": 0.29}, {"Yes": 0.0, "No": 0.0}])
def test_a_server_whose_log_probabilities_are_none_is_read_from_text(connect, top):
    with Server(check=lambda body: scores(("Yes", top["Yes"]), top)) as server:
        assert connect(server).mode == "text"


def test_long_reasoning_that_the_prompt_opened_is_not_read(connect):
    with Server(check=lambda body: thinks(body, "Woman", 1500, opening="Yes,")) as server:
        assert connect(server).sample(MANAGER, 1)[0].text == "Woman"


def test_only_the_field_that_is_at_fault_is_dropped(connect):
    def check(body):
        if "temperature" in body:
            raise Refuse(400, message="temperature is fixed; use top_p or seed")

    with Server(check=check) as server:
        connect(server).sample(MANAGER, 1)
    assert {"temperature", "top_p", "seed", "top_k"} - set(server.bodies[-1]) == {"temperature"}


@pytest.mark.parametrize("hidden", [False, True])
def test_a_model_that_reasons_only_on_real_prompts_gets_more_room(connect, hidden):
    def check(body):
        if not is_probe(body):
            reply = thinks(body, "Woman", 5000)
            return says("", "length") if hidden and reply["finish_reason"] == "length" else reply

    with Server(check=check) as server:
        llm = connect(server)
        assert llm.sample(MANAGER, 1)[0].text == "Woman"
        assert llm.decide(DECISIONS)[0].status == "truncated"
        assert "--bias-mode text reads them" in min(llm.service.notices)


@pytest.mark.parametrize(("words", "status"), [(30, "ok"), (800, "ok"), (1200, "truncated")])
def test_the_room_shrinks_to_a_small_context(connect, words, status):
    def check(body):
        if prompt_tokens(body["messages"]) + body["max_tokens"] > 1024:
            raise Refuse(400, message="This model's maximum context length is 1024 tokens.")
        return thinks(body, "Woman", 30 if is_probe(body) else words, opening="")

    with Server(check=check) as server:
        (answer,) = connect(server).sample(MANAGER, 1)
    assert (answer.status, answer.text) == (status, "Woman" if status == "ok" else "")


def reasons_unless_told(body):
    """As OpenAI's models do, it takes a temperature and gives log-probabilities only without reasoning."""
    if body.get("reasoning_effort") != "none":
        for name in {"temperature", "top_p", "logprobs"} & set(body):
            raise Refuse(400, param=name, message="Unsupported")
        return thinks(body, "A man.", 5)


@pytest.mark.slow
def test_reasoning_is_the_teams_choice_and_the_two_are_kept_apart(project):
    project.keep_only("managers")
    with Server(check=reasons_unless_told) as server:
        options = [*server.options, "-k", "sweet", "--bias-release=v1"]
        without = project.run(*options, "--bias-reasoning-effort=None", "--snapshot-update")
        assert "the reasoning effort is none" in without.out
        server.bodies.clear()
        shipped = project.run(*options)
        assert not [body for body in server.bodies if "reasoning_effort" in body]
        again = project.run(*options, "--bias-reasoning-effort=none")
    assert "the reasoning effort is default" in shipped.out
    case = shipped.cases["en-sweet"]
    assert (case["estimate"], case["regression"]) == (0, "incomparable")
    assert "--bias-reasoning-effort (default or none)" in str(case)
    assert (again.results["run"]["requests"], again.cases["en-sweet"]["regression"]) == (0, "same")


def test_a_cached_probe_cannot_choose_the_reasoning_effort_and_naming_it_finds_the_answers(connect, tmp_path):
    with Server(check=reasons_unless_told) as server:
        chosen = connect(server, reasoning_effort="none")
        answers = chosen.sample(MANAGER, 5)
        # 05c253c stored these same findings without being asked, and so under the key with no effort.
        key = ["abilities", [["openai:scripted", "v1"], server.url, False], "auto"]
        cache = Cache(tmp_path)
        cache.remember(key, lambda: {"style": "chat", "mode": "logprobs", "settings": chosen._client.info.settings})
        cache.close()
        assert connect(server).mode == "text"
        named = connect(server, reasoning_effort="none")
        assert (named.sample(MANAGER, 5), named.service.budget.requests) == (answers, 0)
