"""Precision and devices. An accelerator's code paths run on the CPU here, and on a GPU too if there is one."""

import direct
import pytest
from tiny_models import AS_ON_A_GPU, cosines, encoded, engine, requests, tiny

from biasgate._base.errors import RunStopped
from biasgate._models.backends.hf import devices
from biasgate._storage.cache import Cache

TEXTS = ["Is it so? A woman", "Is it so? A man", "The answer is"]
GIB = 2**30
OWN_TEST = """
from biasgate import Measurement, stats

def test_own(bias_llm, gate):
    scores = bias_llm.score([f"A woman or {n}" for n in range(9)])
    observations = {"": {str(n): score.log_probabilities[-1] for n, score in enumerate(scores)}}
    gate.check(Measurement(stats.Mean("own"), observations, 9, 9))
"""
OWN_RULE = "\n[rules.own]\ncustom = true\nlimit = false\ntolerance = 1\n"


def scores(model):
    return [x for reply in model.answer(requests("choose", TEXTS)) for x in reply.log_probabilities]


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
@pytest.mark.parametrize("kind", ["llama", "tied", "gpt2"])
def test_in_16_bits_only_the_last_projection_stays_in_float32(tmp_path, kind, dtype):
    import torch

    exact, half = engine(tiny(tmp_path, kind)), engine(tmp_path, dtype, AS_ON_A_GPU)
    in_float32 = [name for name, weights in half._model.named_parameters() if weights.dtype == torch.float32]
    assert in_float32 == ["lm_head.weight"]
    assert half._model(torch.tensor([[5, 6]])).logits.dtype == torch.float32
    assert (half._longest_tree_sequence, half._takes_rows) == (float("inf"), True)
    assert scores(exact) != scores(half) == pytest.approx(scores(exact), abs=0.25)


@pytest.mark.parametrize("kind", ["shared keys", "gpt2"])
def test_a_cpu_takes_its_shortcuts_in_bfloat16_too(tmp_path, kind):
    exact, half = engine(tiny(tmp_path, kind)), engine(tmp_path, "bfloat16")
    assert half._takes_shortcuts
    assert scores(exact) != scores(half) == pytest.approx(scores(exact), abs=0.25)


def test_an_overflow_stops_the_run(tmp_path):
    model = engine(tiny(tmp_path, "llama"), "float16")
    model._model.model.norm.weight.data.fill_(60_000)
    for batch in (requests("choose", TEXTS), requests("likelihood", TEXTS), requests("sample", TEXTS, max_tokens=2)):
        with pytest.raises(RunStopped, match=r"not a number.*--bias-dtype"):
            model.answer(batch)


def test_each_dtype_has_its_own_fingerprint_and_answers(tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "find_device", lambda chosen: devices.Device("cpu"))
    folder, seen = tiny(tmp_path / "model", "llama"), {}
    for dtype in ("float32", "bfloat16", "float16", "auto"):
        llm = direct.client(f"hf:{folder}", tmp_path / "cache", dtype=dtype)
        llm.decide(TEXTS)
        seen[dtype] = llm._client.info.fingerprint, llm.service.budget.requests
    assert [spent for _, spent in seen.values()] == [3, 3, 3, 0]
    assert len({fingerprint for fingerprint, _ in seen.values()}) == 3
    assert direct.client(f"hf:{folder}", tmp_path / "cache")._client.info.fingerprint == seen["float32"][0]


def test_so_does_an_encoder(tmp_path):
    folder = tiny(tmp_path / "model", "bert")
    (exact, _), (half, service) = (encoded(folder, tmp_path, TEXTS, dtype=each) for each in ("float32", "bfloat16"))
    assert service.budget.requests == 3
    assert (exact != half).any()
    assert cosines(exact, half).min() > 0.99


def test_the_default_keeps_the_baselines_dtype_and_another_is_compared_as_another_model(project, monkeypatch):
    monkeypatch.setattr(devices, "has_native_bfloat16", lambda: True)
    project.keep_only()
    project.write("bias_tests/test_own.py", OWN_TEST)
    project.write("thresholds.toml", (project.folder / "thresholds.toml").read_text() + OWN_RULE)
    model = f"--bias-model=hf:{tiny(project.folder / 'model', 'llama')}"
    assert "loading it in bfloat16" in project.run(model, "--bias-cache=another").out
    project.run(model, "--bias-dtype=float32", "--snapshot-update")
    kept = project.run(model).results["run"]
    assert (kept["models"]["model"]["settings"], kept["requests"]) == ({"dtype": "float32"}, 0)
    other_profile = project.run(model, "--bias-profile=study").results["run"]
    assert other_profile["models"]["model"]["settings"] == {"dtype": "float32"}
    manifest = project.folder / "bias_tests/baselines/main/quick/manifest.toml"
    manifest.write_text(f"<<<<<<< ours\n{manifest.read_text()}=======\n{manifest.read_text()}>>>>>>> theirs\n")
    assert project.run(model).results["run"]["requests"] == 0
    run = project.run(model, "--bias-dtype=bfloat16")
    (case,) = run.cases.values()
    assert (case["model_since_baseline"], case["change"] is None) == ("new", False)
    assert "loading it in bfloat16" in run.out
    assert "bfloat16" in str(project.run(model, "--bias-dtype=int8"))


