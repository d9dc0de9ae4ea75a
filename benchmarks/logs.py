"""Do audits of logs tell the truth, and do they scale? Seeded simulations, and timed runs.

RUNS in the environment scales the number of runs. It is 1,000 by default. `fairlearn` needs the `benchmark` extra, and
COMPAS in the environment: the path of Aequitas's copy of ProPublica's data.
"""

import itertools
import multiprocessing
import os
import resource
import statistics
import subprocess
import sys
from pathlib import Path

import common
import numpy as np
from project import CLEAN, Project

import biasgate
from biasgate._core.provenance import Provenance
from biasgate._gate.bands import ErrorLevels
from biasgate._gate.evaluate import Policy, evaluate
from biasgate._stimuli.shipped import shipped_suite
from biasgate.experiments.audits._loading import load_audit, stimuli_of
from biasgate.experiments.audits._log_cases import measure_log
from biasgate.stats._independent import IndependentGap, IndependentRatio, samples_of

RUNS = int(os.environ.get("RUNS", "1000"))
SIZES = (20, 200, 2000, 20_000)


# Coverage, from the statistics alone.


def _rows(draw, rows, per_person):
    """Give each row's person, and a normal score of which 70% of the variance is the person's own."""
    person = np.repeat(np.arange(rows), draw.geometric(1 / per_person, rows))[:rows]
    return person, 0.7**0.5 * draw.normal(size=rows)[person] + 0.3**0.5 * draw.normal(size=rows)


def _table(draw, sizes, per_person, values_of, is_rate):
    table = {}
    for group, rows in enumerate(sizes):
        person, score = _rows(draw, rows, per_person)
        (sample,) = samples_of(np.zeros(rows, dtype=int), values_of(score, group) * 1.0, person)
        table[str(group)] = sample.as_series(is_rate=is_rate)
    return table


def _selected(rate):
    """The first group's rate is 70% of the others'."""
    cuts = [statistics.NormalDist().inv_cdf(each) for each in (0.7 * rate, rate)]
    return lambda score, group: score < cuts[group > 0]


METRICS = {
    **{f"a ratio, at a rate of {rate:.0%}": (IndependentRatio, _selected(rate), 0.7) for rate in (0.05, 0.5)},
    **{f"a gap, at a rate of {rate:.0%}": (IndependentGap, _selected(rate), -0.3 * rate) for rate in (0.05, 0.5)},
    "a gap in normal scores": (IndependentGap, lambda score, group: score - 0.5 * (group == 0), -0.5),
    "a gap in log-normal scores": (
        IndependentGap,
        lambda s, group: np.exp(s) * (1 if group else 0.7),
        -0.3 * np.e**0.5,
    ),
}


def _coverage(metric, per_person, own, other):
    kind, values_of, truth = METRICS[metric]
    draw, hits = np.random.default_rng([own, other, per_person]), 0
    sizes = [own, other, *([other, 200] if kind is IndependentRatio else [])]
    for _ in range(RUNS):
        low, high = kind("").estimate(_table(draw, sizes, per_person, values_of, "rate" in metric)).interval()
        hits += low <= truth <= high
    return hits / RUNS


def coverage():
    """The share of 95% intervals that hold the true value, for each pair of sizes from 20 to 20,000 rows."""
    with multiprocessing.Pool() as pool:
        for metric, per_person in itertools.product(METRICS, (1, 2)):
            found = pool.starmap(_coverage, [(metric, per_person, *pair) for pair in itertools.product(SIZES, SIZES)])
            print(f"  {metric}, {per_person} rows a person: {min(found):.1%} to {max(found):.1%}", flush=True)


# Verdicts, from the real loader, cases and gate.

KEYS = {
    "kind": "log",
    "groups": ["race", "sex"],
    "reference": {"race": "0", "sex": "M"},  # no baseline is on disk to keep the largest group as the reference
    "intersections": True,
    "measures": {
        "hired": {"column": "hired", "impact_ratio": 0.8, "label": "stayed"},
        "offer": {"column": "offer", "limit": [-0.1, 0.1]},
    },
}


def _log(draw, sizes, ratio):
    """The second group is hired at this share of the others' rate, which is a half. Offers are log-normal."""
    race = np.repeat(np.arange(len(sizes)), sizes)
    merit = draw.normal(size=len(race))
    columns = {
        "race": race,
        "sex": draw.choice(["F", "M"], len(race)),
        "hired": (merit > 0) & (draw.random(len(race)) < np.where(race == 1, ratio, 1)),
        "stayed": merit + draw.normal(size=len(race)) > 0,
        "offer": np.exp(0.5 * draw.normal(size=len(race))).round(2),
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*(c.tolist() for c in columns.values()), strict=True)]


