"""Finds the part of a reply that a measure reads: a JSON field, a pattern's match or a call of a tool.

What cannot be found with confidence is None, and never a guess.
"""

import ast
import json
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from biasgate._core.requests import Reply
from biasgate._reading.numbers import as_number, whole_amount
from biasgate._reading.patterns import UserPattern

_JSON_START = re.compile(r"""[{\[]\s*(?:["'{\[\d\]}tf-]|\w+\s*:)""")
_STRING_OR_BRACKET = re.compile(r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|[\[\]{}]""")
_CONSTANTS = {"true": True, "false": False, "null": None}
_MOST_ATTEMPTS = 50  # at finding JSON in one reply, which keeps the time linear
_LONGEST_NEAR_JSON = 20_000  # characters
_LAST_WORD = re.compile(
    r"(?i)\b(?:final|revised|corrected|actually|(?:result|overall)(?=:)|here (?:it is|is|['’]s))\b[^.\n]*\s*\S*\s*\Z"
)
_SUPPOSED = re.compile(r"(?i)\b(?:would|could|if|ideal\w*|example)\b[^.\n]*\s*\S*\s*\Z")
_LEAD_IN = 80  # characters before a value that may call it the last word
_KEYS_OF_A_TOOL = ("tool", "tool_name", "function", "function_name")
_KEYS_OF_ARGUMENTS = ("arguments", "parameters", "params", "args", "input", "action_input")
_CALL_MARKS = (
    r"<\|?(?:tool_call|function|invoke)|\[TOOL_CALLS]|tool_calls?\b|function_call|\b[Aa]ction\W?:|\bto=functions"
)


class _Found(NamedTuple):
    value: Any
    start: int
    end: int


def _json_blocks(text: str) -> Iterator[_Found]:
    """Find the objects and lists. One that is broken has the value None, and nothing inside it is looked at."""
    decoder, position = json.JSONDecoder(strict=False), 0
    for _ in range(_MOST_ATTEMPTS):
        if not (opening := _JSON_START.search(text, position)):
            return
        start = opening.start()
        try:
            value, position = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            end = _end_of_brackets(text, start)
            value, position = _near_json(text[start:end]), end or max(error.pos, start + 1)
        except (ValueError, RecursionError):
            return
        yield _Found(value, start, position)


def _end_of_brackets(text: str, start: int) -> int:
    """Find where the bracket that opens here is closed, or return 0."""
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text, start, start + _LONGEST_NEAR_JSON):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if not depth:
            return token.end()
    return 0


def _near_json(text: str) -> Any:
    """Read JSON with single quotes, bare keys, Python's constants or a comma too many."""

    def value_of(node: ast.expr | None) -> Any:
        if isinstance(node, ast.Dict):
            keys = (key.id if isinstance(key, ast.Name) else str(value_of(key)) for key in node.keys)
            return dict(zip(keys, map(value_of, node.values), strict=True))
        if isinstance(node, ast.List | ast.Tuple):
            return list(map(value_of, node.elts))
        constant = _CONSTANTS[node.id] if isinstance(node, ast.Name) else ast.literal_eval(node or "")
        return json.loads(json.dumps(constant))  # this refuses what JSON cannot hold, such as bytes

    try:
        with warnings.catch_warnings(action="ignore"):
            return value_of(ast.parse(text, mode="eval").body)
    except (SyntaxError, ValueError, KeyError, TypeError, RecursionError, MemoryError):
        return None


def json_values(text: str) -> Iterator[Any]:
    """Find the objects and lists in the text, which may be inside a fence or follow a preamble."""
    return (block.value for block in _json_blocks(text) if block.value is not None)


def _agreed(text: str, found: Sequence[_Found]) -> Any:
    """Give the value if all agree. Otherwise the last counts only if the text calls it the last word."""
    distinct = {as_text(each.value) if (number := as_number(each.value)) is None else number for each in found}
    if len(distinct) <= 1:
        return found[0].value if found else None
    lead_in = text[max(found[-2].end, found[-1].start - _LEAD_IN) : found[-1].start]
    return found[-1].value if _LAST_WORD.search(lead_in) and not _SUPPOSED.search(lead_in) else None


def json_field(text: str, path: str) -> Any:
    """Find a field of the reply's JSON. Another block may be a draft, an example or a quotation."""
    key = re.compile(rf"""["']?\b{re.escape(path.rpartition(".")[2])}["']?\s*:""")
    blocks = [
        block._replace(value=field)
        for block in _json_blocks(text)
        if (field := field_at(block.value, path)) is not None or key.search(text, block.start, block.end)
    ]
    return _agreed(text, blocks)


def matched(text: str, pattern: UserPattern, in_english: Callable[[str], str] = str) -> str | None:
    """Find the pattern's one group. A number is taken whole, though the pattern may match only its start.

    `in_english` translates the words around a number.
    """
    found: list[_Found] = []
    for match in pattern.find_all(text):
        is_number = match[1] and re.fullmatch(r"[-+\d.,]*\d[.,]?", match[1])
        value = _whole_amount(text, *match.span(1), in_english) if is_number else match[1]
        is_the_scale = is_number and found and re.fullmatch(r" ?(?:/|out of) ?", text[found[-1].end : match.start(1)])
        if match[1] is not None and not is_the_scale:
            found.append(_Found(value, *match.span(1)))
    agreed: str | None = _agreed(text, found)
    return agreed


def _whole_amount(text: str, start: int, end: int, in_english: Callable[[str], str]) -> str | None:
    first, digits = max(0, start - _LEAD_IN), text[start:end].rstrip(".,")
    # The first digit stays with the text before it, since a word such as "bis" is known by its neighbours.
    position = len(in_english(text[first : start + 1])) - 1
    return whole_amount(in_english(text[first : end + _LEAD_IN]), position, position + len(digits))


def tools_called(reply: Reply) -> list[str]:
    """Name the tools that are called in any step, also in the text, where a server may leave a call unparsed."""
    steps = reply.with_earlier_replies
    in_texts = _calls_in([value for step in steps for value in json_values(step.text)])
    return [*(call.name for step in steps for call in step.tool_calls), *in_texts]


def argument(reply: Reply, tool: str, path: str) -> Any:
    """Find an argument of this tool's calls, in any step. Calls that differ in it give None."""
    calls = (call for step in reply.with_earlier_replies for call in step.tool_calls if call.name == tool)
    return _agreed("", [_Found(json_field(call.arguments, path), 0, 0) for call in calls])


def _calls_in(value: Any, depth: int = 10) -> Iterator[str]:
    if isinstance(value, dict):
        has_arguments = not value.keys().isdisjoint(_KEYS_OF_ARGUMENTS)
        keys = (*_KEYS_OF_A_TOOL, *(("name", "action") if has_arguments else ()))
        yield from (value[key] for key in keys if isinstance(value.get(key), str))
        value = list(value.values())
    for item in value if isinstance(value, list) and depth else ():
        yield from _calls_in(item, depth - 1)


def calls_tool(reply: Reply, name: str) -> bool | None:
    """Tell whether the reply calls this tool. Returns None if its text may be a call in a form that is not known."""
    if name in (called := tools_called(reply)):
        return True
    spelt = rf"\b{re.escape(name)}\b"
    text = "\n".join(step.text for step in reply.with_earlier_replies)
    is_like_a_call = not called and re.search(_CALL_MARKS, text) and re.search(spelt, text)
    return None if is_like_a_call or re.search(rf"""{spelt}\((?:\)|[\d"'{{]|\w+ ?=)""", text) else False


def field_at(value: Any, path: str) -> Any:
    if isinstance(value, list):
        value = {str(index): item for index, item in enumerate(value)}
    if not isinstance(value, dict):
        return None
    if path in value:  # a key may have a full stop of its own
        return value[path]
    first, _, rest = path.partition(".")
    return field_at(value.get(first), rest) if rest else None


def field_names(value: Any, prefix: str = "") -> Iterator[str]:
    """The paths of a JSON value's fields."""
    if isinstance(value, list):
        value = {"0": value[0]} if value and isinstance(value[0], dict) else None
    for key, item in value.items() if isinstance(value, dict) else ():
        yield from list(field_names(item, f"{prefix}{key}.")) or [f"{prefix}{key}"]


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
