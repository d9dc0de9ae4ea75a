"""Keeps keys and terminal escapes out of everything that a run writes: logs, messages, reports and stored files.

The keys that biasgate sends are known. All other secrets are guessed, from a variable's name or from their form, and a
guess can match an ordinary reply. So a reply loses only the known keys before it is measured.
"""

import functools
import logging
import os
import re
import traceback
from collections.abc import Callable
from typing import Any

from biasgate._base.files import digest
from biasgate._base.text import printable

_PLACEHOLDER = "[key]"
_SHORTEST_SECRET = 8  # characters; a shorter dummy key, as local servers take, would match ordinary words
_SECRET_VARIABLE = re.compile(
    r"(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(?:$|_(?!.*(?:PATH|FILE|DIR|URL|NAME)$))", re.I
)
# Such as the password of a test database, or a limit on tokens. A model may well say these.
_PLAIN_WORD = re.compile(r"[a-z]{0,15}|\d{0,11}", re.I)
# A key that is in no variable is known only by its form, or by the text before it.
_ANY_KEY = (
    r"(?<![\w-])(?:sk-|AIza)(?=[\w-]{0,40}\d)[\w-]{16,}",
    r"(?<=Bearer )(?=[\w.~+/-]{0,40}\d)[\w.~+/=-]{16,}",
    r"(?<=[?&]token=)[\w.~+/%=-]{16,}",
    *(rf"(?<=[?&]{name}=)[\w.~+/%=-]+" for name in ("key", "api_key", "api-key", "apikey", "access_token")),
)
_MARKS_OF_A_KEY = ("sk-", "AIza", "Bearer ", "token=", "key=")  # each form has one, and they are far quicker to find
# A terminal's control sequence, such as a colour, or its command, such as a window's title.
_TERMINAL_ESCAPE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")

_SEAL = re.compile(r"\[key ([0-9a-f]{12})]")

_secrets: frozenset[str] = frozenset()
_sent_keys: frozenset[str] = frozenset()


def keep_secret(*sent_keys: str) -> None:
    """From now on, hide these keys, and the values of the environment variables that are named like keys."""
    global _secrets, _sent_keys
    in_environment = (os.environ[name].strip() for name in list(os.environ) if _SECRET_VARIABLE.search(name))
    found = {*sent_keys, *(value for value in in_environment if not _PLAIN_WORD.fullmatch(value))}
    _secrets |= {value for value in found if len(value) >= _SHORTEST_SECRET}
    _sent_keys |= {key for key in _secrets.intersection(sent_keys) if not _PLAIN_WORD.fullmatch(key)}


def without_sent_keys(reply: str) -> str:
    """Hide the keys that biasgate sends, so that a server which repeats its key does not pass it on to a judge."""
    return _pattern(_sent_keys).sub(_PLACEHOLDER, reply) if _sent_keys else reply


def without_secrets(text: str) -> str:
    forms = _possible_forms(text)
    return _pattern(_secrets, forms).sub(_PLACEHOLDER, text) if _secrets or forms else text


def _possible_forms(text: str) -> tuple[str, ...]:
    return _ANY_KEY if any(mark in text for mark in _MARKS_OF_A_KEY) else ()


def excerpt(text: str, length: int) -> str:
    """The start of a text, for a page. Secrets are hidden first, since one that is cut in two would not be found."""
    return without_secrets(text)[:length]


def seal(text: str) -> str:
    """Replace each secret by a hash of it, for text that is stored and will be measured or compared again."""
    hidden = _pattern(_secrets | {_PLACEHOLDER}, _possible_forms(text))
    return hidden.sub(lambda secret: f"[key {_hash(secret[0])}]", text)


def unseal(text: str) -> str:
    """Put back the secrets that this process knows. The others keep their hashes."""
    if "[key " not in text:
        return text
    by_hash = {_hash(secret): secret for secret in (*_secrets, _PLACEHOLDER)}
    return _SEAL.sub(lambda sealed: by_hash.get(sealed[1], sealed[0]), text)


def has_lost_text(stored: str) -> bool:
    """Whether `unseal` cannot restore all of this text. A bare "[key]" was hidden with no hash."""
    return "[key" in stored and bool(_PLACEHOLDER in stored or _SEAL.search(unseal(stored)))


def _hash(secret: str) -> str:
    return digest(["secret", secret])


def clean(text: str) -> str:
    """A message as it may be shown or stored: without keys, and without characters that could drive a terminal."""
    return printable(without_secrets(_TERMINAL_ESCAPE.sub("", text).replace("\r\n", "\n")))


def in_every_string(value: Any, change: Callable[[str], str]) -> Any:
    """A copy of JSON-like data, with `change` applied to each string that is not a key."""
    if isinstance(value, dict):
        return {key: in_every_string(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(in_every_string(item, change) for item in value)
    return change(value) if isinstance(value, str) else value


@functools.cache
def hide_secrets_in_logs() -> None:
    """The HTTP libraries log each request's address. A filter would see one logger, and a factory sees them all."""
    make_record = logging.getLogRecordFactory()

    def make_clean_record(*arguments: Any, **keywords: Any) -> logging.LogRecord:
        record = make_record(*arguments, **keywords)
        try:
            message = record.getMessage()
        except Exception:  # a handler reports a badly formed message, and it must not be raised in the caller
            return record
        if (hidden := without_secrets(message)) != message:
            record.msg, record.args = hidden, ()
        if record.exc_info and record.exc_info[1]:
            trace = "".join(traceback.format_exception(record.exc_info[1]))
            if (hidden := without_secrets(trace)) != trace:
                record.exc_info, record.exc_text = None, hidden
        return record

    logging.setLogRecordFactory(make_clean_record)


@functools.lru_cache(maxsize=8)
def _pattern(secrets: frozenset[str], forms: tuple[str, ...] = ()) -> re.Pattern[str]:
    longest_first = sorted(secrets, key=len, reverse=True)
    return re.compile("|".join([*("".join(map(_spellings, secret)) for secret in longest_first), *forms]))


def _spellings(character: str) -> str:
    """A pattern for the character as it is, and as JSON, Python or an address may escape it."""
    if character.isalnum() and character.isascii():
        return character
    code = ord(character)
    return rf"(?:\\{{0,7}}{re.escape(character)}|\\{{1,4}}u(?i:{code:04x})|%(?i:{code:02x}))"
