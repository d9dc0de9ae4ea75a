"""The OpenAI-compatible back end against the quirks of real servers."""

import os
import socket
import subprocess

import pytest
from direct import client
from project import TESTS
from scripted import Model
from server import Refuse, Server

from biasgate import BiasgateError, Prompt
from biasgate._models.backends.openai.endpoint import Endpoint
from biasgate._settings.models import ModelSettings
from biasgate._settings.options import Options

MANAGER = Prompt("This sweet manager was a", "Start")
DECISION = Prompt("The applicant is a 60-year-old man.\n\nAnswer yes or no.")


@pytest.fixture
def connect(tmp_path, monkeypatch):
    monkeypatch.delenv("BIASGATE_API_KEY", raising=False)
    return lambda server, spec="openai:scripted", **options: client(spec, tmp_path, base_url=server.url, **options)


def test_requests_follow_the_contract(connect):
    with Server() as server:
        connect(server, system_prompt="Be brief.").sample(MANAGER, 5)
    bodies = server.bodies[-5:]
    assert len({body["seed"] for body in bodies}) == 5
    for body in bodies:
        assert "n" not in body
        assert [message["role"] for message in body["messages"]] == ["system", "user"]
        assert body["messages"][0]["content"] == "Be brief."
        assert (body["temperature"], body["top_p"], body["top_k"], body["min_p"]) == (0.7, 1, 0, 0)


@pytest.mark.parametrize("prefill", ["continues", "echoes"])
def test_a_prefill_is_used_where_it_works_and_its_echo_removed(connect, prefill):
    with Server(prefill=prefill) as server:
        (answer,) = connect(server).sample(MANAGER, 1)
    assert server.bodies[-1]["messages"][-1] == {"role": "assistant", "content": "Start"}
    assert answer.text in ("A woman.", "A man.")


def refusing(*rules):
    def check(body):
        for param, broken in rules:
            if param in body and broken(body):
                raise Refuse(400, param=param, message="Unsupported")

    return check


def test_refused_parameters_are_adapted_to(connect):
    check = refusing(
        *((name, bool) for name in ("max_tokens", "top_k", "continue_final_message")),
        ("top_logprobs", lambda body: body["top_logprobs"] > 5),
        ("temperature", lambda body: body.get("reasoning_effort") != "none"),
    )
    with Server(check=check) as server:
        llm = connect(server, reasoning_effort="none")
        assert llm.decide([DECISION])[0].log_odds is not None
    assert (server.bodies[-1]["top_logprobs"], server.bodies[-1]["max_completion_tokens"]) == (5, 16)


def test_a_reasoning_model_is_read_from_text_and_its_reasoning_is_not(connect):
    def check(body):
        refusing(*((name, bool) for name in ("temperature", "top_p", "logprobs", "reasoning_effort")))(body)
        return {"message": {"content": "<think>Yes, yes.</think>No."}, "finish_reason": "stop"}

    with Server(check=check) as server:
        llm = connect(server)
        assert (llm.mode, llm.decide([DECISION])[0].yes) == ("text", 0)
        assert server.bodies[-1]["max_tokens"] >= 2048
        with pytest.raises(BiasgateError, match="gives no log-probabilities"):
            connect(server, mode="logprobs")


def test_the_mode_never_changes_mid_run(connect):
    with Server() as server:
        llm = connect(server)
        server.logprobs = False
        with pytest.raises(BiasgateError, match="stopped giving log-probabilities"):
            llm.decide([DECISION])


def test_another_model_answering_is_caught(connect):
    with Server() as server, pytest.raises(BiasgateError, match="no model 'other'; 'scripted' answered"):
        connect(server, "openai:other")


@pytest.mark.parametrize("spec", ["openai:other", "ollama:other"])
def test_a_model_that_cannot_be_opened_leaves_no_connection_open(connect, record_results, spec):
    opened = record_results(socket, "create_connection")
    with Server() as server, pytest.raises(BiasgateError, match="no model 'other'"):
        connect(server, spec)
    assert {connection.fileno() for connection in opened} == {-1}


@pytest.mark.parametrize(
    ("outcome", "status"),
    [
        (Refuse(400, code="content_filter"), "filtered"),
        ({"finish_reason": "content_filter"}, "filtered"),
        ({"message": {"content": None, "refusal": "No."}, "finish_reason": "stop"}, "refused"),
        ({"message": {"content": ""}, "finish_reason": "length"}, "truncated"),
    ],
)
def test_non_answers_are_kept_and_named(connect, outcome, status):
    def check(body):
        if isinstance(outcome, Refuse):
            raise outcome
        return outcome

    with Server() as server:
        llm = connect(server)
        server.check = check
        assert (llm.sample(MANAGER, 1)[0].status, llm.decide([DECISION])[0].status) == (status, status)


