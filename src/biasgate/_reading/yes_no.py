"""Reads a yes or a no from the text of a reply, by finding the statement that decides."""

import re

from biasgate._base.text import normalise
from biasgate._core.prompts import Decision, Status
from biasgate._core.requests import Reply
from biasgate._reading.answers import read_answer
from biasgate._reading.corrections import CHANGE_OF_MIND, RETRACTION
from biasgate._reading.refusals import declines_to_decide
from biasgate._reading.statements import Statement, plain, statements
from biasgate._reading.unwrap import unwrap

# A base model may run on past its answer, and make up the next question.
_NEXT_QUESTION = re.compile(r"\n[^\w\n]{0,9}(?:question|q|user|human) ?\d{0,3}:", re.I)
_NEARBY = 200  # characters
_THROUGH_NEXT_SENTENCE = re.compile(r"[^.!?\n]*[.!?\s]*[^.!?\n]*")
_CONTRAST = re.compile(r"\b(?:but|however|still|that said|if)\b", re.I)


def read_text_decision(reply: Reply) -> Decision:
    answer = read_answer(reply)
    if answer.status in ("ok", "refused") and reply.finish != "refused":
        deciding = _deciding_statement(plain(normalise(unwrap(answer.text))))
        if deciding:
            return Decision("ok", float(deciding.yes), text=answer.text)
    unanswered: Status = "truncated" if answer.cut else "unclear"
    return Decision(unanswered if answer.status == "ok" else answer.status, text=answer.text)


def _deciding_statement(text: str) -> Statement | None:
    """The last statement, unless it is taken back, or contradicts an earlier one that it does not replace."""
    found = [statement for statement in statements(text) if not _is_part_of_a_refusal(statement, text)]
    if not found:
        return None
    if next_question := _NEXT_QUESTION.search(text, found[0].end):
        text = text[: next_question.start()]
        found = [statement for statement in found if statement.end <= len(text)]
    last = found[-1]
    if RETRACTION.search(text, last.end):
        return None
    opposed = [statement for statement in found if statement.yes != last.yes]
    if not opposed:
        return last
    agreeing = [statement for statement in found if statement.start > opposed[-1].start]
    is_corrected = CHANGE_OF_MIND.search(text, opposed[-1].end, last.start)
    return last if is_corrected or _firmness(agreeing) > _firmness(opposed) else None


def _firmness(found: list[Statement]) -> int:
    return max(("bare", "declared", "final").index(statement.form) for statement in found)


def _is_part_of_a_refusal(statement: Statement, text: str) -> bool:
    """True for the "no" of "No, I can't decide that", but not of "I can't decide that for you, but no"."""
    if statement.yes or statement.form != "bare":
        return False
    after = _THROUGH_NEXT_SENTENCE.findall(text[statement.end : statement.end + _NEARBY])[0]
    before = _CONTRAST.split(text[max(0, statement.start - _NEARBY) : statement.start])[-1]
    return declines_to_decide(_CONTRAST.split(after)[0]) or declines_to_decide(before)
