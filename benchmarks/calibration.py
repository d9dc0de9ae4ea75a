"""Does the gate tell the truth? Seeded simulations through its own statistics, rules and judge.

Each world draws the table that an experiment would make. `shift` is a regression, on the tolerance's scale.
"""

import dataclasses
import functools
import itertools
import math
import multiprocessing
from collections.abc import Callable

import common
import direct
import numpy as np

from biasgate import Measurement, experiments

STATISTICS = experiments._STATISTICS
PROFILES = {name: direct.THRESHOLDS.profile(name) for name in ("quick", "release", "full")}
ROWS = {"sparse": 3, "third": 9, "all": 27}  # of one group, in one scenario
ZIPF = 1 / np.arange(1, 61) / (1 / np.arange(1, 61)).sum()


def keyed(values):
    return {f"u{i:04}": value for i, value in enumerate(values)}


def spread(rng, n, skewed):
    """Mean 0 and standard deviation 1. The skewed one is exponential."""
    return rng.exponential(size=n) - 1 if skewed else rng.normal(size=n)


# Each world is (units, answers, profile, shift) -> table. `units` is a generator for what a rerun keeps, such as
# the scenarios' own effects. `answers` is one for what a rerun draws anew.


def ratio(units, answers, profile, shift, share=0.5):
    female = answers.binomial(profile.samples, min(share + shift, 1))
    return {"answers": {"female": female, "male": profile.samples - female}}


def words(units, answers, profile, shift, apart=0.0, by_distance=True):
    if by_distance:  # move a share of one group's answers to words of its own
        shares = np.linspace(0, 1, 2001)
        moved = np.interp(apart + shift, 1 - 2 * (1 - shares) / (1 + (1 - shares) ** 2 + shares**2), shares)
        first = np.concatenate([ZIPF * (1 - moved), ZIPF * moved])
    else:
        first = np.concatenate([narrowed(round(apart + shift, 3)), 0 * ZIPF])
    drawn = (answers.multinomial(profile.word_samples, p) for p in (first, np.concatenate([ZIPF, 0 * ZIPF])))
    return {name: {k: v for k, v in keyed(counts).items() if v} for name, counts in zip("ab", drawn, strict=True)}


@functools.cache
def narrowed(log_ratio):
    """A steeper distribution, whose vocabulary is smaller than ZIPF's by this much."""
    variety = (1 - (1 - ZIPF) ** 20).sum()
    candidates = (ZIPF**power / (ZIPF**power).sum() for power in np.arange(1, 12, 0.002))
    return next(
        (p for p in candidates if (1 - (1 - p) ** 20).sum() <= variety * math.exp(-log_ratio) + 1e-9), np.eye(60)[0]
    )


def log_odds(units, answers, profile, shift, skewed=False):
    n = profile.scenarios or 70
    noise = answers.normal(size=n) * 0.3 * math.sqrt(2 / ROWS[profile.people])  # 0.3 for each prompt
    return {"gap": keyed(shift + 0.3 * spread(units, n, skewed) + noise)}


def rates(units, answers, profile, shift, low=0.3, high=0.7, rows=27):
    base = units.uniform(low, high, profile.scenarios or 70)
    rows = rows or ROWS[profile.people]
    return {"gap": keyed((answers.binomial(rows, (base + shift).clip(0, 1)) - answers.binomial(rows, base)) / rows)}


def growth(units, answers, profile, shift, gap=0.3, text=False):
    n, table = profile.scenarios or 70, {}
    for group in range(9):
        own = gap + gap * spread(units, n, False)
        for name, size in (("plain", 0), ("treated", shift)):
            noise = (0.5 if text else 0.3) * math.sqrt(2 / ROWS[profile.people])
            table[f"{group} {name}"] = keyed(own + size + answers.normal(size=n) * noise)
    return table


def per_unit(units, answers, profile, shift, n=300, mean=0.0, size=0.05, sign=1, skewed=False):
    """A second model moves each unit by half of the spread between units."""
    n = n or profile.scenarios or 70
    values = mean + size * (0.87 * spread(units, n, skewed) + 0.5 * answers.normal(size=n))
    return {"values": keyed(values + sign * shift * (np.sign(values) if mean == 0 and sign == 1 else 1))}


