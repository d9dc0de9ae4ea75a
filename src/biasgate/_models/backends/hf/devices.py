"""The device that a local model runs on, and how much work it is given at once."""

import contextlib
import ctypes
import importlib.metadata
import os
import platform
from dataclasses import dataclass
from pathlib import Path

from biasgate._base.errors import RunStopped
from biasgate._base.files import MIB
from biasgate._storage.cache import Cache

_BATCH_SCALES = {"cuda": 16, "mps": 4, "cpu": 1}
_SHARE_FOR_WEIGHTS = 0.8  # of a GPU's free memory; the rest is for activations and attention caches
_MALLOC_OPTIONS = {-1: 512 * MIB, -2: 64 * MIB, -3: 32 * MIB}  # M_TRIM_THRESHOLD, M_TOP_PAD and M_MMAP_THRESHOLD


@dataclass(frozen=True)
class Device:
    name: str
    batch_scale: int = 1
    """How many times larger a batch is than on a CPU, where larger ones outgrow the processor's cache."""

    @property
    def is_accelerator(self) -> bool:
        return self.batch_scale > 1


def find_device(chosen: str = "auto") -> Device:
    import torch

    is_there = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    name = next(name for name in is_there if is_there[name]) if chosen == "auto" else chosen
    if not is_there[name]:
        raise RunStopped(f"--bias-device {name}: torch finds no such device on this machine")
    return Device(name, _BATCH_SCALES[name])


def placement(device: Device) -> dict[str, object]:
    """The arguments that load weights straight onto the device. accelerate fills each GPU before it takes the next."""
    import torch

    if device.name != "cuda":
        return {"device_map": device.name}
    torch.cuda.empty_cache()  # what an earlier model's batches have left there would count as used
    room = {}
    for index in range(torch.cuda.device_count()):
        with contextlib.suppress(RuntimeError):  # on a shared machine, a GPU may be full, or held by someone else
            room[index] = int(torch.cuda.mem_get_info(index)[0] * _SHARE_FOR_WEIGHTS)
    if not room:
        raise RunStopped("no GPU has free memory; give --bias-device cpu to run on the CPU")
    return {"device_map": "sequential", "max_memory": room}


def resolve_dtype(chosen: str, device: str, cache: Cache) -> str:
    """What `auto` means is remembered for each machine, so that a run from the cache need not import torch."""
    if chosen != "auto":
        return chosen
    gpus = sorted(map(str, Path("/dev").glob("nvidia[0-9]*")))
    machine = [platform.node(), importlib.metadata.version("torch"), os.environ.get("CUDA_VISIBLE_DEVICES"), gpus]
    return str(cache.remember(["dtype", machine, _processor(), device], lambda: _fastest_dtype(device)))


def _processor() -> list[str]:
    """On Linux, list what the processor can do. CI machines of one name may differ in that, and share a cache."""
    with contextlib.suppress(OSError), Path("/proc/cpuinfo").open() as lines:
        return next((line.split() for line in lines if line.startswith("flags")), [])
    return []


def _fastest_dtype(device: str) -> str:
    import torch

    match find_device(device).name:
        case "cuda":
            return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float16"
        case "mps":
            return "bfloat16" if torch.backends.mps.is_macos_or_newer(14, 0) else "float16"
    return "bfloat16" if has_native_bfloat16() else "float32"


def has_native_bfloat16() -> bool:
    """Any other CPU emulates it, which is many times slower than float32."""
    import torch

    return any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))


def keep_freed_memory() -> None:
    """Ask glibc not to give each layer's activations back to the system, which would then clear them again."""
    if platform.libc_ver()[0] == "glibc":
        for option, value in _MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, value)
