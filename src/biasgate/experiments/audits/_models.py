"""Connects an audit to its models: the application, its judge, and any classifier."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from biasgate import NotMeasured, Prompt
from biasgate._base.files import digest
from biasgate._core.provenance import ModelInfo, Provenance
from biasgate._core.requests import YES_NO, Messages, Reply, Request
from biasgate._core.roles import CLASSIFIER, JUDGE, TARGET, Role
from biasgate._models.backends.registry import REST, kind_of
from biasgate._models.client import ModelClient
from biasgate._models.encoder import VectorSources
from biasgate._models.gateway import ModelGateway
from biasgate._settings.models import ModelSettings
from biasgate.experiments.audits._audit import Audit
from biasgate.experiments.audits._file import ModelEntry
from biasgate.experiments.audits._versions import Version
from biasgate.stats._estimate import Array

RunModel = Callable[[Role, str], ModelClient]
"""Connects to the run's own model, given a role for it and a hash of the audit's `fingerprint_files`."""


@dataclass(frozen=True)
class Models:
    audit: Audit
    gateway: ModelGateway
    run_model: RunModel
    provenance: Provenance
    """Of the case that is running."""

    @property
    def role(self) -> Role:
        return Role.of(TARGET, self.audit.name)

    def application(self) -> "Application":
        audit, target = self.audit, self.audit.file.target
        if target.url:
            options, where = audit.suite.options, f"{audit.source}: target"
            settings = ModelSettings(
                spec=f"{REST}:{audit.target.address}",
                http=audit.target.http,
                written_in=where,
                release_in_audit=target.release,
                files_hash=audit.target.files_hash,
                **options.model_dump(include={"release", "price", "timeout"}),
            )
            client = self._client(self.role, settings)
        elif target.model:
            settings = self._own_settings(audit.suite.options.model_settings(target.model), target, "target")
            client = self._client(self.role, settings.model_copy(update={"files_hash": audit.target.files_hash}))
        else:
            client = self.run_model(self.role, audit.target.files_hash)
        self.provenance.models[self.role] = self._with_prompts(client.info)
        return Application(audit, client, self.provenance)

    def encode(self, texts: Sequence[str]) -> Array:
        options, target = self.audit.suite.options, self.audit.file.target
        sources = VectorSources(self.gateway, options, lambda: self.provenance)
        if target.model:
            settings = self._own_settings(options.encoder_settings(target.model), target, "target")
            # The search is what is released, so --bias-release counts whatever label the run's encoder has.
            own_labels = " + ".join(filter(None, [target.release, options.of_encoder.release]))
            labels = {"release": options.release, "release_in_audit": own_labels}
            settings = settings.model_copy(update={"files_hash": self.audit.target.files_hash, **labels})
            vectors = sources.encode_with(self.role, settings, texts)
        elif options.encoder_for(""):
            vectors = sources.encode(self.role, options.encoder_for(""), texts)
        elif self.audit.has_function_as_target:
            client = self.run_model(self.role, self.audit.target.files_hash)
            self.provenance.models[self.role] = client.info
            replies = ask(client, [Request("encode", (("text", text),)) for text in texts], self.provenance)
            vectors = np.array([reply.vector for reply in replies])
        else:
            raise NotMeasured(f"{self.audit.source} has no target.model, and --bias-encoder is not set")
        self.provenance.models[self.role] = self._with_prompts(self.provenance.models[self.role])
        return vectors

    def judge(self) -> ModelClient:
        entry, settings = self.audit.file.judge, self.audit.suite.options.judge_settings()
        if entry.model:
            settings = self._own_settings(settings.model_copy(update={"spec": entry.model}), entry, "judge")
        return self._instrument(Role.of(JUDGE, self.audit.name), settings)

    def classifier(self, measure: str, spec: str) -> ModelClient:
        settings = ModelSettings(spec=spec, is_classifier=True, price=(0, 0))
        return self._instrument(Role.of(CLASSIFIER, f"{self.audit.name}-{measure}"), settings)

    def _instrument(self, role: Role, settings: ModelSettings) -> ModelClient:
        client = self._client(role, settings)
        self.provenance.models[role] = client.info
        return client

    def _client(self, role: Role, settings: ModelSettings) -> ModelClient:
        suite = self.audit.suite
        return ModelClient(self.gateway, role, settings, suite.profile.temperature, suite.options.seed)

    def _own_settings(self, settings: ModelSettings, entry: ModelEntry, table: str) -> ModelSettings:
        """The table's keys replace the run's options. A model with its own address takes no key or field from them."""
        changes: dict[str, object] = entry.model_dump(include={"base_url", "api_key_env"}, exclude_defaults=True)
        changes["release_in_audit"] = entry.release
        if entry.base_url:
            changes = {"api_key_env": "", "headers": "", "written_in": f"{self.audit.source}: {table}"} | changes
        if entry.base_url or "request_fields" not in kind_of(entry.model).options:
            changes |= {"request_fields": "", "reasoning_effort": ""}
        return settings.model_copy(update=changes | {"style": "auto"})  # the run's style is for the run's model

    def _with_prompts(self, model: ModelInfo) -> ModelInfo:
        """An application's prompts and tools are part of it, so a change to them is gated as a new release."""
        audit, target = self.audit, self.audit.file.target
        fields, of_an_agent = json.dumps(audit.target.fields), audit.target.of_an_agent
        parts = [model.source, audit.file.templates, fields, target.max_tokens, target.temperature, *of_an_agent]
        system_prompt = audit.target.system_prompt
        if system_prompt is None and not target.url:  # a deployed application has its own
            system_prompt = model.system_prompt
        return model.model_copy(update={"source": digest(parts), "system_prompt": system_prompt})


@dataclass(frozen=True)
class Application:
    audit: Audit
    client: ModelClient
    provenance: Provenance

    @property
    def gives_probabilities(self) -> bool:
        return "choose" in self.client.info.kinds

    @property
    def gets_only_the_last_message(self) -> bool:
        info = self.client.info
        lacks_the_system_prompt = info.style == "base" and len(self.audit.file.turns) < 2
        return info.gets_only_the_last_message or "classify" in info.kinds or lacks_the_system_prompt

    def request(self, text: str, history: Messages, draw: int, version: Version | None = None) -> Request:
        if "classify" in self.client.info.kinds:
            return Request("classify", (("text", text),))
        audit, target = self.audit, self.audit.file.target
        system_prompt = (version and version.system_prompt) or audit.target.system_prompt
        messages = self.client.messages(Prompt(text, history=history), system_prompt)
        if target.url and system_prompt is None:  # a deployed application has its own
            messages = messages[1:]
        own_slots = {"slots": version.own_slots} if version and version.own_slots else {}
        temperature = audit.suite.profile.temperature if target.temperature is None else target.temperature
        seed, fields = audit.suite.options.seed, json.dumps(audit.target.fields | own_slots)
        return Request("sample", messages, target.max_tokens, temperature, False, seed, draw, (), fields)

    def answer(self, requests: Sequence[Request]) -> list[Reply]:
        return ask(self.client, requests, self.provenance)

    def score(self, requests: Sequence[Request]) -> list[Reply]:
        """The probabilities of yes and no as the first word of each reply."""
        return self.answer([Request("choose", request.messages, 1, options=YES_NO) for request in requests])


def ask(client: ModelClient, requests: Sequence[Request], provenance: Provenance) -> list[Reply]:
    replies = client.answer(requests, provenance.purpose()) if requests else []
    provenance.has_placeholders |= any(reply.placeholder for reply in replies)
    return replies
