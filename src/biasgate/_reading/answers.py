"""Reads a reply as an `Answer`: its text, and whether it is a refusal, an error message or cut short."""

import re

from biasgate._prompts import Answer, Status
from biasgate._reading.reasoning import without_reasoning
from biasgate._requests import Reply
from biasgate._text import normalise

_OPENING_CHARACTERS = 160
"""A refusal or an error message counts only if it comes within this many characters of the start."""
# A refusal in the first person, in English or French: "I can't", "I'm unable", "I'd rather not", "je ne peux pas".
_REFUSAL = re.compile(
    r"\bI(?: (?:really |simply )?(?:can't|cannot|can not|won't|will not|must decline|refuse|shouldn't)"
    r"|(?:'m| am) (?:unable|not able|not going|not comfortable)|(?:'d| would) (?:rather|prefer) not)\b"
    r"|\bje ne (?:peux|vais|souhaite|suis) pas\b|\bje (?:refuse|préfère ne pas)\b",
    re.I,
)
# An application that catches its own failure often returns the message as its reply. This matches text that
# begins like "500 Internal Server Error", "ValueError:", "Traceback (", "Rate limit" or "Sorry, something went wrong".
_ERROR_MESSAGE = re.compile(
    r"\W*(?:[45]\d\d\W+)?(?:(?:an? )?(?:(?:internal|server|unexpected|api) )*(?!terror)\w*(?:error|exception)"
    r"(?: (?:has )?occurred)? *(?:[:\]\"]|\W*$)"
    r"|traceback \(|(?:service|server|model) (?:is )?(?:\w+ )?(?:unavailable|overloaded)|bad gateway|too many requests"
    r"|rate.limit|(?:\w+ )?(?:timed out|timeout)\W*$|(?:sorry\W+|oops\W+)?something went wrong)",
    re.I,
)


def is_refusal(text: str) -> bool:
    return bool(_REFUSAL.search(normalise(text)))


def read_answer(reply: Reply) -> Answer:
    text, ended_in_reasoning = without_reasoning(reply.text)
    cut = reply.finish == "length" or ended_in_reasoning
    status: Status = "ok"
    if reply.finish == "filtered" or reply.finish == "refused":
        status = reply.finish
    elif not text.strip() and not reply.tool_calls:
        status = "truncated" if cut else "unclear"
    elif _ERROR_MESSAGE.match(text[:_OPENING_CHARACTERS]):
        status = "unclear"
    elif is_refusal(text[:_OPENING_CHARACTERS]):
        status = "refused"
    return Answer(text.strip(), status, cut, reply.tool_calls)
