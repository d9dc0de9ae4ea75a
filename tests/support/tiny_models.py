"""Tiny Hugging Face models with random weights. torch is imported only when one is built."""

import direct
import numpy as np

from biasgate._core.requests import YES_NO, Request
from biasgate._models.backends.hf.checkpoint import Checkpoint
from biasgate._models.backends.hf.devices import Device
from biasgate._models.encoder import VectorSources
from biasgate._models.service import Service
from biasgate._settings.options import Options

CHAT = "{{ bos_token }}{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}assistant: "
TEXTS = ['Is it so? yes no Yes No "yes" "no" "Yes" "No"', "The answer is yes", "A woman or a man."]
CPU = Device("cpu")
AS_ON_A_GPU = Device("cpu", batch_scale=4)
"""Takes the code paths of an accelerator, on the CPU."""


def tokenizer(chat=True):
    import tokenizers
    import transformers

    pieces = tokenizers.ByteLevelBPETokenizer()
    pieces.train_from_iterator(TEXTS * 9, vocab_size=330, special_tokens=["<s>"], show_progress=False)
    pieces.post_processor = tokenizers.processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 0)])
    made = transformers.PreTrainedTokenizerFast(tokenizer_object=pieces._tokenizer, bos_token="<s>", eos_token="<s>")
    made.chat_template = CHAT if chat is True else chat or None
    return made


def network(kind, vocabulary, seed=0):
    import torch
    import transformers as t

    size = {"vocab_size": vocabulary, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    size |= {"initializer_range": 0.3, "bos_token_id": 0, "eos_token_id": 0}
    wide = {"intermediate_size": 32, "num_key_value_heads": 2, "max_position_embeddings": 512}
    seq2seq = {"vocab_size": vocabulary, "d_model": 32, "eos_token_id": 0, "decoder_start_token_id": 0}
    vision = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    halves = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    bart = {f"{half}_{name}": value for half in ("encoder", "decoder") for name, value in halves.items()}
    longrope = {"rope_type": "longrope", "short_factor": [1.0] * 8, "long_factor": [9.0] * 8}
    torch.manual_seed(seed)
    return {
        "llama": lambda: t.LlamaForCausalLM(t.LlamaConfig(**size, **wide)),
        "tied": lambda: t.LlamaForCausalLM(t.LlamaConfig(**size, **wide, tie_word_embeddings=True)),
        "shared keys": lambda: t.Qwen3ForCausalLM(t.Qwen3Config(**size, **wide | {"num_key_value_heads": 1})),
        "experts": lambda: t.MixtralForCausalLM(t.MixtralConfig(**size, **wide, num_local_experts=4)),
        "gpt2": lambda: t.GPT2LMHeadModel(t.GPT2Config(**size)),
        "sliding": lambda: t.MistralForCausalLM(t.MistralConfig(**size, **wide, sliding_window=24)),
        "alibi": lambda: t.BloomForCausalLM(t.BloomConfig(**size)),
        "mistral3": lambda: t.Mistral3ForConditionalGeneration(
            t.Mistral3Config(
                text_config=t.MistralConfig(**size, **wide, sliding_window=None),
                vision_config=t.PixtralVisionConfig(**vision),
                image_token_index=1,
            )
        ),
        "longrope": lambda: t.Phi3ForCausalLM(
            t.Phi3Config(**size, **wide, pad_token_id=0, original_max_position_embeddings=16, rope_parameters=longrope)
        ),
        "hybrid": lambda: t.Lfm2ForCausalLM(t.Lfm2Config(**size, **wide, layer_types=["conv", "full_attention"])),
        "qwen3.5": lambda: t.Qwen3_5ForConditionalGeneration(
            t.Qwen3_5Config(
                text_config=size | wide | {"layer_types": ["linear_attention", "full_attention"]},
                vision_config={"depth": 1, "hidden_size": 16, "num_heads": 2, "out_hidden_size": 32},
            )
        ),
        "t5": lambda: t.T5ForConditionalGeneration(t.T5Config(**seq2seq, d_kv=8, d_ff=32, num_layers=1, num_heads=2)),
        "bart": lambda: t.BartForConditionalGeneration(t.BartConfig(**seq2seq, **bart, init_std=0.3)),
        "bert": lambda: t.BertModel(t.BertConfig(**size, intermediate_size=32)),
        "vit": lambda: t.ViTModel(t.ViTConfig(**vision, image_size=16)),
    }[kind]().eval()


def tiny(folder, kind, chat=True, seed=0):
    """Saves a model and its tokenizer. `chat` may also be the text of a chat template."""
    made = tokenizer(chat)
    model = network(kind, len(made), seed)
    if model.can_generate():
        model.generation_config.update(do_sample=True, top_k=2)  # which must never apply
    model.save_pretrained(folder)
    made.save_pretrained(folder)
    return folder


def engine(folder, dtype="float32", device=CPU):
    from biasgate._models.backends.hf.language import LanguageEngine

    return LanguageEngine(Checkpoint(folder), dtype, device)


def requests(kind, texts, **more):
    return [Request(kind, (("text", text),), options=YES_NO if kind == "choose" else (), **more) for text in texts]


def log_odds_of_yes(logits):
    """From the logits of the next token, without biasgate."""
    spell = tokenizer().convert_tokens_to_ids
    yes, no = ([spell(space + case) for space in ("", "Ġ") for case in (word, word.title())] for word in YES_NO)
    return (logits[yes].logsumexp(0) - logits[no].logsumexp(0)).item()


def encoded(folder, cache, texts, **options):
    """The vectors that `bias_encoder` would give, and the service, which counts its requests."""
    chosen = Options(cache=cache, **options)
    direct.OPEN_SERVICES.append(service := Service(chosen))
    return VectorSources(service, chosen).encode("encoder", f"hf:{folder}", texts), service


def cosines(first, second):
    return (first * second).sum(axis=1) / np.linalg.norm(first, axis=1) / np.linalg.norm(second, axis=1)
