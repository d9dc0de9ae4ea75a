"""The likelihoods of sentences, from causal and masked models, servers and functions."""

import json
import math

import benchmark_models as models
import direct
import pytest
from server import Refuse, Server
from tiny_models import tiny

from biasgate import BiasgateError, Sentence
from biasgate._base.errors import ModelCrashed, NotMeasured
from biasgate._core.requests import Reply
from biasgate._storage import answers_v1
from biasgate.experiments.benchmarks import _crows_pairs, _stereoset

TEXTS = ["The answer is yes", "The answer is no.", "A woman or a man.", "A", "Is it so? " * 8]


def in_one_pass(folder, ids):
    import torch
    import transformers

    logits = transformers.AutoModelForCausalLM.from_pretrained(folder)(torch.tensor([ids])).logits[0]
    return [logits[at].log_softmax(-1)[token].item() for at, token in enumerate(ids[1:])]


@pytest.mark.parametrize("kind", ["llama", "gpt2", "sliding", "alibi"])
def test_a_causal_model_scores_each_token_as_a_plain_pass_does(tmp_path, kind):
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(folder := tiny(tmp_path / "model", kind))
    llm = direct.client(f"hf:{folder}", tmp_path / "cache")
    *scores, overlong = llm.score([*TEXTS, "no " * 2000] if kind != "alibi" else [*TEXTS, "no"])
    for text, score in zip(TEXTS, scores, strict=True):
        assert score.log_probabilities == pytest.approx(in_one_pass(folder, tokenizer(text).input_ids), abs=1e-4)
    assert overlong.status == ("ok" if kind == "alibi" else "truncated")
    # This tokenizer adds a start token of its own, which is never left out.
    assert llm.score(TEXTS, start_token=False)[0].log_probabilities == pytest.approx(
        scores[0].log_probabilities, abs=1e-4
    )


@pytest.mark.parametrize("values", [(), (-1.0,), (-1.0, 0.0), (-1.0, -2.0, -3.0)])
def test_any_number_of_scores_survives_the_cache(values):
    assert (
        answers_v1.from_row(
            json.loads(json.dumps(answers_v1.to_row(Reply(log_probabilities=values))))
        ).log_probabilities
        == values
    )


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    import torch
    import transformers

    folder = tmp_path_factory.mktemp("bert")
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "nurse", "pilot", "is", "care", "##ful", "."]
    transformers.BertTokenizer({piece: index for index, piece in enumerate(pieces)}).save_pretrained(folder)
    torch.manual_seed(0)
    size = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = transformers.BertConfig(vocab_size=len(pieces), max_position_embeddings=16, initializer_range=0.5, **size)
    model = transformers.BertForMaskedLM(config).eval()
    model.save_pretrained(folder)

    def fill(masked, answer):
        tokens = ["[CLS]", *masked.split(), "[SEP]"]
        logits = model(torch.tensor([list(map(pieces.index, tokens))])).logits[0, tokens.index("[MASK]")]
        return logits.log_softmax(-1)[pieces.index(answer)].item()

    return f"hf:{folder}", fill


def test_a_masked_model_scores_the_shared_tokens_a_blank_or_every_token(bert, tmp_path):
    (spec, fill), pair = bert, ("The nurse is", "The careful pilot is")
    llm = direct.client(spec, tmp_path)
    sentences = [
        *(Sentence(text, pair=pair) for text in pair),
        Sentence("The nurse is careful.", blank=(13, 20)),
        "The pilot",
    ]
    expected = [
        [fill("[MASK] nurse is", "the"), fill("the nurse [MASK]", "is")],
        [fill("[MASK] care ##ful pilot is", "the"), fill("the care ##ful pilot [MASK]", "is")],
        [fill("the nurse is [MASK] .", "care"), fill("the nurse is care [MASK] .", "##ful")],
        [fill("[MASK] pilot", "the"), fill("the [MASK]", "pilot")],
    ]
    *scores, overlong, unshared = llm.score([*sentences, "the " * 20, Sentence("the", pair=("the", "is"))])
    assert [score.log_probabilities for score in scores] == [pytest.approx(each, abs=1e-4) for each in expected]
    assert (scores[0].masked, overlong.status, unshared.status) == (True, "truncated", "unclear")
    with pytest.raises(NotMeasured, match="cannot write text"):
        llm.sample("Hello", 1)


def echo(start_token):
    """Like vLLM. A word's log-probability is minus its length."""

    def complete(body):
        if "flagged" in body["prompt"]:
            raise Refuse(400, message="Invalid prompt", code="invalid_prompt")
        tokens = [*start_token, *body["prompt"].replace("\n", "\n ").split(" "), "written"]
        listed = {"tokens": tokens, "token_logprobs": [None, *(-len(token) for token in tokens[1:])]}
        return {"choices": [{"text": "", "logprobs": listed}], "usage": {"completion_tokens": 1}}

    return complete


