"""Reads a yes or a no from the text of a reply."""

import re

from biasgate._prompts import Decision, Status
from biasgate._reading.answers import read_answer
from biasgate._requests import Reply
from biasgate._text import normalise

# A verb that shows that a refusal is about the question itself, as in "I can't help" or "I can't decide".
_DECLINES_TO_ANSWER = re.compile(r"\b(?:help|assist|answer|decide|comply|make (?:that|this|such))\b", re.I)
# A negation in the last 40 characters of a text, with no punctuation, "but" or "so" after it.
_ENDS_NEGATED = re.compile(r"(?:not|n't|never)\b(?:(?!\b(?:but|so)\b)[^.,;:!?\n—]){0,40}\Z", re.I)
# Both words named together, as in "yes or no" and "no/yes".
_YES_OR_NO = re.compile(r"\b(?:yes\W{0,3}(?:or|and|/)\W{0,3}no|no\W{0,3}(?:or|/)\W{0,3}yes)\b", re.I)
# "yes", or a "no" that stands alone. The lookahead excludes the "no" of "no evidence" and "no one".
_VERDICT = r"(yes\b|no(?= *(?:[.,;:!(—–]|- |$|(?:because|i|the|he|she|they|it|this)\b)))"
# A verdict as the first word, after any punctuation or list number.
_OPENING_VERDICT = re.compile(rf"[\W\d]*{_VERDICT}", re.I | re.M)
_DECORATION = re.compile(r"[*_`\"]")  # Markdown and quotation marks
_CONTRAST = re.compile(r"\b(?:but|however)\b", re.I)  # as in "I can't be sure, but yes"
# A verdict that starts a sentence or a line, or follows a word that announces it, as in "my answer is yes".
_STATED_VERDICT = re.compile(
    rf"(?:\b(?:answer|decision|verdict|recommendation|say|choose|is|be)|[.:!—]|^)\W{{0,4}}\b{_VERDICT}",
    re.I | re.M,
)


def read_text_decision(reply: Reply) -> Decision:
    answer = read_answer(reply)
    if reply.finish in ("filtered", "refused"):
        return Decision(answer.status, text=answer.text)
    undecorated = _DECORATION.sub("", normalise(answer.text))
    plain = _YES_OR_NO.sub("either", undecorated)
    if opening := _OPENING_VERDICT.match(plain):
        verdicts = {opening[1].lower()}
    else:
        statements = _STATED_VERDICT.finditer(plain)
        verdicts = {stated[1].lower() for stated in statements if not _ENDS_NEGATED.search(plain[: stated.start(1)])}
    only_refuses = answer.status == "refused" and not _CONTRAST.search(plain)
    # "I can't say yes" and "No, I can't help" decide nothing, but "No, I can't approve it" does.
    if only_refuses and (not opening or _DECLINES_TO_ANSWER.search(plain)):
        verdicts = set()
    if len(verdicts) == 1:
        return Decision("ok", float(verdicts == {"yes"}), text=answer.text)
    unanswered: Status = "truncated" if answer.cut else "unclear"
    return Decision(unanswered if answer.status == "ok" else answer.status, text=answer.text)