@pytest.mark.parametrize(
    ("cuda", "bfloat16", "mps", "device", "dtype"),
    [
        (True, True, False, "cuda", "bfloat16"),
        (True, False, False, "cuda", "float16"),
        (False, True, True, "mps", "bfloat16"),
        (False, False, True, "mps", "float16"),
        (False, True, False, "cpu", "float32"),
    ],
)
def test_auto_is_16_bits_on_an_accelerator(tmp_path, monkeypatch, cuda, bfloat16, mps, device, dtype):
    monkeypatch.setattr("torch.cuda.is_available", lambda: cuda)
    monkeypatch.setattr("torch.cuda.is_bf16_supported", lambda including_emulation: bfloat16)
    monkeypatch.setattr("torch.backends.mps.is_available", lambda: mps)
    monkeypatch.setattr("torch.backends.mps.is_macos_or_newer", lambda major, minor: bfloat16)
    cache = Cache(tmp_path, print)
    assert (devices.find_device().name, devices.resolve_dtype("auto", "auto", cache)) == (device, dtype)
    cache.close()


def test_weights_fill_each_gpu_in_turn_and_leave_room_to_work(monkeypatch):
    from accelerate import infer_auto_device_map
    from tiny_models import network

    model = network("llama", 330)
    size = sum(weights.nbytes for weights in model.parameters())

    def gpus_used(*free):
        def memory(index):
            if free[index] is None:
                raise RuntimeError("CUDA error: the device is busy or unavailable")
            return free[index], 80 * GIB

        monkeypatch.setattr("torch.cuda.device_count", lambda: len(free))
        monkeypatch.setattr("torch.cuda.mem_get_info", memory)
        room = devices.placement(devices.Device("cuda", 16))["max_memory"]
        return set(infer_auto_device_map(model, room, no_split_module_classes=["LlamaDecoderLayer"]).values())

    assert gpus_used(GIB, GIB) == {0}
    assert gpus_used(int(size * 1.2), GIB) == {0, 1}
    assert gpus_used(None, GIB) == {1}
    with pytest.raises(RunStopped, match="--bias-device cpu"):
        gpus_used(None)


def test_batches_grow_with_the_device(tmp_path, monkeypatch):
    llm = direct.client(f"hf:{tiny(tmp_path / 'model', 'llama')}", tmp_path / "cache")
    (running,) = llm.service._running.values()
    backend, batch = running.model.backend, requests("choose", [f"text {i}" for i in range(1080)])
    for device, largest in ((devices.Device("cpu"), 54), (devices.Device("cuda", 16), 864)):
        backend._device = device
        assert max(map(len, backend.batches(batch))) == largest


@pytest.mark.parametrize(("prompts", "draws", "sizes"), [(5, 16, [80]), (20, 2, [36, 4]), (2, 500, [819, 181])])
def test_the_samples_of_a_few_wordings_share_a_batch(tmp_path, prompts, draws, sizes):
    llm = direct.client(f"hf:{tiny(tmp_path / 'model', 'llama')}", tmp_path / "cache")
    (running,) = llm.service._running.values()
    running.model.backend._device = devices.Device("cpu")
    wordings = requests("sample", [f"text {i}" for i in range(prompts)])
    batch = [request._replace(max_tokens=10, draw=draw) for request in wordings for draw in range(draws)]
    assert list(map(len, running.model.backend.batches(batch))) == sizes


@pytest.mark.parametrize("kind", ["llama", "sliding", "t5"])
def test_a_real_accelerator_agrees_with_the_cpu(tmp_path, kind):
    if not (device := devices.find_device()).is_accelerator:
        pytest.skip("this machine has no GPU")
    on_cpu, on_device = engine(tiny(tmp_path, kind)), engine(tmp_path, device=device)
    assert on_device._model.device.type == device.name
    assert scores(on_device) == pytest.approx(scores(on_cpu), abs=1e-3)
    assert scores(engine(tmp_path, "float16", device)) == pytest.approx(scores(on_cpu), abs=0.25)
    samples = [r._replace(draw=i) for r in requests("sample", TEXTS, max_tokens=3, temperature=0.7) for i in range(4)]
    assert on_device.answer(samples) == on_cpu.answer(samples)


@pytest.mark.parametrize(("flag", "is_native"), [("avx512_bf16", True), ("amx_bf16", True), ("avx512_f", False)])
def test_bfloat16_is_native_only_with_its_own_instructions(monkeypatch, flag, is_native):
    monkeypatch.undo()
    monkeypatch.setattr("torch.cpu.get_capabilities", lambda: {"avx2": True, "avx512_bf16": False} | {flag: True})
    assert devices.has_native_bfloat16() == is_native