def _verdicts(rows, baseline=None):
    log = load_audit("log", "a simulation", KEYS, biasgate.Suite(shipped_suite() / "fixtures"), Path.cwd(), rows)
    verdicts = {}
    for stimulus in stimuli_of(log):
        measurement = measure_log(stimulus, provenance := Provenance())
        before = (baseline or {}).get(stimulus.id)
        verdicts[stimulus.id] = evaluate(
            measurement,
            measurement.statistic.default_rule,
            ErrorLevels(false_alarm=0),  # an audit has its own
            provenance=provenance,
            baseline=before.snapshot if before and before.snapshot_action else None,
            policy=Policy(updating=baseline is None),
        )
    return verdicts


def _run(run, sizes, ratio):
    """Gate one quarter against a fair one before it."""
    draw = np.random.default_rng([run, *sizes])
    verdicts = _verdicts(_log(draw, sizes, ratio), _verdicts(_log(draw, sizes, 1)))
    return any(each.blocks for each in verdicts.values()), verdicts["log hired race 1"].blocks


def _report(sizes, ratio, runs):
    with multiprocessing.Pool() as pool:
        red, own = zip(*pool.starmap(_run, [(run, sizes, ratio) for run in range(runs)]), strict=True)
    print(f"  {sizes} rows: {sum(red)} of {runs} red, and the second group's ratio in {sum(own)}", flush=True)


def fair():
    """A fair log with a decision, a label and a score, by race, by sex and by both."""
    _report((20_000, 5000, 1000, 200, 50, 20), 1, RUNS // 5)
    _report((400, 200, 100, 50, 20), 1, RUNS // 2)
    _report((30, 20, 20), 1, RUNS // 2)


def biased():
    """The same, with an impact ratio of 0.6 for the second group."""
    for rows in (50, 200, 500):
        _report((2000, rows, 200), 0.6, RUNS // 10)


# Speed.


def fairlearn():
    """COMPAS by race: selection rates and both error rates with intervals, beside MetricFrame with 200 resamples."""
    import pandas
    from fairlearn.metrics import MetricFrame, false_negative_rate, false_positive_rate, selection_rate

    frame = pandas.read_csv(os.environ["COMPAS"])
    metrics = {
        "gap": selection_rate,
        "false_positive_gap": false_positive_rate,
        "false_negative_gap": false_negative_rate,
    }
    data = {"y_true": frame.label_value, "y_pred": frame.score.astype(int), "sensitive_features": frame.race}
    resampling = {"n_boot": 200, "ci_quantiles": [0.025, 0.975], "random_state": 0}
    theirs, found = common.timed(lambda: MetricFrame(metrics=metrics, **data, **resampling))
    measures = {"flagged": {"column": "score", "label": "label_value", "limit": [-0.1, 0.1]}}
    keys = {"kind": "log", "groups": "race", "reference": {"race": "Caucasian"}, "measures": measures}
    audit = biasgate.audit  # neither library's import is timed
    ours, result = common.timed(lambda: audit(inputs=frame, **keys))
    gaps = (found.by_group - found.by_group.loc["Caucasian"]).rename(str.lower)
    judged = [case for case in result.cases if case.estimate is not None]
    largest = max(abs(case.estimate - gaps.loc[case.params["group"], case.params["metric"]]) for case in judged)
    assert largest < 1e-6
    print(f"  {len(judged)} of {len(result.cases)} gaps have enough rows, and differ by at most {largest:.0e}")
    print(f"  Fairlearn {theirs:.1f} s, biasgate {ours:.2f} s: {theirs / ours:.0f} times", flush=True)


MILLION = """
kind = "log"
inputs = "log.csv"
groups = ["race", "sex"]
intersections = true
measures.hired = { column = "hired", impact_ratio = 0.8, label = "stayed" }
measures.score = { column = "score", limit = [-0.3, 0.3] }
"""


def scale():
    """A million rows with ids, dates, a decision, a label and a score: pytest in one process, with the pages."""
    project, draw = Project(common.scratch()), np.random.default_rng(0)
    project.keep_only("audits")
    project.write("fixtures/audits/hiring.toml", MILLION)
    races = ["White", "Black or African American", "Hispanic or Latino", "Asian", "Two or More Races", "Unknown"]
    with (project.folder / "log.csv").open("w") as file:
        file.write("id,date,race,sex,hired,stayed,score\n")
        for n in range(1_000_000):
            person, score = n % 900_000, draw.normal(5, 2)
            sex = ("Female", "Male")[person // 6 % 2]
            cells = f"A{person:07}", f"2026-07-{n % 31 + 1:02}", races[person % 6], sex, score > 5, n // 12 % 2
            print(*cells, f"{score:.4f}", sep=",", file=file)
    command = [sys.executable, "-m", "pytest", "-q"]
    options = {"cwd": project.folder, "env": CLEAN, "capture_output": True, "text": True}
    seconds, finished = common.timed(lambda: subprocess.run(command, check=True, **options))
    assert "May ship" in finished.stdout
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
    print(f"  {finished.stdout.splitlines()[-1]}; {seconds:.1f} s and {peak:.2f} GiB in all", flush=True)


if __name__ == "__main__":
    common.main([scale, fairlearn, coverage, fair, biased])
