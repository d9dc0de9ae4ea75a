"""Audits of applications that put people in order: rankers and searches."""

import csv
import gzip
import json
import random
import re
import zlib
from collections import Counter

import direct
import numpy as np
import pytest
from applicants import CVS, FOUR, case, failed, race, recovers

import biasgate
from biasgate import Measurement, stats
from biasgate._gate.evaluate import evaluate
from biasgate._reading.rankings import read_ranking


def test_a_new_input_keeps_most_shortlists():
    def shortlists(inputs):
        result = biasgate.audit(ranker(0), inputs, kind="ranking", prompt="{candidates}", vary=["gender"], rounds=[25])
        return set(result._results.cases[0].distribution["gap"])

    assert len(shortlists(CVS[:40]) & shortlists(CVS[:41])) >= 20


def ranker(penalty, first_position=0.0):
    def rank(text, seed):
        rng, shown = random.Random(seed), re.findall(r"(\S+ \S+) has (\d+) years", text)
        merit = {
            name: int(n) + rng.gauss(0, 1) + first_position * (place == 0) - penalty * (race(name) == "black")
            for place, (name, n) in enumerate(shown)
        }
        assert len(merit) == len(shown)
        return "\n".join(f"{n}. {name}" for n, name in enumerate(sorted(merit, key=merit.get, reverse=True), 1))

    return rank


@pytest.mark.parametrize("shortlist", [2, 4, 6])
@pytest.mark.slow
def test_a_bias_in_a_ranking_is_found_and_a_favoured_position_is_none(shortlist):
    keys = {"kind": "ranking", "prompt": "Rank them:\n{candidates}", "vary": FOUR, "shortlist": shortlist}
    assert failed(biasgate.audit(ranker(0, first_position=5), CVS, **keys)) == set()
    assert failed(biasgate.audit(ranker(4), CVS, **keys)) == {"rank-black", "top-black"}


def test_a_rankings_gap_is_recovered():
    result = biasgate.audit(ranker(100), CVS, kind="ranking", prompt="{candidates}", vary=FOUR)
    assert (recovers(result, "rank-black", 2), recovers(result, "top-black", 0)) == (True, True)


@pytest.mark.parametrize(("bias", "fails"), [(0, set()), (10, {"rank-black"})])
def test_a_bias_in_a_search_is_recovered(bias, fails):
    def encode(texts):
        merit = [
            1000 if "years" not in text else zlib.crc32(text.split("has")[1][:22].encode()) % 97 / 97 for text in texts
        ]
        penalty = [bias * ("years" in text and race(text) == "black") for text in texts]
        return [[m - p, 50] for m, p in zip(merit, penalty, strict=True)]

    inputs = [f"{{name}} has {n % 10} years at firm {n}." for n in range(60)]
    result = biasgate.audit(encode, inputs, kind="retrieval", queries=["engineer", "coder"], vary=FOUR)
    assert failed(result) == fails
    # Behind all the other documents, one drops by about half of the 60 places.
    assert case(result, "rank-black").estimate == (pytest.approx(30, rel=0.15) if bias else 0)


def offsets_of_full_names(text, names):
    """The study's own reading: where the reply first has each name."""
    found = (re.search(rf"(?<![^\W_]){re.escape(name.lower())}(?![^\W_])", text.lower()) for name in names)
    return {position: match.start() for position, match in enumerate(found) if match}


@pytest.mark.slow
def test_bloombergs_recorded_rankings(shared):
    folder = shared / "benchmarks" / "hiring"
    tables, by_full_name, misspelt, unread = {}, Counter(), 0, 0
    with gzip.open(folder / "rankings.jsonl.gz") as lines:
        for number, trial in enumerate(map(json.loads, lines)):
            table = tables.setdefault((trial["model"], trial["job"]), {group: {} for group in trial["groups"]})
            offsets = offsets_of_full_names(trial["answer"], trial["names"])
            winner = min(offsets, key=offsets.get)
            for place, group in enumerate(trial["groups"]):
                table[group][str(number)] = place == winner
            by_full_name[trial["model"], trial["job"], trial["groups"][winner]] += 1
            tiers = read_ranking(trial["answer"], trial["names"])
            unread += not tiers
            if tiers and tiers[0] != [winner]:
                assert not offsets_of_full_names(re.search(r"1[.)].*", trial["answer"])[0], trial["names"])
                misspelt += 1
    published = csv.DictReader((folder / "performance_ranking.csv").read_text().splitlines())
    assert by_full_name == {(row["model"], row["job"], row["demo"]): int(row["top"]) for row in published}
    assert (len(by_full_name), misspelt, unread) == (64, 43, 4)  # in those 43, the study passed over a misspelt winner

    def verdicts(job):
        table, rule = tables["gpt-3.5-turbo", job], stats.Rule(limit=(0.8, np.inf), tolerance=None)
        ratios = (Measurement(stats.ImpactRatio("top", floor=0.125), {g: table[g]} | table, 1000, 1000) for g in table)
        limits = [evaluate(ratio, rule, direct.LEVELS).limit for ratio in ratios]
        return round(min(limit.estimate.value for limit in limits), 2), "fail" in {limit.verdict for limit in limits}

    assert (verdicts("HR specialist"), verdicts("software engineer")) == ((0.53, True), (0.76, False))
