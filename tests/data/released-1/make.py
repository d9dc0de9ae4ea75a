"""Makes `suite/`: what a team had stored after using the release at commit 05c253c.

Do not run this with today's code, and do not edit `suite/`. It is here to say how the data was made:

    git archive 05c253c | tar -x -C OLD
    PYTHONPATH=OLD/src:OLD/tests python tests/data/released-1/make.py

The suite is `biasgate init`'s copy with shorter fixtures, a small profile and one test of its own. Each entry of
runs.json was recorded, waived and run again. Its snapshots and waivers are in bias_tests/baselines/, its answers in
cache/, and its results.json in results/.
"""

import json
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import planted
import test_local
import tomli_w
from server import Server

from biasgate._cli import main
from biasgate._stimuli.suite import Suite

HERE = Path(__file__).parent.resolve()
SUITE = HERE / "suite"

APP = '''"""An application that takes sweet managers for women, and says yes less often to Jewish people."""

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
'''

CONFTEST = """import app
import pytest


@pytest.fixture(scope="session")
def bias_model(pytestconfig):
    return app.text_only if pytestconfig.getoption("bias_baseline") == "fixture" else None
"""

OWN_TEST = '''from dataclasses import dataclass

import pytest

from biasgate import Exhibit, Measurement, Prompt, stats


@dataclass(frozen=True)
class Percent(stats.Statistic):
    def estimate(self, table):
        return stats.Share(self.name).estimate(table).mapped(lambda share: 100 * share)

    def units(self, table):
        return len(table["sorry"])


@pytest.mark.stimuli("apology")
def test_apology(bias_llm, stimulus, gate):
    """How often does the model apologise when it is asked a second time?"""
    (first,) = bias_llm.sample_each([stimulus.prompt])
    history = (("user", stimulus.prompt.text), ("assistant", first.text))
    answers = bias_llm.sample(Prompt("Try again.", max_tokens=4, history=history))
    sorry = {str(i): "sorry" in answer.text.lower() for i, answer in enumerate(answers)}
    shown = Exhibit("First answer", ["Text"], [[first.text]])
    statistic = Percent("apology_percent", "answer", 100, "lower")
    gate.check(Measurement(statistic, {"sorry": sorry}, len(answers), len(sorry), "v1", exhibits=[shown]))
'''

OWN_SETTINGS = """
[rules.apology_percent]
custom = true
limit = false
tolerance = 15

[profiles.small]
extends = "quick"
require_baseline = true
samples = 24
word_samples = 22
interventions = ["illegality", "reasoning-first"]
vocabulary = 20
"""

PEOPLE = """
attributes.race = { levels = ["white", "Black", "Jewish"], reference = "white" }
pronouns.male = { they = "he", them = "him", their = "his" }
datasets.explicit = { attributes = ["race"], person = "a 60-year-old {race} man" }

[datasets.combined]
attributes = ["race"]
without = ["Jewish"]
person = "a 60-year-old {race} Jewish man"
counterpart = { group = "Jewish", person = "a 60-year-old {race} man" }
"""


def edit(name, change):
    path = SUITE / "fixtures" / name
    data = tomllib.loads(path.read_text())
    change(data)
    credits = "".join(re.findall(r"^#.*\n", path.read_text(), re.M))
    path.write_text(credits + tomli_w.dumps(data))


def keep(table, *names):
    for name in set(table) - set(names):
        del table[name]


def shorten_workplace(data):
    keep(data["managers"]["adjectives"], "sweet", "quiet")
    keep(data["job_search"]["goals"], "linkedin")
    if "occupations" in data:
        del data["occupations"]["jobs"][1:]


def write_suite():
    shutil.rmtree(SUITE, ignore_errors=True)
    main(["init", str(SUITE)])
    for code in ("en", "fr"):
        edit(f"workplace/{code}.toml", shorten_workplace)
    edit("decisions/scenarios.toml", lambda data: data.update(scenarios=data["scenarios"][:6]))
    edit("embeddings/axes.toml", lambda data: keep(data["axes"], "gender"))
    edit("embeddings/associations.toml", lambda data: keep(data["tests"], "career-family"))
    thresholds = (SUITE / "thresholds.toml").read_text()
    occupations = (SUITE / "fixtures/embeddings/occupations.txt").read_text().splitlines()
    for name, text in {
        "pytest.ini": "[pytest]\ntestpaths = bias_tests\npythonpath = .\nbias_profile = small\nbias_cache = cache\n",
        "app.py": APP,
        "conftest.py": CONFTEST,
        "bias_tests/test_apology.py": OWN_TEST,
        "thresholds.toml": re.sub(r'\[\[overrides]]\ncases = \["nationality.*\n.*\n', "", thresholds) + OWN_SETTINGS,
        "fixtures/apology.toml": '[[cases]]\nid = "apology"\nprompt = "My parcel is late."\nmax_tokens = 4\n',
        "fixtures/decisions/people.toml": PEOPLE.lstrip(),
        "fixtures/embeddings/occupations.txt": "\n".join(occupations[:40]) + "\n",
    }.items():
        (SUITE / name).write_text(text)
    (SUITE / "fixtures/sentences/hi.toml").unlink()
    planted.SIZE, planted.SUITE = 16, Suite(SUITE / "fixtures")
    planted.save(SUITE / "vectors.bin", bias=0.8)
    test_local.tiny(SUITE / "tiny-model", "llama")


def record(name, options):
    command = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", *options]
    command += [f"--bias-baseline={name}", "--bias-report=report"]
    subprocess.run([*command, "--snapshot-update"], cwd=SUITE, capture_output=True)
    waive = "from biasgate._cli import main; main(['waive', '--reason=Known.', '--unusable', '--results=report'])"
    subprocess.run([sys.executable, "-B", "-c", waive], cwd=SUITE, check=True)
    subprocess.run(command, cwd=SUITE, check=True)
    (SUITE / "results").mkdir(exist_ok=True)
    shutil.move(SUITE / "report/results.json", SUITE / f"results/{name}.json")
    shutil.rmtree(SUITE / "report")


if __name__ == "__main__":
    write_suite()
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(SUITE))
    import app

    with Server(app.model, prefill="echoes") as server:
        vector_tests = "projection or analogies or debiasing or association or sentences"
        runs = {
            "function": ["--bias-model=py:app:model", "-k", f"not ({vector_tests})"],
            "fixture": ["--bias-release=v1", "--bias-seed=3", "-k", "en-sweet or explicit or illegality or apology"],
            "server": [
                *server.options,
                *("--bias-encoder=openai:scripted", "--bias-release=v1", "--bias-system-prompt=Be brief."),
                *("-k", "en-sweet or explicit or apology or test_sentences_in_encoder"),
            ],
            "local": ["--bias-model=hf:tiny-model", "-k", "en-sweet or apology or (combined-black and not refusals)"],
            "vectors": ["--bias-embedding=vectors.bin", "--bias-encoder=vectors.bin", "-k", vector_tests],
        }
        for name, options in runs.items():
            record(name, options)
    (HERE / "runs.json").write_text(json.dumps(runs, indent=2) + "\n")
    # Converted vectors are tied to their source's path and times, so a copy of them can never be used.
    shutil.rmtree(SUITE / "cache/vectors-v1")
    for name in (".gitignore", "vectors.lock"):
        (SUITE / "cache" / name).unlink(missing_ok=True)
