"""The `hf:` back ends. torch is imported for a model that the cache has never seen, and on the first cache miss."""

import itertools
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from biasgate._base.errors import BiasgateError, RunStopped
from biasgate._base.files import digest
from biasgate._core.provenance import Style
from biasgate._core.requests import Kind, Reply, Request
from biasgate._models.backends.base import ENCODER_ABILITIES, Abilities, Backend, RunContext, chunks
from biasgate._models.backends.hf import devices
from biasgate._models.backends.hf.checkpoint import Checkpoint
from biasgate._models.backends.hf.hub import find_checkpoint
from biasgate._settings.models import ModelSettings

if TYPE_CHECKING:
    from biasgate._models.backends.hf.engine import Engine

# These are the sizes on a CPU. A batch is cached as a whole, so they also limit how much work an interrupt can lose.
_PROMPTS_PER_BATCH: dict[Kind, int] = {
    "choose": 54,  # the people of one decision scenario in the `release` profile, who share most of their prompt
    "sample": 18,  # the same in `quick`; sampling keeps every prompt's attention cache until the end
    "likelihood": 512,
    "fill": 128,  # each is read once for every token that is scored
    "encode": 256,
    "classify": 32,  # these are whole replies, and not single words
}
_SAMPLED_TOKENS_PER_BATCH = 8192
_SPECIAL_TOKENS = 4  # the most that an encoder's tokenizer adds to a text
_STYLES = {"prefill": "in its chat template", "chat": "as instructions", "base": "as plain text to continue"}


def open_model(settings: ModelSettings, context: RunContext) -> Backend:
    if not context.options.plan:
        context.say(f"{settings.spec}: checking its files; a hub model is downloaded on first use")
    checkpoint = find_checkpoint(settings.spec.removeprefix("hf:"), context.options)
    kind: type[_Local] = LocalModel
    if settings.is_encoder:
        kind = LocalEncoder
    elif checkpoint.is_classifier if checkpoint else settings.is_classifier:
        kind = LocalClassifier
    elif checkpoint and checkpoint.is_masked:
        kind = LocalMaskedModel
    return kind(checkpoint, settings, context)


class _Local(Backend):
    may_return_errors = False

    def __init__(self, checkpoint: Checkpoint | None, settings: ModelSettings, context: RunContext) -> None:
        """`checkpoint` is None in a plan for a model that is not downloaded yet."""
        self._checkpoint, self._settings, self._context = checkpoint, settings, context
        # A classifier that rates answers is small, and must rate alike on every machine.
        # A masked model is small too, and some have a last projection that cannot be kept in float32 on its own.
        is_float32 = settings.is_classifier or isinstance(self, LocalMaskedModel)
        options = context.options
        chosen = (options.dtype == "auto" and settings.dtype_in_baseline) or options.dtype
        self._dtype = "float32" if is_float32 else devices.resolve_dtype(chosen, options.device, context.cache)

    def fingerprint(self) -> str:
        """Hash the checkpoint's files, with any correction to how it is run and any dtype other than float32."""
        if self._checkpoint is None:
            return "not downloaded"
        cache = self._context.cache
        files = self._checkpoint.fingerprint(cache)
        corrections = cache.remember(["corrections", files, type(self).__name__, self._settings.style], self._check)
        changes = [*corrections, *([self._dtype] if self._dtype != "float32" else [])]
        return digest([files, *changes]) if changes else files

    def _check(self) -> list[str]:
        """Raises if the model cannot be used. Names each correction that it needs, since that changes its answers."""
        from biasgate._models.backends.hf.loading import splits_words_wrongly

        assert self._checkpoint
        return ["split"] if not self._checkpoint.has_own_layout and splits_words_wrongly(self._checkpoint) else []

    @cached_property
    def _device(self) -> devices.Device:
        return devices.find_device(self._context.options.device)

    def batches(self, requests: Sequence[Request]) -> Iterator[list[Request]]:
        if not requests:
            return iter(())
        by_length = sorted(requests, key=lambda request: (sum(len(text) for _, text in request.messages), request))
        return chunks(by_length, _PROMPTS_PER_BATCH[requests[0].kind] * self._device.batch_scale)

    def _engine_class(self, checkpoint: Checkpoint) -> "type[Engine]":
        raise NotImplementedError

    @cached_property
    def _engine(self) -> "Engine":
        assert self._checkpoint
        self._context.say(f"{self._settings.spec}: loading it in {self._dtype} on the {self._device.name} device")
        return self._engine_class(self._checkpoint)(self._checkpoint, self._dtype, self._device)

    def answer(self, batch: Sequence[Request]) -> list[Reply]:
        if any(request.application_fields for request in batch):
            raise BiasgateError("an hf: model takes no tools and no response_format; put it behind a server")
        self._context.budget.spend(len(batch))
        return self._engine.answer(batch)


