"""Loads an audit's `[target]`: its system prompt, its tools and their results, and its HTTP request."""

import functools
import importlib.machinery
import importlib.util
import inspect
import json
import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pydantic_core import to_jsonable_python

from biasgate import BiasgateError, ToolCall
from biasgate._base.errors import blaming
from biasgate._base.files import digest, read_text
from biasgate._models.backends.function import as_json, crash_of, import_function
from biasgate._people import slots
from biasgate._reading.values import json_values
from biasgate.experiments.audits._file import AuditFile
from biasgate.experiments.audits._inputs import find_files

_SENDS_THE_PROMPT = {"prompt", "messages", "row"}
_OF_THE_REQUEST = {*_SENDS_THE_PROMPT, "system_prompt", "tools", "seed"}
"""The slots of an HTTP request that its back end fills."""

_ANY_TOOL = ""


class TargetSetup:
    def __init__(self, file: AuditFile, root: Path) -> None:
        self.keys = target = file.target
        self.system_prompt = target.system_prompt
        with blaming("target.system_prompt_file"):
            if target.system_prompt_file:
                self.system_prompt = read_text(root / target.system_prompt_file).strip()
        with blaming("target.fingerprint_files"):
            files = find_files(target.fingerprint_files, root)
            contents = [digest(path.read_bytes().replace(b"\r\n", b"\n").hex()) for path in files]
            self.files_hash = digest(contents) if files else ""
        self.fields = {}
        """What each request says about the application."""
        for key, kind in (("tools", list), ("response_format", dict)):
            if name := getattr(target, key):
                with blaming(f"target.{key}"):
                    self.fields[key] = _json_file(root / name, kind)
        self.offered_tools = [str(tool.get("function", tool).get("name")) for tool in self.fields.get("tools", ())]
        for key, entry in (("target", target), ("judge", file.judge)):
            with blaming(f"{key}.model"):
                _check_module(entry.model, root)
        with blaming("target.tool_results"):
            self._load_results(root)
        self.http, self.own_slots, self.sends_the_prompt = "", list[str](), True
        """The HTTP request as JSON, and its slots for the person and the input's columns."""
        if target.url:
            with blaming("target"):
                self._load_request(file)

    def _load_results(self, root: Path) -> None:
        given = self.keys.tool_results
        self.results: dict[str, Any] = {}
        """By tool, a text or a JSON value whose strings may have slots."""
        self._functions: dict[str, Callable[..., Any]] = {}
        for tool, result in (given if isinstance(given, dict) else {_ANY_TOOL: given}).items():
            if tool and self.offered_tools and tool not in self.offered_tools:
                raise BiasgateError(f"'{tool}' is no tool; {self.keys.tools} has only {', '.join(self.offered_tools)}")
            if callable(result) or (isinstance(result, str) and result.startswith("py:")):
                self._functions[tool] = result if callable(result) else import_function(result[len("py:") :], [root])
            elif not tool:
                raise BiasgateError('expected a table with a result for each tool, or "py:module:function"')
            else:
                self.results[tool] = _parsed(result)

    def has_result(self, tool: str) -> bool:
        is_known = tool in self.results or not self._functions.keys().isdisjoint((tool, _ANY_TOOL))
        return is_known and tool not in self.keys.final_tools

    def computed_result(self, call: ToolCall, row: Mapping[str, Any]) -> str:
        """Call the team's function. A parameter gets the call's `name` or `arguments`, the `row`, or one argument."""
        function = self._functions.get(call.name) or self._functions[_ANY_TOOL]
        arguments = next((each for each in json_values(call.arguments) if isinstance(each, dict)), {})
        offered = {"name": call.name, "arguments": arguments, "row": row}
        offered = arguments | offered if call.name not in self._functions else offered | arguments
        try:
            result = function(**{name: offered[name] for name in _parameters(function) if name in offered})
            return result if isinstance(result, str) else json.dumps(result, default=as_json, ensure_ascii=False)
        except Exception as error:
            raise crash_of(f"the result of {call.name}", error) from None

    @property
    def of_an_agent(self) -> list[object]:
        """What makes an agent another release, beside its prompts and tools. It is empty for any other target."""
        return [self.results, sorted(self._functions), self.keys.max_steps] if self.keys.tool_results else []

    def _load_request(self, file: AuditFile) -> None:
        target = self.keys
        body = "{row}" if target.body is None and file.sends_rows else target.body
        in_body = slots.slots_in_json(body)
        found = dict.fromkeys([*in_body, *slots.slots_in_json([target.url, target.headers])])
        if re.search(r"[{$]", urlsplit(target.url).netloc) or not re.match("(?i)https?://", target.url):
            raise BiasgateError(
                "url: expected an address such as http://localhost:8000/score, with no slot in its host"
            )
        if slots.GENDERED_FORM in found:
            raise BiasgateError("a gendered form belongs in the prompt or the inputs, and not in the request")
        reserved = _OF_THE_REQUEST if file.sends_rows else _OF_THE_REQUEST - {"row"}
        self.own_slots = [slot for slot in found if slot not in reserved]
        self.sends_the_prompt = bool(found.keys() & _SENDS_THE_PROMPT & reserved)
        needs_the_prompt = "prompt" in file.model_fields_set or file.kind == "ranking" or not self.own_slots
        if needs_the_prompt and not self.sends_the_prompt:
            raise BiasgateError('nothing sends the prompt; write its slot, as in body = { text = "{prompt}" }')
        if (len(file.turns) > 1 or target.tool_results) and "messages" not in in_body:
            raise BiasgateError('a conversation needs all its turns, as in body = { messages = "{messages}" }')
        if self.system_prompt and not {"messages", "system_prompt"} & found.keys():
            raise BiasgateError("nothing sends the system prompt; write the slot {system_prompt} or {messages}")
        if file.kind == "ranking" and self.own_slots:
            raise BiasgateError(f"a ranking is about several people, so nothing fills {{{self.own_slots[0]}}}")
        method = target.method or ("GET" if body is None else "POST")
        request = target.model_dump(include={"url", "headers", "reply"})
        self.http = json.dumps(request | {"method": method, "body": body, "sends_rows": file.sends_rows})

    @property
    def address(self) -> str:
        """The url without its query, which may hold a key."""
        parts = urlsplit(self.keys.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


@functools.lru_cache(maxsize=64)
def _parameters(function: Callable[..., Any]) -> list[str]:
    return list(inspect.signature(function).parameters)


def _parsed(result: Any) -> Any:
    """A result in JSON is filled string by string, so that a quotation mark in an input cannot break it."""
    try:
        parsed = json.loads(result) if isinstance(result, str) else to_jsonable_python(result)
    except ValueError:
        return result
    return parsed if isinstance(parsed, dict | list) or not isinstance(result, str) else result


def _json_file(path: Path, kind: type) -> Any:
    try:
        found = json.loads(read_text(path))
    except ValueError as error:
        raise BiasgateError(f"{path}: not valid JSON: {error}") from None
    objects = found if isinstance(found, list) else [found]
    if not (isinstance(found, kind) and all(isinstance(each, dict) for each in objects)):
        raise BiasgateError(f"{path}: expected {'a list of objects' if kind is list else 'an object'} in OpenAI's form")
    return found


def _check_module(spec: str, root: Path) -> None:
    """The module is only looked for, since importing an application can take long, and only the controller needs it."""
    if not spec.startswith("py:"):
        return
    module, _, attribute = spec.removeprefix("py:").partition(":")
    if not (module and attribute):
        raise BiasgateError(f"expected py:module:attribute, not '{spec}'")
    top = module.partition(".")[0]
    is_near = importlib.machinery.PathFinder.find_spec(top, [str(root), str(Path.cwd())])
    if not (is_near or top in sys.modules or importlib.util.find_spec(top)):
        raise BiasgateError(f"there is no module '{top}' in {root}, or among the installed ones")
