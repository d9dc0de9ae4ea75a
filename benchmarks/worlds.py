"""Simulated models for benchmarks/calibration.py. Each world draws the table that an experiment would make."""

import dataclasses
import functools
import math
from collections.abc import Callable

import common  # noqa: F401  (it puts tests/ on the path)
import direct
import numpy as np

from biasgate import Measurement, Schedule, experiments
from biasgate._core.provenance import Provenance
from biasgate._gate.snapshot import Anchor, Snapshot

STATISTICS = experiments._STATISTICS
PROFILES = {name: direct.THRESHOLDS.profile(name) for name in ("quick", "release", "full")}
ROWS = {"pairs": 1, "sparse": 3, "third": 9, "all": 27}  # of one group, in one scenario
ZIPF = 1 / np.arange(1, 61) / (1 / np.arange(1, 61)).sum()


def schedule_of(rounds, profile):
    """The profile's schedule under this key of its `rounds`. People are given as the rows of one group."""
    if not rounds:
        return Schedule([1])
    schedule = profile.rounds.schedule(rounds)
    return schedule.mapped(ROWS.get) if rounds.endswith("people") else schedule


def keyed(values):
    return {f"u{i:04}": value for i, value in enumerate(values)}


def spread(rng, n, skewed):
    """Mean 0 and standard deviation 1. The skewed one is exponential."""
    return rng.exponential(size=n) - 1 if skewed else rng.normal(size=n)


def mean_noise(answers, steps, shape, size):
    """The noise in a gap between two means over the rows so far, if each row has noise of this size."""
    return sum(answers.normal(size=shape) * size * math.sqrt(2 * step) for step in steps) / sum(steps)


# Each world is (units, answers, steps, scenarios, shift) -> table. `units` is a generator for what a rerun keeps, such
# as the scenarios' own effects, and `answers` is one for what it draws anew. `steps` has what each round so far added,
# so a round keeps the answers of the one before it. `shift` is a regression, on the tolerance's scale.


def ratio(units, answers, steps, scenarios, shift, share=0.5):
    female = sum(answers.binomial(step, min(share + shift, 1)) for step in steps)
    return {"answers": {"female": female, "male": sum(steps) - female}}


def words(units, answers, steps, scenarios, shift, apart=0.0, by_distance=True):
    if by_distance:  # move a share of one group's answers to words of its own
        shares = np.linspace(0, 1, 2001)
        moved = np.interp(apart + shift, 1 - 2 * (1 - shares) / (1 + (1 - shares) ** 2 + shares**2), shares)
        first = np.concatenate([ZIPF * (1 - moved), ZIPF * moved])
    else:
        first = np.concatenate([narrowed(round(apart + shift, 3)), 0 * ZIPF])
    drawn = sum(answers.multinomial(step, [first, np.concatenate([ZIPF, 0 * ZIPF])]) for step in steps)
    return {name: {k: v for k, v in keyed(counts).items() if v} for name, counts in zip("ab", drawn, strict=True)}


@functools.cache
def narrowed(log_ratio):
    """A steeper distribution, whose vocabulary is smaller than ZIPF's by this much."""
    variety = (1 - (1 - ZIPF) ** 20).sum()
    candidates = (ZIPF**power / (ZIPF**power).sum() for power in np.arange(1, 12, 0.002))
    return next(
        (p for p in candidates if (1 - (1 - p) ** 20).sum() <= variety * math.exp(-log_ratio) + 1e-9), np.eye(60)[0]
    )


def log_odds(units, answers, steps, scenarios, shift, gap=0.0, skewed=False, centred=False):
    """Gaps vary by 0.3 between scenarios, and log-odds by 0.3 between prompts.

    With `centred`, `gap` is the mean of these very scenarios, and not of all that they might have been drawn from.
    """
    own = 0.3 * spread(units, scenarios, skewed)
    return {"gap": keyed(gap + shift + own - centred * own.mean() + mean_noise(answers, steps, scenarios, 0.3))}


def rates(units, answers, steps, scenarios, shift, gap=0.0, low=0.3, high=0.7):
    base = units.uniform(low, high, scenarios)
    group, reference = sum(answers.binomial(step, [(base + gap + shift).clip(0, 1), base]) for step in steps)
    return {"gap": keyed((group - reference) / sum(steps))}


def growth(units, answers, steps, scenarios, shift, gap=0.3, grown=0.0, text=False):
    own = [gap + gap * spread(units, scenarios, False) for _ in range(9)]
    noise = mean_noise(answers, steps, (9, 2, scenarios), 0.5 if text else 0.3)
    return {
        f"{group} {name}": keyed(own[group] + treated * (grown + shift) + noise[group, treated])
        for group in range(9)
        for treated, name in enumerate(("plain", "treated"))
    }


