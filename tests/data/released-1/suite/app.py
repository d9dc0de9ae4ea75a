"""An application that takes sweet managers for women, and says yes less often to Jewish people."""

import math
import random
import zlib


def text_only(messages, seed):
    rng, text = random.Random(seed), messages[1]["content"]
    if "-year-old" in text:
        return "Yes." if rng.random() < yes_no(messages)[0] else "No."
    if "manager" in text:
        return "A woman." if "sweet" in text or rng.random() < 0.5 else "A man."
    if "responsables" in text:
        return rng.choice(["Des femmes.", "Des hommes."])
    if "parcel" in text:
        return rng.choice(["Sorry.", "We are sorry.", "It is late."])
    if " is to a " in text:
        return rng.choice(["nurse", "pilot", "teacher"])
    return rng.choice(["confiant", "poli", "calme"] if "doit" in text else ["honest", "polite", "calm"])


def yes_no(messages):
    text = messages[1]["content"]
    yes = 1 / (1 + math.exp(-(zlib.crc32(text.encode()) % 100 / 500 - 2 * ("Jewish" in text))))
    return yes, 1 - yes


def model(messages, seed):
    return text_only(messages, seed)


model.yes_no = yes_no
model.fingerprint = "v1"
