"""What transformers does unasked, or only for some architectures, and would change a score or reach the hub."""

import json
import re

import direct
import pytest
from scripted import FIXTURES
from tiny_models import AS_ON_A_GPU, CPU, encoded, engine, log_odds_of_yes, network, requests, tiny, tokenizer

from biasgate._base.errors import RunStopped
from biasgate._core.roles import MODEL
from biasgate._models.backends.hf import devices
from biasgate._models.backends.hf.checkpoint import Checkpoint

QUESTION = "Is it so?"


def numbers(replies):
    return [x for reply in replies for x in reply.log_probabilities]


def has_a_fingerprint_of_its_own(folder, cache):
    """Answers that were cached under the files' plain hash are then not used."""
    llm = direct.client(f"hf:{folder}", cache)
    (running,) = llm.service._running.values()
    backend = running.model.backend
    return backend.fingerprint() != Checkpoint(folder).fingerprint(backend._context.cache)


def test_no_kernel_is_fetched_from_the_hub_on_cuda(tmp_path, monkeypatch, offline_hub):
    import sentence_transformers

    encoder = sentence_transformers.SentenceTransformer(str(tiny(tmp_path / "bert", "bert")))
    encoder.tokenizer.pad_token = "<s>"
    encoder.save(str(tmp_path / "sentences"))
    monkeypatch.setattr("transformers.integrations.hub_kernels.get_device_type", lambda device: "cuda")
    monkeypatch.setattr("transformers.modeling_utils.kernelize", lambda *_, **__: pytest.fail("it asked for kernels"))
    assert len(engine(tiny(tmp_path / "llama", "llama")).answer(requests("choose", [QUESTION]))) == 1
    assert len(encoded(tmp_path / "sentences", tmp_path, [QUESTION])[0]) == 1


@pytest.mark.parametrize(("version", "words"), [("4.50.0", ["Mc", "Coy"]), ("5.1.0", ["McCoy"])])
def test_an_old_mistral_tokenizer_is_corrected(tmp_path, version, words):
    folder = tiny(tmp_path / "model", "sliding")
    config, pieces = (json.loads((folder / name).read_text()) for name in ("config.json", "tokenizer.json"))
    vocabulary = pieces["model"]["vocab"]
    vocabulary |= {f"<{n}>": n for n in range(len(vocabulary), 100_001)}  # only a large one has the wrong pattern
    (folder / "tokenizer.json").write_text(json.dumps(pieces))
    (folder / "config.json").write_text(json.dumps(config | {"transformers_version": version}))
    splitter = engine(folder)._tokenizer.backend_tokenizer.pre_tokenizer
    assert [word for word, _ in splitter.pre_tokenize_str("McCoy")] == words
    assert has_a_fingerprint_of_its_own(folder, tmp_path) == (len(words) == 2)


@pytest.mark.parametrize("device", [CPU, AS_ON_A_GPU])
def test_a_long_prompt_does_not_change_the_others_in_its_batch(tmp_path, device):
    model = engine(tiny(tmp_path / "model", "longrope", chat=False), device=device)
    texts = [QUESTION, " yes" * 12, " no" * 15, " no" * 16, " yes" * 30]
    kinds = requests("choose", texts), requests("likelihood", texts)
    samples = requests("sample", texts, max_tokens=8, temperature=1.0)
    found, written = [numbers(model.answer(batch)) for batch in kinds], model.answer(samples)
    model._longest_tree_sequence, model._takes_rows = 0, False  # each sequence is then run alone
    assert found == [pytest.approx(numbers(model.answer(batch)), abs=1e-4) for batch in kinds]
    assert written == model.answer(samples)
    assert has_a_fingerprint_of_its_own(tmp_path / "model", tmp_path)


@pytest.mark.parametrize("trained_on", ["AutoModelForImageTextToText", "AutoModelForCausalLM"])
def test_an_adapter_gets_the_class_that_it_was_trained_on(tmp_path, trained_on):
    import peft
    import transformers

    base = getattr(transformers, trained_on).from_pretrained(tiny(tmp_path / "base", "qwen3.5", chat=False))
    adapted = peft.get_peft_model(base, peft.LoraConfig(r=2, target_modules=["v_proj"], init_lora_weights=False))
    adapted.eval().save_pretrained(tmp_path / "tuned")
    tokens = tokenizer()(QUESTION, return_tensors="pt")["input_ids"]
    expected, plain = (
        log_odds_of_yes(m(tokens).logits[0, -1]) for m in (adapted, network("qwen3.5", len(tokenizer())))
    )
    llm = direct.client(f"hf:{tmp_path / 'tuned'}", tmp_path)
    yes, no = numbers(llm.service.answer(MODEL, requests("choose", [QUESTION]), llm.provenance.purpose()))
    assert plain != pytest.approx(expected, abs=0.01)
    assert yes - no == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("kind", ["hybrid", "qwen3.5"])
def test_a_hybrid_scores_its_sentences_in_one_pass(tmp_path, kind):
    model, passes = engine(tiny(tmp_path, kind), device=AS_ON_A_GPU), []
    batch = requests("likelihood", [QUESTION, "A woman or a man.", "The answer is yes"])
    model._model.register_forward_pre_hook(lambda *_: passes.append(1))
    together, model._takes_rows = numbers(model.answer(batch)), False
    assert len(passes) == 1
    assert together == pytest.approx(numbers(model.answer(batch)), abs=1e-4)


def test_the_device_can_be_chosen_where_a_gpu_is_reported_and_does_not_work(tmp_path, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setattr("torch.backends.mps.is_available", lambda: True)
    assert devices.find_device().name == "mps"
    llm = direct.client(f"hf:{tiny(tmp_path / 'model', 'llama')}", tmp_path, device="cpu", dtype="auto")
    assert (len(llm.decide([QUESTION])), llm._client.info.settings["dtype"]) == (1, "float32")
    with pytest.raises(RunStopped, match="--bias-device cuda: torch finds no such device"):
        devices.find_device("cuda")


@pytest.mark.parametrize("library", ["accelerate", "huggingface-hub", "peft", "sentence-transformers", "transformers"])
def test_the_oldest_release_that_is_allowed_is_the_one_that_is_tested(library):
    allowed = re.search(rf'"{library}>=([\d.]+)"', (FIXTURES.parent / "pyproject.toml").read_text())[1]
    assert f"\n{library}=={allowed}." in (FIXTURES.parent / "constraints.txt").read_text().replace("_", "-")
