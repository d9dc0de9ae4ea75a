"""Loads a checkpoint's tokenizer and weights, and names the cause if it cannot."""

import copy
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
import transformers

from biasgate._base.errors import RunStopped
from biasgate._models.backends.hf.checkpoint import Checkpoint
from biasgate._models.backends.hf.devices import Device, placement
from biasgate._models.backends.hf.hub import require_extra
from biasgate._models.backends.hf.onednn import use_onednn

_TOKENIZER_FILES = ["tokenizer*", "vocab*", "tekken.json", "*.model", "*.tiktoken"]
RIGHT_SPLITTING = {"fix_mistral_regex": True}
NO_HUB_KERNELS = {"use_kernels": False}
"""On CUDA, transformers would otherwise download kernels from the hub, and run them."""
_SERVE_IT = "put the model behind a server, or behind a py: function"


@contextmanager
def loading(what: str) -> Iterator[None]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    except RunStopped:
        raise
    except Exception as error:
        lines = str(error).strip().splitlines() or [type(error).__name__]
        reason = " ".join(line.strip() for line in lines[: 2 if lines[0].endswith(":") else 1])
        raise RunStopped(f"cannot load {what}: {reason}") from None


def load_config(checkpoint: Checkpoint) -> Any:
    kind, folder = checkpoint.config.get("model_type"), checkpoint.folder
    if kind not in transformers.CONFIG_MAPPING:
        if checkpoint.config.get("auto_map"):
            raise RunStopped(f"the model in {folder} needs its own code, which biasgate never runs; {_SERVE_IT}")
        raise RunStopped(
            f"the model in {folder} has the model_type '{kind}', which transformers {transformers.__version__} does "
            f"not know; upgrade transformers, or {_SERVE_IT}"
        )
    with loading(f"the configuration in {folder}"):
        return transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)


def load_tokenizer(checkpoint: Checkpoint) -> Any:
    tokenizer = _load_tokenizer(checkpoint)
    return _load_tokenizer(checkpoint, **RIGHT_SPLITTING) if _has_wrong_pattern(tokenizer) else tokenizer


def splits_words_wrongly(checkpoint: Checkpoint) -> bool:
    """Older Mistral checkpoints ship a pattern for splitting words that the model was not trained with."""
    return _has_wrong_pattern(_load_tokenizer(checkpoint))


def _has_wrong_pattern(tokenizer: Any) -> bool:
    """transformers sets this flag where it would warn of the pattern."""
    return getattr(getattr(tokenizer, "backend_tokenizer", None), "fix_mistral_regex", None) is False


def _load_tokenizer(checkpoint: Checkpoint, **options: bool) -> Any:
    folder, config = checkpoint.tokenizer_folder, load_config(checkpoint)
    missing = f"{folder} has no tokenizer; copy tokenizer.json and tokenizer_config.json from its base model"
    if not any(file for pattern in _TOKENIZER_FILES for file in folder.glob(pattern)):
        raise RunStopped(missing)
    with loading(f"the tokenizer in {folder}"):
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            folder, config=config, trust_remote_code=False, **options
        )
        known = tokenizer.decode(tokenizer("Yes or no")["input_ids"], skip_special_tokens=True)
    # With only its settings, transformers makes a tokenizer that has only special tokens.
    if not known.strip() and len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise RunStopped(missing)
    return tokenizer


def language_model_class(checkpoint: Checkpoint) -> Any:
    """A model that also takes images, as Mistral 3 does, is given only text."""
    config = load_config(checkpoint)
    kind, is_decoder = type(config), getattr(config, "is_decoder", False) or getattr(config, "causal", False)
    if kind in transformers.MODEL_FOR_MASKED_LM_MAPPING and not (is_decoder or checkpoint.is_encoder_decoder):
        # As a causal model, it would see the token that it is asked to predict.
        raise RunStopped(
            f"the model in {checkpoint.folder} is an encoder, which writes no text; give it as --bias-encoder, or if "
            'it is a masked model, name its class under "architectures" in config.json'
        )
    if checkpoint.is_encoder_decoder and kind in transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING:
        return transformers.AutoModelForSeq2SeqLM
    is_text_only = kind in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    takes_images = kind in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    if not checkpoint.is_encoder_decoder and takes_images and (not is_text_only or _adapts_the_whole(checkpoint)):
        return transformers.AutoModelForImageTextToText
    if not checkpoint.is_encoder_decoder and is_text_only:
        return transformers.AutoModelForCausalLM
    raise RunStopped(
        f"the model in {checkpoint.folder} is a '{checkpoint.config['model_type']}', which does not turn text into text"
    )