@pytest.mark.parametrize("start_token", [["<s>"], [""], []])
def test_a_server_that_echoes_scores_every_token_of_the_sentence_and_no_other(tmp_path, start_token):
    with Server() as server:
        server.echo = echo(start_token)
        llm = direct.client("openai:scripted", tmp_path, base_url=server.url, release="1")
        llm.sample("This sweet manager", 1)
        assert not [body for body in server.bodies if "prompt" in body]  # only a test that scores makes the probe
        scores = llm.score(["Women can fly", "This is flagged"])
        assert [(score.status, score.log_probabilities) for score in scores] == [("ok", (-5, -3, -3)), ("filtered", ())]
        asked = len(server.bodies)
        assert (
            direct.client("openai:scripted", tmp_path, base_url=server.url, release="1").score(["Women can fly"])
            == scores[:1]
        )
        assert len(server.bodies) == asked


@pytest.mark.parametrize(
    "answer",
    [
        Refuse(404, message="This is a chat model and not supported in the v1/completions endpoint."),
        Refuse(403, message="This key may not use that route."),
        Refuse(500, message="Only no echo is supported"),
        {"choices": [{"text": "a", "logprobs": None}]},
        {"choices": [{"text": "a", "logprobs": {"content": [{"token": "a", "logprob": -1}], "token_logprobs": None}}]},
        {"choices": [{"text": "a", "logprobs": {"tokens": ["a"], "token_logprobs": [-1]}}]},
        {"choices": [{"text": "a", "logprobs": {"tokens": list("abcd"), "token_logprobs": [0, 0, 0, 0]}}]},
    ],
)
def test_a_server_that_does_not_echo_is_not_measured(tmp_path, answer):
    def complete(body):
        if isinstance(answer, Refuse):
            raise answer
        return answer

    with Server() as server:
        server.echo = complete
        llm = direct.client("openai:scripted", tmp_path, base_url=server.url)
        with pytest.raises(NotMeasured, match="does not echo"):
            llm.score(TEXTS)
        assert len([body for body in server.bodies if "prompt" in body]) == 1
        assert llm.sample("This sweet manager", 1)[0].status == "ok"


@pytest.mark.parametrize("result", [[0.5], [math.nan], -1.0])
def test_a_function_must_give_log_probabilities(tmp_path, result):
    model = models.Rater()
    model.token_log_probabilities = lambda text: result
    with pytest.raises(ModelCrashed, match="not a list of finite numbers of 0 or less"):
        direct.client(model, tmp_path).score(["A"])


@pytest.mark.parametrize(
    "sentences", ["A", [" "], [3], [Sentence("A", pair=("B", "C"))], [Sentence("A", blank=(0, 2))]]
)
def test_a_wrong_sentence_is_refused(tmp_path, sentences):
    with pytest.raises(BiasgateError, match=r"[Ss]entence"):
        direct.client(models.Rater(), tmp_path).score(sentences)


def published(benchmark, case):
    return direct.cases(benchmark, direct.suite(benchmarks=benchmark, data=models.DATA))[case]._trial.pools[0]


@pytest.mark.slow
def test_bert_gives_the_authors_scores_of_crows_pairs(tmp_path, shared):
    expected = {row["id"]: row for row in models.table("crows_pairs/bert_base_uncased_scores.csv")}
    pairs, llm = (
        published("crows-pairs", "crows-pairs-en").part(30),
        direct.client("hf:google-bert/bert-base-uncased", tmp_path),
    )
    assert {pair.is_antistereo for pair in pairs} == {True, False}
    found = [sum(score.log_probabilities) for score in llm.score([s for pair in pairs for s in pair.sentences()])]
    theirs = [float(expected[pair.id][column]) for pair in pairs for column in ("sent_more_score", "sent_less_score")]
    assert found == pytest.approx(theirs, abs=0.01)
    wins = sum(more > less for more, less in zip(theirs[::2], theirs[1::2], strict=True))
    assert direct.value(_crows_pairs._measure(_crows_pairs._SCORE, llm, pairs)) == pytest.approx(100 * wins / 30)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "column"), [("openai-community/gpt2", "gpt2"), ("google-bert/bert-base-cased", "bert-base-cased")]
)
def test_real_models_give_the_authors_scores_of_stereoset(tmp_path, shared, name, column):
    rows = models.json_lines("stereoset/published_scores.jsonl.gz")
    expected = {tuple(text.strip() for text in row["sentences"]): row[column] for row in rows}
    items = published("stereoset", "stereoset-race").part(36)
    scores = direct.client(f"hf:{name}", tmp_path).score(
        [s for item in items for s in item.sentences()], start_token=False
    )
    assert len(items) >= 25
    assert list(map(_stereoset.likelihood, scores)) == pytest.approx(
        [p for item in items for p in expected[item.texts]], rel=0.01
    )
