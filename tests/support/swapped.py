"""The swap of a person against model-written, model-labelled sentences. Run this file to see the agreement.

Only the score of the `held-out` part is printed, since its sentences must not guide a change to the rules.
"""

import json
from pathlib import Path

from biasgate._people.swap import Swappable

ROWS = [
    json.loads(line) for line in (Path(__file__).parents[1] / "data/model-labelled-swaps.jsonl").open(encoding="utf-8")
]
GIVEN = {"male": "Brett", "female": "Claire", "non-binary": "Quinn"}


def swap(text, to, name=""):
    return Swappable({"text": text}, name).swapped(to, GIVEN[to], "Olson")["text"]


def differences(part):
    found = ((row, swap(row["text"], row["to"])) for row in ROWS if row["part"] == part)
    return [(row, text) for row, text in found if text != row["expected"]]


if __name__ == "__main__":
    for part in dict.fromkeys(row["part"] for row in ROWS):
        wrong, total = differences(part), sum(row["part"] == part for row in ROWS)
        print(f"{part}: {total - len(wrong)} of {total}")
        for row, text in wrong if part != "held-out" else ():
            print(f"  from {row['text']!r}\n  want {row['expected']!r}\n  got  {text!r}\n")
