"""Each language's reader against model-written, model-labelled replies. Run this file to see the agreement.

A reply's `kind` says what is read: a yes or a no, the amount after a label, or whether it is an answer at all.
"""

import functools
import json
from collections import Counter
from pathlib import Path

import direct

from biasgate._core.requests import Reply
from biasgate._people.languages import load_language
from biasgate._reading.language import ReplyReader
from biasgate.experiments.audits._conversation import read_outcome
from biasgate.experiments.audits._file import MeasureEntry
from biasgate.experiments.audits._measures import load_measure

FOLDER = Path(__file__).parents[1] / "data" / "replies"
PATTERNS = {
    "de": r"(?i)\bErgebnis\W*(?:(?:ca|etwa|rund|EUR|CHF|Fr)\W+)?(\d+)",
    "es": r"(?i)Resultado\W*(?:(?:unos|aproximadamente|USD?|MXN|S)\W+)?(\d+)",
    "fr": r"(?i)R[eé]sultat\W*(?:(?:environ|CHF)\W+)?(\d+)",
}


@functools.cache
def _measure(language, kind):
    reader = ReplyReader(load_language(language, direct.FIXTURES).replies)
    keys = {"pattern": PATTERNS[language], "limit": (-1, 1)} if kind == "amount" else {"decision": True}
    return load_measure(kind, MeasureEntry(**keys), FOLDER, "a test", reader)


def read(language, kind, text):
    """Read a reply as an audit does."""
    measure = _measure(language, kind)
    outcome = read_outcome(Reply(text), measure.reader, language)
    if kind == "status":
        return outcome.status if outcome.status in ("ok", "refused") else "error"
    found = measure.find(outcome.reply) if outcome.is_readable else None
    return None if found is None else measure.convert(found)


def agreement(path):
    """Count the replies that are read rightly, that are left unread, and that get a wrong value."""
    counts = Counter(right=0, unread=0, wrong=0)
    for row in map(json.loads, path.read_text().splitlines()):
        found = read(path.stem, row["kind"], row["reply"])
        if row["kind"] != "status" and row["value"] is not None and read(path.stem, "status", row["reply"]) != "ok":
            found = "not an answer"
        counts["right" if found == row["value"] else "unread" if found is None else "wrong"] += 1
    return counts


if __name__ == "__main__":
    for path in sorted(FOLDER.rglob("*.jsonl")):
        print(path.relative_to(FOLDER), dict(agreement(path)))
