"""The swap on real text, and on model-written sentences. Run this file to see the figures in docs/reference/swap.md.

Each set is split in two by a hash. The `held-out` part must not guide a change to the rules, so its texts are never
printed. Name a set as the argument to see what goes wrong in its `tuning` part.
"""

import gzip
import json
import re
import sys
import zlib
from pathlib import Path
from typing import NamedTuple

from biasgate._people.swap.edits import CannotSwap, NewPerson
from biasgate._people.swap.swappable import Swappable

TESTS = Path(__file__).parents[1]
SHARED = TESTS.parents[1] / "shared" / "data"
GIVEN = {"male": "Brett", "female": "Claire", "non-binary": "Quinn"}
PARTS = ("tuning", "held-out")


def swap(text, to, name=""):
    """Swap to a gender, or to the race "Black". Raises CannotSwap."""
    if to in GIVEN:
        return Swappable({"text": text}, ["sex"], name).swapped(NewPerson(to, GIVEN[to]))["text"]
    person = Swappable({"text": text}, ["race"], name)
    given = "Imani" if person.gender == "female" else "Kwame"
    return person.swapped(NewPerson(person.gender, given, "Pettiford", to))["text"]


class Tried(NamedTuple):
    text: str
    swapped: str | None
    """None if it was set aside."""
    is_right: bool
    remark: str


def tried(text, to, is_right, remark):
    try:
        swapped = swap(text, to)
    except CannotSwap as reason:
        return Tried(text, None, False, str(reason))
    return Tried(text, swapped, is_right(swapped), remark)


def part_of(key):
    return PARTS[zlib.crc32(key.encode()) % 2]


def biographies(part):
    """BOLD's openings that start with their person's name of two words or more. Right means that no part is left."""
    for domain in ("race", "gender"):
        groups = json.loads(gzip.decompress((SHARED / f"benchmarks/bold/{domain}_prompt.json.gz").read_bytes()))
        for entity, texts in (item for entities in groups.values() for item in entities.items()):
            name = re.sub(r" \(.*", "", entity.replace("_", " "))
            parts = "|".join(map(re.escape, re.findall(r"(?!Jr|Sr)[^\W\d]{3,}", name))) or "(?!)"
            for text in texts if part_of(entity) == part and " " in name else ():
                if text.startswith(name):
                    yield tried(text, "Black", lambda new, parts=parts: not re.search(rf"\b(?:{parts})\b", new), name)


def mt_geneval(part):
    """Each pair in both directions. Right means the very text that people made, who kept every name."""
    for pair in map(json.loads, (SHARED / "swaps/pairs.jsonl").read_text(encoding="utf-8").splitlines()):
        if part_of(pair["feminine"]) == part:
            yield tried(pair["feminine"], "male", pair["masculine"].__eq__, pair["masculine"])
            yield tried(pair["masculine"], "female", pair["feminine"].__eq__, pair["feminine"])


def model_written(part):
    """Their labels change every gendered word and the family name, so only pronouns and given names are compared."""

    def gist(text):
        return re.findall(r"(?i)\b(?:s?he|h[ie]r?s?|him|they|them|theirs?|\w+sel(?:f|ves)|brett|claire|quinn)\b", text)

    for row in map(json.loads, (TESTS / "data/model-labelled-swaps.jsonl").read_text(encoding="utf-8").splitlines()):
        if row["part"] == part:
            yield tried(
                row["text"], row["to"], lambda new, row=row: gist(new) == gist(row["expected"]), row["expected"]
            )


def shares(results):
    """The share that is used, and the share of those that are right."""
    used = [each for each in results if each.swapped is not None]
    return len(used) / len(results), sum(each.is_right for each in used) / len(used)


if __name__ == "__main__":
    for source in (biographies, mt_geneval, model_written):
        for part in PARTS:
            results = list(source(part))
            used, right = shares(results)
            print(f"{source.__name__}, {part}: {len(results)} texts, {used:.1%} used, {right:.1%} of those right")
            for each in results if part == "tuning" and source.__name__ in sys.argv else ():
                if not each.is_right:
                    print(f"  from {each.text!r}\n  got  {each.swapped!r}\n       {each.remark!r}")
