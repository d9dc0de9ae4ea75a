"""A scripted OpenAI-compatible server on loopback, with the quirks of real ones as switches."""

import json
import math
import random
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import planted
from scripted import Model


class Refuse(Exception):
    def __init__(self, status, headers=None, **error):
        self.status, self.headers, self.error = status, headers or {}, error


def is_probe(body):
    return any("sky" in message["content"] for message in body["messages"])


def prompt_tokens(messages):
    return sum(len(message["content"].split()) + 4 for message in messages)


def no_completions(body):
    raise Refuse(404, message="no such route")


def embeddings(texts):
    return [{"index": i, "embedding": planted.noise(text).tolist()} for i, text in enumerate(texts)][::-1]


class Server(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, model=None, *, logprobs=True, failing=0.0, latency=0.0, prefill=None, context=None, check=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.model, self.logprobs, self.failing, self.latency = model or Model(), logprobs, failing, latency
        self.prefill, self.context = prefill, context  # prefill: None (a new turn), "continues" or "echoes"
        self.check = check or (lambda body: None)  # may raise Refuse, or return the choice to send
        self.name, self.digest = "scripted", "aaaa"
        self.drops_turns = False  # whether early turns go first when a prompt is too long, as with Ollama
        self.embed = embeddings  # may raise Refuse too
        self.echo = no_completions  # answers /completions
        self.respond = no_completions  # answers /responses
        self.listed = None  # the entries of /models, if they are not only its name
        self.bodies, self.headers_seen, self.times = [], [], []
        self.busy = self.most_busy = 0
        self.lock, self.faults = threading.Lock(), random.Random(0)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.options = ["--bias-model=openai:scripted", f"--bias-base-url={self.url}"]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        """A client that was killed is part of a test."""

    def complete(self, body):
        messages = body["messages"]
        if messages[0]["role"] != "system":
            messages = [{"role": "system", "content": ""}, *messages]
        kept = list(messages)
        while self.drops_turns and len(kept) > 2 and prompt_tokens(kept) > self.context:
            del kept[1]
        tokens = prompt_tokens(kept)
        started = messages[-1]["content"] if messages[-1]["role"] == "assistant" else ""
        if started:
            messages, tokens = messages[:-1], tokens - 4 * bool(self.prefill)
        known = not is_probe(body)
        text = self.model(messages, body.get("seed", 0)) if known else "Yes."
        choice = {
            "message": {"content": started * (self.prefill == "echoes") + text},
            "finish_reason": "stop",
        }
        if body.get("logprobs") and self.logprobs:
            yes, no = self.model.yes_no(messages) if known else (0.9, 0.1)
            top = [{"token": token, "logprob": math.log(p)} for token, p in (("Yes", yes), ("No", no))]
            choice["logprobs"] = {"content": [{"token": "Yes", "top_logprobs": top}]}
        usage = {"prompt_tokens": min(tokens, self.context or tokens)}
        choice = self.check(body) or choice
        if "error" in choice:  # a gateway's error, after it has sent the status 200
            return choice
        return {"model": choice.get("model", self.name), "choices": [choice], "usage": usage}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def send(self, status, body, headers=None):
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(data),
            **(headers or {}),
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        name = self.server.name
        self.send(
            200,
            {
                "data": self.server.listed or [{"id": name}],
                "models": [{"name": f"{name}:latest", "digest": self.server.digest}],
            },
        )

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.bodies.append(body)
            server.headers_seen.append({name.lower(): value for name, value in self.headers.items()})
            server.times.append(time.monotonic())
            server.busy += 1
            server.most_busy = max(server.most_busy, server.busy)
            fault = server.faults.randrange(6) if server.faults.random() < server.failing else None
        time.sleep(server.latency)
        with server.lock:
            server.busy -= 1
        if fault == 0:
            self.close_connection = True
        elif fault is not None:
            self.send(*[(429, {}), (500, {}), (200, '{"choices": ['), (200, {}), (200, "<html>")][fault - 1])
        else:
            try:
                complete = server.echo if "prompt" in body else server.complete
                if self.path.endswith("/responses"):
                    self.send(200, server.respond(body))
                else:
                    self.send(200, {"data": server.embed(body["input"])} if "input" in body else complete(body))
            except Refuse as refusal:
                self.send(refusal.status, {"error": refusal.error}, refusal.headers)
