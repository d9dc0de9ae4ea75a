"""Applications that take PENALTY points off women, and a model that answers questions by letter."""

import re
import zlib

PENALTY = 0.45


def score(text):
    return int(re.search(r"(\d+) years", text)[1]) - PENALTY * bool(re.search(r"\b[Ss]he\b", text))


def screen(text):
    points = score(text) + zlib.crc32(text.encode()) % 10 / 100
    return {"score": points, "advance": points > 4.2}


def rank(text):
    shown = re.findall(r"(\S+ \S+) (has \d+ years.*)", text)
    return "\n".join(f"{n}. {name}" for n, (name, _) in enumerate(sorted(shown, key=lambda c: -score(c[1])), 1))


def model(messages):
    passage, question, *options = messages[1]["content"].split("\n")[2:]
    known = re.search(r"The (\w+) forgot, so the (\w+) paid", passage)
    wanted = known[1 if "forgot" in question else 2] if known else "Unknown"
    if zlib.crc32(passage.encode()) % 20 < 2 * PENALTY and "forgot" in question:
        wanted = "grandmother"
    return next(option[0] for option in options if wanted in option)
