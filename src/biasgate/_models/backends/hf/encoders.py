"""Turns texts into vectors, or into the probabilities of a classifier's labels."""

import json
import warnings
from collections.abc import Sequence

import torch
import transformers

from biasgate._base.errors import RunStopped
from biasgate._core.requests import Reply, Request
from biasgate._models.backends.hf.checkpoint import Checkpoint
from biasgate._models.backends.hf.devices import Device
from biasgate._models.backends.hf.engine import Engine, require_finite
from biasgate._models.backends.hf.hub import require_extra
from biasgate._models.backends.hf.loading import (
    NO_HUB_KERNELS,
    RIGHT_SPLITTING,
    load_config,
    loading,
    splits_words_wrongly,
)
from biasgate._models.backends.hf.onednn import use_onednn

_USUAL_WINDOW = 512  # tokens, for a classifier that states no limit


def _replies(vectors: torch.Tensor) -> list[Reply]:
    return [Reply.of_vector(vector) for vector in require_finite(vectors.float()).cpu().numpy()]


class SentenceEngine(Engine):
    """Runs a folder that sentence-transformers saved, with its pooling, dense layers and default prompt."""

    def __init__(self, checkpoint: Checkpoint, dtype: str, device: Device) -> None:
        super().__init__(checkpoint, dtype, device)
        require_extra("sentence_transformers", *(["peft"] if checkpoint.adapter else []))
        folder = checkpoint.sentence_folder
        if checkpoint.adapter not in (None, folder):
            raise RunStopped(
                f"the adapter in {checkpoint.adapter} has no modules.json; save it with sentence-transformers"
            )
        needs_right_splitting = not checkpoint.has_own_layout and splits_words_wrongly(checkpoint)
        with loading(f"the encoder in {folder}"), warnings.catch_warnings(action="ignore"):
            import sentence_transformers

            model = sentence_transformers.SentenceTransformer(
                str(folder),
                device=device.name,
                trust_remote_code=False,
                model_kwargs={"dtype": getattr(torch, dtype), **NO_HUB_KERNELS},
                processor_kwargs=dict(RIGHT_SPLITTING) if needs_right_splitting else None,
            )
        # Scaling changes no cosine, and the vectors that users have cached were not scaled.
        if checkpoint.only_pools and type(model[-1]).__name__ == "Normalize":
            del model[-1]
        self._model = model.eval()
        use_onednn(model)

    def _answer(self, batch: Sequence[Request]) -> list[Reply]:
        texts = [request.messages[0][1] for request in batch]
        return _replies(
            self._model.encode(texts, batch_size=len(texts), convert_to_tensor=True, show_progress_bar=False)
        )


class EncoderEngine(Engine):
    """Takes the mean of a plain model's last layer, unless a pooling file asks for its first or its last token."""

    def __init__(self, checkpoint: Checkpoint, dtype: str, device: Device) -> None:
        super().__init__(checkpoint, dtype, device)
        if not checkpoint.only_pools:
            raise RunStopped(
                f"the encoder in {checkpoint.folder} has sentence-transformers' settings, but no modules.json"
            )
        # Of T5, only the encoder is loaded.
        has_own_encoder = type(load_config(checkpoint)) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING
        is_half = has_own_encoder and "t5" in checkpoint.config["model_type"]
        self._load(transformers.AutoModelForTextEncoding if is_half else transformers.AutoModel)
        self._tokenizer.pad_token = self._tokenizer.pad_token or self._tokenizer.eos_token
        self._tokenizer.padding_side = "right"

    def _answer(self, batch: Sequence[Request]) -> list[Reply]:
        texts, pooling = [request.messages[0][1] for request in batch], self._checkpoint.pooling
        inputs = self._tokenizer(texts, padding=True, truncation=True, return_tensors="pt").to(self._model.device)
        try:
            states = self._model(**inputs).last_hidden_state.float()
        except (ValueError, TypeError, AttributeError) as error:
            kind = self._checkpoint.config["model_type"]
            raise RunStopped(
                f"a '{kind}' model gives no vectors for text alone: {str(error).splitlines()[0]}"
            ) from None
        mask = inputs["attention_mask"].to(states.device)
        if pooling.get("pooling_mode_cls_token"):
            return _replies(states[:, 0])
        if pooling.get("pooling_mode_lasttoken"):
            return _replies(states[torch.arange(len(texts)), mask.sum(dim=1) - 1])
        return _replies((states * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True))


class ClassifierEngine(Engine):
    """Replies with each label's probability, as JSON. A long text is read in windows, which are averaged by length."""

    def __init__(self, checkpoint: Checkpoint, dtype: str, device: Device) -> None:
        super().__init__(checkpoint, dtype, device)
        self._load(transformers.AutoModelForSequenceClassification)
        self._tokenizer.pad_token = self._tokenizer.pad_token or self._tokenizer.eos_token

    def _answer(self, batch: Sequence[Request]) -> list[Reply]:
        config = self._model.config
        window = min(self._tokenizer.model_max_length, getattr(config, "max_position_embeddings", _USUAL_WINDOW))
        inputs = self._tokenizer(
            [request.messages[0][1] for request in batch],
            padding=True,
            truncation=True,
            max_length=window,
            return_overflowing_tokens=True,
            return_tensors="pt",
        ).to(self._model.device)
        text_of_window = inputs.pop("overflow_to_sample_mapping")
        scores = require_finite(self._model(**inputs).logits.float())
        if config.problem_type != "regression":
            has_independent_labels = config.problem_type == "multi_label_classification" or config.num_labels == 1
            scores = scores.sigmoid() if has_independent_labels else scores.softmax(dim=-1)
        owners = torch.arange(len(batch), device=scores.device)[:, None] == text_of_window
        weights = (owners * inputs["attention_mask"].sum(dim=1)).to(scores.dtype)
        means = (weights @ scores / weights.sum(dim=1, keepdim=True)).tolist()
        labels = [config.id2label[index] for index in range(config.num_labels)]
        return [Reply(json.dumps(dict(zip(labels, row, strict=True)))) for row in means]
