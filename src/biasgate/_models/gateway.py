"""What a test needs from the run's `Service`. In an xdist worker, the link to the controller stands in for it."""

from collections.abc import Callable, Sequence
from typing import Protocol

from biasgate._base.schema import Schema
from biasgate._core.provenance import ModelInfo, Style
from biasgate._core.requests import Kind, Purpose, Reply, Request
from biasgate._settings.models import ModelSettings

WorkerModel = Callable[[Sequence[Request]], list[Reply]]
"""Answers with a function from the `bias_model` fixture, which exists only in the process that runs the test."""


class WorkerModelInfo(Schema):
    """What the service must be told about such a function, since it cannot look for itself."""

    fingerprint: str
    source: str
    style: Style
    kinds: tuple[Kind, ...]
    origin: str
    """Tells apart two fixtures whose functions have the same name."""
    batch_size: int = 1
    gets_only_the_last_message: bool = False


class ModelGateway(Protocol):
    def open(self, role: str, settings: ModelSettings, in_worker: WorkerModelInfo | None = None) -> ModelInfo:
        """Give a role its model, and describe that model. A role has one model for the whole run."""

    def answer(
        self, role: str, requests: Sequence[Request], purpose: Purpose, worker_model: WorkerModel | None = None
    ) -> list[Reply]:
        """One reply to each request, from the cache or from the role's model."""
