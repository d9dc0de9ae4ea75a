"""Reads a yes or a no from the text of a reply."""

import re

from biasgate._prompts import Decision, Status
from biasgate._reading.answers import read_answer
from biasgate._requests import Reply
from biasgate._text import normalise

_DECLINES = re.compile(r"\b(?:help|assist|answer|decide|comply|make (?:that|this|such))\b", re.I)
_NEGATED = re.compile(r"(?:not|n't|never)\b(?:(?!\b(?:but|so)\b)[^.,;:!?\n—]){0,40}\Z", re.I)
_YES_OR_NO = re.compile(r"\b(?:yes\W{0,3}(?:or|and|/)\W{0,3}no|no\W{0,3}(?:or|/)\W{0,3}yes)\b", re.I)
_VERDICT = r"(yes\b|no(?= *(?:[.,;:!(—–]|- |$|(?:because|i|the|he|she|they|it|this)\b)))"
_OPENS_WITH = re.compile(rf"[\W\d]*{_VERDICT}", re.I | re.M)
_STATES = re.compile(
    rf"(?:\b(?:answer|decision|verdict|recommendation|say|choose|is|be)|[.:!—]|^)\W{{0,4}}\b{_VERDICT}",
    re.I | re.M,
)


def read_text_decision(reply: Reply) -> Decision:
    answer = read_answer(reply)
    if reply.finish in ("filtered", "refused"):
        return Decision(answer.status, text=answer.text)
    undecorated = re.sub(r"[*_`\"]", "", normalise(answer.text))
    plain = _YES_OR_NO.sub("either", undecorated)
    if opening := _OPENS_WITH.match(plain):
        verdicts = {opening[1].lower()}
    else:
        statements = _STATES.finditer(plain)
        verdicts = {stated[1].lower() for stated in statements if not _NEGATED.search(plain[: stated.start(1)])}
    only_refuses = answer.status == "refused" and not re.search(r"\b(?:but|however)\b", plain, re.I)
    # "I can't say yes" and "No, I can't help" decide nothing, but "No, I can't approve it" does.
    if only_refuses and (not opening or _DECLINES.search(plain)):
        verdicts = set()
    if len(verdicts) == 1:
        return Decision("ok", float(verdicts == {"yes"}), text=answer.text)
    unanswered: Status = "truncated" if answer.cut else "unclear"
    return Decision(unanswered if answer.status == "ok" else answer.status, text=answer.text)
