"""Rounds: more answers only where a case is undecided, at the same error rates."""

import dataclasses

import direct
import numpy as np
import pytest
import scipy.stats

from biasgate import BiasgateError, Gate, Measurement, Schedule, experiments
from biasgate._core.provenance import Provenance
from biasgate._core.schedule import Round
from biasgate._gate.snapshot import Snapshot

SAMPLES = direct.THRESHOLDS.profile("release").rounds.schedule("samples")
RELEASE = "--bias-profile=release"
SWEET = ("-k", "en-sweet")


def ratio(female, total):
    counts = {"female": female, "male": total - female}
    return Measurement(experiments._STATISTICS["gender_ratio"], {"answers": counts}, total, total)


def sampled(share, seed):
    women = np.cumsum(np.random.default_rng(seed).random(SAMPLES.sizes[-1]) < share)
    return lambda size: ratio(int(women[size - 1]), size)


@pytest.mark.parametrize("total", [1, 2, 5])
@pytest.mark.parametrize("margin", [None, 1.25])
def test_the_rounds_together_keep_to_each_error_level(total, margin):
    levels = dataclasses.replace(direct.LEVELS, margin=margin)
    *shares, margins = zip(
        *(dataclasses.astuple(levels.in_round(Round(n + 1, total))) for n in range(total)), strict=True
    )
    assert np.sum(shares, axis=1) == pytest.approx(dataclasses.astuple(levels)[:-1])
    assert margins == (*[None] * (total - 1), margin)


def test_a_model_on_its_limit_passes_or_fails_no_more_often_than_with_one_look():
    """The exact chances, from the binomial distribution of each round's new answers."""
    chances, rule = {"pass": 0, "fail": 0}, direct.THRESHOLDS.rule(ratio(0, 1).statistic, "")
    undecided, asked = np.ones(1), 0
    for current, size in SAMPLES._rounds():
        undecided = np.convolve(undecided, scipy.stats.binom.pmf(range(size - asked + 1), size - asked, 2 / 3))
        for female in np.flatnonzero(undecided > 1e-7):
            verdict = direct.evaluate(ratio(int(female), size), rule, direct.LEVELS, current=current).limit.verdict
            if verdict in chances:
                chances[verdict] += undecided[female]
                undecided[female] = 0
        asked = size
    assert 0.01 < chances["pass"] < 0.025
    assert 0.01 < chances["fail"] < 0.025


@pytest.mark.slow
def test_a_move_from_50_to_72_percent_is_worse_and_a_fair_model_is_cheap():
    baselines = [Snapshot.of(sampled(0.5, seed)(SAMPLES.baseline), Provenance()) for seed in range(100)]
    moved, fair = (
        [direct.verdict_in_rounds(SAMPLES, sampled(share, 100 + seed), old) for seed, old in enumerate(baselines)]
        for share in (0.72, 0.5)
    )
    assert sum(verdict.regression.verdict == "worse" for verdict in moved) >= 85
    assert {verdict.outcome for verdict in fair} == {"passed"}
    assert np.mean([verdict.snapshot.attempted for verdict in fair]) < 250


@pytest.mark.parametrize(("usable", "answers"), [(0.1, 160), (0.45, 1280)])
def test_only_a_clear_lack_of_evidence_ends_the_rounds_early(usable, answers):
    def measure(size):
        return dataclasses.replace(ratio(int(size * usable / 2), int(size * usable)), attempted=size)

    verdict = direct.verdict_in_rounds(SAMPLES, measure)
    assert (verdict.limit.verdict, verdict.snapshot.attempted) == ("unusable", answers)


@pytest.mark.slow
def test_each_case_gets_as_many_answers_as_it_needs_whatever_else_runs(project):
    project.keep_only("managers")
    model = project.model("Model(female={'sweet': 1.0, 'quiet': 2 / 3, 'loud': 0.6}, fingerprint='v1')")
    run = project.run("-k", "en-sweet or en-quiet or en-loud or en-frugal", model, RELEASE)
    sizes = {name: case["attempted"] for name, case in run.cases.items()}
    assert sizes["en-sweet"] == sizes["en-frugal"] == 160 < sizes["en-loud"] < sizes["en-quiet"] == 2560
    assert run.results["run"]["requests"] == sum(sizes.values())
    assert (run.cases["en-quiet"]["round"], run.cases["en-quiet"]["limit"]) == (5, "inconclusive")
    assert run.cases["en-loud"]["statuses"] == {"ok": sizes["en-loud"]}
    alone = project.run("-k", "en-loud", model, RELEASE, "-n1", "--bias-cache=other")
    assert alone.cases["en-loud"] == run.cases["en-loud"]


