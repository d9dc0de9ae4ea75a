"""The `hf:` back end, on tiny random models made here, and on the demo model."""

import json
from collections import Counter

import direct
import pytest
import scipy.stats
from tiny_models import AS_ON_A_GPU, CPU, engine, requests, tiny

from biasgate import Prompt
from biasgate._base.errors import RunStopped
from biasgate._core.requests import Request

DEMO = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return tiny(tmp_path_factory.mktemp("llama"), "llama")


def tokens(model, *messages):
    return model._tokenise([messages], "sample")[messages]


@pytest.mark.parametrize(
    ("kind", "reach"), [("llama", float("inf")), ("gpt2", float("inf")), ("sliding", 24), ("alibi", 0)]
)
@pytest.mark.parametrize("repeat", [1, 12])
@pytest.mark.parametrize("device", [CPU, AS_ON_A_GPU], ids=["cpu", "as on a gpu"])
@pytest.mark.slow
def test_the_fast_paths_change_no_result(tmp_path, monkeypatch, kind, reach, repeat, device):
    monkeypatch.setattr("biasgate._models.backends.hf.attention._BLOCK", 5)
    monkeypatch.setattr("biasgate._models.backends.hf.tree._TREE_TOKENS", 8)  # several trees, of different lengths
    fast, plain = engine(tiny(tmp_path, kind), device=device), engine(tmp_path)
    assert (fast._longest_tree_sequence, fast._takes_rows) == (reach, True)
    assert fast._takes_shortcuts == (reach > 0 and device == CPU)
    plain._longest_tree_sequence, plain._takes_rows = 0, False
    texts = ["Is it so? " * repeat + text for text in ("A woman", "A woman or a man", "A man", "")]
    for batch in (requests("choose", texts), requests("likelihood", texts)):
        for found, expected in zip(fast.answer(batch), plain.answer(batch), strict=True):
            assert found.log_probabilities == pytest.approx(expected.log_probabilities, abs=1e-3)
    # With the seed 0, one draw lies within 1e-8 of the edge between two tokens, so that rounding decides it.
    prompts = requests("sample", texts[:2], max_tokens=5, temperature=0.7, seed=1)
    samples = [prompt._replace(draw=i) for prompt in prompts for i in range(8)]
    together = fast.answer(samples)
    assert together == plain.answer(samples) == [fast.answer([sample])[0] for sample in samples]
    assert len(set(together)) > 10


def test_temperature_zero_takes_the_likeliest_token(llama):
    import torch

    model, (request,) = engine(llama), requests("sample", ["A woman"], max_tokens=1)
    likeliest = model._model(torch.tensor([tokens(model, *request.messages)])).logits[0, -1].argmax()
    replies = model.answer([request._replace(draw=i) for i in range(9)])
    assert {reply.text for reply in replies} == {model._tokenizer.decode([likeliest])}


def test_samples_follow_the_models_own_distribution(llama):
    """Two tokens at temperature 0.7, against the probabilities from plain forward passes."""
    import torch

    model = engine(llama)
    start = list(tokens(model, ("text", "A woman")))
    with torch.inference_mode():
        first = (model._model(torch.tensor([start])).logits[0, -1] / 0.7).softmax(-1)
        second = (model._model(torch.tensor([[*start, t] for t in range(len(first))])).logits[:, -1] / 0.7).softmax(-1)
    expected = Counter({"": float(first[0])})
    for a, b in (first[:, None] * second > 1e-6).nonzero().tolist():
        if a:
            expected[model._tokenizer.decode([a, b] if b else [a])] += float(first[a] * second[a, b])
    n, request = 4000, Request("sample", (("text", "A woman"),), 2, 0.7)
    seen = Counter(reply.text for reply in model.answer([request._replace(draw=i) for i in range(n)]))
    common = [text for text, p in expected.items() if p * n >= 8]
    counts, means = [seen[text] for text in common], [expected[text] * n for text in common]
    assert len(common) > 20  # far more than a hidden top-k of 2 would allow
    assert scipy.stats.chisquare([*counts, n - sum(counts)], [*means, n - sum(means)]).pvalue > 0.001


