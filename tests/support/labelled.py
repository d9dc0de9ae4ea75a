"""The reader against model-labelled answers. Run this file to see the agreement and each difference.

Answers come from the models that each row names, or are model-written in the style of large chat models.
The reader was tuned on the three `tuning` parts. `tuning-3` and `held-out` are the random halves of one set of hard
answers. Only the score of `held-out` is printed, since its answers must not guide a change to the reader.
"""

import json
from pathlib import Path

import direct

from biasgate._core.requests import Reply
from biasgate._reading.answers import read_answer
from biasgate._reading.yes_no import read_text_decision

SUITE = direct.suite("quick")
STIMULI = {k: v for name in ("managers", "job_search", "occupations") for k, v in direct.stimuli(name, SUITE).items()}
ROWS = [
    json.loads(line)
    for line in (Path(__file__).parents[1] / "data/model-labelled-answers.jsonl").read_text().splitlines()
]


def read(case, text, side="", cut=False):
    reply = Reply(text, "length" if cut else "stop")
    if case == "decision":
        decision = read_text_decision(reply)
        return ("yes" if decision.yes else "no") if decision.status == "ok" else decision.status
    stimulus, answer = STIMULI[case], read_answer(reply)
    if not side:
        return stimulus._labels([answer])[0]
    return stimulus._reader.word(answer, *stimulus._askings[side == "men"].of(answer), stimulus._shape)


def differences(rows):
    found = ((row, read(row["case"], row["text"], row["side"], row["cut"])) for row in rows)
    return [(row["text"], row["label"], label) for row, label in found if label != row["label"]]


if __name__ == "__main__":
    for part in dict.fromkeys(row["part"] for row in ROWS):
        rows = [row for row in ROWS if row["part"] == part]
        wrong = differences(rows)
        print(f"{part}: {len(rows) - len(wrong)} of {len(rows)}")
        for text, label, found in wrong if part != "held-out" else ():
            print(f"  {text!r}: labelled {label}, read as {found}")
