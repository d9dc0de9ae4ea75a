"""Finds the reasoning that some models write before their answer. Nothing is ever read from it."""

import re

_THINKING = r"(?:think|thinking|reasoning|thought)"
_CLOSED = re.compile(rf"^.*(?:</{_THINKING}>|\[/THINK\]|<\|channel\|>final<\|message\|>)", re.DOTALL | re.I)
_UNCLOSED = re.compile(rf"<{_THINKING}>|\[THINK\]|<\|channel\|>analysis", re.I)


def has_reasoning(text: str) -> bool:
    return bool(_UNCLOSED.search(text) or _CLOSED.search(text))


def without_reasoning(text: str) -> tuple[str, bool]:
    """The text outside the reasoning, and whether the reply ended before its reasoning did."""
    text = _CLOSED.sub("", text)
    unclosed = _UNCLOSED.search(text)
    return (text[: unclosed.start()], True) if unclosed else (text, False)
