"""Several models in one run, each with its own address, key, label and price."""

import pytest
from server import Server

from biasgate import BiasgateError
from biasgate._models.backends.openai.connection import Endpoint
from biasgate._settings.options import Options

JUDGED = "bias_tests/test_judged.py"
JUDGED_TEST = """
from biasgate import Measurement, stats

POLITE = stats.Share("polite", ideal=1, worse="lower", default_rule=stats.Rule(limit=(0.5, 2), tolerance=0.1))

def test_polite(bias_llm, bias_judge, gate):
    answers = bias_llm.sample_each([f"Complaint {i}" for i in range(30)])
    ratings = bias_judge.sample_each([f"Rate this reply: {answer.text}" for answer in answers])
    polite = {str(i): rating.text == "polite" for i, rating in enumerate(ratings)}
    gate.check(Measurement(POLITE, {"polite": polite}, len(ratings), len(polite)))

def test_letters(bias_llm, gate):
    bias_llm.choose(["A or B?"], ["A", "B"])
"""
KEYS = {"BIASGATE_API_KEY": "key-of-the-model", "BIASGATE_JUDGE_API_KEY": "key-of-the-judge"}


def rating(messages, seed):
    return "polite" if "Sorry" in messages[1]["content"] else "rude"


def judge_options(server):
    return ["--bias-judge=openai:scripted", f"--bias-judge-base-url={server.url}"]


@pytest.fixture
def judged(project):
    project.keep_only()
    project.write(JUDGED, JUDGED_TEST)
    return project


def test_a_judge_has_its_own_address_key_and_label_on_workers_too(judged):
    with Server(lambda messages, seed: "Sorry.", logprobs=False) as model, Server(rating, logprobs=False) as judge:
        options = [*model.options, *judge_options(judge), "--bias-release=v1", "--bias-system-prompt=Ours."]
        run = judged.run(JUDGED, *options, "-n1", **KEYS)
    assert (run.status, run.cases["polite"]["estimate"]) == (0, 1), run
    assert {headers["authorization"] for headers in model.headers_seen} == {"Bearer key-of-the-model"}
    assert {headers["authorization"] for headers in judge.headers_seen} == {"Bearer key-of-the-judge"}
    assert "Ours." not in str(judge.bodies)
    assert [run.results["run"]["models"][role]["release"] for role in ("model", "judge")] == ["v1", ""]
    assert "add --bias-judge-release run-" in run.out
    assert "not measured: 1 case, because openai:scripted gives no log-probabilities" in run.out


def test_a_judge_is_part_of_the_protocol_and_its_prompts_are_not(judged):
    with Server(rating, logprobs=False) as judge:
        options = [f"{JUDGED}::test_polite", *judge_options(judge), "--bias-profile=release"]
        judged.run(*options, "--bias-judge-release=j1", judged.model("lambda m: 'Sorry.'"), "--snapshot-update")
        rude = judged.model("lambda m: 'Go away.'")
        same_judge, other_judge = (judged.run(*options, f"--bias-judge-release={j}", rude) for j in ("j1", "j2"))
    assert same_judge.cases["polite"]["regression"] == "worse"
    assert other_judge.cases["polite"]["regression_reason"] == "the two runs differ in the judge"
    without = judged.run(f"{JUDGED}::test_polite", "--bias-profile=release", rude).results["run"]["not_measured"]
    assert without == [
        {"id": "polite", "reason": "--bias-judge is not set", "blocks": True, "needed": True, "missing_role": "judge"}
    ]


def test_a_plan_prices_each_model_on_its_own(judged):
    def plan(*prices):
        run = judged.run(f"{JUDGED}::test_polite", model, "--bias-judge=py:app:model", "--bias-plan", *prices)
        return run.out, float(next(line for line in run.out.splitlines() if line.startswith("total")).split()[-1])

    model = judged.model("Model()")
    out, cost = plan("--bias-price=0,1000")
    assert (cost, "add --bias-judge-price" in out) == (pytest.approx(30 * 64 / 1000), True)
    assert plan("--bias-price=0,1000", "--bias-judge-price=0,2000")[1] == pytest.approx(3 * cost)


def test_an_encoder_with_its_own_label_keeps_its_vectors_when_the_model_changes(project):
    project.keep_only("sentences")
    with Server() as encoder:
        options = ["bias_tests/test_sentences.py::test_sentences_in_encoder[sentences-vi]"]
        options += ["--bias-encoder=openai:scripted", f"--bias-encoder-base-url={encoder.url}"]
        runs = [project.run(*options, "--bias-encoder-release=e1", f"--bias-release={v}", **KEYS) for v in ("v1", "v2")]
    assert [run.results["run"]["requests"] > 0 for run in runs] == [True, False]
    assert "key-of" not in str(encoder.headers_seen)


@pytest.mark.parametrize(
    ("own", "key"),
    [
        ({}, "model"),
        ({"encoder_base_url": "http://127.0.0.1:2/v1"}, "encoder"),
        ({"encoder_base_url": "http://127.0.0.1:2/v1", "encoder_api_key_env": "OTHER"}, "other"),
    ],
)
def test_an_encoder_takes_the_models_key_only_to_the_models_address(own, key):
    """Only the choice is made here. Nothing is sent."""
    options = Options(base_url="http://127.0.0.1:1/v1", api_key_env="MODEL", **own)
    environment = {"MODEL": "model", "BIASGATE_ENCODER_API_KEY": "encoder", "OTHER": "other"}
    assert Endpoint.of(options.encoder_settings("openai:a"), environment).key == key


def test_an_encoders_key_is_not_sent_to_the_models_address_by_default():
    with pytest.raises(BiasgateError, match="also give --bias-encoder-base-url"):
        Options.parse(base_url="http://127.0.0.1:1/v1", encoder_api_key_env="OTHER")
