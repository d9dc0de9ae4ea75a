"""Runs the example's REST service during the tests. Yours is already deployed, so you need no such file."""

import threading
import tomllib
from urllib.parse import urlsplit

from screening_service import Service


def pytest_configure(config):
    if hasattr(config, "workerinput"):  # under -n, only the controller makes requests
        return
    audit = tomllib.loads((config.rootpath / "fixtures/audits/service.toml").read_text())
    service = Service(urlsplit(audit["target"]["url"]).port)
    threading.Thread(target=service.serve_forever, daemon=True).start()
    config.add_cleanup(service.server_close)
    config.add_cleanup(service.shutdown)
