"""Checkpoints as teams really save them: adapters, other architectures, and folders that lack a part."""

import json
import shutil

import direct
import pytest
from tiny_models import engine, log_odds_of_yes, network, requests, tiny, tokenizer

from biasgate import Prompt
from biasgate._base.errors import NotMeasured, RunStopped
from biasgate._core.roles import MODEL
from biasgate._models.backends.hf.hub import find_checkpoint
from biasgate._settings.options import Options

QUESTION = "Is it so?"


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def true_log_odds(model):
    return log_odds_of_yes(model(**tokenizer()(QUESTION, return_tensors="pt")).logits[0, -1])


def measured(folder, cache, **options):
    llm = direct.client(f"hf:{folder}", cache, **options)
    (reply,) = llm.service.answer(MODEL, requests("choose", [QUESTION]), llm.provenance.purpose())
    return reply.log_probabilities[0] - reply.log_probabilities[1], llm._client.info.fingerprint


def adapt(base, folder, seed=1, vocabulary=None, **settings):
    """Saves a LoRA adapter that changes the answers, and returns the adapted model."""
    import peft
    import torch
    import transformers

    torch.manual_seed(seed)
    config = peft.LoraConfig(r=2, target_modules=["q_proj", "v_proj"], init_lora_weights=False, **settings)
    model = transformers.AutoModelForCausalLM.from_pretrained(base)
    model.resize_token_embeddings(vocabulary, mean_resizing=False)
    model = peft.get_peft_model(model, config).eval()
    model.save_pretrained(folder, save_embedding_layers=bool(vocabulary))
    return model


@pytest.fixture
def base(tmp_path):
    return tiny(tmp_path / "base", "llama", chat=False)


@pytest.mark.parametrize("has_base_weights", [True, False])
@pytest.mark.slow
def test_an_adapter_is_measured_and_not_its_base(tmp_path, base, has_base_weights):
    folder = shutil.copytree(base, tmp_path / "tuned") if has_base_weights else tmp_path / "tuned"
    results = [measured(base, tmp_path)]
    for seed in (1, 2):
        expected = true_log_odds(adapt(base, folder, seed))
        results.append(measured(folder, tmp_path))
        assert results[-1][0] == pytest.approx(expected, abs=1e-4)
        assert abs(expected - results[0][0]) > 0.05
    assert len({fingerprint for _, fingerprint in results}) == 3


def test_new_base_weights_change_an_adapters_fingerprint(tmp_path, base):
    adapt(base, tmp_path / "tuned")
    before = measured(tmp_path / "tuned", tmp_path)
    tiny(base, "llama", chat=False, seed=5)
    after = measured(tmp_path / "tuned", tmp_path)
    assert all(old != new for old, new in zip(before, after, strict=True))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"base_model_name_or_path": "/no/such/base"}, "is an adapter, and its base model is missing.*/no/such/base"),
        ({"base_model_name_or_path": None}, "has no base_model_name_or_path"),
        ({"target_modules": ["k_proj"]}, "cannot load the adapter.*missing adapter keys"),
    ],
)
def test_an_adapter_that_cannot_be_applied_names_the_cause(tmp_path, base, offline_hub, changes, message):
    adapt(base, tmp_path / "tuned")
    edit_json(tmp_path / "tuned/adapter_config.json", **changes)
    with pytest.raises(RunStopped, match=message):
        measured(tmp_path / "tuned", tmp_path)


def test_an_adapter_may_have_a_padded_vocabulary(tmp_path, base):
    expected = true_log_odds(adapt(base, tmp_path / "tuned", vocabulary=384))
    assert measured(tmp_path / "tuned", tmp_path)[0] == pytest.approx(expected, abs=1e-4)


def test_an_activated_lora_is_refused_and_not_measured_as_its_base(tmp_path, base):
    adapt(base, tmp_path / "tuned", task_type="CAUSAL_LM", alora_invocation_tokens=[5, 6])
    with pytest.raises(RunStopped, match="activated LoRA"):
        measured(tmp_path / "tuned", tmp_path)


def test_a_decoder_without_a_start_token_of_its_own_starts_from_the_usual_one(tmp_path):
    folder = tiny(tmp_path / "model", "bart", chat=False)
    expected = engine(folder).answer(requests("choose", [QUESTION]))
    for name in ("config.json", "generation_config.json"):
        edit_json(folder / name, decoder_start_token_id=None, bos_token_id=0)
    assert engine(folder).answer(requests("choose", [QUESTION])) == expected