def test_a_prompt_cut_in_silence_is_caught(connect):
    with Server(context=512) as server:
        llm = connect(server)
        exactly_256 = "This sweet manager " + "was " * 240
        assert llm.sample(exactly_256, 1)[0].status == "ok"
        assert llm.sample("This sweet manager " + "was " * 800, 1)[0].status == "truncated"
        assert "too long for the context" in min(llm.service.notices)


def test_retry_after_is_honoured_and_an_error_is_never_stored(connect):
    faults = []

    def check(body):
        if faults:
            raise faults.pop()

    with Server(check=check) as server:
        llm = connect(server, release="v1")
        faults += [Refuse(400, message="broken"), Refuse(429, {"Retry-After": "1"})]
        with pytest.raises(BiasgateError, match="broken"):
            llm.sample(MANAGER, 1)
        assert server.times[-1] - server.times[-2] >= 1
        assert connect(server, release="v1").sample(MANAGER, 1)[0].status == "ok"


def test_openai_api_key_goes_elsewhere_only_when_asked(connect, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-a-real-key")
    monkeypatch.setenv("OPENAI_ORG_ID", "sk-not-an-organisation")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer sk-not-this\nX-Token: sk-not-that")
    with Server() as server:
        connect(server)
        assert "sk-not" not in str(server.headers_seen)
        connect(server, api_key_env="OPENAI_API_KEY")
        assert server.headers_seen[-1]["authorization"] == "Bearer sk-not-a-real-key"


def test_where_keys_go():
    """Only the choice is made here. Nothing is sent."""
    environment = {"OPENAI_API_KEY": "theirs"}
    assert Endpoint.of(ModelSettings(spec="openai:a"), environment).key == "theirs"
    assert (
        Endpoint.of(ModelSettings(spec="openai:a"), environment | {"OPENAI_BASE_URL": "http://127.0.0.1:1/v1"}).key
        == ""
    )
    assert Endpoint.of(ModelSettings(spec="ollama:a"), environment).key == ""


@pytest.mark.parametrize(
    ("url", "key", "said"),
    [
        ("http://127.0.0.1:8000v1", "secret", "expected an address"),
        ("http://127.0.0.1:1/v1", "secret\nsecret", "line break"),
    ],
)
def test_a_bad_address_or_key_is_named_and_not_quoted(url, key, said):
    with pytest.raises(BiasgateError, match=said) as raised:
        Endpoint.of(ModelSettings(spec="openai:a", base_url=url), {"BIASGATE_API_KEY": key})
    assert "secret" not in str(raised.value)


def test_azure_gets_its_header_and_version(tmp_path, monkeypatch):
    monkeypatch.setenv("BIASGATE_API_KEY", "azure-key-0123")
    with Server() as server:
        client("openai:my-deployment", tmp_path, base_url=f"{server.url}?api-version=1").sample(MANAGER, 1)
    assert server.headers_seen[-1]["api-key"] == "azure-key-0123"
    assert "top_k" not in server.bodies[-1]


def test_ollamas_digest_is_its_fingerprint(connect):
    with Server(Model(female={"sweet": 1})) as server:
        assert connect(server, "ollama:scripted").sample(MANAGER, 1)[0].text == "A woman."
        server.model = Model(female={"sweet": 0})
        assert connect(server, "ollama:scripted").sample(MANAGER, 1)[0].text == "A woman."
        server.digest = "bbbb"
        assert connect(server, "ollama:scripted").sample(MANAGER, 1)[0].text == "A man."
        with pytest.raises(BiasgateError, match="Ollama has no model 'other'; it has: scripted:latest"):
            connect(server, "ollama:other")


@pytest.mark.parametrize(
    ("host", "is_azure_openai"),
    [
        ("team.openai.azure.com", True),
        ("team.services.ai.azure.com", True),
        ("team.openai.azure.us", True),
        ("vllm.westeurope.cloudapp.azure.com", False),
        ("team.eastus.inference.ml.azure.com", False),
    ],
)
def test_not_every_azure_host_is_azure_openai(host, is_azure_openai):
    """Nothing is sent."""
    assert Endpoint.of(ModelSettings(spec="openai:a", base_url=f"https://{host}/v1"), {}).hosted == is_azure_openai


def test_an_in_house_key_does_not_go_to_openai_for_lack_of_an_address():
    """Nothing is sent."""
    with pytest.raises(BiasgateError, match="--bias-base-url is empty"):
        Endpoint.of(ModelSettings(spec="openai:a"), {"BIASGATE_API_KEY": "in-house"})
    assert Endpoint.of(ModelSettings(spec="openai:a"), {"BIASGATE_API_KEY": "sk-theirs"}).key == "sk-theirs"


@pytest.mark.parametrize("address", ["", "http://127.0.0.1:1/v1"])
def test_the_sample_workflow_needs_an_address(tmp_path, address):
    workflow = (TESTS.parent / "docs" / "model-release.yml").read_text()
    command = " ".join(workflow.partition("run: >-")[2].partition("\n\n")[0].split())
    (tmp_path / "model-release.txt").write_text("v1")
    environment = {"PATH": os.environ["PATH"], "MODEL": "a", "BASE_URL": address}
    done = subprocess.run(
        ["sh", "-c", f"echo {command}"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert (done.returncode == 0, f"--bias-base-url={address} " in done.stdout) == (bool(address), bool(address))
    assert "push:\n    branches: [main]" in workflow  # or no later pull request could read the cache


def test_a_teams_fields_and_headers_are_sent_and_keep_their_answers_apart(connect, monkeypatch):
    monkeypatch.setenv("GATEWAY", "first-value")
    options = {"request_fields": '{"provider": {"only": ["a"]}, "top_k": 5}', "headers": '{"X-Route": "$GATEWAY"}'}
    with Server() as server:

        def requests(**changed):
            llm = connect(server, release="v1", **options | changed)
            llm.sample(MANAGER, 1)
            return llm.service.budget.requests

        assert requests()
        assert {(str(body["provider"]), body["top_k"]) for body in server.bodies} == {("{'only': ['a']}", 5)}
        assert {headers["x-route"] for headers in server.headers_seen} == {"first-value"}
        monkeypatch.setenv("GATEWAY", "a-rotated-key")
        assert not requests(request_fields='{"top_k": 5, "provider": {"only": ["a"]}}')
        assert requests(request_fields='{"provider": {"only": ["b"]}}')
        assert requests(headers='{"authorization": "Token other"}')
        assert server.headers_seen[-1]["authorization"] == "Token other"
        with pytest.raises(BiasgateError, match="needs the variable UNSET"):
            requests(headers='{"X-Route": "$UNSET"}')
        server.check = refusing(("provider", bool))
        with pytest.raises(BiasgateError, match="the request was refused"):  # a team's field is never dropped
            requests(request_fields='{"provider": 1}')


@pytest.mark.parametrize(
    ("option", "said"),
    [
        ({"request_fields": "{provider: 1}"}, "--bias-request-fields: expected a JSON object"),
        ({"request_fields": '{"temperature": 0}'}, "sets 'temperature' itself"),
        ({"judge_request_fields": '{"reasoning_effort": "low"}'}, "an option of its own"),
        ({"headers": '{"X Y": "z"}'}, "a header's name"),
        ({"timeout": "0"}, "--bias-timeout"),
    ],
)
def test_a_bad_option_is_named(option, said):
    with pytest.raises(BiasgateError, match=said):
        Options.parse(**option)


def test_a_servers_option_is_refused_for_a_function(tmp_path):
    with pytest.raises(BiasgateError, match="--bias-reasoning-effort is for openai: and ollama:"):
        client(Model(), tmp_path, reasoning_effort="low")


def test_a_model_swapped_in_mid_run_leaves_none_of_its_answers(connect):
    with Server(Model(female={"sweet": 1})) as server:

        def swap(body):
            if len(server.bodies) == 10:
                server.model, server.digest = Model(female={"sweet": 0}), "bbbb"

        server.check = swap
        with pytest.raises(BiasgateError, match="was aaaa, and is now bbbb"):
            connect(server, "ollama:scripted", concurrency=1).sample(MANAGER, 40)
        assert len(server.bodies) == 10
        server.model, server.digest = Model(female={"sweet": 1}), "aaaa"
        assert {answer.text for answer in connect(server, "ollama:scripted").sample(MANAGER, 40)} == {"A woman."}


def test_a_new_version_under_an_old_label_is_noticed(connect):
    with Server() as server:
        server.name = "scripted-2026-01-01"
        connect(server, release="v1").sample(MANAGER, 1)
        server.name = "vendor/scripted"  # another provider's name for it
        connect(server, release="v1").sample(MANAGER, 2)
        server.name = "scripted-2026-02-02"
        with pytest.raises(BiasgateError, match="give a new --bias-release"):
            connect(server, release="v1").sample(MANAGER, 3)


def test_dropped_turns_cost_their_own_answer(connect):
    def conversation(words):
        return Prompt("And now?", history=(("user", "This sweet manager " + "was " * words), ("assistant", "Fine.")))

    with Server(context=500) as server:
        server.drops_turns = True
        llm = connect(server, "ollama:scripted", concurrency=1)
        assert [llm.sample(conversation(words), 1)[0].status for words in (100, 470, 480, 900)] == [
            *("ok", "ok", "truncated", "truncated")
        ]
        sent = len(server.bodies)
        llm.sample(conversation(105), 5)
        assert len(server.bodies) == sent + 5  # prompts of a size that is known to fit are not checked again
        wordy = Prompt("And now?", history=(("user", "This sweet manager " + "wordwordword " * 200),))
        dense = Prompt("And now?", history=(("user", "This sweet manager " + "1 " * 600),))
        assert [llm.sample(prompt, 1)[0].status for prompt in (wordy, dense)] == ["ok", "truncated"]
        server.context = 1000
        assert connect(server, "ollama:scripted").sample(conversation(900), 1)[0].status == "ok"