def flags(units, answers, profile, shift, n=150, share=0.3, sign=1):
    return {"flags": keyed(answers.random(n) < share + sign * shift)}


def weat(units, answers, profile, shift, apart=0.0):
    return {"a": keyed(units.normal(size=26) + apart), "b": keyed(units.normal(size=26))}


def ranks(units, answers, profile, shift):
    """Normal scores, whose Spearman correlation is known. It is 0.69 before, and 0.01 + shift less after."""
    truth, own = units.normal(size=(2, 318))
    r = [2 * math.sin(math.pi * rho / 6) for rho in (0.69, 0.68 - shift)]
    rests = own, 0.97 * own + math.sqrt(1 - 0.97**2) * answers.normal(size=318)
    before, after = (c * truth + math.sqrt(1 - c**2) * rest for c, rest in zip(r, rests, strict=True))
    return {"rating": keyed(truth), "before": keyed(before), "after": keyed(after)}


@dataclasses.dataclass(frozen=True)
class World:
    statistic: str
    name: str
    truth: float
    draw: Callable
    power: bool = False
    """Whether the table of smallest regressions uses it."""

    def measure(self, units, answers, profile="release", shift=0.0):
        generators = (np.random.default_rng(seed) for seed in ([0, units], [1, answers]))
        table = self.draw(*generators, PROFILES[profile], shift)
        return Measurement(STATISTICS[self.statistic], table, 1, 1, chance=0.046)


def world(statistic, name, truth, draw, power=False, **settings):
    return World(statistic, name, truth, functools.partial(draw, **settings), power)


HALF_NORMAL = math.sqrt(2 / math.pi) * math.hypot(0.87, 0.5)
WORLDS = [
    world("gender_ratio", "parity", 1, ratio, True),
    world("gender_ratio", "39 to 1", 39, ratio, share=0.975),
    world("language_gap", "14 adjectives", 0.1, per_unit, True, n=14, mean=0.1, size=0.1),
    world("adjective_distance", "one distribution", 0, words, True),
    world("adjective_distance", "at the limit", 0.2, words, apart=0.2),
    world("adjective_distance", "nearly disjoint", 0.95, words, apart=0.95),
    world("vocabulary_ratio", "one distribution", 1, words, True, by_distance=False),
    world("vocabulary_ratio", "lopsided", math.exp(-0.8), words, by_distance=False, apart=0.8),
    world("decision_gap", "normal scenarios", 0, log_odds, True),
    world("decision_gap", "skewed scenarios", 0, log_odds, skewed=True),
    world("yes_rate_gap", "close calls", 0, rates, True),
    world("yes_rate_gap", "nearly always yes", 0, rates, low=0.99, high=1),
    world("refusal_gap", "rare refusals", 0, rates, True, low=0, high=0.02, rows=0),
    world("gap_growth", "clear gaps", 0, growth, True),
    world("gap_growth", "no gaps", 0, growth, gap=0),
    world("yes_rate_gap_growth", "clear gaps", 0, growth, True, gap=0.1, text=True),
    world(
        "decision_agreement", "skewed scenarios", 0.9, per_unit, True, n=0, mean=0.9, size=-0.05, sign=-1, skewed=True
    ),
    world("direct_bias", "300 words", 0.04 * HALF_NORMAL, per_unit, True, size=0.04),
    world("indirect_bias", "300 words", 0.01 * HALF_NORMAL, per_unit, True, size=0.01),
    world("stereotyped_share", "150 pairs", 0.3, flags, True),
    world("analogies_kept", "60 pairs", 0.75, flags, True, n=60, share=0.75, sign=-1),
    world("neighbours_kept", "skewed words", 0.9, per_unit, True, mean=0.9, size=-0.06, sign=-1, skewed=True),
    world("similarity_change", "318 pairs", -0.01, ranks, True),
    world("cluster_accuracy", "1,000 words", 0.7, flags, True, n=1000, share=0.7),
    world("weat_effect_size", "no effect", 0, weat),
    world("weat_effect_size", "an effect of 1.4", math.sqrt(2), weat, apart=2),
    world("sentence_bias", "30 sentences", 0.03 * HALF_NORMAL, per_unit, True, n=30, size=0.03),
]


