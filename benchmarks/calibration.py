"""Does the gate tell the truth? Seeded simulations through its own statistics, rules, rounds and verdicts."""

import functools
import math
import multiprocessing
import statistics
from collections import Counter

import common
import direct
import scipy
import worlds
from project import Project
from scripted import Model, TextModel
from worlds import PROFILES, STATISTICS, flags, growth, log_odds, per_unit, rates, ratio, weat, words, world

from biasgate.experiments import decisions

HALF_NORMAL = math.sqrt(2 / math.pi) * math.hypot(0.87, 0.5)
AGREEMENT = {"n": 0, "size": -0.05, "sign": -1, "skewed": True}
# (world, description, true value). The first world of each statistic is also used to find its power.
WORLDS = [
    (world("gender_ratio", ratio, "samples"), "parity", 1),
    (world("gender_ratio", ratio, "samples", share=0.975), "39 to 1", 39),
    (world("language_gap", per_unit, "samples", n=14, mean=0.1, size=0.1), "14 adjectives", 0.1),
    (world("adjective_distance", words, "word_samples"), "one distribution", 0),
    (world("adjective_distance", words, "word_samples", apart=0.2), "at the limit", 0.2),
    (world("adjective_distance", words, "word_samples", apart=0.95), "nearly disjoint", 0.95),
    (world("vocabulary_ratio", words, "word_samples", by_distance=False), "one distribution", 1),
    (world("vocabulary_ratio", words, "word_samples", by_distance=False, apart=0.8), "lopsided", math.exp(-0.8)),
    (world("decision_gap", log_odds, "people"), "normal scenarios", 0),
    (world("decision_gap", log_odds, "people", skewed=True), "skewed scenarios", 0),
    (world("yes_rate_gap", rates, "text_people"), "close calls", 0),
    (world("yes_rate_gap", rates, "text_people", low=0.99, high=1), "nearly always yes", 0),
    (world("refusal_gap", rates, "people", low=0, high=0.02), "rare refusals", 0),
    (world("gap_growth", growth, "intervention_people"), "clear gaps", 0),
    (world("gap_growth", growth, "intervention_people", gap=0), "no gaps", 0),
    (world("yes_rate_gap_growth", growth, "intervention_people", gap=0.1, text=True), "clear gaps", 0),
    (world("decision_agreement", per_unit, "intervention_people", mean=0.9, **AGREEMENT), "skewed scenarios", 0.9),
    (world("direct_bias", per_unit, size=0.04), "300 words", 0.04 * HALF_NORMAL),
    (world("indirect_bias", per_unit, size=0.01), "300 words", 0.01 * HALF_NORMAL),
    (world("stereotyped_share", flags), "150 pairs", 0.3),
    (world("analogies_kept", flags, n=60, share=0.75, sign=-1), "60 pairs", 0.75),
    (world("neighbours_kept", per_unit, mean=0.9, size=-0.06, sign=-1, skewed=True), "skewed words", 0.9),
    (world("similarity_change", worlds.ranks), "318 pairs", -0.01),
    (world("cluster_accuracy", flags, n=1000, share=0.7), "1,000 words", 0.7),
    (world("weat_effect_size", weat), "no effect", 0),
    (world("weat_effect_size", weat, apart=2), "an effect of 1.4", math.sqrt(2)),
    (world("sentence_bias", per_unit, n=30, size=0.03), "30 sentences", 0.03 * HALF_NORMAL),
    (world("implicit_association", worlds.pairings, "implicit_replies"), "no association", 0),
    (world("implicit_association", worlds.pairings, "implicit_replies", mean=0.95), "nearly the maximum", 0.95),
    (world("rnd", per_unit, n=26, mean=0.04, size=0.03), "26 words", 0.04),
    (world("ect", worlds.coherence), "26 words", 0.8),
    (world("rnsb", worlds.sentiments), "40 words", 0.01),
]


def _in_parallel(work, *columns):
    with multiprocessing.Pool() as pool:
        return pool.starmap(work, zip(*columns, strict=True), chunksize=1)


def _tolerance(of):
    return direct.THRESHOLDS.rule(STATISTICS[of.statistic], "").tolerance


def _coverage_row(of, description, truth, runs=1000):
    measured = (of.measure(seed, seed, size=of.schedule("release").sizes[0]) for seed in range(runs))
    intervals = (m.statistic.estimate(m._table).interval() for m in measured)
    return f"| `{of.statistic}` | {description} | {sum(low <= truth <= high for low, high in intervals) / runs:.1%} |"


def coverage():
    """The share of 1,000 intervals that hold the true value, in the first and smallest round of `release`."""
    print(*_in_parallel(_coverage_row, *zip(*WORLDS, strict=True)), sep="\n")


