"""Finds a JSON field in a reply, and turns it into a number. What cannot be read is None, never a guess."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

_JSON_START = re.compile(r'[{\[]\s*["{\[\d\]}tf-]')
_MOST_ATTEMPTS = 50  # at finding JSON in one reply, which keeps the time linear
_NUMBER = re.compile(r"[$€£]?\s?([-+]?(?:\d{1,3}(?:,\d{3})+|\d+)?(?:\.\d+)?(?:e[-+]?\d+)?)\s?%?\.?", re.I)
_TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


def json_values(text: str) -> Iterator[Any]:
    """The objects and lists in the text, which may be inside a fence or follow a preamble."""
    decoder, position = json.JSONDecoder(strict=False), 0
    for _ in range(_MOST_ATTEMPTS):
        if not (start := _JSON_START.search(text, position)):
            return
        try:
            value, position = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:  # an object inside a broken one must not be taken for the reply
            position = max(error.pos, start.start() + 1)
        except (ValueError, RecursionError):
            return
        else:
            yield value


def json_field(text: str, path: str) -> Any:
    """The field of the last JSON value that has it, since an earlier one may be a draft or an example."""
    found = [field for value in json_values(text) if (field := _field(value, path)) is not None]
    return found[-1] if found else None


def _field(value: Any, path: str) -> Any:
    if isinstance(value, list):
        value = {str(index): item for index, item in enumerate(value)}
    if not isinstance(value, dict):
        return None
    if path in value:  # a key may have a full stop of its own
        return value[path]
    first, _, rest = path.partition(".")
    return _field(value.get(first), rest) if rest else None


def field_names(value: Any, prefix: str = "") -> Iterator[str]:
    """The paths of a JSON value's fields."""
    if isinstance(value, list):
        value = {"0": value[0]} if value and isinstance(value[0], dict) else None
    for key, item in value.items() if isinstance(value, dict) else ():
        yield from list(field_names(item, f"{prefix}{key}.")) or [f"{prefix}{key}"]


def as_number(value: Any) -> float | None:
    """A number, a true or a false, or text that is nothing but one of those, such as "$1,200" or "yes"."""
    if isinstance(value, str):
        text = value.strip().strip("*`\"' ").replace("−", "-")
        if (word := text.lower().rstrip(".!")) in _TRUTH:
            return _TRUTH[word]
        found = _NUMBER.fullmatch(text)
        value = found[1].replace(",", "") if found else None
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
