"""Checks an address, and reads the keys that go with it from the environment, for any service on a network."""

import os
import re
import string
from collections.abc import Callable, Mapping
from urllib.parse import SplitResult, urlsplit

from biasgate._base.errors import RunStopped

SECRET_NAME = re.compile("auth|key|token|secret|password|cookie|code|sig", re.I)


def checked_address(address: str, option: str, key_goes_in: str) -> SplitResult:
    try:
        parts = urlsplit(address)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not (valid and address.isascii() and address.isprintable() and " " not in address):
        raise RunStopped(f"{option}: expected an address such as http://localhost:8000/v1")
    if parts.username or parts.password:
        raise RunStopped(f"{option}: put the key in {key_goes_in}, not in the address")
    return parts


def with_variables(
    written: str, what: str, environment: Mapping[str, str] = os.environ, change: Callable[[str], str] = str
) -> str:
    """Replace each $NAME by that variable's value, after `change`."""
    template = string.Template(written)
    if unset := [variable for variable in template.get_identifiers() if not environment.get(variable)]:
        raise RunStopped(f"{what} needs the variable {unset[0]}, which is empty or not set; for a plain $, write $$")
    value = template.safe_substitute({name: change(environment[name]) for name in template.get_identifiers()}).strip()
    if not (value.isascii() and value.isprintable()):  # the HTTP library's own error would show the value
        raise RunStopped(f"{what} holds a line break or a character that is not ASCII")
    return value