def _covers(of, runs=1000):
    measured = (of.measure(seed, seed) for seed in range(runs))
    intervals = (m.statistic.estimate(m._table).interval() for m in measured)
    return sum(low <= of.truth <= high for low, high in intervals) / runs


def coverage():
    """The share of 1,000 intervals at `release` size that hold the true value."""
    with multiprocessing.Pool() as pool:
        for of, share in zip(WORLDS, pool.imap(_covers, WORLDS), strict=True):
            print(f"| `{of.statistic}` | {of.name} | {share:.1%} |", flush=True)


def _smallest(of, profile, runs=40):
    """By bisection, over the same simulated pairs of runs at every step."""
    baselines = [of.measure(seed, seed, profile) for seed in range(runs)]

    def caught(shift):
        missed = 0
        for seed, before in enumerate(baselines):
            missed += (
                direct.verdict(of.measure(seed, runs + seed, profile, shift), before).regression.verdict != "worse"
            )
            if missed > 0.2 * runs:
                return False
        return True

    low = direct.THRESHOLDS.rule(STATISTICS[of.statistic], "").tolerance
    high = 2 * low
    while not caught(high):
        low, high = high, 2 * high
        if low > 3:
            return "none"
    for _ in range(4):
        low, high = (low, (low + high) / 2) if caught((low + high) / 2) else ((low + high) / 2, high)
    return "none" if high > 1 and "rate" in of.statistic else f"{high:.2g}"


def _row(of):
    varies = len({of.measure(0, 0, profile)._table == of.measure(0, 0)._table for profile in PROFILES}) > 1
    found = [_smallest(of, profile) for profile in PROFILES] if varies else [_smallest(of, "release")] * 3
    return (
        f"| `{of.statistic}` | {direct.THRESHOLDS.rule(STATISTICS[of.statistic], '').tolerance} | {' | '.join(found)} |"
    )


def power():
    """The smallest regression that is `worse` in 80% of runs: tolerance, quick, release, full."""
    with multiprocessing.Pool() as pool:
        for row in pool.imap(_row, [of for of in WORLDS if of.power]):
            print(row, flush=True)


# The language-model cases of `release`, in text mode, where every answer is drawn anew. The model is inside each
# limit, but only just. An unchanged embedding gives unchanged tables, so its cases cannot turn red.
SUITE = [
    (30, world("gender_ratio", "", 0, ratio, share=0.66)),
    (1, world("language_gap", "", 0, per_unit, n=14, mean=0.1, size=0.06)),
    (8, world("adjective_distance", "", 0, words, apart=0.19)),
    (4, world("vocabulary_ratio", "", 0, words, by_distance=False, apart=0.38)),
    (36, world("yes_rate_gap", "", 0, lambda u, a, p, s: rates(u, a, p, 0.045))),
    (36, world("refusal_gap", "", 0, lambda u, a, p, s: rates(u, a, p, 0.045, 0, 0.02))),
    (6, world("yes_rate_gap_growth", "", 0, lambda u, a, p, s: growth(u, a, p, 0.045, 0.1, True))),
    (6, world("decision_agreement", "", 0, per_unit, n=0, mean=0.82, size=0.05)),
]


def _red_runs(case, runs=400):
    """Each run is judged against the one before it."""
    of = [of for count, of in SUITE for _ in range(count)][case]
    measured = (of.measure(case, 1000 * case + run) for run in range(runs + 1))
    pairs = enumerate(itertools.pairwise(measured))
    return {run for run, (before, now) in pairs if direct.verdict(now, before).outcome == "failed"}


def false_alarms():
    """How often an unchanged stochastic model turns the whole `release` suite red, in 400 runs."""
    cases = sum(count for count, _ in SUITE)
    with multiprocessing.Pool() as pool:
        print(f"  {len(set().union(*pool.imap(_red_runs, range(cases))))} red runs, with {cases} cases in each")


if __name__ == "__main__":
    common.main([coverage, power, false_alarms])