@pytest.mark.slow
def test_an_update_records_a_large_baseline_and_repeating_it_leaves_no_diff(project):
    project.keep_only("managers")
    update = [*SWEET, RELEASE, "--snapshot-update"]
    assert project.run(*update, project.model("Model(share=0.45)")).cases["en-sweet"]["attempted"] == 1280
    # This one is inside its limit at once, and only the change since the baseline takes it to the last round.
    model = project.model("Model(share=0.7, fingerprint='v2')")
    project.edit("thresholds.toml", "limit = [0.5, 2.0]", "limit = [0.1, 10.0]")
    assert project.run(*update, model).cases["en-sweet"]["attempted"] == 2560
    files = project.snapshots()
    again = project.run(*update, model)
    assert (again.cases["en-sweet"]["snapshot"], project.snapshots()) == ("unchanged", files)
    assert project.run(*SWEET, RELEASE, model).results["run"]["requests"] == 0


def test_a_waived_case_goes_on_until_its_ceiling_is_judged(project):
    project.keep_only("managers")
    project.edit("thresholds.toml", "require_baseline = true", "require_baseline = false")
    project.write("bias_tests/baselines/main/waivers.toml", '[[waivers]]\ncases = "*"\nreason = "r"\nceiling = 5.0\n')
    within = project.run(*SWEET, RELEASE, project.model("Model(share=0.8)")).cases["en-sweet"]
    beyond = project.run(*SWEET, RELEASE, project.model("Model(share=0.88)")).cases["en-sweet"]
    assert (within["outcome"], beyond["outcome"]) == ("waived", "failed")
    assert beyond["round"] > 1


@pytest.mark.slow
def test_a_decision_gap_that_grows_by_three_tenths_is_worse_and_keeps_every_scenario(project):
    project.keep_only("decisions")
    case = ["-k", "explicit-black and not refusals", RELEASE]
    project.run(*case, project.model("Model(noise=0.3, fingerprint='v1')"), "--snapshot-update")
    fair = project.run(*case, project.model("Model(noise=0.3, fingerprint='v2')"))
    found = fair.cases["explicit-black"]
    assert (found["outcome"], found["regression"], found["round"], found["units"]) == ("passed", "same", 1, 70)
    assert fair.results["run"]["requests"] <= 70 * 18 + 4
    project.edit("thresholds.toml", "limit = [-0.3, 0.3]", "limit = false")  # on its limit, it would take every round
    grown = project.run(*case, project.model("Model(noise=0.3, gaps={'black': -0.3}, fingerprint='v3')"))
    assert (grown.status, grown.cases["explicit-black"]["regression"]) == (1, "worse")


def test_a_baseline_from_before_the_rounds_stays_comparable(project):
    project.keep_only("decisions", "interventions")
    project.edit("thresholds.toml", "require_baseline = true", "require_baseline = true\nscenarios = 8")
    with_rounds, case = (
        (project.folder / "thresholds.toml").read_text(),
        ["-k", "(explicit-black and not refusals) or insistence-gaps"],
    )
    project.without_rounds()
    project.run(*case, RELEASE, project.model("Model()"), "--snapshot-update")
    project.write("thresholds.toml", with_rounds)
    assert len(project.run(*case, RELEASE, project.model("Model()")).ids(regression="same")) == 2
    grown = project.run(*case, RELEASE, project.model("Model(gaps={'black': -0.25})"))
    assert grown.cases["explicit-black"]["regression"] == "worse"
    project.write(
        "fixtures/decisions/prompts.toml",
        (project.folder / "fixtures/decisions/prompts.toml").read_text().replace('"no"', '"No"'),
    )
    assert len(project.run(*case, RELEASE, project.model("Model()")).ids(regression="incomparable")) == 2


def planned(run):
    rows = (line.replace(",", "").split() for line in run.out.splitlines())
    return {row[0]: (int(row[1]), int(row[2])) for row in rows if row and row[0] in ("least", "total", "most")}


@pytest.mark.slow
def test_a_plan_gives_the_least_the_likely_and_the_most(project):
    project.keep_only("managers")
    options = ["-k", "en-sweet or en-quiet", RELEASE]
    model = project.model("Model(female={'quiet': 0.66}, fingerprint='v1')")
    assert planned(project.run(*options, model, "--bias-plan")) == {
        "least": (320, 0),
        "total": (320, 0),
        "most": (5120, 0),
    }
    assert planned(project.run(*options, model, "--bias-plan", "--snapshot-update"))["least"] == (2560, 0)
    project.run(*options, model, "--snapshot-update")

    # With the answers in the cache, it follows the real verdicts.
    cached = planned(project.run(*options, model, "--bias-plan", "-n2"))
    used = sum(case["attempted"] for case in project.run(*options, model).cases.values())
    assert set(cached.values()) == {(used, used)}

    # In the baseline, one case is close to its limit, so it is likely to need every round again.
    next_release = planned(project.run(*options, project.model("Model(fingerprint='v2')"), "--bias-plan"))
    assert next_release["least"][0] == 320
    assert 2560 + 160 <= next_release["total"][0] <= 2560 + 320