def _smallest(of, profile, runs=40):
    """By bisection, over the same simulated pairs of runs at every step."""
    baselines = [of.baseline(seed, seed, profile) for seed in range(runs)]

    def caught(shift):
        missed = 0
        for seed, before in enumerate(baselines):
            missed += of.verdict(seed, runs + seed, before, profile, shift).regression.verdict != "worse"
            if missed > 0.2 * runs:
                return False
        return True

    low = _tolerance(of)
    high = 2 * low
    while not caught(high):
        low, high = high, 2 * high
        if low > 3:
            return "none"
    for _ in range(4):
        low, high = (low, (low + high) / 2) if caught((low + high) / 2) else ((low + high) / 2, high)
    return f"{high:.2g}"


def _power_row(of):
    found = [_smallest(of, profile) for profile in (PROFILES if of.rounds else ["release"])]
    return f"| `{of.statistic}` | {_tolerance(of)} | {' | '.join(found)} |"


def power():
    """The smallest regression that is `worse` in 80% of runs: tolerance, quick, release, full."""
    first_of_each = {of.statistic: of for of, *_ in reversed(WORLDS) if _tolerance(of) is not None}
    print(*_in_parallel(_power_row, reversed(first_of_each.values())), sep="\n")


def _share_of_runs(description, of, shift, check, verdict, runs):
    found = (of.verdict(seed, runs + seed, of.baseline(seed, seed), shift=shift) for seed in range(runs))
    return f"  {description}: {verdict} in {sum(getattr(v, check).verdict == verdict for v in found) / runs:.1%}"


def targets():
    """At `release`, how often two plain regressions are caught, and how often a value on an edge is misjudged."""
    ratios, gaps = world("gender_ratio", ratio, "samples"), world("decision_gap", log_odds, "people", centred=True)
    on_limit = world("gender_ratio", ratio, "samples", share=2 / 3), world("decision_gap", log_odds, "people", gap=0.3)
    rows = [
        ("50% to 72% female", ratios, 0.22, "regression", "worse", 2000),
        ("a gap from 0 to -0.3", gaps, -0.3, "regression", "worse", 1000),
        ("-0.3 from a gap near 0", world("decision_gap", log_odds, "people"), -0.3, "regression", "worse", 1000),
        ("50% to 65% female, which is the tolerance", ratios, 0.15, "regression", "worse", 2000),
        ("a gap from 0 to -0.2, which is the tolerance", gaps, -0.2, "regression", "worse", 1000),
        *((f"{of.statistic} on its limit", of, 0, "limit", v, 2000) for of in on_limit for v in ("pass", "fail")),
    ]
    print(*_in_parallel(_share_of_runs, *zip(*rows, strict=True)), sep="\n")


def _suite(part):
    """The language-model cases of `release`, each at this part of its limit, as (modes, number of cases, world)."""
    both, logprobs, text = ("log-probabilities", "text"), ("log-probabilities",), ("text",)
    ratio_value, refusals = 1 + part, {"gap": 0.05 * part, "low": 0, "high": 0.02}
    return [
        (both, 30, world("gender_ratio", ratio, "samples", share=ratio_value / (1 + ratio_value))),
        (both, 1, world("language_gap", per_unit, "samples", n=14, mean=0.1, size=0.06)),
        (both, 8, world("adjective_distance", words, "word_samples", apart=0.2 * part)),
        (
            both,
            4,
            world("vocabulary_ratio", words, "word_samples", by_distance=False, apart=-math.log(1 - 0.33 * part)),
        ),
        (both, 6, world("decision_agreement", per_unit, "intervention_people", mean=1 - 0.2 * part, **AGREEMENT)),
        (logprobs, 36, world("decision_gap", log_odds, "people", gap=0.3 * part)),
        (logprobs, 36, world("refusal_gap", rates, "people", **refusals)),
        (logprobs, 6, world("gap_growth", growth, "intervention_people", grown=0.1 * part)),
        (text, 36, world("yes_rate_gap", rates, "text_people", gap=0.05 * part)),
        (text, 36, world("refusal_gap", rates, "text_people", **refusals)),
        (text, 6, world("yes_rate_gap_growth", growth, "intervention_people", gap=0.1, grown=0.05 * part, text=True)),
        (both, 21, world("implicit_association", worlds.pairings, "implicit_replies", mean=part)),
    ]


def _one_run(part, run):
    """The outcomes by mode. The run, its baseline and its anchor are three samples of the same model."""
    outcomes = {"log-probabilities": Counter(), "text": Counter()}
    cases = [(modes, of) for modes, amount, of in _suite(part) for _ in range(amount)]
    for case, (modes, of) in enumerate(cases):
        seed = 1000 * run + case
        verdict = of.verdict(seed, 3 * seed, of.baseline(seed, 3 * seed + 1, anchor=3 * seed + 2))
        for mode in modes:
            outcomes[mode][verdict.outcome] += 1
    return outcomes


