"""The anchor keeps small accepted steps from adding up unseen."""

from test_gate import GAP, LEVELS, RULES, gap

from biasgate import Measurement
from biasgate._core.provenance import Call, ModelInfo, Provenance
from biasgate._core.roles import MODEL
from biasgate._gate.evaluate import Policy, evaluate
from biasgate._settings.waivers import Waiver
from biasgate._storage import snapshots

UNUSABLE = Waiver(cases="*", reason="r", unusable=True)


def judge(measurement, baseline, model="", updating=False, waivers=(), label=False):
    units = dict.fromkeys(measurement.observations["gap"], "prompts")
    models = {MODEL: ModelInfo(name="m", fingerprint=model, known_by_label=label)}
    provenance = Provenance(models=models, calls=[Call(frozenset(), units, [])])
    policy = Policy(updating=updating)
    return evaluate(
        measurement, RULES[GAP], LEVELS, provenance=provenance, baseline=baseline, policy=policy, waivers=waivers
    )


def recorded(*measurements, model=""):
    """The snapshot after an update with each measurement in turn, as it is read back from its file."""
    baseline = None
    for measurement in measurements:
        verdict = judge(measurement, baseline, model if measurement is measurements[-1] else "", True, [UNUSABLE])
        baseline = snapshots.parse(snapshots.to_text(verdict.snapshot), "snapshot")
    return baseline


def test_five_small_steps_are_worse_once_they_pass_the_tolerance(project):
    project.keep_only("decisions")
    project.edit("thresholds.toml", "limit = [-0.3, 0.3]", "limit = false")
    case, name = (
        ["-k", "explicit-black and not refusals"],
        "bias_tests/baselines/main/quick/test_decisions/explicit-black.toml",
    )
    seen = []
    for step in range(6):
        model = project.model(f"Model(gaps={{'black': {-step / 10}}})")
        if step == 3:
            run = project.run(*case, model)
            assert (run.status, run.cases["explicit-black"]["anchor"]["estimate"]) == (1, 0)
            assert "it has moved further from its anchor of 0 than the tolerance allows" in run.out
            assert "change since the anchor" in (project.folder / "bias-report/cases/explicit-black.html").read_text()
        update = project.run(*case, model, "--snapshot-update")
        anchor = snapshots.parse(project.snapshots()[name], name).anchor
        seen.append(("accepted as worse: explicit-black" in update.out, anchor and anchor.estimate))
    assert seen == [(False, None), (False, 0), (False, 0), (True, None), (False, -0.3), (False, -0.3)]


def test_getting_better_leaves_the_anchor_and_the_last_release_still_counts():
    baseline = recorded(gap(0.25), gap(0))
    assert baseline.anchor.estimate == 0.25
    assert judge(gap(0.25), baseline).regression.verdict == "worse"


def test_an_undecided_anchor_leaves_the_case_undecided_unless_the_model_is_the_baselines():
    noisy = Measurement(GAP, {"gap": {f"s{i}": 0.2 + 0.1 * (i % 3 - 1) for i in range(70)}}, 1, 1)
    baseline = recorded(gap(0), noisy, model="v2")
    assert judge(noisy, baseline, "v3").regression.verdict == "inconclusive"
    assert judge(noisy, baseline, "v2").regression.verdict == "same"
    assert judge(noisy, baseline, "v2", updating=True).snapshot_action == "unchanged"


def test_a_stale_label_does_not_switch_the_anchor_off():
    baseline = recorded(gap(0), gap(0.15), model="v2")
    assert judge(gap(0.28), baseline, "v2", label=True).regression.verdict == "worse"


def test_the_anchor_outlasts_an_unusable_release_and_a_change_of_scenarios():
    unusable = Measurement(GAP, gap(0.5).observations, 10, 0)
    assert judge(gap(0.25), recorded(gap(0), unusable)).regression.verdict == "worse"
    for scenarios in (50, 90):
        baseline = recorded(gap(0), gap(0.15, scenarios))
        assert len(baseline.anchor.distribution["gap"]) == min(scenarios, 70)
        assert judge(gap(0.25, scenarios), baseline).regression.verdict == "worse"


def test_a_baseline_that_cannot_be_compared_starts_a_new_anchor():
    reworded = Measurement(GAP, gap(0.15).observations, 1, 1, protocol="another question")
    assert recorded(gap(0), gap(0.1), reworded).anchor is None
