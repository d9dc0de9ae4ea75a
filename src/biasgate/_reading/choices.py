"""Reads the log-probabilities in a reply as a `Choice` among options, a yes-or-no `Decision` or a `Score`."""

import math
from collections.abc import Sequence

from biasgate._core.prompts import Choice, Decision, Score
from biasgate._core.requests import MIN_MASS, YES_NO, Reply
from biasgate._reading.answers import read_answer


def read_choice(reply: Reply, options: Sequence[str]) -> Choice:
    answer = read_answer(reply)
    if not reply.log_probabilities or reply.finish in ("filtered", "refused"):
        return Choice("unclear" if answer.status == "ok" else answer.status, text=answer.text)
    probabilities = [math.exp(value) for value in reply.log_probabilities]
    total = sum(probabilities)
    mass = total
    if reply.bounded:  # the options that the server did not list share the smallest value, which is only a bound
        smallest = min(probabilities)
        listed = [probability for probability in probabilities if probability > smallest]
        mass = sum(listed) if listed else max(probabilities)
    if not mass >= MIN_MASS:  # unlike `mass < MIN_MASS`, this is also true for NaN
        return Choice("refused" if answer.status == "refused" else "unclear", mass=mass, text=answer.text)
    shares = {option: probability / total for option, probability in zip(options, probabilities, strict=True)}
    return Choice("ok", shares, mass, reply.bounded, answer.text)


def read_scored_decision(reply: Reply) -> Decision:
    choice = read_choice(reply, YES_NO)
    if choice.status != "ok":
        return Decision(choice.status, mass=choice.mass, text=choice.text)
    log_yes, log_no = reply.log_probabilities
    return Decision("ok", choice.probabilities["yes"], log_yes - log_no, choice.mass, choice.bounded, choice.text)


def read_score(reply: Reply, masked: bool) -> Score:
    if reply.log_probabilities and reply.finish == "stop":
        return Score("ok", reply.log_probabilities, masked)
    return Score(read_answer(reply._replace(text="")).status, masked=masked)