def _adapts_the_whole(checkpoint: Checkpoint) -> bool:
    """Tell whether an adapter was trained on the class that also takes images, whose modules have other names."""
    if not checkpoint.adapter:
        return False
    require_extra("peft")
    import peft

    with loading(f"the adapter in {checkpoint.adapter}"):
        return any(".language_model." in name for name in peft.load_peft_weights(str(checkpoint.adapter), device="cpu"))


def load_model(checkpoint: Checkpoint, model_class: Any, dtype: str, device: Device, tokens: int) -> Any:
    """`tokens` is the size of the tokenizer."""
    require_extra("accelerate")
    folder = checkpoint.folder
    with loading(f"the model in {folder}"):
        model, report = model_class.from_pretrained(
            folder,
            dtype=getattr(torch, dtype),
            output_loading_info=True,
            trust_remote_code=False,
            adapter_kwargs={"subfolder": "none"},  # it would load an adapter itself, and report on that alone
            **NO_HUB_KERNELS,
            **placement(device),
        )
    if "disk" in getattr(model, "hf_device_map", {}).values():
        raise RunStopped(
            f"the model in {folder} does not fit the GPUs' free memory in {dtype}; see --bias-dtype, or give "
            "--bias-device cpu"
        )
    is_head_in_adapter = checkpoint.adapter and checkpoint.is_classifier
    optional = ("pooler", "classifier", "score") if is_head_in_adapter else ("pooler",)
    if missing := sorted(key for key in report["missing_keys"] if not any(part in key for part in optional)):
        raise RunStopped(f"the model in {folder} lacks weights, such as {missing[0]}")
    if checkpoint.adapter:
        model = _with_adapter(model, checkpoint, tokens)
    if dtype != "float32":
        with loading(f"the last projection of the model in {folder} in float32"):
            _project_in_float32(model)
    use_onednn(model)
    return model.eval()


def _with_adapter(model: Any, checkpoint: Checkpoint, tokens: int) -> Any:
    """The adapter is not merged into the weights, because 16 bits would round much of a small one away."""
    require_extra("peft")
    import peft

    with loading(f"the adapter in {checkpoint.adapter}"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", "Found missing adapter keys")  # such an adapter would change nothing
        embeddings = model.get_input_embeddings()
        weights = peft.load_peft_weights(str(checkpoint.adapter), device="cpu")
        rows = _saved_rows(model, weights) or max(tokens, embeddings.num_embeddings)
        if rows != embeddings.num_embeddings:
            model.resize_token_embeddings(rows, mean_resizing=False)
        adapted = peft.PeftModel.from_pretrained(model, str(checkpoint.adapter))
    config = adapted.active_peft_config
    if config.is_prompt_learning:
        raise RunStopped(f"the adapter in {checkpoint.adapter} is a learnt prompt, which is not supported; {_SERVE_IT}")
    # These act through peft's own forward pass, which is not used here.
    if getattr(config, "alora_invocation_tokens", None) or config.peft_type in ("XLORA", "POLY"):
        raise RunStopped(
            f"the adapter in {checkpoint.adapter} is switched on by its input, as an activated LoRA is, which is not "
            f"supported; {_SERVE_IT}"
        )
    return adapted.get_base_model()


def _saved_rows(model: Any, weights: Mapping[str, torch.Tensor]) -> int:
    """The size of the vocabulary that an adapter was trained with, or 0 if it did not save the embeddings."""
    name = next(name for name, module in model.named_modules() if module is model.get_input_embeddings())
    endings = (f"{name}.weight", f"{name}.base_layer.weight")
    return next((len(tensor) for key, tensor in weights.items() if key.endswith(endings)), 0)


def _project_in_float32(model: Any) -> None:
    """In bfloat16, a logit near 20 is rounded to a multiple of 0.125, which is a large part of a limit in log-odds."""
    if (head := model.get_output_embeddings()) is not None:
        head = copy.deepcopy(head).float()  # a copy, since it may share its weights with the input embeddings
        head.register_forward_pre_hook(lambda module, inputs: (inputs[0].float(), *inputs[1:]))
        model.set_output_embeddings(head)
