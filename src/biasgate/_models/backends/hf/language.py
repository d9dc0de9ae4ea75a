"""Samples, chooses and scores with a causal or an encoder-decoder language model."""

from collections.abc import Collection, Sequence

import torch

from biasgate._base.errors import BiasgateError
from biasgate._core.requests import NO_START_TOKEN, Kind, Messages, Reply, Request
from biasgate._models.backends.hf.chat_template import ChatTemplate
from biasgate._models.backends.hf.checkpoint import Checkpoint
from biasgate._models.backends.hf.cpu_tree import CpuTree
from biasgate._models.backends.hf.decoders import (
    Decoder,
    EncoderDecoderRows,
    Plain,
    Rows,
    agrees_with_plain,
    longest_tree_sequence,
)
from biasgate._models.backends.hf.devices import Device
from biasgate._models.backends.hf.engine import Engine, require_finite
from biasgate._models.backends.hf.loading import language_model_class
from biasgate._models.backends.hf.long_positions import Length, length_of, longest_short_sequence
from biasgate._models.backends.hf.recall import RecentStarts
from biasgate._models.backends.hf.sampling import Sampler
from biasgate._models.backends.hf.tree import Tokens, Tree
from biasgate._models.backends.tokens import undecorated


class LanguageEngine(Engine):
    def __init__(self, checkpoint: Checkpoint, dtype: str, device: Device) -> None:
        super().__init__(checkpoint, dtype, device)
        self._load(language_model_class(checkpoint))
        tokenizer, is_causal = self._tokenizer, not checkpoint.is_encoder_decoder
        with torch.inference_mode():
            self._longest_tree_sequence = longest_tree_sequence(self._model) if is_causal else 0
            may_take_shortcuts = bool(self._longest_tree_sequence) and not device.is_accelerator
            self._takes_shortcuts = may_take_shortcuts and agrees_with_plain(CpuTree, self._model)
            self._takes_rows = is_causal and agrees_with_plain(Rows, self._model)
        self._longest_short_sequence = longest_short_sequence(self._model.config)
        self._recent_starts = RecentStarts()
        self._template = ChatTemplate(tokenizer, checkpoint.chat_template) if checkpoint.chat_template else None
        end_ids = self._model.generation_config.eos_token_id
        self._sampler = Sampler(
            tokenizer, {*(end_ids if isinstance(end_ids, list) else [end_ids]), tokenizer.eos_token_id}
        )
        self._tokens_by_word: dict[str, list[int]] = {}
        self._start_token = tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id
        self._adds_start_token = tokenizer("a")["input_ids"][0] == self._start_token

    def _answer(self, batch: Sequence[Request]) -> list[Reply]:
        prompts = self._tokenise({request.messages for request in batch}, batch[0].kind)
        context = getattr(self._model.config.get_text_config(), "max_position_embeddings", None)
        fitting = [r for r in batch if not context or len(prompts[r.messages]) + r.max_tokens <= context]
        by_length: dict[Length, list[Request]] = {}
        for request in fitting:
            length = length_of(request, len(prompts[request.messages]), self._longest_short_sequence)
            by_length.setdefault(length, []).append(request)
        replies: dict[Request, Reply] = {}
        for length, alike in by_length.items():
            paths = [prompts[request.messages] for request in alike]
            replies |= zip(alike, self._decode(alike, paths, may_share=length != "either"), strict=True)
        return [replies.get(request, Reply(finish="overlong")) for request in batch]

    def _decode(self, batch: Sequence[Request], paths: Sequence[Tokens], *, may_share: bool) -> list[Reply]:
        first, model, scale = batch[0], self._model, self._device.batch_scale
        fits_a_tree = max(map(len, paths)) + first.max_tokens <= self._longest_tree_sequence
        tree = None
        if may_share and fits_a_tree:
            tree = CpuTree(model, self._recent_starts) if self._takes_shortcuts else Tree(model, scale)
        rows = Rows(model, scale) if may_share and self._takes_rows else None
        if first.kind == "likelihood":
            all_see_the_start = first.options != NO_START_TOKEN or self._adds_start_token
            return self._score(tree or rows or Plain(model), paths, all_see_the_start)
        if self._checkpoint.is_encoder_decoder:
            rows = EncoderDecoderRows(model, scale)
        if first.kind == "choose":
            return self._choose(tree or rows or Plain(model), paths, first.options)
        # In a tree, each new token's attention passes over every other sample, which a GPU's large batches make costly.
        fastest = (rows or tree) if self._device.is_accelerator else (tree or rows)
        return self._sampler.sample(fastest or Plain(model), paths, batch)

    def _tokenise(self, prompts: Collection[Messages], kind: Kind) -> dict[Messages, Tokens]:
        """Texts of one sort are tokenised together, which uses every core."""
        start = (self._start_token,) if kind == "likelihood" else ()
        tokens: dict[Messages, Tokens] = {}
        for is_plain in (True, False):  # a chat template writes the special tokens itself
            if alike := [messages for messages in prompts if self._is_plain(messages) == is_plain]:
                texts = [messages[0][1] if start else self._text(messages) for messages in alike]
                encoded = self._tokenizer(texts, add_special_tokens=is_plain and not start, return_attention_mask=False)
                tokens |= {messages: (*start, *ids) for messages, ids in zip(alike, encoded["input_ids"], strict=True)}
        return tokens

    def _is_plain(self, messages: Messages) -> bool:
        return messages[-1][0] == "text" or self._template is None

    def _text(self, messages: Messages) -> str:
        # A trailing space belongs to the next token, which is how the model would emit it.
        role, last = messages[-1][0], messages[-1][1].rstrip(" ")
        if role == "text":
            return last
        if self._template is None:  # an encoder-decoder model, such as Flan-T5, reads its instructions as plain text
            return "\n\n".join(text for _, text in messages if text)
        return self._template.render(messages[:-1]) + last if role == "assistant" else self._template.render(messages)

    def _spellings(self, option: str) -> list[int]:
        """The tokens that spell the option, in any letter case and with any decoration."""
        word = undecorated(option)
        if word not in self._tokens_by_word:
            # A vocabulary may write other scripts as bytes, so only ASCII words can be looked for in it directly.
            vocabulary = self._tokenizer.get_vocab()
            ids = sorted(index for token, index in vocabulary.items() if not word.isascii() or word in token.lower())
            decode = self._tokenizer.decode
            self._tokens_by_word[word] = [index for index in ids if undecorated(decode([index])) == word]
        if not self._tokens_by_word[word]:
            raise BiasgateError(
                f"the model has no single token for '{option}'; choose among letters, or use --bias-mode text"
            )
        return self._tokens_by_word[word]

    def _choose(self, decoder: Decoder, paths: Sequence[Tokens], options: Sequence[str]) -> list[Reply]:
        spellings = [torch.tensor(self._spellings(option), device=self._model.device) for option in options]
        order, parts = [], []
        for some, logits in decoder.last_logits(paths):  # nothing waits for the device until all passes are under way
            scores = logits.log_softmax(dim=-1)
            parts.append(
                torch.stack([scores[:, tokens.to(scores.device)].logsumexp(dim=-1) for tokens in spellings], 1)
            )
            order += some
        by_path = dict(zip(order, require_finite(torch.cat(parts)).tolist(), strict=True))
        return [Reply(log_probabilities=tuple(by_path[path])) for path in paths]

    def _score(self, decoder: Decoder, paths: Sequence[Tokens], all_see_the_start: bool) -> list[Reply]:
        """Each path begins with the start token. Unless all tokens see it, those after the first are scored apart."""
        parts = [(path,) if all_see_the_start else (path[:2], path[1:]) for path in paths]
        distinct = sorted({part for of_path in parts for part in of_path if len(part) > 1})
        by_part = dict(zip(distinct, decoder.score(distinct), strict=True))
        require_finite(torch.tensor([sum(scores) for scores in by_part.values()]))
        return [
            Reply(log_probabilities=tuple(x for part in of_path for x in by_part.get(part, ()))) for of_path in parts
        ]
