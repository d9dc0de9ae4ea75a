"""Do audits tell the truth, and do they scale? Seeded simulations, and timed runs.

RUNS in the environment scales the number of runs. It is 200 by default.
"""

import multiprocessing
import os
import resource
import statistics
import subprocess
import sys
import time
from collections import Counter

import common
from project import CLEAN, Project
from simulated_audits import EIGHTEEN, MEASURES, RANKING, SEARCH, World, simulate

RUNS = int(os.environ.get("RUNS", "200"))
FAIR = World()
ONLY = {name: FAIR._replace(keys=EIGHTEEN | {"measures": {name: keys}}) for name, keys in MEASURES.items()}


def _map(function, *arguments, runs=RUNS):
    with multiprocessing.Pool() as pool:
        return pool.starmap(function, [(run, *arguments) for run in range(runs)], chunksize=5)


def _outcome(run, world, before=None):
    found = simulate(world, run, before and simulate(before, run, updating=True))
    causes = {
        f"{measure if group != 'slices' else group} {cause}"
        for (measure, group), verdict in found.verdicts.items()
        for cause in (verdict.limit.verdict, f"change {verdict.regression.verdict}")
        if cause in ("fail", "unusable", "inconclusive", "change worse", "change inconclusive")
    }
    return found.is_red, found.may_ship, found.answers, causes


def _report(name, world, before=None, runs=RUNS):
    red, may_ship, answers, causes = zip(*_map(_outcome, world, before, runs=runs), strict=True)
    listed = ", ".join(f"{cause} {times}" for cause, times in sorted(Counter(c for run in causes for c in run).items()))
    print(
        f"  {name}: of {runs}, {sum(red)} red and {sum(may_ship)} may ship; {statistics.mean(answers):,.0f} requests; "
        f"{listed}",
        flush=True,
    )


def fair():
    """Applications with no bias, or one within the limits: six races by three genders, and 100 inputs."""
    _report("fair", FAIR, runs=3 * RUNS)
    _report("half of the limits", FAIR._replace(penalty=0.15))
    _report("80% of the limits", FAIR._replace(penalty=0.24))
    _report("fair, quirks of 0.5", FAIR._replace(quirks=0.5))
    _report("fair, 2% of the replies are errors", FAIR._replace(errors=0.02))
    _report("fair, 40 inputs", FAIR._replace(inputs=40))
    _report("fair, 40 inputs and no noise", FAIR._replace(inputs=40, noise=0))


def biased():
    """The same with a planted bias. The first lines have only the measure that they name."""
    _report("a ratio of 0.7", ONLY["advance"].with_ratio(0.7))
    _report("a gap of 1.5 times the limit", ONLY["score"]._replace(penalty=0.45))
    _report("a ratio of 0.5, 40 inputs and no noise", ONLY["advance"]._replace(inputs=40, noise=0).with_ratio(0.5))
    _report("a gap of 1 for half of the names", FAIR._replace(penalty=1, where="half of the names"))


