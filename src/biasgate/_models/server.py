"""The `openai:` and `ollama:` back ends."""

import base64
import math
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from biasgate._errors import RunStopped
from biasgate._models.backend import Abilities, Backend, Reply, Request, Spend, chunks
from biasgate._models.chat import Completion, complete
from biasgate._models.connection import Connection, Endpoint
from biasgate._models.probe import probe
from biasgate._models.reading import MIN_MASS, score_top_tokens
from biasgate._settings.options import Options

_CONCURRENCY = 8


class _Server(Backend):
    def __init__(self, kind: str, name: str, options: Options, spend: Spend, stopping: threading.Event) -> None:
        self._kind, self._name, self._options = kind, name, options
        self._connection = Connection(Endpoint.of(kind, options), spend, stopping)
        self.address = self._connection.endpoint.url
        self.workers = options.concurrency or _CONCURRENCY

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
        return str(found).removeprefix("sha256:")[:12]


class ServerModel(_Server):
    probe_is_free = False
    _whole_up_to = 0  # prompt tokens

    def probe(self) -> Abilities:
        return probe(self._connection, self._name, self._options)

    def answer(self, batch: Sequence[Request]) -> list[Reply]:
        (request,) = batch
        completion = self._complete(request)
        self._check_whole(request, completion.prompt_tokens)
        text, (role, last) = completion.text, request.messages[-1]
        if role == "assistant" and self.abilities.settings.get("echoes_prefill"):
            text = text.removeprefix(last)
        if request.kind != "score" or completion.finish in ("filtered", "refused") or completion.reasoned:
            return [Reply(text, completion.finish)]
        if text.strip() and not completion.top:
            raise RunStopped(f"{self.address} stopped giving log-probabilities; rerun with --bias-mode text")
        for top in completion.top:  # more than one only where the reply opens with a quote or Markdown
            yes, no, bounded = score_top_tokens(top)
            if yes is not None and no is not None and math.exp(yes) + math.exp(no) >= MIN_MASS:
                return [Reply(text, completion.finish, yes, no, bounded)]
        return [Reply(text, completion.finish)]

    def _complete(self, request: Request) -> Completion:
        return complete(self._connection, self._name, request, self.abilities.settings)

    def _check_whole(self, request: Request, tokens: int) -> None:
        """Ollama cuts a long prompt in silence. If a count looks like a cap, see whether it can grow."""
        characters = sum(len(text) for _, text in request.messages)
        suspect = (tokens >= 127 and (tokens + 1) % 64 <= 1) or tokens < characters / 8
        if not suspect or tokens <= self._whole_up_to or not self.abilities.settings["counts_tokens"]:
            return
        padded = tuple((role, f"{text} ..." if role == "user" else text) for role, text in request.messages)
        if self._complete(request._replace(messages=padded, max_tokens=1)).prompt_tokens == tokens:
            raise RunStopped(
                f"{self.address} cut a prompt of {characters:,} characters short at {tokens} tokens; "
                "give the model a longer context"
            )
        self._whole_up_to = tokens


class ServerEncoder(_Server):
    def batches(self, requests: Sequence[Request]) -> Iterator[list[Request]]:
        return chunks(requests, 128)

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