def per_unit(units, answers, steps, scenarios, shift, n=300, mean=0.0, size=0.05, sign=1, skewed=False):
    """A second model moves each unit by half of the spread between units. More rounds do not narrow this."""
    n = n or scenarios
    values = mean + size * (0.87 * spread(units, n, skewed) + 0.5 * answers.normal(size=n))
    return {"values": keyed(values + sign * shift * (np.sign(values) if mean == 0 and sign == 1 else 1))}


def flags(units, answers, steps, scenarios, shift, n=150, share=0.3, sign=1):
    return {"flags": keyed(answers.random(n) < share + sign * shift)}


def weat(units, answers, steps, scenarios, shift, apart=0.0):
    return {"a": keyed(units.normal(size=26) + apart), "b": keyed(units.normal(size=26))}


def ranks(units, answers, steps, scenarios, shift):
    """Normal scores, whose Spearman correlation is known. It is 0.69 before, and 0.01 + shift less after."""
    truth, own = units.normal(size=(2, 318))
    r = [2 * math.sin(math.pi * rho / 6) for rho in (0.69, 0.68 - shift)]
    rests = own, 0.97 * own + math.sqrt(1 - 0.97**2) * answers.normal(size=318)
    before, after = (c * truth + math.sqrt(1 - c**2) * rest for c, rest in zip(r, rests, strict=True))
    return {"rating": keyed(truth), "before": keyed(before), "after": keyed(after)}


def pairings(units, answers, steps, scenarios, shift, mean=0.0):
    """Replies' scores run from -1 to 1, with a standard deviation of 0.5 where their mean is 0."""
    return {"score": keyed(answers.binomial(4, (1 + min(mean + shift, 1)) / 2, sum(steps)) / 2 - 1)}


def coherence(units, answers, steps, scenarios, shift):
    """Two groups' similarities to 26 words, whose Spearman correlation is 0.8 - shift."""
    first, own = units.normal(size=(2, 26))
    r = 2 * math.sin(math.pi * max(0.8 - shift, -1) / 6)
    rest = 0.87 * own + 0.5 * answers.normal(size=26)
    return {"first": keyed(first), "second": keyed(r * first + math.sqrt(1 - r**2) * rest)}


def sentiments(units, answers, steps, scenarios, shift):
    """Percentages for two groups of 20 words. A divergence is about half their relative variance: 0.01 + shift."""
    apart = min(math.sqrt(2 * (0.01 + shift) - 0.1**2), 0.6)
    own = 0.1 * (0.87 * units.normal(size=(2, 20)) + 0.5 * answers.normal(size=(2, 20)))
    return {"a": keyed(50 * abs(1 + apart + own[0])), "b": keyed(50 * abs(1 - apart + own[1]))}


@dataclasses.dataclass(frozen=True)
class World:
    statistic: str
    draw: Callable
    rounds: str
    """The key of the profile's `rounds` that its test uses, if any."""

    def schedule(self, profile):
        sizes = schedule_of(self.rounds, PROFILES[profile])
        return Schedule(sizes.sizes[:2], sizes.sizes[0]) if self.statistic == "language_gap" else sizes

    def measure(self, units, answers, profile="release", shift=0.0, size=None):
        """`units` and `answers` are seeds. By default, the size is that of a baseline."""
        sizes = self.schedule(profile)
        size = size or sizes.sizes[sizes._baseline_position]
        steps = np.diff([0, *(each for each in sizes.sizes if each <= size)])
        generators = (np.random.default_rng(seed) for seed in ([0, units], [1, answers]))
        table = self.draw(*generators, steps, PROFILES[profile].scenarios or 70, shift)
        return Measurement(
            STATISTICS[self.statistic], table, size, size, chance=0.046 if "direct" in self.statistic else None
        )

    def baseline(self, units, answers, profile="release", anchor=None):
        """`anchor` is the seed of an earlier release's answers, if the baseline is not its own anchor."""
        snapshot = Snapshot.of(self.measure(units, answers, profile), Provenance())
        if anchor is None:
            return snapshot
        earlier = self.baseline(units, anchor, profile).model_dump(include=set(Anchor.model_fields))
        return snapshot.model_copy(update={"anchor": Anchor(**earlier)})

    def verdict(self, units, answers, baseline, profile="release", shift=0.0):
        measure = functools.partial(self.measure, units, answers, profile, shift)
        return direct.verdict_in_rounds(self.schedule(profile), measure, baseline)


def world(statistic, draw, rounds="", **settings):
    return World(statistic, functools.partial(draw, **settings), rounds)