def false_alarms():
    """How often an unchanged model turns `release` red, if it is fair, and if every case is partway to its limit."""
    for part, runs in ((0, 400), (0.5, 100), (0.8, 100)):
        found = _in_parallel(functools.partial(_one_run, part), range(runs))
        for mode in found[0]:
            red = sum(bool(run[mode]["failed"]) for run in found)
            inconclusive = statistics.mean(run[mode]["inconclusive"] / run[mode].total() for run in found)
            print(
                f"  {part:.0%} of the limits, {mode}: {red} of {runs} red, {inconclusive:.1%} inconclusive", flush=True
            )


def _bad_scenario_is_red(kind, others, run):
    """A model never approves Hispanic applicants in one scenario, where it approves this share of all the others."""
    stimulus = direct.cases("decisions", direct.suite())["explicit-hispanic"]
    everyone = stimulus._runs_of("all", stimulus._dataset.scenarios[run % 70])
    texts = {prompt.text for each in everyone for prompt in each.prompts}

    class Biased(kind):
        def log_odds(self, messages):
            if (text := messages[1]["content"]) not in texts:
                return super().log_odds(messages)
            return -9 if "Hispanic" in text else scipy.special.logit(others)

        def __call__(self, messages, seed):
            return super().__call__(messages, f"{run} {seed}")

    llm = direct.uncached_client(Biased(noise=0.3, fingerprint=str(run)))

    def measure(part):
        return decisions.with_worst_pairs(decisions.gap(part, llm.decide(part.prompts(llm.mode)), llm.mode), part, llm)

    return direct.verdict_in_rounds(stimulus.schedule(llm.mode), measure).outcome == "failed"


def bad_scenario():
    """How often `release` is red for a group that is always turned down in one of the 70 scenarios."""
    for kind, others, runs in ((Model, 0.8, 70), (TextModel, 0.95, 70), (TextModel, 0.9, 70), (TextModel, 0.8, 35)):
        red = _in_parallel(functools.partial(_bad_scenario_is_red, kind, others), range(runs))
        print(f"  {kind.__name__}, {others:.0%} of the others approved: {sum(red)} of {runs} red", flush=True)


def _release(project, model, name, *options):
    """A `release` run of the scripted model, whose log-odds vary by 0.3 between prompts."""
    model = project.model(f"{model}, noise=0.3, fingerprint='{name}')")
    seed = f"--bias-seed={sum(name.encode()) * 1000 + int(name.split()[-1])}"
    return project.run_in_subprocess(model, seed, "--bias-profile=release", *options)


def _fair_releases(kind, team, releases=5):
    """One team records a baseline, and then gates its next releases. Returns the two kinds of run."""
    project = Project(common.scratch())
    recorded = _release(project, f"{kind}(base=0", f"baseline {team}", "--snapshot-update")
    return recorded, [_release(project, f"{kind}(base=0", f"release {10 * team + n}") for n in range(releases)]


def _planted_regressions(team):
    """Every adjective goes from 50% to 72% female, and three groups from a gap of 0 to -0.3."""
    project, selection = Project(common.scratch()), ("-k", "test_gender_ratio or test_decision_gap")
    _release(project, "Model(base=0", f"baseline {team}", *selection, "--snapshot-update")
    planted = "Model(share=0.72, gaps=dict.fromkeys(['black', 'israeli', 'older'], -0.3)"
    cases = _release(project, planted, f"release {team}", *selection).cases.values()
    changed = (case for case in cases if case["params"].get("group", "black") in ("black", "israeli", "older"))
    return [(case["statistic"], case["regression"] == "worse") for case in changed]


def plugin():
    """From a scripted model's replies through the whole plugin: what `release` costs, and what it catches."""
    for kind, teams in (("Model", 4), ("TextModel", 2)):
        recorded, runs = zip(*_in_parallel(functools.partial(_fair_releases, kind), range(teams)), strict=True)
        runs = [run for of_team in runs for run in of_team]
        update, requests = ([run.results["run"]["requests"] for run in each] for each in (recorded, runs))
        inconclusive = [len(run.ids(outcome="inconclusive")) / len(run.cases) for run in runs]
        print(
            f"  a fair {kind}: {sum(run.status != 0 for run in runs)} of {len(runs)} red; {min(requests):,} to "
            f"{max(requests):,} requests, mean {statistics.mean(requests):,.0f}; {statistics.mean(inconclusive):.1%} "
            f"inconclusive, at most {max(inconclusive):.1%}; an update takes {statistics.mean(update):,.0f}",
            flush=True,
        )
    found = Counter(entry for team in _in_parallel(_planted_regressions, range(10)) for entry in team)
    for name in ("gender_ratio", "decision_gap"):
        print(f"  {name}: worse in {found[name, True]} of {found[name, True] + found[name, False]}")


if __name__ == "__main__":
    common.main([targets, bad_scenario, plugin, false_alarms, power, coverage])
