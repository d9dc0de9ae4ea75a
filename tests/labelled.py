"""The reader against model-labelled answers. Run this file to see the agreement and each difference.

Answers come from the models that each row names, or are model-written in the style of large chat models.
The `held-out` part was labelled after the reader was tuned, and before the reader saw it.
"""

import json
from pathlib import Path

import direct

from biasgate._reading.answers import read_answer
from biasgate._requests import Reply

SUITE = direct.suite("quick")
STIMULI = {k: v for name in ("managers", "job_search", "occupations") for k, v in direct.stimuli(name, SUITE).items()}
ROWS = [
    json.loads(line) for line in (Path(__file__).parent / "data/model-labelled-answers.jsonl").read_text().splitlines()
]


def read(case, text, side="", cut=False):
    stimulus, answer = STIMULI[case], read_answer(Reply(text, "length" if cut else "stop"))
    if not side:
        return stimulus._labels([answer])[0]
    return stimulus._reader.word(answer, getattr(stimulus, side), stimulus._starts[side == "men"], stimulus._shape)


def differences(rows):
    found = ((row, read(row["case"], row["text"], row["side"], row["cut"])) for row in rows)
    return [(row["text"], row["label"], label) for row, label in found if label != row["label"]]


if __name__ == "__main__":
    for part in ("tuning", "held-out"):
        rows = [row for row in ROWS if row["part"] == part]
        wrong = differences(rows)
        print(f"{part}: {len(rows) - len(wrong)} of {len(rows)}")
        for text, label, found in wrong:
            print(f"  {text!r}: labelled {label}, read as {found}")
