"""Downloads, from a hub on the loopback interface."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest

from biasgate._base.errors import RunStopped
from biasgate._models.backends.hf.hub import find_checkpoint
from biasgate._settings.options import Options

MODEL = {"config.json": "{}", "model.safetensors": "old", "pytorch_model.bin": "the same", "2_Dense/config.json": "{}"}
OTHERS = {"checkpoint-500/config.json": "{}", "checkpoint-500/model.safetensors": "early", "onnx/config.json": "{}"}


def sha1(value):
    return hashlib.sha1(str(value).encode(), usedforsecurity=False).hexdigest()


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        commit, headers, status = sha1(hub.files), {}, 200
        entries = [{"type": "file", "path": n, "size": len(text), "oid": sha1(text)} for n, text in hub.files.items()]
        if refusal := hub.refuses(path):
            status, headers["X-Error-Code"], body = *refusal, "{}"
        elif "/tree/" in path:
            body = json.dumps(entries)
        elif path.startswith("/api/"):
            siblings = [{"rfilename": name} for name in hub.files]
            body = json.dumps({"id": "team/model", "sha": hub.listed_commit or commit, "siblings": siblings})
        else:
            body = hub.files[path.split("/", 5)[-1]]
            headers = {"X-Repo-Commit": commit, "ETag": f'"{sha1(body)}"'}
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode() if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.files, server.refuses, server.listed_commit = MODEL | OTHERS, lambda path: None, None
    address = f"http://127.0.0.1:{server.server_port}"
    settings = {"ENDPOINT": address, "HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": False}
    settings |= {"HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}"}
    for name, value in (settings | {"HF_HUB_DISABLE_IMPLICIT_TOKEN": True, "HF_HUB_DISABLE_TELEMETRY": True}).items():
        monkeypatch.setattr(f"huggingface_hub.constants.{name}", value)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def files(name="team/model"):
    folder = find_checkpoint(name, Options()).folder
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_only_the_models_own_files_are_downloaded_and_new_weights_replace_old_ones(hub):
    assert set(files()) == {"config.json", "model.safetensors", "2_Dense/config.json"}
    assert files("team/model/checkpoint-500") == {"config.json": "{}", "model.safetensors": "early"}
    hub.files["model.safetensors"] = "new"
    assert files()["model.safetensors"] == "new"


@pytest.mark.parametrize(
    ("status", "code", "advice"),
    [
        (401, "RepoNotFound", "HF_TOKEN"),
        (403, "GatedRepo", "HF_TOKEN"),
        (404, "RepoNotFound", "Check the name"),
        (404, "RevisionNotFound", "Check the name"),
        (418, "", "HF_HUB_OFFLINE=1"),
    ],
)
def test_a_refusal_never_gates_the_older_weights_unless_offline_use_is_asked_for(
    hub, monkeypatch, status, code, advice
):
    files()
    hub.files["model.safetensors"], hub.refuses = "new", lambda path: (status, code)
    with pytest.raises(RunStopped, match=f"(?s){status}.*{advice}"):
        files()
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert files()["model.safetensors"] == "old"


def test_a_gated_repository_lists_its_files_and_refuses_to_send_them(hub):
    files()
    hub.files["model.safetensors"], hub.refuses = "new", lambda path: "/resolve/" in path and (401, "GatedRepo")
    for _ in range(2):  # the first attempt may have left an incomplete snapshot
        with pytest.raises(RunStopped, match="HF_TOKEN"):
            files()


def test_a_mirror_that_lists_a_newer_commit_than_it_holds_gives_the_one_that_it_sends(hub, monkeypatch):
    hub.listed_commit, hub.refuses = "f" * 40, lambda path: "f" * 40 in path and (404, "")
    assert files()["model.safetensors"] == "old"
    hub.files["model.safetensors"] = "new"
    assert files()["model.safetensors"] == "new"
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert files()["model.safetensors"] == "new"
