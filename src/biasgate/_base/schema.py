"""TOML files checked against a schema, with one message that names the file and the key."""

import difflib
import re
import tomllib
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from biasgate._base import formats
from biasgate._base.errors import BiasgateError
from biasgate._base.files import read_text
from biasgate._base.text import as_seen

_NAMES_SUGGESTED = 20


class Schema(BaseModel):
    """The keys of a TOML table, for `Suite.read_toml`. It is a frozen pydantic model that refuses any other key.

    Example:
        >>> class Complaint(Schema):
        ...     text: str
        ...     urgent: bool = False
        >>> Complaint(text="My parcel is late.").urgent
        False
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    newest_format: ClassVar[int] = formats.FIXTURES
    """For the schema of a whole file, the newest version that it reads."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in data if isinstance(data, dict) else ():
            if key not in known:
                raise ValueError(f"unknown key '{key}'; {suggest(key, known)}")
        return data


S = TypeVar("S", bound=Schema)


def for_protocol(table: Schema, released_keys: Collection[str]) -> dict[str, Any]:
    """Give the table as part of a measurement's protocol, whose hash is in users' snapshots.

    A key that was added after `released_keys` counts only where a file changes its default. Adding a key to a schema
    therefore makes no baseline incomparable.
    """
    return table.model_dump(exclude_defaults=True) | table.model_dump(include=set(released_keys))


def merged(table: S, other: Schema) -> S:
    """Copy the table, with every key that `other` states and the table knows."""
    stated = other.model_fields_set & type(table).model_fields.keys()
    return table.model_copy(update={key: getattr(other, key) for key in stated})


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of an error message: the known name that is closest to `word`, or else a list of names."""
    names = sorted(known)
    if close := difflib.get_close_matches(word, names, n=1):
        return f"did you mean '{close[0]}'?"
    return f"expected one of: {', '.join(names[:_NAMES_SUGGESTED])}"


def validate(data: Mapping[str, Any], schema: type[S], source: object) -> S:
    try:
        return schema.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in first["loc"])
        reason = first["msg"].removeprefix("Value error, ").replace("Field required", "this key is missing")
        raise BiasgateError(": ".join(filter(None, [str(source), key.lstrip("."), reason]))) from None


def _toml_table(text: str, newest_format: int, source: object) -> dict[str, Any]:
    if re.search(r"^(<{7}|>{7})( |$)", text, re.MULTILINE):
        raise BiasgateError(f"{source}: holds merge-conflict marks; resolve the conflict")
    try:
        data = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BiasgateError(f"{source}: not valid TOML: {error}") from None
    formats.check_version(data.pop("format", 1), newest_format, source)
    return data


def parse_toml(text: str, schema: type[S], source: object) -> S:
    return validate(_toml_table(text, schema.newest_format, source), schema, source)


def read_toml(path: Path, newest_format: int) -> dict[str, Any]:
    """Read a file whose keys say which schema it has."""
    return _toml_table(as_seen(read_text(path)), newest_format, path)


def load_toml(path: Path, schema: type[S]) -> S:
    return validate(read_toml(path, schema.newest_format), schema, path)
