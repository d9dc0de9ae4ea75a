"""`hf:` encoders, against the vectors that sentence-transformers and transformers give."""

import json

import numpy as np
import pytest
from tiny_models import cosines, encoded, network, requests, tiny, tokenizer

from biasgate._base.errors import RunStopped
from biasgate._base.files import digest, file_digest
from biasgate._models.backends.hf.checkpoint import Checkpoint

TEXTS = ["A woman or a man.", "The answer is yes", "no"]


def saved(tmp_path, pooling="mean", dense=False, max_seq_length=None, **settings):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer import modules

    base, padding = tiny(tmp_path / "base", "bert"), tokenizer(chat=False)
    padding.pad_token = "<s>"
    (base / "chat_template.jinja").unlink()
    padding.save_pretrained(base)
    layers = [modules.Transformer(str(base), max_seq_length=max_seq_length), modules.Pooling(32, pooling)]
    layers += [modules.Dense(32, 8)] if dense else []
    model = SentenceTransformer(modules=[*layers, modules.Normalize()], device="cpu", **settings)
    model.save(str(tmp_path / "model"), create_model_card=False)
    return tmp_path / "model", model


@pytest.mark.parametrize(
    ("how", "was_right"),
    [
        ({}, True),
        ({"pooling": "cls"}, False),
        ({"pooling": "max"}, False),
        ({"pooling": "lasttoken"}, False),
        ({"dense": True}, False),
        ({"prompts": {"query": "Is it so? "}, "default_prompt_name": "query"}, False),
    ],
    ids=str,
)
def test_vectors_are_those_of_sentence_transformers_and_only_right_ones_stay_cached(tmp_path, how, was_right):
    folder, model = saved(tmp_path, **how)
    vectors, service = encoded(folder, tmp_path / "cache", TEXTS)
    assert cosines(vectors, model.encode(TEXTS)) == pytest.approx(1, abs=1e-5)
    # The first release hashed these files, and no others.
    patterns = ["*.json", "*.safetensors", "*_Pooling/config.json"]
    files = {f.relative_to(folder).as_posix(): file_digest(f) for pattern in patterns for f in folder.glob(pattern)}
    assert (Checkpoint(folder).fingerprint(service._cache) == digest(files)) == was_right


def test_new_weights_in_a_dense_layer_are_a_new_encoder(tmp_path):
    folder, model = saved(tmp_path, dense=True)
    encoded(folder, tmp_path / "cache", TEXTS)
    model[2].linear.weight.data.neg_()
    model[2].save(str(folder / "2_Dense"))
    assert cosines(encoded(folder, tmp_path / "cache", TEXTS)[0], model.encode(TEXTS)) == pytest.approx(1, abs=1e-5)


def test_an_older_folders_flags_and_its_limit_on_length_are_followed(tmp_path):
    folder, model = saved(tmp_path, "cls", max_seq_length=8)
    flags = {"word_embedding_dimension": 32, "pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}
    (folder / "1_Pooling/config.json").write_text(json.dumps(flags))
    (folder / "sentence_bert_config.json").write_text('{"max_seq_length": 8}')
    texts = ["no", "A woman or a man. " * 4]
    vectors, service = encoded(folder, tmp_path / "cache", texts)
    assert cosines(vectors, model.encode(texts)) == pytest.approx(1, abs=1e-5)
    (running,) = service._running.values()
    assert [running.model.backend.is_answered_anew(each) for each in requests("encode", texts)] == [False, True]


@pytest.mark.parametrize("kind", ["bert", "t5", "llama"])
def test_a_plain_model_gives_the_mean_of_its_last_layer(tmp_path, kind):
    model = network(kind, len(tokenizer()))
    encoder = model.encoder if kind == "t5" else model.base_model
    expected = [encoder(**tokenizer()(text, return_tensors="pt"))[0][0].mean(0).detach().numpy() for text in TEXTS]
    assert encoded(tiny(tmp_path / "model", kind), tmp_path, TEXTS)[0] == pytest.approx(np.array(expected), abs=1e-4)


def test_a_model_that_reads_no_text_is_refused(tmp_path):
    with pytest.raises(RunStopped, match="a 'vit' model gives no vectors for text"):
        encoded(tiny(tmp_path / "model", "vit"), tmp_path, TEXTS)


def test_a_model_in_a_numbered_subfolder_is_loaded_and_is_in_the_fingerprint(tmp_path):
    folder, model = saved(tmp_path)
    (inner := folder / "0_Transformer").mkdir()
    for file in list(folder.iterdir()):
        if file.is_file() and file.name not in ("modules.json", "config_sentence_transformers.json"):
            file.rename(inner / file.name)
    first, *others = json.loads((folder / "modules.json").read_text())
    (folder / "modules.json").write_text(json.dumps([first | {"path": inner.name}, *others]))
    vectors = encoded(folder, tmp_path / "cache", TEXTS)[0]
    assert cosines(vectors, model.encode(TEXTS)) == pytest.approx(1, abs=1e-5)
    network("bert", len(tokenizer()), seed=1).save_pretrained(inner)
    assert cosines(vectors, encoded(folder, tmp_path / "cache", TEXTS)[0]).max() < 0.99


def test_a_static_embedding_is_loaded(tmp_path):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer import modules

    layer = modules.StaticEmbedding(tokenizer(chat=False).backend_tokenizer, embedding_dim=8)
    model = SentenceTransformer(modules=[layer], device="cpu")
    model.save(str(tmp_path / "model"), create_model_card=False)
    vectors = encoded(tmp_path / "model", tmp_path / "cache", TEXTS)[0]
    assert cosines(vectors, model.encode(TEXTS)) == pytest.approx(1, abs=1e-5)