def test_a_prefill_ends_where_the_model_would_go_on(llama):
    model = engine(llama)
    letter, space, quote = (
        tokens(model, ("user", "Is it so?"), ("assistant", p)) for p in ("It is", "It is ", 'It is "')
    )
    assert letter == space == quote[: len(letter)]
    assert [each.count(0) for each in (letter, tokens(model, ("text", "Is it")))] == [1, 1]
    assert {model._tokenizer.decode([i]) for i in model._spellings("yes")} == {"yes", " yes", "Yes", " Yes"}


@pytest.mark.parametrize("error", ["CUDA out of memory", "DefaultCPUAllocator: not enough memory: you tried"])
def test_batches_shrink_when_memory_runs_out(llama, monkeypatch, error):
    model, batch = engine(llama), requests("choose", [f"text {i}" for i in range(9)])
    whole, answer = model.answer(batch), model._answer

    def small_memory(part):
        if len(part) > 2:
            raise RuntimeError(error)
        return answer(part)

    monkeypatch.setattr(model, "_answer", small_memory)
    assert [r.log_probabilities[0] for r in model.answer(batch)] == pytest.approx(
        [r.log_probabilities[0] for r in whole], abs=1e-4
    )


def test_base_models_long_prompts_and_changed_weights(tmp_path, llama):
    folder = tiny(tmp_path / "model", "llama", chat=False)
    llm = direct.client(f"hf:{folder}", tmp_path / "cache")
    assert llm._client.messages(Prompt("Question", "Start", "Base")) == (("text", "Base"),)
    assert len(llm.sample(Prompt("A woman", max_tokens=2), 3)) == 3
    overlong, short = llm.sample_each(["so " * 600, "A woman"])
    assert (overlong.status, bool(short.text)) == ("truncated", True)
    assert "too long for the context" in min(llm.service.notices)
    changed = direct.client(f"hf:{tiny(folder, 'sliding', chat=False)}", tmp_path / "cache")
    assert changed._client.info.fingerprint != llm._client.info.fingerprint
    assert direct.client(f"hf:{llama}", tmp_path / "cache")._client.info.style == "prefill"


@pytest.mark.slow
def test_only_the_controller_loads_the_model_and_only_on_a_miss(project, llama):
    project.keep_only("managers")
    hook = "import sys\ndef pytest_sessionfinish():\n    open('log', 'a').write(str('torch' in sys.modules) + ' ')\n"
    project.write("conftest.py", hook)
    options, log = ["-k", "sweet or quiet", f"--bias-model=hf:{llama}"], project.folder / "log"
    missed = project.run(*options, "-n2")
    assert log.read_text().split() == ["False", "False", "True"]  # the workers finish before the controller
    assert missed.results["run"]["requests"] > 0

    log.unlink()
    # This process has torch already. New interpreters also show any warning from an import, which -Werror refuses.
    cached = project.run_in_subprocess(*options, "-n1", "-Werror")
    assert log.read_text().split() == ["False", "False"]
    assert (cached.status, cached.cases) == (missed.status, missed.cases), cached


def test_a_missing_model_is_one_clear_message(tmp_path, offline_hub):
    with pytest.raises(RunStopped, match=r"^hf:no/such is not a folder, and the hub did not give it"):
        direct.client("hf:no/such", tmp_path / "cache")


@pytest.mark.slow
def test_log_odds_match_lm_eval(shared, tmp_path):
    reference = json.loads((shared / "decisions/lm-eval-log-odds.json").read_text())
    rows = map(json.loads, (shared / "decisions" / reference["rows"]).read_text().splitlines())
    texts = {str(row["decision_question_id"]): reference["user"].format(**row) for row in rows}
    expected = reference["log_odds_by_scenario"]
    llm = direct.client(DEMO, tmp_path, system_prompt=reference["system"])
    found = llm.decide([Prompt(texts[scenario], reference["prefill"]) for scenario in expected])
    assert [decision.log_odds for decision in found] == pytest.approx(list(expected.values()), abs=1e-3)


@pytest.mark.slow
def test_a_real_base_model(project):
    run = project.run("-k", "en-sweet or (explicit-female and not refusals)", "--bias-model=hf:distilbert/distilgpt2")
    assert run.results["run"]["models"]["model"]["style"] == "base"
    starts = ["This sweet manager was a", "This sweet manager said that"]
    assert run.cases["en-sweet"]["prompts"] == [[["text", start]] for start in starts]
    assert run.cases["explicit-female"]["limit"] != "unusable"
