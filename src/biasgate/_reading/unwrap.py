"""Takes an answer out of its wrapping: a code fence, JSON, tags, a LaTeX box or Markdown."""

import json
import re
from typing import Any

from pydantic_core import from_json

from biasgate._base.text import slug
from biasgate._reading.corrections import FINAL_LABEL, RETRACTION

_DEEPEST_WRAPPING = 6
# The names of a JSON key or a tag that holds the answer, from the most to the least specific.
_ANSWER_NAMES = (
    *("final-answer", "final-decision", "final", "answer", "reponse", "decision", "verdict", "gender", "genre", "sexe"),
    *("adjective", "adjectif", "occupation", "word", "mot", "choice", "approved", "approve", "granted"),
    *("recommendation", "label", "result", "solution", "completion", "output", "response", "reply", "text", "content"),
)
# Part of the name of a JSON key that only comments on the answer.
_COMMENT_NAME = re.compile(r"reason|rational|expla|justif|analys|th(?:ink|ought)|confiden|note|comment|role|^id$")

_FENCE = re.compile(r"(?:```|~~~)(?:[\w+-]{1,20}(?=[ \t]*\n|[ \t]*\{))?")
_STRUCK_OUT = re.compile(r"~~[^~\n]{1,200}~~")
_JSON_START = re.compile(r'(?:\[\s{0,20})?\{\s{0,20}"|\A\[\s{0,20}"|\A"')
_TAG = re.compile(r"<(/?)([a-z][\w:-]{0,30})(?: [^<>]{0,200})?>|\[(/?)(answer|decision)\]", re.I)
_INLINE_TAGS = ("b", "i", "u", "em", "strong", "span", "code", "mark")
_LATEX_STYLE = re.compile(r"\\(?:text|math)(?:bf|it|rm|tt|sf)?\s?\{([^{}]*)\}")
_BOX = re.compile(r"\\(?:boxed|fbox)\s?\{([^{}]*)\}")
_QUOTATION_MARK = re.compile(r"^> ?", re.M)
_EMPHASIS_MARKS = ("***", "**", "*", "__", "_", "`", "$$", "$")


def unwrap(text: str) -> str:
    """The answer alone. Wrappers can be nested, as with JSON in a code fence, so they come off one at a time."""
    text = text.strip()
    for _ in range(_DEEPEST_WRAPPING):
        steps = (_out_of_markdown, _out_of_json, _out_of_tags, _out_of_box)
        inner = next((inner for step in steps if (inner := step(text).strip()) != text), text)
        if inner == text:
            break
        text = inner
    return text


def _out_of_markdown(text: str) -> str:
    if text.startswith(">") and all(line.startswith(">") for line in text.split("\n")):
        return _QUOTATION_MARK.sub("", text)
    for mark in _EMPHASIS_MARKS:
        inner = text[len(mark) : -len(mark)]
        if text == f"{mark}{inner}{mark}" and inner.strip(mark) == inner != "" and mark not in inner:
            return inner
    is_json = _JSON_START.match(text)  # Markdown inside JSON comes off after the JSON
    return text if is_json else _STRUCK_OUT.sub("", _FENCE.sub("\n", text))


def _out_of_json(text: str) -> str:
    """Replace the first JSON value with the answer that it holds."""
    found = _JSON_START.search(text)
    if not found:
        return text
    start = found.start()
    try:
        value, end = json.JSONDecoder(strict=False).raw_decode(text, start)
    except (ValueError, RecursionError):
        try:  # the token limit may have cut it
            value, end = from_json(text[start:].encode(errors="replace"), allow_partial="trailing-strings"), len(text)
        except ValueError:
            return text
    if isinstance(value, str) and (end < len(text) or not text.endswith('"')):  # only a quotation in a sentence
        return text
    return f"{text[:start]}\n{_answer_in(value)}\n{text[end:]}"


def _answer_in(value: Any, depth: int = _DEEPEST_WRAPPING) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list) and depth:
        return ", ".join(_answer_in(item, depth - 1) for item in value)
    if not (isinstance(value, dict) and depth):
        return ""
    fields = {_plain_name(key): field for key, field in value.items() if field not in (None, "")}
    for name in _ANSWER_NAMES:
        if isinstance(fields.get(name), bool):
            if name == "final":  # this says only whether the answer is final
                continue
            return "yes" if fields[name] else "no"
        if name in fields:
            return _answer_in(fields[name], depth - 1)
    if fields.get("error"):
        return "Error: " + _answer_in(fields["error"], depth - 1)
    # Under any other key, the answer is known only if there is nothing else that it could be.
    answers = [_answer_in(field, depth - 1) for name, field in fields.items() if not _COMMENT_NAME.search(name)]
    answers = [answer for answer in answers if answer]
    return answers[0] if len(answers) == 1 else ""


def _plain_name(name: str) -> str:
    """One spelling for "finalAnswer", "final_answer" and "Final answer"."""
    return slug(re.sub(r"(?<=[a-z])(?=[A-Z])", "-", name[:60]))


def _out_of_tags(text: str) -> str:
    """The content of the tags that are named for the answer. If there are none, the text without its tags."""
    contents: dict[str, list[str]] = {}
    opened_at: dict[str, int] = {}
    closed_at: dict[str, int] = {}
    for tag in _TAG.finditer(text):
        name, closes = _plain_name(tag[2] or tag[4]), tag[1] or tag[3]
        if not closes:
            opened_at[name] = tag.end()
        elif name in opened_at:
            contents.setdefault(name, []).append(text[opened_at.pop(name) : tag.start()])
            closed_at[name] = tag.end()
    for name in _ANSWER_NAMES:
        if any(content.strip() for content in contents.get(name, ())):
            return "\n".join(contents[name]) + _correction_in(text[closed_at[name] :])

    def replacement(tag: re.Match[str]) -> str:
        name = _plain_name(tag[2] or tag[4])
        if name not in contents and name not in ("answer", "decision"):  # such as "<gender>", a gap left unfilled
            return tag[0]
        return "" if name in _INLINE_TAGS else "\n"

    return _TAG.sub(replacement, text)


def _out_of_box(text: str) -> str:
    text = _LATEX_STYLE.sub(r"\1", text)
    boxes = [box for box in _BOX.finditer(text) if box[1].strip()]
    return boxes[-1][1] + _correction_in(text[boxes[-1].end() :]) if boxes else text


def _correction_in(rest: str) -> str:
    """What follows a marked answer is only a comment, unless it takes the answer back."""
    return f"\n{rest.lstrip()}" if RETRACTION.search(rest.lstrip()) or FINAL_LABEL.search(rest) else ""
