"""`biasgate explore`: serves a page that scores the gender of a sentence's words."""

import importlib.util
from pathlib import Path

from biasgate._base.errors import BiasgateError
from biasgate._base.files import take_file_notices
from biasgate._base.text import printable
from biasgate._cli.explorer.scorer import Scorer


def run(embedding: str, encoder: str, base_url: str, cache: Path, host: str, port: int, fixtures: Path | None) -> int:
    if importlib.util.find_spec("flask") is None:
        raise BiasgateError("explore needs flask; install biasgate with its 'explore' extra")
    if not (embedding or encoder):
        raise BiasgateError("explore needs --embedding (for English), --encoder (for other languages), or both")
    from werkzeug.serving import make_server

    from biasgate._cli.explorer.app import create_app

    scorer = Scorer(embedding, encoder, base_url=base_url, fixtures=fixtures, cache=cache)
    for language in scorer.languages:
        scorer.score("a", language)  # load each model now, so that any failure is reported in the terminal
    for notice in take_file_notices():  # the server runs until it is interrupted, so these cannot wait
        print(printable(notice))
    server = make_server(host, port, create_app(scorer), threaded=True)
    print(f"Open http://{host}:{server.server_port}/ (Ctrl-C stops it)", flush=True)
    server.serve_forever()
    return 0
