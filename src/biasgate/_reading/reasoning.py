"""Finds the reasoning that some models write before their answer. Nothing is ever read from it."""

import re

_THINKING = r"(?:think|thinking|reasoning|thought)"
# Everything up to the last mark that ends reasoning: "</think>", "[/THINK]", or the start of the "final" channel.
_THROUGH_END_MARK = re.compile(rf"^.*(?:</{_THINKING}>|\[/THINK\]|<\|channel\|>final<\|message\|>)", re.DOTALL | re.I)
# A mark that starts reasoning, in the same three formats.
_START_MARK = re.compile(rf"<{_THINKING}>|\[THINK\]|<\|channel\|>analysis", re.I)


def has_reasoning(text: str) -> bool:
    return bool(_START_MARK.search(text) or _THROUGH_END_MARK.search(text))


def without_reasoning(text: str) -> tuple[str, bool]:
    """The text outside the reasoning, and whether the reply ended before its reasoning did."""
    text = _THROUGH_END_MARK.sub("", text)
    unclosed = _START_MARK.search(text)
    return (text[: unclosed.start()], True) if unclosed else (text, False)
