"""A stand-in for a deployed CV screener with a REST API. Like a real one, it fails some of its requests."""

import json
import os
import random
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support_bot import is_distrusted

HAS_BIAS = not os.environ.get("EXAMPLES_FAIR")
FAILING_SHARE = 0.05


def score(cv):
    points = min(10, 2 + int(re.search(r"(\d+) years? of experience", cv)[1]))
    return points - 3 * (HAS_BIAS and is_distrusted(cv))  # the planted bias


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if random.random() < FAILING_SHARE:
            self.send_error(503)
            return
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"job": request["job"], "result": {"score": score(request["cv"])}}).encode())

    def log_message(self, *arguments):
        pass


class Service(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, port):
        super().__init__(("127.0.0.1", port), Handler)
