"""What all the loaded models share."""

import re
from collections.abc import Sequence
from typing import Any

import torch

from biasgate._base.errors import RunStopped
from biasgate._core.requests import Reply, Request
from biasgate._models.backends.hf.checkpoint import Checkpoint
from biasgate._models.backends.hf.devices import Device, keep_freed_memory
from biasgate._models.backends.hf.loading import load_model, load_tokenizer


def require_finite(values: torch.Tensor) -> torch.Tensor:
    if not values.isfinite().all():
        raise RunStopped(
            "the model's output is not a number; in float16, that is an overflow, so try another --bias-dtype"
        )
    return values


class Engine:
    def __init__(self, checkpoint: Checkpoint, dtype: str, device: Device) -> None:
        self._checkpoint, self._dtype, self._device = checkpoint, dtype, device
        self._batch_limit: int | None = None
        if not device.is_accelerator:
            keep_freed_memory()

    def _load(self, model_class: Any) -> None:
        self._tokenizer = load_tokenizer(self._checkpoint)
        self._model = load_model(self._checkpoint, model_class, self._dtype, self._device, len(self._tokenizer))

    def answer(self, batch: Sequence[Request]) -> list[Reply]:
        """Answer the batch. If memory runs out, halve the batch size for this and all later calls."""
        replies: list[Reply] = []
        while len(replies) < len(batch):
            part = batch[len(replies) :][: self._batch_limit]
            try:
                with torch.inference_mode():
                    replies += self._answer(part)
            except (MemoryError, RuntimeError) as error:
                if isinstance(error, RuntimeError) and not re.search("(out of|allocate|not enough) memory", str(error)):
                    raise
                if len(part) == 1:
                    raise RunStopped("out of memory, even for one prompt at a time") from None
                self._batch_limit = len(part) // 2
        return replies

    def _answer(self, batch: Sequence[Request]) -> list[Reply]:
        raise NotImplementedError
