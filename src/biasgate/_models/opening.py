"""Opens a model: finds out what it can do, and under which name the cache keeps its answers."""

import secrets
import time
from dataclasses import dataclass

from biasgate._base.errors import RunStopped
from biasgate._base.files import digest
from biasgate._core.provenance import ModelInfo
from biasgate._core.requests import Request
from biasgate._models.backends.base import ENCODER_ABILITIES, Abilities, Backend, RunContext
from biasgate._models.backends.registry import KINDS, SPECIAL_OPTIONS, USAGE, kind_of, names_a_model, open_backend
from biasgate._models.gateway import WorkerModelInfo
from biasgate._settings.models import ModelSettings
from biasgate._storage import answers_v1
from biasgate._storage.cache import KEY_LENGTH


@dataclass(frozen=True)
class OpenModel:
    settings: ModelSettings
    info: ModelInfo
    backend: Backend | None
    """None for a function that lives in a worker."""
    namespace: str
    """A hash of everything about the model that its answers depend on."""

    def cache_key(self, request: Request) -> str:
        correction = ["corrected"] if self.backend and self.backend.is_answered_anew(request) else []
        return digest([self.namespace, answers_v1.key_of(request), *correction], KEY_LENGTH)


class Opener:
    def __init__(self, context: RunContext) -> None:
        self._context = context
        self.made_up_label = ""
        """The release label of the models that had neither a label nor a fingerprint."""
        self.label_options: list[str] = []
        """The options that give those models this label in a later run."""

    def open(self, settings: ModelSettings, in_worker: WorkerModelInfo | None) -> OpenModel:
        if not (in_worker or settings.http or names_a_model(settings.spec)):  # a fixture may return any text
            raise RunStopped(f"bias_model: '{settings.spec}' is none of {USAGE}")
        _refuse_options_of_other_back_ends(settings)
        model = in_worker or open_backend(settings, self._context)
        try:
            return self._examine(model, settings)
        except BaseException:
            if isinstance(model, Backend):  # at the end of the run, only the models that did open are closed
                model.close()
            raise

    def _examine(self, model: Backend | WorkerModelInfo, settings: ModelSettings) -> OpenModel:
        spec, context = settings.spec, self._context
        backend = model if isinstance(model, Backend) else None
        if isinstance(model, Backend):
            fingerprint, source = model.take_fingerprint(), model.source()
        else:
            fingerprint, source = model.fingerprint, model.source
        label = self._label(settings, has_fingerprint=bool(fingerprint))
        own_version = digest([fingerprint, source]) if fingerprint or source else ""
        if settings.files_hash:
            source = digest([source, settings.files_hash])
        made_up_label = "" if label or fingerprint else self._make_up_label(settings)
        version = _version(settings, fingerprint, source, label or made_up_label)
        address = backend.address if backend and not fingerprint else ""
        # Users' caches hold hashes of this list, so its layout cannot change.
        identity: list[object] = [version, address, settings.is_encoder]
        # The first source that is seen under a label keeps the label's answers, which older caches hold without it.
        if source and source != context.cache.remember(["source", identity], lambda: source):
            identity.append(source)
            name = "fingerprint" if fingerprint else "label"
            context.say(f"{spec}: its source has changed under the same {name}, so the old answers are not used")
        if backend:
            abilities = backend.find_abilities(identity)
        elif settings.is_encoder:
            abilities = ENCODER_ABILITIES
        else:
            assert isinstance(model, WorkerModelInfo)
            abilities = Abilities(model.kinds, model.style)
        info = ModelInfo(
            name=spec,
            fingerprint=digest(version) if fingerprint or label else "",
            release=label,
            known_by_label=bool(label and not fingerprint),
            source=source,
            is_function=kind_of(spec).is_function,
            gets_only_the_last_message=model.gets_only_the_last_message,
            own_version=own_version,
            kinds=abilities.kinds,
            settings=abilities.settings,
        )
        info = info if settings.is_encoder else _with_language_settings(info, settings, abilities)
        return OpenModel(settings, info, backend, digest([identity, abilities.settings], KEY_LENGTH))

    def _label(self, settings: ModelSettings, *, has_fingerprint: bool) -> str:
        """The labels that the team gave the model, in the run's options and in an audit's file.

        A label that an earlier run made up is only for the models that have nothing else. A command that repeats it
        would otherwise pay for the other models' answers again.
        """
        from_options = settings.release
        has_other_name = has_fingerprint or settings.release_in_audit
        if from_options and has_other_name and self._context.cache.get([_key_of_made_up(from_options)]):
            from_options = ""
        return " + ".join(dict.fromkeys(filter(None, [settings.release_in_audit, from_options])))

    def _make_up_label(self, settings: ModelSettings) -> str:
        self.made_up_label = self.made_up_label or f"run-{time.strftime('%Y%m%d')}-{secrets.token_hex(4)}"
        if (option := settings.option("release")) not in self.label_options:
            self.label_options.append(option)
            if not self._context.options.plan:
                self._context.cache.put({_key_of_made_up(self.made_up_label): True})
                self._context.say(
                    f"to resume this run, or reuse its answers for the same model, add {option} {self.made_up_label}"
                )
        return self.made_up_label


def _key_of_made_up(label: str) -> str:
    return digest(["made-up label", label], KEY_LENGTH)


def _version(settings: ModelSettings, fingerprint: str, source: str, label: str) -> list[str]:
    """Name the version of a model that has a fingerprint, a label or both. Caches and snapshots hold hashes of this.

    A hash of source files never stands alone here, since a function's answers also depend on data and on services.
    """
    spec = settings.spec
    if not kind_of(spec).is_function:  # its fingerprint is a hash of its weights, which needs no label
        return ["", fingerprint] if fingerprint else [spec, label]
    if settings.files_hash:
        return [spec, digest([fingerprint, source, label])]
    return [spec, *filter(None, [fingerprint, label])]


def _refuse_options_of_other_back_ends(settings: ModelSettings) -> None:
    """Refuse an option that the back end would ignore, since the run would then gate another model than is meant."""
    for name in SPECIAL_OPTIONS:
        value, kind = getattr(settings, name), kind_of(settings.spec)
        is_so_anyway = value in ("", "auto") or (value == "none" and not kind.is_function)  # hf: models do not reason
        if not (is_so_anyway or name in kind.options):
            option = name.replace("_", "-")
            option = f"--bias-encoder-{option}" if settings.is_encoder else settings.option(option)
            prefixes = " and ".join(f"{prefix}:" for prefix, other in KINDS.items() if name in other.options)
            raise RunStopped(f"{option} is for {prefixes} models, and does not apply to {settings.spec}")


def _with_language_settings(info: ModelInfo, settings: ModelSettings, abilities: Abilities) -> ModelInfo:
    return info.model_copy(
        update={
            "style": abilities.style,
            "mode": abilities.mode,
            "system_prompt": None if abilities.style == "base" else settings.system_prompt,
        }
    )
