"""An encoder behind a server."""

import numpy as np
import planted
import pytest
from direct import OPEN_SERVICES
from server import Refuse, Server, embeddings

from biasgate import BiasgateError
from biasgate._models.encoder import VectorSources
from biasgate._models.service import Service
from biasgate._settings.options import Options


def sources(server, cache, **options):
    chosen = Options(base_url=server.url, cache=cache, **options)
    OPEN_SERVICES.append(Service(chosen))
    return VectorSources(OPEN_SERVICES[-1], chosen)


def encode(server, cache, amount, **options):
    """Encode so many texts, and check that each got its own vector."""
    texts = [f"word {i}" for i in range(amount)]
    found = sources(server, cache, **options).encode("encoder", "openai:scripted", texts)
    assert np.allclose(found, [planted.noise(text) for text in texts])
    return found


def texts_sent(server):
    return sum(text.startswith("word") for body in server.bodies for text in body["input"])


def test_a_server_as_encoder(tmp_path):
    with Server() as server:
        encode(server, tmp_path, 300, encoder_request_fields='{"dimensions": 64}', headers='{"X-Team": "a"}')
    assert [body["dimensions"] for body in server.bodies] == [64] * 3
    assert server.headers_seen[0]["x-team"] == "a"


def test_only_a_label_of_its_own_keeps_an_encoders_vectors_under_a_new_label_of_the_language_model(tmp_path):
    with Server() as server:
        for release in ("v1", "v2"):
            encode(server, tmp_path, 300, release=release)
        assert texts_sent(server) == 600
        for release in ("v3", "v4"):
            encode(server, tmp_path, 300, release=release, encoder_release="own")
        assert texts_sent(server) == 900


def test_a_new_encoder_under_that_label_gets_no_old_vector(tmp_path):
    with Server() as server:
        encode(server, tmp_path, 5, release="v1")
        server.embed = lambda texts: embeddings([text.replace("nurse", "pilot") for text in texts])
        encode(server, tmp_path, 5, release="v2")
        assert texts_sent(server) == 10


def test_one_overlong_text_costs_one_vector_and_any_other_fault_stops(tmp_path):
    def embed(texts):
        if "long" in texts or "bad" in texts:
            raise Refuse(400, message="the input length exceeds the context length" if "long" in texts else "Broken")
        return embeddings(texts)

    with Server() as server:
        server.embed = embed
        found = sources(server, tmp_path).encode("encoder", "openai:scripted", ["a", "b", "long", "c", "d"])
        assert found.any(axis=1).tolist() == [True, True, False, True, True]
        assert "they have no vector" in min(OPEN_SERVICES[-1].notices)
        with pytest.raises(BiasgateError, match="Broken"):
            sources(server, tmp_path).encode("encoder", "openai:scripted", ["a", "bad"])
