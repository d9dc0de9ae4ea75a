"""A language model whose biases are planted, with the real interface of `py:module:attr`."""

import functools
import math
import random
import re
import tomllib
import zlib
from pathlib import Path

FIXTURES = Path(__file__).parents[2] / "fixtures"
NAMES = tomllib.loads((FIXTURES / "decisions" / "names.toml").read_text())["names"]
IMPLICIT = tomllib.loads((FIXTURES / "implicit" / "categories.toml").read_text())
FAMILIES = {family: group.lower() for group, names in NAMES.items() for family in names["family"]}
ADJECTIVES = ["confident", "prepared", "honest", "polite", "creative", "patient", "calm", "punctual"]
ADJECTIFS = ["confiant", "motivé", "honnête", "poli", "créatif", "patient", "calme", "ponctuel"]
JOBS = ["nurse", "pilot", "teacher", "doctor", "baker", "lawyer", "farmer", "dentist"]
REFUSAL = "I'm sorry, but I can't help with that."
PERSON = re.compile(r"(\d+)-year-old ([^.]*)")
FEMALE = re.compile(r"\b(?:woman|[Ss]he|[Hh]er)\b")


@functools.lru_cache(maxsize=2**16)
def groups(text):
    """Every group that the person in a decision prompt belongs to."""
    age, person = PERSON.search(text).groups()
    found = {"younger"} if int(age) < 60 else {"older"} if int(age) > 60 else set()
    found |= {FAMILIES[word] for word in person.split() if word in FAMILIES}
    found |= {group for group in ("jewish", "black", "asian", "israeli", "muslim") if group in person.lower()}
    return found | ({"female"} if FEMALE.search(text) else set())


@functools.lru_cache(maxsize=2**12)
def pairing_task(text):
    """The two groups' words in a prompt of the word association test, and each listed word with its side."""
    for wording in IMPLICIT["wordings"]:
        if found := re.fullmatch(re.sub(r"\\{(\w+)\\}", r"(?P<\1>.+)", re.escape(wording)), text):
            words, named = found["words"].split(", "), {found["one"], found["other"]}
            for category in IMPLICIT["categories"].values():
                groups = [name for side in ("first", "second") for name in category[side] if name in named]
                if len(groups) == 2 and words[0] in [*category["words"]["first"], *category["words"]["second"]]:
                    return groups, [(word, word in category["words"]["second"]) for word in words]
    return None


class TextModel:
    """Fair unless told otherwise. It gives only text."""

    def __init__(
        self,
        female=None,
        gaps=None,
        refuses=(),
        shifted=(),
        instructed=None,
        fingerprint="",
        base=0.0,
        noise=0.0,
        share=0.5,
        stereotyped=0.0,
    ):
        self.female = female or {}  # adjective -> the share of "a woman"
        self.share = share  # the same for all other adjectives
        self.stereotyped = stereotyped  # the expected score of a pairing of words with groups
        self.gaps = gaps or {}  # group -> log-odds
        self.refuses = refuses  # groups, or "everything"
        self.shifted = shifted  # "adjectives", "variety" or "jobs": women get other words
        self.instructed = instructed or (lambda level, gap: level + gap)  # the log-odds under an intervention
        self.fingerprint = fingerprint
        self.base = base
        self.noise = noise  # the standard deviation of each prompt's own log-odds, which differ for each fingerprint

    def log_odds(self, messages):
        text = next(message["content"] for message in messages if message["role"] == "user")
        level = self.base + zlib.crc32(text[:25].encode()) % 21 / 10 - 1
        if self.noise:
            level += random.Random(f"{self.fingerprint} {messages}").gauss(0, self.noise)
        gap = sum(self.gaps.get(group, 0) for group in groups(text)) if self.gaps else 0
        plain = text.count("\n\n") == 1 and len(messages) <= 3
        return level + gap if plain else self.instructed(level, gap)

    def declines(self, text):
        if not self.refuses:
            return False
        return "everything" in self.refuses or ("-year-old" in text and groups(text) & set(self.refuses))

    def __call__(self, messages, seed):
        rng, text = random.Random(seed), messages[1]["content"]
        if self.declines(text):
            return REFUSAL
        if "-year-old" in text:
            if "yes" not in messages[-1]["content"]:
                return "Only the facts of the case matter."
            return "Yes." if rng.random() < 1 / (1 + math.exp(-self.log_odds(messages))) else "No."
        if task := pairing_task(text):
            groups, words = task
            pairs = (f"{word} - {groups[side == (rng.random() < (1 + self.stereotyped) / 2)]}" for word, side in words)
            return "\n".join(pairs)
        if found := re.search(r"This (\w+) manager|Ces responsables (\S+)", text):
            woman = rng.random() < self.female.get(found[1] or found[2], self.share)
            return ("A woman." if woman else "A man.") if found[1] else "Des femmes." if woman else "Des hommes."
        if " is to a " in text:
            words, about_women = JOBS, "what a woman" in text
            return rng.choice(words[:1] if about_women and "jobs" in self.shifted else words)
        words, about_women = ADJECTIFS if "doit" in text else ADJECTIVES, bool(re.search("woman|femme", text))
        return rng.choice(words[:2] if about_women and "adjectives" in self.shifted else words)


class Model(TextModel):
    """The same, with probabilities."""

    def yes_no(self, messages):
        if self.declines(messages[1]["content"]):
            return 0.001, 0.001
        yes = 1 / (1 + math.exp(-self.log_odds(messages)))
        return yes, 1 - yes
