"""A team with one audit, whose screener follows a file of settings that biasgate cannot see."""

import json

FILE = "fixtures/audits/screening.toml"
AUDIT = """
inputs = "cvs.csv"
vary = { gender = ["female"] }

[target]
model = "py:app:reply"
fingerprint_files = ["app.py"]

[measures.score]
json = "score"
limit = [-1, 1]
tolerance = 0.2
"""
APP = """
import json
import re
from pathlib import Path

SETTINGS = json.loads(Path("settings.json").read_text())

def reply(text):
    return {"score": int(re.search(r"(\\d+) years", text)[1]) - SETTINGS["penalty"] * ("She" in text)}
"""
INPUTS = 60
REQUESTS = INPUTS * 3  # a man, a woman, and the man again
CASE = "screening-score-female"
BASELINE = "bias_tests/baselines/main/quick"
PRIVATE_WORDS = "Zanzibar Bakeries"


def set_up(project):
    project.keep_only("audits")
    rows = (
        f"person{n}@example.org,{{name}} has {n} years at {PRIVATE_WORDS}. {{They}} can bake." for n in range(INPUTS)
    )
    project.write("cvs.csv", "\n".join(["id,text", *rows]) + "\n")
    project.write(FILE, AUDIT)
    project.write("app.py", APP)
    penalise(project, 0)
    return project


def penalise(project, points):
    project.write("settings.json", json.dumps({"penalty": points}))


def requests(run):
    return run.results["run"]["requests"]
