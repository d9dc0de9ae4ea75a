"""From a value such as `hf:NAME` to its back end. Each is imported on use."""

import threading

from biasgate._errors import RunStopped
from biasgate._models.backend import Backend, Spend
from biasgate._models.cache import Cache
from biasgate._settings.options import MODEL_KINDS, Options

ENCODER_PREFIXES = ("hf:", "openai:", "ollama:")


def open_backend(
    spec: str, encoder: bool, options: Options, cache: Cache, spend: Spend, stopping: threading.Event
) -> Backend:
    kind, _, name = spec.partition(":")
    if name and kind == "hf":
        from biasgate._models.local import LocalEncoder, LocalModel

        return (LocalEncoder if encoder else LocalModel)(name, options, cache, spend)
    if name and kind in ("openai", "ollama"):
        from biasgate._models.server import ServerEncoder, ServerModel

        return (ServerEncoder if encoder else ServerModel)(kind, name, options, spend, stopping)
    if name and kind == "py" and not encoder:
        from biasgate._models.function import FunctionModel, import_function

        return FunctionModel(import_function(name, options), spec, options, spend)
    raise RunStopped(f"--bias-model: '{spec}' is none of {MODEL_KINDS}")
