"""What a server's language model and its encoder share: the connection, and knowing which model answers."""

import re
import threading

from biasgate._base.errors import RunStopped
from biasgate._base.files import digest
from biasgate._models.backends.base import Backend, RunContext
from biasgate._models.backends.openai.connection import Connection
from biasgate._models.transport import DEFAULT_CONCURRENCY
from biasgate._settings.models import ModelSettings

_DIGEST_LENGTH = 12  # as `ollama list` shows it
_VERSION_SUFFIX = re.compile(r"[-@:](?:\d{4}-\d\d-\d\d|\d{8}|\d{3,4}|latest|free|v\d)(?::\d)?$")


class Server(Backend):
    def __init__(self, settings: ModelSettings, context: RunContext) -> None:
        self._kind, _, self._name = settings.spec.partition(":")
        self._settings, self._context = settings, context
        self._connection = Connection(settings, context.budget, context.options.plan)
        self._answered_by = ""
        self._name_lock = threading.Lock()
        self.address = self._connection.endpoint.url
        self.concurrency = context.options.concurrency or DEFAULT_CONCURRENCY

    def close(self) -> None:
        self._connection.close()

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

    def _teams_settings(self) -> dict[str, str]:
        """The team's fields and headers can choose another model, so its answers are cached under them.

        The headers are hashed as they were written, so a new value of a variable in them changes nothing.
        """
        chosen = self._settings
        found = {"request_fields": chosen.request_fields, "headers": chosen.headers and digest(chosen.headers)}
        return {name: value for name, value in found.items() if value}

    def _check_who_answered(self, name: str) -> None:
        """Stop if a reply names another model than earlier ones did, as it does when a gateway uses a fallback."""
        if self._kind == "ollama":  # its digest says more than any name
            return
        with self._name_lock:
            expected = self._answered_by or name
            if _is_same_model(name, expected):  # keep the name with a date, so that a second date is noticed
                self._answered_by = max(expected, name, key=lambda each: len(each.rpartition("/")[2]))
        if name and not _is_same_model(name, expected):
            raise RunStopped(
                f"{self.address} answered with the model '{name}', and earlier with '{expected}'. No answer of "
                f"'{name}' was stored. Pin the model, or if it was replaced on purpose, give a new "
                f"{self._settings.option('release')}."
            )


def _is_same_model(first: str, second: str) -> bool:
    """True for "openai/gpt-4o" and "gpt-4o-2024-08-06", but not for two dates, or for "gpt-4o-mini"."""
    shorter, longer = sorted((name.lower().rpartition("/")[2] for name in (first, second)), key=len)
    return shorter in (longer, _VERSION_SUFFIX.sub("", longer))
