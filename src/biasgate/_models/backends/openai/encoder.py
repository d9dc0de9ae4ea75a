"""An encoder behind `openai:` or `ollama:`."""

import base64
import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from biasgate._core.requests import Reply, Request
from biasgate._models.backends.base import Abilities, RunContext, chunks
from biasgate._models.backends.openai.faults import Rejected
from biasgate._models.backends.openai.server import Server
from biasgate._settings.models import ModelSettings

_TEXTS_PER_REQUEST = 128


class ServerEncoder(Server):
    def __init__(self, settings: ModelSettings, context: RunContext) -> None:
        super().__init__(settings, context)
        self.abilities = Abilities(("encode",), settings=self._teams_settings())
        self._largest_request = _TEXTS_PER_REQUEST

    def batches(self, requests: Sequence[Request]) -> Iterator[list[Request]]:
        return chunks(requests, _TEXTS_PER_REQUEST)

    def answer(self, batch: Sequence[Request]) -> list[Reply]:
        return self._embed([request.messages[0][1] for request in batch])

    def _embed(self, texts: Sequence[str]) -> list[Reply]:
        """A refused request is halved, which finds both a server's limit on their number and the one bad text."""
        refused: Rejected | None = None
        if len(texts) <= self._largest_request:
            try:
                return self._request(texts)
            except Rejected as error:
                meaning, refused = error.fault.meaning, error
                if len(texts) == 1 and meaning in ("filtered", "too long"):
                    return [Reply(finish="filtered" if meaning == "filtered" else "overlong")]
                if len(texts) == 1 or meaning not in ("filtered", "too long", "invalid"):
                    raise
        half = (len(texts) + 1) // 2
        replies = [*self._embed(texts[:half]), *self._embed(texts[half:])]
        if refused and all(reply.finish == "stop" for reply in replies):
            self._largest_request = min(self._largest_request, half)
        return replies

    def _request(self, texts: Sequence[str]) -> list[Reply]:
        def read(body: Any) -> list[Reply]:
            self._check_who_answered(str(body.get("model") or ""))
            # Some servers leave out an index of 0, and some give none or the same to all. The order then holds.
            given = {entry.get("index") or 0: entry["embedding"] for entry in body["data"]}
            in_order = [entry["embedding"] for entry in body["data"]]
            vectors = in_order if len(given) == 1 else [given[index] for index in range(len(texts))]
            return [_as_reply(vector) for vector, _ in zip(vectors, texts, strict=True)]

        fields = json.loads(self._settings.request_fields or "{}")
        body = {"model": self._name, "input": list(texts), "encoding_format": "base64", **fields}
        return self._connection.post("/embeddings", body, read)


def _as_reply(vector: str | list[float]) -> Reply:
    return Reply.of_vector(np.frombuffer(base64.b64decode(vector), "<f4") if isinstance(vector, str) else vector)