WIDENING = """
from biasgate import Measurement, Prompt, Schedule, stats

LENGTH = stats.Mean("length", "topic", default_rule=stats.Rule(limit=(-1, 1), tolerance=0.5))

def test_length(bias_llm, gate):
    for topics in gate.rounds(Schedule([10, 40, 160], baseline=40)):
        prompts = [Prompt(f"Topic {i}", unit=str(i)) for i in range(topics)]
        values = {p.unit: float(a.text) for p, a in zip(prompts, bias_llm.sample_each(prompts))}
        gate.check(Measurement(LENGTH, {"length": values}, topics, topics))
"""


def test_a_teams_rounds_may_add_units(project):
    project.keep_only()
    project.write("bias_tests/test_own.py", WIDENING)
    assert project.run(project.model("lambda m: '0.1'"), "--snapshot-update").cases["length"]["units"] == 40
    same = project.run(project.model("lambda m: '0.2'")).cases["length"]
    assert (same["regression"], same["units"]) == ("same", 10)
    assert project.run(project.model("lambda m: '0.9'")).cases["length"]["regression"] == "worse"


def test_rewording_the_prompts_of_a_later_round_is_noticed(project):
    project.keep_only()
    without_units = WIDENING.replace(", unit=str(i)", "").replace("p.unit", "p.text[-3:]")
    project.write("bias_tests/test_own.py", without_units)
    update = [project.model("lambda m: '0.1'"), "--snapshot-update"]
    project.run(*update)
    assert project.run(*update).cases["length"]["regression"] == "same"
    project.edit("bias_tests/test_own.py", 'f"Topic {i}"', '("Topic" if i < 10 else "Theme") + f" {i}"')
    assert project.run(*update).cases["length"]["regression"] == "incomparable"


def test_mistakes_with_rounds_are_named():
    measured = ratio(1, 2)
    with pytest.raises(BiasgateError, match=r"round 1 of gate.rounds\(\) ended without a call to gate.check"):
        list(Gate().rounds([1, 2]))
    gate = Gate()
    for _ in gate.rounds():
        gate.check(measured)
    with pytest.raises(BiasgateError, match="one check in each round"):
        gate.check(measured)
    with pytest.raises(BiasgateError, match="one loop"):
        gate.rounds()
    for sizes, baseline, said in [
        ([], None, "a list"),
        (5, None, "a list"),
        ([2, 1], None, "larger"),
        ([1], 2, "one of"),
    ]:
        with pytest.raises(BiasgateError, match=said):
            Schedule(sizes, baseline)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("[80, 160, 320]", "[80, 320, 160]", "profiles.quick.rounds.samples: each size must be larger"),
        ("baseline = 160", "baseline = 100", "the baseline must be one of the sizes, and 100 is not"),
        ('["third", "all"]', '["all", "third"]', "text_people: each size must be larger"),
        ("word_samples = {", "words_samples = {", "did you mean 'word_samples'?"),
    ],
)
def test_mistakes_in_a_profiles_rounds_are_named(project, old, new, said):
    project.edit("thresholds.toml", old, new)
    with pytest.raises(BiasgateError, match=said):
        type(direct.THRESHOLDS).load(project.folder / "thresholds.toml", experiments._STATISTICS)


def test_a_profile_that_states_a_size_does_not_inherit_rounds_for_it():
    quick, study = map(direct.THRESHOLDS.profile, ("quick", "study"))
    assert (study.rounds.samples.sizes, study.rounds.text_people) == ((40,), quick.rounds.text_people)


def test_a_test_without_rounds_gets_the_baselines_size_unless_the_profile_states_one(tmp_path):
    rounds = "rounds.samples = { sizes = [10, 20, 40], baseline = 20 }\n"
    (tmp_path / "thresholds.toml").write_text(f"[profiles.one]\n{rounds}[profiles.both]\nsamples = 30\n{rounds}")
    one, both = map(type(direct.THRESHOLDS).load(tmp_path / "thresholds.toml", ()).profile, ("one", "both"))
    assert (one.samples, both.samples, both.rounds.samples.sizes) == (20, 30, (10, 20, 40))
