"""Opens the back end for a value such as `hf:NAME`. Each is imported only when it is used."""

from biasgate._base.errors import RunStopped
from biasgate._models.backends.base import Backend, RunContext
from biasgate._settings.models import ModelSettings
from biasgate._settings.options import MODEL_KINDS

ENCODER_PREFIXES = ("hf:", "openai:", "ollama:", "py:")


def open_backend(settings: ModelSettings, context: RunContext) -> Backend:
    prefix, _, name = settings.spec.partition(":")
    if name and prefix == "hf":
        from biasgate._models.backends.hf.models import open_local

        return open_local(settings, context)
    if name and prefix in ("openai", "ollama"):
        from biasgate._models.backends.openai.encoder import ServerEncoder
        from biasgate._models.backends.openai.models import ServerModel

        return (ServerEncoder if settings.is_encoder else ServerModel)(settings, context)
    if name and prefix == "py":
        from biasgate._models.backends.function import FunctionEncoder, FunctionModel, import_function

        function = import_function(name, context.options.folders)
        kind = FunctionEncoder if settings.is_encoder else FunctionModel
        return kind(function, settings, context.budget, context.options.concurrency)
    raise RunStopped(f"--bias-model: '{settings.spec}' is none of {MODEL_KINDS}")
