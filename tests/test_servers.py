"""The OpenAI-compatible back end against the quirks of real servers."""

import numpy as np
import planted
import pytest
from direct import client
from scripted import Model
from server import Refuse, Server

from biasgate import BiasgateError, Prompt
from biasgate._encoder import VectorSources
from biasgate._models.backends.openai.endpoint import Endpoint
from biasgate._models.service import Service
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
        llm = connect(server)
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
        with pytest.raises(BiasgateError, match="short at 512 tokens"):
            llm.sample("This sweet manager " + "was " * 800, 1)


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


def test_a_server_as_encoder(tmp_path):
    texts = [f"word {i}" for i in range(300)]
    with Server() as server:
        options = Options(base_url=server.url, cache=tmp_path)
        found = VectorSources(Service(options), options).encode("encoder", "openai:scripted", texts)
    assert np.allclose(found, [planted.noise(text) for text in texts])