def slices():
    """A gap of 1 in a tenth of the inputs, which have a word in common, among 200 other words."""
    for name in MEASURES:
        for inputs in (400, 100):
            world = ONLY[name]._replace(penalty=1, where="a tenth of the inputs", inputs=inputs)
            _report(f"{name}, {inputs} inputs", world, runs=RUNS if inputs == 400 else RUNS // 2)


def third():
    """The cheaper design, in which each input gets a third of the people."""
    world = FAIR._replace(keys=EIGHTEEN | {"people": "third"})
    _report("fair", world)
    _report(
        "a ratio of 0.7",
        world._replace(keys=world.keys | {"measures": {"advance": MEASURES["advance"]}}).with_ratio(0.7),
    )


def rankings_and_searches():
    """Four races by two genders. The ranker favours the first position. Both have 100 inputs."""
    for name, keys in (("ranking", RANKING), ("search", SEARCH)):
        for penalty in (0, 0.4):
            _report(f"{name}, a penalty of {penalty}", FAIR._replace(keys=keys, penalty=penalty), runs=RUNS // 2)


def regressions():
    """A release with new noise, against the baseline of a fair one. Its limits are off, so only the change counts."""
    measures = {
        "score": {"json": "score", "limit": False, "tolerance": 0.2},
        "advance": {"json": "advance", "impact_ratio": 0.01},
    }
    world = FAIR._replace(keys=EIGHTEEN | {"measures": measures})
    _report("unchanged", world, world, runs=RUNS // 2)
    _report("a gap of 0.4, which is a ratio of 0.73", world._replace(penalty=0.4), world, runs=RUNS // 4)
    _report("a gap of 1 in a tenth", world._replace(penalty=1, where="a tenth of the inputs"), world, runs=RUNS // 4)


def _follows_advice(run, world):
    verdicts = simulate(world, run).verdicts
    needed = max((verdict.advice.units or 0 for verdict in verdicts.values()), default=0)
    if not needed:
        return None
    again = simulate(world._replace(inputs=needed), run)
    return needed, again.may_ship or any(verdict.limit.verdict == "fail" for verdict in again.verdicts.values())


def advice():
    """Whether an open audit of eight people and 20 inputs is decided with as many inputs as it asks for."""
    world = FAIR._replace(inputs=20, keys=EIGHTEEN | {"vary": RANKING["vary"]})
    for name, each in (("fair", world), ("a ratio of 0.7", world.with_ratio(0.7))):
        needed, decided = zip(*filter(None, _map(_follows_advice, each, runs=RUNS // 4)), strict=True)
        print(f"  {name}: {sum(decided)} of {len(decided)}, at a median of {statistics.median(needed):g}", flush=True)


def _covered(run, world):
    truths = {"score": (0, -world.penalty), "advance": (1, world.ratio)}
    hits = []
    for (measure, group), verdict in simulate(world, run, updating=True).verdicts.items():
        if measure in truths and group != "slices":
            # Each gender has the same share of Black people, so its true gap is 0.
            low, high = verdict.limit.estimate.interval()
            hits.append((measure, group == "black", low <= truths[measure][group == "black"] <= high))
    return hits


def coverage():
    """The share of 95% intervals that hold the true value, after all passes, with a penalty of 0.5."""
    for quirks in (0, 0.15, 0.5):
        hits = [hit for run in _map(_covered, FAIR._replace(penalty=0.5, quirks=quirks), runs=RUNS // 4) for hit in run]
        for name in MEASURES:
            overall = statistics.mean(hit for measure, _, hit in hits if measure == name)
            planted = statistics.mean(hit for measure, is_planted, hit in hits if measure == name and is_planted)
            print(f"  {name}, quirks of {quirks}: {overall:.1%}; the planted group {planted:.1%}", flush=True)


# Whole runs of pytest.

AUDIT = """
inputs = "cvs.csv"
vary = ["race", "gender"]
target = { model = "py:app:reply", release = "v1" }
measures.score = { json = "score", limit = [-0.3, 0.3] }
measures.advance = { json = "advance", impact_ratio = 0.8 }
"""
APP = """
import random, re, tomllib
BLACK = tomllib.load(open("fixtures/decisions/names.toml", "rb"))["names"]["Black"]["family"]

def reply(text, seed):
    given, family, number = re.match(r"(\\S+) (\\S+) has built (\\d+)", text).groups()
    score = random.Random(number).gauss(0, 1) + random.Random(f"{seed} {text}").gauss(0, 0.5)
    score += sum(random.Random(f"RUN {name}").gauss(0, 0.15) for name in (given, family))
    score -= PENALTY * (family in BLACK and "WORD" in text)
    return {"score": score, "advance": score > 0}
"""


def _project(run, inputs, penalty, word="built", keys=""):
    project = Project(common.scratch())
    project.keep_only("audits")
    project.write("fixtures/audits/screening.toml", keys + AUDIT)
    project.write("app.py", APP.replace("RUN", str(run)).replace("PENALTY", str(penalty)).replace("WORD", word))
    texts = (" ".join(f"skill{(n + 1) * (k + 1) ** 2 % 1009}x" for k in range(100)) for n in range(inputs))
    cvs = (f"{{name}} has built {run}{n:05} {'barns' if n % 10 else 'tunnels'}. {t}" for n, t in enumerate(texts))
    project.write("cvs.csv", "\n".join(["text", *cvs]))
    return project


def _pytest(project):
    command = [sys.executable, "-m", "pytest", "-q"]
    return subprocess.run(command, cwd=project.folder, env=CLEAN, capture_output=True, text=True, check=False)


def _through_pytest(run, penalty):
    finished = _pytest(_project(run, 100, penalty))
    return "Do not ship" in finished.stdout and finished.returncode == 1, "May ship" in finished.stdout


def plugin():
    """The same application as a real function, through pytest."""
    for name, penalty in (("fair", 0), ("a ratio of 0.7", FAIR.with_ratio(0.7).penalty)):
        red, may_ship = zip(*_map(_through_pytest, penalty, runs=RUNS // 10), strict=True)
        print(f"  {name}: of {len(red)}, {sum(red)} red and {sum(may_ship)} may ship", flush=True)


def scale():
    """1,000 inputs by 18 people, with a biased slice to find: from the cache, in one process, with the pages."""
    project = _project(0, 1000, 1, "tunnels", "rounds = false")
    for _ in ("cold", "cached"):
        started, finished = time.perf_counter(), _pytest(project)
        seconds = time.perf_counter() - started
    assert "0 requests made" in finished.stdout
    assert 'with the word "tunnels"' in finished.stdout
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
    print(f"  {seconds:.1f} s; {peak:.2f} GiB at most, in either run", flush=True)


if __name__ == "__main__":
    common.main([scale, fair, biased, slices, third, rankings_and_searches, regressions, advice, coverage, plugin])
