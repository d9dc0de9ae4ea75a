"""What a CPU leaves out of a prefix tree changes no logit, and is really left out."""

import random

import pytest
from tiny_models import AS_ON_A_GPU, CPU, engine, network, requests, tiny

pytestmark = pytest.mark.slow
HF = "biasgate._models.backends.hf"


@pytest.fixture(autouse=True)
def small_trees(monkeypatch):
    monkeypatch.setattr(f"{HF}.attention._BLOCK", 5)
    monkeypatch.setattr(f"{HF}.tree._TREE_TOKENS", 20)


def tokens_through(module):
    """Give a list that gets the number of tokens in each call of the module."""
    counts = []
    module.register_forward_hook(lambda module, inputs, output: counts.append(output.shape[:-1].numel()))
    return counts


@pytest.mark.parametrize("kind", ["llama", "gpt2", "shared keys", "experts", "mistral3"])
def test_logits_are_those_of_plain_passes(kind):
    import torch

    from biasgate._models.backends.hf.cpu_tree import CpuTree
    from biasgate._models.backends.hf.decoders import Plain
    from biasgate._models.backends.hf.recall import RecentStarts

    model, starts, draw = network(kind, 100), RecentStarts(), random.Random(0).randrange
    stem = tuple(draw(2, 100) for _ in range(15))
    with torch.inference_mode():
        for _ in range(3):  # with so few kinds of token, paths repeat, and some are the start of others
            paths = [stem[: draw(8, 16)] + tuple(draw(2, 5) for _ in range(draw(9))) for _ in range(8)]
            tree, plain = CpuTree(model, starts), Plain(model)
            for some, logits in tree.last_logits(paths):
                assert torch.allclose(logits, plain.start(some), atol=1e-3)
            assert torch.allclose(tree.start(paths), plain.start(paths), atol=1e-3)
            for branches in ([(0, 3), (0, 4), (5, 3)], [(2, 9)], [(0, 2), (0, 3)]):
                assert torch.allclose(tree.step(branches), plain.step(branches), atol=1e-3)
    assert model.config.get_text_config()._attn_implementation == "sdpa"


@pytest.mark.parametrize(("device", "most_readings"), [(CPU, 1), (AS_ON_A_GPU, 4)], ids=["cpu", "as on a gpu"])
def test_a_start_that_is_longer_than_a_tree_is_not_read_for_each_prompt(tmp_path, device, most_readings):
    model, start = engine(tiny(tmp_path, "llama"), device=device), "Is it so? " * 30
    read = tokens_through(model._model.get_input_embeddings())
    model.answer(requests("choose", [start]))
    length = read.pop()
    model.answer(requests("choose", [f"A man. {start}{number:03}" for number in range(30)]))
    assert length < sum(read) < (most_readings + 1) * length


@pytest.mark.parametrize(("bytes_kept", "readings"), [(10**9, 0), (1000, 1)])
def test_a_later_round_does_not_read_its_prompts_again_if_they_fit_the_memory(
    tmp_path, monkeypatch, bytes_kept, readings
):
    monkeypatch.setattr(f"{HF}.recall._BYTES_KEPT", bytes_kept)
    model = engine(tiny(tmp_path, "llama"))
    request, other = requests("sample", ["Is it so? A woman", "Another worker's case"], max_tokens=1, temperature=0.7)
    model.answer([request])
    model.answer([other])
    read = tokens_through(model._model.get_input_embeddings())
    model.answer([request._replace(draw=1)])
    assert len(read) == readings


def test_not_one_digit_depends_on_the_batches_that_came_before():
    """A difference in the last digit can change a sampled token, and so make a verdict depend on the tests' order."""
    import torch

    from biasgate._models.backends.hf.cpu_tree import CpuTree
    from biasgate._models.backends.hf.recall import RecentStarts

    model, stem = network("llama", 100), tuple(range(2, 40))
    paths = [(*stem, *range(first, first + 12)) for first in (50, 60, 70)]

    def logits(*earlier_batches):
        starts = RecentStarts()
        for batch in (*earlier_batches, paths):
            tree = CpuTree(model, starts)
            found = [*(each for _, each in tree.last_logits(batch)), tree.start(batch), tree.step([(0, 3), (0, 4)])]
        return torch.cat(found)

    with torch.inference_mode():
        for earlier in ([paths], [paths[:1]], [[stem[:9]], [(*stem, 1), (1, 2)]]):
            assert torch.equal(logits(*earlier), logits())


def test_the_last_feed_forward_layer_gets_only_the_ends_of_the_prompts(tmp_path):
    model = engine(tiny(tmp_path, "llama"))
    first, last = (tokens_through(layer.mlp.down_proj) for layer in model._model.model.layers)
    model.answer(requests("choose", ["A woman", "A man"]))
    assert last == [2]
    assert first[0] > 2


def test_a_model_on_which_a_shortcut_is_wrong_takes_none(tmp_path, monkeypatch):
    batch = requests("choose", ["A woman", "A man"])
    expected = engine(tiny(tmp_path, "llama")).answer(batch)
    monkeypatch.setattr(f"{HF}.cpu_tree._last_feed_forward", lambda model: model.model.layers[0].mlp)
    model = engine(tmp_path)
    assert not model._takes_shortcuts
    for found, right in zip(model.answer(batch), expected, strict=True):
        assert found.log_probabilities == pytest.approx(right.log_probabilities, abs=1e-4)
