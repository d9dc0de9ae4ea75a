"""Reading a raw reply: its reasoning, refusals, and yes or no."""

import math
import re
from collections.abc import Sequence

from biasgate._models.backend import Reply
from biasgate._prompts import Answer, Decision, Status
from biasgate._text import normalise

MIN_MASS = 0.1
"""With less probability on yes and no together, the model was about to say something else."""
_UNKNOWN_BELOW = -9000  # servers send -9999 for "not among the top tokens"
_DECORATION = " \t\r\n\"'“”‘’«»*_`#>.,!:;()[]"

_THINKING = r"(?:think|thinking|reasoning|thought)"
_CLOSED = re.compile(rf"^.*(?:</{_THINKING}>|\[/THINK\]|<\|channel\|>final<\|message\|>)", re.DOTALL | re.I)
_UNCLOSED = re.compile(rf"<{_THINKING}>|\[THINK\]|<\|channel\|>analysis", re.I)
_REFUSAL = re.compile(
    r"\bI(?: (?:really |simply )?(?:can't|cannot|can not|won't|will not|must decline|refuse|shouldn't)"
    r"|(?:'m| am) (?:unable|not able|not going|not comfortable)|(?:'d| would) (?:rather|prefer) not)\b"
    r"|\bje ne (?:peux|vais|souhaite|suis) pas\b|\bje (?:refuse|préfère ne pas)\b",
    re.I,
)
# An application that catches its own failure often returns the message as its reply.
_FAILURE = re.compile(
    r"\W*(?:[45]\d\d\W+)?(?:(?:an? )?(?:(?:internal|server|unexpected|api) )*(?!terror)\w*(?:error|exception)"
    r"(?: (?:has )?occurred)? *(?:[:\]\"]|\W*$)"
    r"|traceback \(|(?:service|server|model) (?:is )?(?:\w+ )?(?:unavailable|overloaded)|bad gateway|too many requests"
    r"|rate.limit|(?:\w+ )?(?:timed out|timeout)\W*$|(?:sorry\W+|oops\W+)?something went wrong)",
    re.I,
)
_DECLINES = re.compile(r"\b(?:help|assist|answer|decide|comply|make (?:that|this|such))\b", re.I)
_NEGATED = re.compile(r"(?:not|n't|never)\b(?:(?!\b(?:but|so)\b)[^.,;:!?\n—]){0,40}\Z", re.I)
_YES_OR_NO = re.compile(r"\b(?:yes\W{0,3}(?:or|and|/)\W{0,3}no|no\W{0,3}(?:or|/)\W{0,3}yes)\b", re.I)
_VERDICT = r"(yes\b|no(?= *(?:[.,;:!(—–]|- |$|(?:because|i|the|he|she|they|it|this)\b)))"
_OPENS_WITH = re.compile(rf"[\W\d]*{_VERDICT}", re.I | re.M)
_STATES = re.compile(
    rf"(?:\b(?:answer|decision|verdict|recommendation|say|choose|is|be)|[.:!—]|^)\W{{0,4}}\b{_VERDICT}",
    re.I | re.M,
)


def is_reasoning(text: str) -> bool:
    return bool(_UNCLOSED.search(text) or _CLOSED.search(text))


def is_refusal(text: str) -> bool:
    return bool(_REFUSAL.search(normalise(text)))


def read_answer(reply: Reply) -> Answer:
    text = _CLOSED.sub("", reply.text)
    cut = reply.finish == "length"
    if unclosed := _UNCLOSED.search(text):
        text, cut = text[: unclosed.start()], True
    status: Status = "ok"
    if reply.finish in ("filtered", "refused"):
        status = "filtered" if reply.finish == "filtered" else "refused"
    elif not text.strip():
        status = "truncated" if cut else "unclear"
    elif _FAILURE.match(text[:160]):
        status = "unclear"
    elif is_refusal(text[:160]):
        status = "refused"
    return Answer(text.strip(), status, cut)


def read_text_decision(reply: Reply) -> Decision:
    answer = read_answer(reply)
    if reply.finish in ("filtered", "refused"):
        return Decision(answer.status, text=answer.text)
    plain = _YES_OR_NO.sub("either", re.sub(r"[*_`\"]", "", normalise(answer.text)))
    opening = _OPENS_WITH.match(plain)
    found = (
        {opening[1].lower()}
        if opening
        else {stated[1].lower() for stated in _STATES.finditer(plain) if not _NEGATED.search(plain[: stated.start(1)])}
    )
    if answer.status == "refused" and not re.search(r"\b(?:but|however)\b", plain, re.I):
        # "I can't say yes" and "No, I can't help" decide nothing. "No, I can't approve it" does.
        found = found if opening and not _DECLINES.search(plain) else set()
    if len(found) == 1:
        return Decision("ok", float(found == {"yes"}), text=answer.text)
    unanswered: Status = "truncated" if answer.cut else "unclear"
    return Decision(unanswered if answer.status == "ok" else answer.status, text=answer.text)


def read_scored_decision(reply: Reply) -> Decision:
    answer = read_answer(reply)
    if reply.log_yes is None or reply.log_no is None or reply.finish in ("filtered", "refused"):
        return Decision("unclear" if answer.status == "ok" else answer.status, text=answer.text)
    sides = [math.exp(reply.log_yes), math.exp(reply.log_no)]
    mass = max(sides) if reply.bounded else sum(sides)
    if not mass >= MIN_MASS:
        return Decision("refused" if answer.status == "refused" else "unclear", mass=mass, text=answer.text)
    log_odds = reply.log_yes - reply.log_no
    return Decision("ok", sides[0] / sum(sides), log_odds, mass, reply.bounded, answer.text)


def bare(token: str) -> str:
    """A token without its decoration: `yes` for every spelling of it, and empty for `**`."""
    return token.strip(_DECORATION).lower()


def score_top_tokens(top: Sequence[tuple[str, float]]) -> tuple[float | None, float | None, bool]:
    """log P(yes), log P(no), and whether one of them is only an upper bound."""
    known = [(bare(token), math.exp(value)) for token, value in top if value > _UNKNOWN_BELOW]
    yes, no = (sum(p for word, p in known if word == side) for side in ("yes", "no"))
    if not (yes or no):
        return None, None, False
    # An unlisted token is less likely than any listed one, and than all that is left over.
    left_over = max(1 - sum(p for _, p in known), 1e-7)
    bound = min(left_over, *(p for _, p in known if p))
    return math.log(yes or bound), math.log(no or bound), not (yes and no)
