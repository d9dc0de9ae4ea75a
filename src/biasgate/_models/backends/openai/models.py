"""The `openai:` and `ollama:` back ends."""

import base64
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from biasgate._errors import RunStopped
from biasgate._files import digest
from biasgate._models.backends.base import ENCODER_ABILITIES, Abilities, Backend, RunContext, chunks
from biasgate._models.backends.openai.chat import Completion, complete
from biasgate._models.backends.openai.connection import Connection
from biasgate._models.backends.openai.probe import FEWEST_TOKENS, probe
from biasgate._models.backends.tokens import option_log_probabilities
from biasgate._models.cache import KEY_LENGTH
from biasgate._requests import MIN_MASS, Reply, Request
from biasgate._settings.models import ModelSettings

_DEFAULT_CONCURRENCY = 8
_TEXTS_PER_EMBEDDING_REQUEST = 128
_DIGEST_LENGTH = 12  # as `ollama list` shows it
_CONTEXT_STEP = 64  # context sizes are multiples of this
_SMALLEST_CONTEXT = 128
_MOST_CHARACTERS_PER_TOKEN = 8  # twice the usual rate


class _Server(Backend):
    def __init__(self, settings: ModelSettings, context: RunContext) -> None:
        self._kind, _, self._name = settings.spec.partition(":")
        self._settings, self._context = settings, context
        self._connection = Connection(settings, context.budget, context.options.plan)
        self.address = self._connection.endpoint.url
        self.concurrency = context.options.concurrency or _DEFAULT_CONCURRENCY

    def close(self) -> None:
        self._connection.client.close()

    def fingerprint(self) -> str:
        if self._kind != "ollama":
            return ""
        listing = self._connection.look_up(f"{self.address.removesuffix('/v1')}/api/tags")
        if not isinstance(listing, dict):
            raise RunStopped(f"{self.address} is not an Ollama server; use openai:{self._name}")
        digests = {entry.get("name"): entry.get("digest") for entry in listing.get("models") or ()}
        found = digests.get(self._name) or digests.get(f"{self._name}:latest")
        if not found:
            raise RunStopped(f"Ollama has no model '{self._name}'; it has: {', '.join(digests) or 'none'}")
        return str(found).removeprefix("sha256:")[:_DIGEST_LENGTH]


class ServerModel(_Server):
    _longest_whole_prompt = 0  # in tokens

    def find_abilities(self, identity: object) -> Abilities:
        """A server is probed once for each release, so that a resumed run keeps its mode."""
        context, mode = self._context, self._settings.mode
        key = ["abilities", identity, mode]
        if context.options.plan and not context.cache.get([digest(key, KEY_LENGTH)]):
            if mode == "auto" and not self._settings.option_prefix:
                context.plan.remarks.append("log-probabilities are assumed; --bias-mode text plans for a model without")
            self.abilities = Abilities.of_language_model("chat", mode != "text", {"min_tokens": FEWEST_TOKENS})
            return self.abilities

        def ask_the_server() -> dict[str, Any]:
            context.say(f"checking what {self.address} accepts")
            found = probe(self._connection, self._name, self._settings)
            return {"style": found.style, "mode": found.mode, "settings": found.settings}

        row = context.cache.remember(key, ask_the_server)
        self.abilities = Abilities.of_language_model(row["style"], row["mode"] == "logprobs", row["settings"])
        return self.abilities

    def answer(self, batch: Sequence[Request]) -> list[Reply]:
        (request,) = batch
        completion = self._complete(request)
        self._check_not_cut(request, completion.prompt_tokens)
        reply, (last_role, last_text) = completion.reply, request.messages[-1]
        if last_role == "assistant" and self.abilities.settings.get("echoes_prefill"):
            reply = reply._replace(text=reply.text.removeprefix(last_text))
        if request.kind != "choose" or reply.finish in ("filtered", "refused") or completion.reasoned:
            return [reply]
        if reply.text.strip() and not completion.top_tokens:
            raise RunStopped(f"{self.address} stopped giving log-probabilities; rerun with --bias-mode text")
        for top in completion.top_tokens:  # there are several only if the reply opens with a quote or Markdown
            found, bounded = option_log_probabilities(top, request.options)
            if sum(map(math.exp, found)) >= MIN_MASS:
                return [reply._replace(log_probabilities=found, bounded=bounded)]
        return [reply]

    def _complete(self, request: Request) -> Completion:
        return complete(self._connection, self._name, request, self.abilities.settings)

    def _check_not_cut(self, request: Request, tokens: int) -> None:
        """Ollama cuts a long prompt without saying so. If the token count looks capped, test whether it can grow."""
        characters = sum(len(text) for _, text in request.messages)
        # A cut prompt fills the context exactly, or leaves one token for the answer.
        fills_a_context = tokens + 1 >= _SMALLEST_CONTEXT and (tokens + 1) % _CONTEXT_STEP <= 1
        looks_capped = fills_a_context or tokens < characters / _MOST_CHARACTERS_PER_TOKEN
        if not looks_capped or tokens <= self._longest_whole_prompt or not self.abilities.settings["counts_tokens"]:
            return
        padded = tuple((role, f"{text} ..." if role == "user" else text) for role, text in request.messages)
        if self._complete(request._replace(messages=padded, max_tokens=1)).prompt_tokens == tokens:
            raise RunStopped(
                f"{self.address} cut a prompt of {characters:,} characters short at {tokens} tokens; "
                "give the model a longer context"
            )
        self._longest_whole_prompt = tokens


class ServerEncoder(_Server):
    abilities = ENCODER_ABILITIES

    def batches(self, requests: Sequence[Request]) -> Iterator[list[Request]]:
        return chunks(requests, _TEXTS_PER_EMBEDDING_REQUEST)

    def answer(self, batch: Sequence[Request]) -> list[Reply]:
        texts = [request.messages[0][1] for request in batch]

        def read(body: Any) -> list[Reply]:
            given = {entry["index"]: entry["embedding"] for entry in body["data"]}
            vectors = (given[index] for index in range(len(texts)))
            return [
                Reply.of_vector(np.frombuffer(base64.b64decode(v), "<f4") if isinstance(v, str) else v) for v in vectors
            ]

        create = self._connection.client.embeddings.with_raw_response.create
        return self._connection.call(lambda: create(model=self._name, input=texts).text, read)