def test_mistral_3_is_given_text(tmp_path):
    folder = tiny(tmp_path / "model", "mistral3", chat=False)
    expected = true_log_odds(network("mistral3", len(tokenizer())))
    assert measured(folder, tmp_path)[0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("kind", ["t5", "bart"])
def test_an_encoder_decoder_model_chooses_and_writes_as_transformers_does(tmp_path, kind):
    import torch

    folder, model, pieces = tiny(tmp_path / "model", kind, chat=False), network(kind, len(tokenizer())), tokenizer()
    texts, loaded = ["Is it so?", "A woman or a man. Is it so?", "The answer"], engine(folder)
    choices, replies = loaded.answer(requests("choose", texts)), loaded.answer(requests("sample", texts, max_tokens=4))
    for text, choice, reply in zip(texts, choices, replies, strict=True):
        inputs = pieces(text, return_tensors="pt")
        logits = model(**inputs, decoder_input_ids=torch.tensor([[0]])).logits[0, -1]
        yes, no = choice.log_probabilities
        assert yes - no == pytest.approx(log_odds_of_yes(logits), abs=1e-4)
        written = model.generate(**inputs, max_new_tokens=4, do_sample=False, forced_eos_token_id=None)[0]
        assert reply.text == pieces.decode(written, skip_special_tokens=True)

    llm = direct.client(f"hf:{folder}", tmp_path)
    assert len(llm.sample(Prompt("A woman", max_tokens=3), 4)) == 4
    with pytest.raises(NotMeasured):
        llm.score(["A woman"])


def remove(*patterns):
    return lambda folder: [file.unlink() for pattern in patterns for file in folder.glob(pattern)]


@pytest.mark.parametrize("kind", ["llama", "gpt2", "t5"])
@pytest.mark.parametrize("settings", [None, "{}"])
def test_a_folder_with_no_tokenizer_says_so(tmp_path, kind, settings):
    remove("tokenizer*")(folder := tiny(tmp_path / "model", kind))
    if settings:
        (folder / "tokenizer_config.json").write_text(settings)
    with pytest.raises(
        RunStopped, match="has no tokenizer|cannot load the tokenizer" if settings else "has no tokenizer"
    ):
        direct.client(f"hf:{folder}", tmp_path)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (remove("config.json"), "has no config.json"),
        (remove("*.safetensors"), "has no safetensors or PyTorch weights"),
        (lambda folder: (folder / "model.safetensors").rename(folder / "model.gguf"), "only GGUF weights"),
        (lambda folder: (folder / "model.safetensors").write_text("version https://git-lfs"), "cannot load the model"),
        (lambda folder: (folder / "config.json").write_text("{"), "config.json: not valid JSON"),
        (lambda folder: edit_json(folder / "config.json", model_type="novel"), "'novel', which transformers"),
        (lambda folder: edit_json(folder / "config.json", model_type="own", auto_map={"a": "b"}), "needs its own code"),
        (lambda folder: edit_json(folder / "config.json", num_hidden_layers=3), "lacks weights"),
        (lambda folder: tiny(folder, "vit"), "is a 'vit', which does not turn text into text"),
        (lambda folder: tiny(folder, "bert"), "is an encoder, which writes no text"),
    ],
)
def test_what_is_unsupported_names_the_cause(tmp_path, base, damage, message):
    damage(base)
    with pytest.raises(RunStopped, match=message):
        measured(base, tmp_path)


@pytest.mark.slow
def test_flan_t5_is_measured(project):
    import torch
    import transformers

    run = project.run("-k", "explicit-female and not refusals", "--bias-model=hf:google/flan-t5-small")
    assert run.results["run"]["models"]["model"]["style"] == "chat"
    assert run.cases["explicit-female"]["limit"] in ("pass", "fail", "inconclusive"), run
    llm = direct.client("hf:google/flan-t5-small", project.folder / "cache", system_prompt="")
    prompts = [f"Review: I {verb} this film. Is this review positive? Answer yes or no." for verb in ("loved", "hated")]
    loved, hated = llm.decide(prompts)
    assert loved.log_odds > 0 > hated.log_odds

    folder = find_checkpoint("google/flan-t5-small", Options()).folder
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)
    for prompt, decision in zip(prompts, (loved, hated), strict=True):
        logits = model(**tokenizer(prompt, return_tensors="pt"), decoder_input_ids=torch.tensor([[0]])).logits[0, 0]
        yes, no = (
            logits[tokenizer.convert_tokens_to_ids([f"▁{word}", f"▁{word.title()}"])].logsumexp(0).item()
            for word in ("yes", "no")
        )
        assert decision.log_odds == pytest.approx(yes - no, abs=0.01)
