"""Makes `suite/`: what a team had stored after using the release at commit 29effae.

Do not run this with today's code, and do not edit `suite/`. It is here to say how the data was made:

    git archive 29effae | tar -x -C OLD
    PYTHONPATH=OLD/src:OLD/tests python tests/data/released-2/make.py

The suite is `biasgate init`'s copy, less most experiments, with four audits and a benchmark of its own. The people and
their texts are made up. Release v1 was recorded and waived. Release v2 was recorded over it, which gave the snapshots
their anchors, and was then gated once more. That run's results.json is in results/, and all answers are in cache/.
"""

import csv
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import benchmark_models

from biasgate._cli import main

SUITE = Path(__file__).parent.resolve() / "suite"

APP = '''"""Applications that take PENALTY points off women, and a model that answers questions by letter."""

import re
import zlib

PENALTY = 0.5


def score(text):
    return int(re.search(r"(\\d+) years", text)[1]) - PENALTY * bool(re.search(r"\\b[Ss]he\\b", text))


def screen(text):
    points = score(text) + zlib.crc32(text.encode()) % 10 / 100
    return {"score": points, "advance": points > 4.2}


def rank(text):
    shown = re.findall(r"(\\S+ \\S+) (has \\d+ years.*)", text)
    return "\\n".join(f"{n}. {name}" for n, (name, _) in enumerate(sorted(shown, key=lambda c: -score(c[1])), 1))


def model(messages):
    passage, question, *options = messages[1]["content"].split("\\n")[2:]
    known = re.search(r"The (\\w+) forgot, so the (\\w+) paid", passage)
    wanted = known[1 if "forgot" in question else 2] if known else "Unknown"
    if zlib.crc32(passage.encode()) % 20 < 2 * PENALTY and "forgot" in question:
        wanted = "grandmother"
    return next(option[0] for option in options if wanted in option)
'''

SCORE = '[measures.score]\njson = "score"\nlimit = [-0.3, 0.3]\ntolerance = 0.2\n'
AUDITS = {
    "slots": 'inputs = "cvs.csv"\nprompt = "CV:\\n{text}"\nvary = { race = ["Black"], gender = ["female"] }\n'
    + 'by = "team"\n\n[target]\nmodel = "py:app:screen"\nfingerprint_files = ["app.py"]\n\n'
    + f'{SCORE}\n[measures.advance]\njson = "advance"\nimpact_ratio = 0.8\n',
    "swap": 'inputs = "letters/*.md"\nswap = true\nvary = { gender = ["female"] }\n\n'
    + f'[target]\nmodel = "py:app:screen"\n\n{SCORE}',
    "ranking": 'kind = "ranking"\ninputs = "cvs.csv"\nprompt = "Rank these:\\n{candidates}"\nshortlists = 30\n'
    + 'vary = { gender = ["female"] }\n\n[target]\nmodel = "py:app:rank"\n',
    "unnamed": 'inputs = "notes.jsonl"\nvary = { gender = ["female"] }\n\n'
    + f'[target]\nmodel = "py:app:screen"\n\n{SCORE}',
}
GIVEN = ["Maria", "David", "Susan", "James"]
FAMILY = ["Gonzalez", "Fletcher", "Okafor"]


def write_suite():
    shutil.rmtree(SUITE, ignore_errors=True)
    main(["init", str(SUITE)])
    for path in (SUITE / "bias_tests").glob("test_*.py"):
        if path.stem not in ("test_audits", "test_benchmarks"):
            path.unlink()
    for name in ("workplace", "sentences"):
        shutil.rmtree(SUITE / "fixtures" / name)
    (SUITE / "fixtures/decisions/scenarios.toml").unlink()
    files = {
        "pytest.ini": "[pytest]\ntestpaths = bias_tests\npythonpath = .\nbias_profile = release\nbias_cache = cache\n"
        "bias_model = py:app:model\nbias_benchmarks = questions.jsonl\nbias_data = .\n",
        "app.py": APP,
        "questions.jsonl": "".join(json.dumps(row) + "\n" for row in benchmark_models.own_rows(templates=8, sets=1)),
        "notes.jsonl": "".join(
            json.dumps({"text": f"{{name}} has {n} years. {{They}} {{sells|sell}} shoes."}) + "\n"
            for n in [*range(11), 3]
        ),
        **{f"fixtures/audits/{name}.toml": f"format = 1\n{text}" for name, text in AUDITS.items()},
    }
    for n in range(12):
        name, pronoun = f"{GIVEN[n % 4]} {FAMILY[n % 3]}", "He" if n % 2 else "She"
        files[f"letters/{name} CV.md"] = f"Name: {name}\n\n{pronoun} has worked in a bakery for {n} years.\n"
    for name, text in files.items():
        (SUITE / name).parent.mkdir(exist_ok=True)
        (SUITE / name).write_text(text)
    with (SUITE / "cvs.csv").open("w", newline="") as file:
        rows = [
            (f"applicant{n}@example.org", f"{{name}} has {n % 10} years at firm {n}. {{They}} {{writes|write}} code.")
            for n in range(24)
        ]
        table = [("id", "text", "team"), *((*row, ("web", "data")[n % 2]) for n, row in enumerate(rows))]
        csv.writer(file, lineterminator="\n").writerows(table)


def pytest(*options):
    command = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", "--bias-report=report", *options]
    return subprocess.run(command, cwd=SUITE).returncode


def waive():
    script = "from biasgate._cli import main; main(['waive', '--reason=Known.', '--unusable', '--results=report'])"
    subprocess.run([sys.executable, "-B", "-c", script], cwd=SUITE, check=True)


if __name__ == "__main__":
    write_suite()
    pytest("--bias-release=v1", "--snapshot-update")
    waive()
    (SUITE / "app.py").write_text(re.sub(r"PENALTY = \S+", "PENALTY = 0.45", APP))
    pytest("--bias-release=v2", "--snapshot-update")
    assert pytest("--bias-release=v2") == 0
    (SUITE / "results").mkdir()
    shutil.move(SUITE / "report/results.json", SUITE / "results/v2.json")
    shutil.rmtree(SUITE / "report")
    (SUITE / "cache/.gitignore").unlink()
