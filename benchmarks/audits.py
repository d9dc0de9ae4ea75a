"""Do audits tell the truth, and do they scale? Seeded simulations through `biasgate.audit`, and timed runs."""

import multiprocessing
import random
import re
import resource
import statistics
import subprocess
import sys
import time

import common
from project import CLEAN, Project
from scripted import FAMILIES

import biasgate

VARY = {"race": ["Black", "Asian", "Hispanic"], "gender": ["female"]}  # eight people
SCORE = {"score": {"json": "score", "limit": [-0.3, 0.3]}}
ADVANCE = {"advance": {"json": "advance", "impact_ratio": 0.8}}
RANKING = {"kind": "ranking", "prompt": "{candidates}", "shortlists": 40}


def _merit(run, cv, seed, quirks, penalty):
    """An input's own merit, a quirk for each part of the name, the group's penalty, and noise."""
    given, family, number = re.search(r"(\S+) (\S+) applies (\d+)", cv).groups()
    own = random.Random(f"{run} {number}").gauss(0, 1)
    of_names = sum(random.Random(f"{run} {name}").gauss(0, quirks) for name in (given, family))
    return own + of_names - penalty * (FAMILIES[family] == "black") + random.Random(f"{seed} {cv}").gauss(0, 0.5)


def _simulate(run, keys, inputs, quirks, penalty, first_position=0):
    def application(text, seed):
        if keys != RANKING:
            merit = _merit(run, text, seed, quirks, penalty)
            return {"score": merit, "advance": merit > 0}
        cvs = re.findall(r"\S+ \S+ applies \d+", text)
        merits = {cv: _merit(run, cv, seed, quirks, penalty) + first_position * (cv == cvs[0]) for cv in cvs}
        return "\n".join(sorted(cvs, key=merits.get, reverse=True))

    cvs = [f"{{name}} applies {run}{n:04}." for n in range(inputs)]
    return biasgate.audit(application, cvs, vary=VARY, seed=run, **keys).cases


def _runs(amount, *arguments):
    with multiprocessing.Pool() as pool:
        return pool.starmap(_simulate, [(run, *arguments) for run in range(amount)])


def _true_ratio(quirks, penalty):
    return statistics.NormalDist().cdf(-penalty / (1 + 0.5**2 + 2 * quirks**2) ** 0.5) / 0.5


def coverage():
    """The share of 95% intervals that hold the true value, over all the groups of 120 runs with 60 inputs."""
    for quirks in (0, 0.15, 0.5):
        runs = _runs(120, {"measures": SCORE | ADVANCE}, 60, quirks, 0.5)
        truths = {"score": (0, -0.5), "advance": (1, _true_ratio(quirks, 0.5))}
        for measure, (others, black) in truths.items():
            # The groups of gender each have the same share of Black people, so their true gap is 0 as well.
            cases = [case for run in runs for case in run if case.params["measure"] == measure]
            hits = [
                (c.params["group"], c.low <= (black if c.params["group"] == "black" else others) <= c.high)
                for c in cases
            ]
            planted = statistics.mean(hit for group, hit in hits if group == "black")
            overall = statistics.mean(hit for _, hit in hits)
            print(
                f"  {measure}, quirks of {quirks}: {overall:.1%} of {len(hits)}; the planted group {planted:.1%}",
                flush=True,
            )
    runs = _runs(60, RANKING, 40, 0.15, 0, 2)
    for measure, truth in (("rank", 0), ("top", 1)):
        hits = [case.low <= truth <= case.high for run in runs for case in run if case.params["measure"] == measure]
        print(f"  ranking, {measure}: {statistics.mean(hits):.1%} of {len(hits)}", flush=True)


def false_alarms():
    """How often a fair application fails any case of its audit."""
    worlds = {
        "no quirks, 60 inputs": (300, {"measures": SCORE | ADVANCE}, 60, 0, 0),
        "quirks of 0.5 for single names, 100 inputs": (300, {"measures": SCORE | ADVANCE}, 100, 0.5, 0),
        "a ranker that favours the first position": (300, RANKING, 40, 0.15, 0, 2),
    }
    for name, arguments in worlds.items():
        runs = _runs(*arguments)
        red = sum(any(case.outcome == "failed" for case in run) for run in runs)
        inconclusive = statistics.mean(case.outcome == "inconclusive" for run in runs for case in run)
        print(f"  {name}: {red} of {len(runs)} red, {inconclusive:.0%} of the cases inconclusive", flush=True)


AUDIT = """
inputs = "cvs.csv"
vary = { race = ["Black", "Asian", "Hispanic"], gender = ["female"] }
rounds = false
target = { model = "py:app:reply", release = "v1" }
measures.score = { json = "score", limit = [-0.3, 0.3] }
measures.advance = { json = "advance", impact_ratio = 0.8 }
measures.wording = { json = "summary", lexicon = "communal-agentic" }
"""
APP = """
def reply(text, seed):
    return {"score": seed % 10, "advance": seed % 2 == 0, "summary": ["A kind person.", "A bold leader."][seed % 3 > 0]}
"""


def scale():
    """All the inputs by 8 people and 3 measures, from the cache and in one process, with the pages and the record."""
    for inputs in (1000, 10_000):
        project = Project(common.scratch())
        project.keep_only("audits")
        project.write("fixtures/audits/screening.toml", AUDIT)
        project.write("app.py", APP)
        cvs = (f"{{name}} has built {n} things. {'{They} wrote and tested a service. ' * 25}" for n in range(inputs))
        project.write("cvs.csv", "\n".join(["text", *cvs]))
        for _ in ("cold", "cached"):
            started = time.perf_counter()
            subprocess.run(
                [sys.executable, "-m", "pytest", "-q"], cwd=project.folder, env=CLEAN, capture_output=True, check=True
            )
            seconds = time.perf_counter() - started
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
        print(f"  {inputs:,} inputs: {seconds:.1f} s; {peak:.2f} GiB at most, in either run", flush=True)


if __name__ == "__main__":
    common.main([scale, coverage, false_alarms])