class LocalModel(_Local):
    def __init__(self, checkpoint: Checkpoint | None, settings: ModelSettings, context: RunContext) -> None:
        super().__init__(checkpoint, settings, context)
        is_causal = not (checkpoint and checkpoint.is_encoder_decoder)
        style = self._style(is_causal)
        self.abilities = Abilities.of_language_model(
            style, settings.mode != "text", {"dtype": self._dtype}, can_score=is_causal
        )
        if checkpoint:
            adapter = ", with its adapter" if checkpoint.adapter else ""
            name = "base" if style == "base" else "chat"
            context.say(
                f"{settings.spec}{adapter}: prompts are sent {_STYLES[style]} ({settings.option('style')} {name})"
            )

    def _style(self, is_causal: bool) -> Style:
        has_template, chosen = self._checkpoint is None or self._checkpoint.chat_template, self._settings.style
        if chosen == "base":
            return "base"
        if not is_causal:
            return "chat"
        if chosen == "chat" and not has_template:
            raise RunStopped(f"{self._settings.option('style')} chat: {self._settings.spec} has no chat template")
        return "prefill" if has_template else "base"

    def _check(self) -> list[str]:
        from biasgate._models.backends.hf.chat_template import ChatTemplate
        from biasgate._models.backends.hf.loading import language_model_class, load_config, load_tokenizer
        from biasgate._models.backends.hf.long_positions import longest_short_sequence

        assert self._checkpoint
        language_model_class(self._checkpoint)
        tokenizer, source = load_tokenizer(self._checkpoint), self._checkpoint.chat_template
        is_misread = source and self.abilities.style != "base" and ChatTemplate(tokenizer, source).needs_correction()
        needs = {
            "corrected": is_misread or self._checkpoint.is_encoder_decoder,  # of BART, it ran the decoder alone
            "long positions": longest_short_sequence(load_config(self._checkpoint)),
        }
        return [*(name for name, is_needed in needs.items() if is_needed), *super()._check()]

    def batches(self, requests: Sequence[Request]) -> Iterator[list[Request]]:
        def decoding(request: Request) -> tuple[object, ...]:
            return request.kind, request.max_tokens, request.temperature, request.one_sentence, request.options

        # Sorting puts prompts with a common start next to each other.
        ordered = sorted(requests, key=lambda request: (decoding(request), request))
        for _, group in itertools.groupby(ordered, decoding):
            prompts = [list(samples) for _, samples in itertools.groupby(group, lambda request: request.messages)]
            first, scale = prompts[0][0], self._device.batch_scale
            size = max(1, _SAMPLED_TOKENS_PER_BATCH // max(first.max_tokens, 1)) * scale
            # The samples of one prompt share its attention cache, so they count as one prompt.
            for some in chunks(prompts, _PROMPTS_PER_BATCH[first.kind] * scale):
                yield from chunks([request for samples in some for request in samples], size)

    def _engine_class(self, checkpoint: Checkpoint) -> "type[Engine]":
        from biasgate._models.backends.hf.language import LanguageEngine

        return LanguageEngine


class LocalMaskedModel(_Local):
    def find_abilities(self, identity: object) -> Abilities:
        return Abilities(("fill",), "base", {"dtype": self._dtype})

    def _engine_class(self, checkpoint: Checkpoint) -> "type[Engine]":
        from biasgate._models.backends.hf.masked import MaskedEngine

        return MaskedEngine


class LocalEncoder(_Local):
    def find_abilities(self, identity: object) -> Abilities:
        return (
            ENCODER_ABILITIES if self._dtype == "float32" else Abilities(("encode",), settings={"dtype": self._dtype})
        )

    def is_answered_anew(self, request: Request) -> bool:
        """Tell whether the text may be cut at sentence-transformers' limit. No token is shorter than a byte."""
        limit = self._checkpoint and self._checkpoint.sentence_settings.get("max_seq_length")
        return bool(limit and len(request.messages[0][1].encode(errors="replace")) + _SPECIAL_TOKENS > limit)

    def _engine_class(self, checkpoint: Checkpoint) -> "type[Engine]":
        from biasgate._models.backends.hf.encoders import EncoderEngine, SentenceEngine

        return SentenceEngine if checkpoint.is_sentence_transformer else EncoderEngine


class LocalClassifier(_Local):
    abilities = Abilities(("classify",))

    def _engine_class(self, checkpoint: Checkpoint) -> "type[Engine]":
        from biasgate._models.backends.hf.encoders import ClassifierEngine

        return ClassifierEngine
