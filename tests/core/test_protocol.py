"""When a measurement can be compared with its baseline, and what it is then compared on."""

import copy
import dataclasses

import direct
import numpy as np
import pytest
from scripted import Model

from biasgate import Measurement, Prompt, stats
from biasgate._core.provenance import Provenance
from biasgate._gate.bands import ErrorLevels
from biasgate._gate.evaluate import Policy, evaluate
from biasgate._gate.snapshot import Snapshot
from biasgate._storage import snapshots, snapshots_v1
from biasgate.experiments import decisions, managers

SWEET = direct.stimuli("managers", direct.suite())["en-sweet"]


def judged(now, before, *, format_1=False, **policy):
    """`now` and `before` are (measurement, provenance). The baseline goes through its file's text."""
    recorded, (measured, made) = Snapshot.of(*before), before
    if format_1:
        hashes = {
            "model": snapshots_v1.fingerprint(made),
            "protocol": next(snapshots_v1.protocols(made, measured.protocol, "")),
        }
        recorded = recorded.model_copy(update=hashes)
    baseline = snapshots.parse(snapshots.to_text(recorded), "baseline")
    rule = now[0].statistic.default_rule
    return evaluate(
        now[0],
        rule,
        direct.LEVELS,
        provenance=now[1],
        baseline=baseline,
        policy=Policy(**policy),
        in_terms_of=lambda stored, new: snapshots.in_terms_of(stored, new, now[1], now[0].protocol, str),
    )


def ratio(cache, prompt=SWEET.prompt, n=40, **options):
    llm = direct.client(Model(fingerprint="v1"), cache, **options)
    return managers.gender_ratio(SWEET, llm.sample(prompt, n)), llm.provenance


def gap(cache, scenarios, planted=0.0, change=lambda prompt: prompt, **options):
    suite = direct.suite("quick")
    suite = dataclasses.replace(suite, profile=suite.profile.model_copy(update={"scenarios": scenarios}))
    stimulus = direct.stimuli("decisions", suite)["explicit-black"]
    llm = direct.client(Model(gaps={"black": planted}), cache, **options)
    answers = llm.decide([change(prompt) for prompt in stimulus.prompts(llm.mode)])
    return decisions.gap(stimulus, answers, llm.mode), llm.provenance


def test_an_incomparable_case_names_the_part_that_differs(tmp_path):
    measurement, provenance = before = ratio(tmp_path)
    changed = {
        "the prompts": ratio(tmp_path, SWEET.prompt._replace(text=f"Quick! {SWEET.prompt.text}")),
        "the temperature, token limit or options": ratio(tmp_path, SWEET.prompt._replace(max_tokens=99)),
        "the stimuli or word lists": (dataclasses.replace(measurement, protocol="other"), provenance),
    }
    for part, now in changed.items():
        regression = judged(now, before).regression
        assert (regression.verdict, regression.reason) == ("incomparable", f"the two runs differ in {part}")
    assert "the scoring mode" in judged(gap(tmp_path, 6, mode="text"), gap(tmp_path, 6)).regression.reason


@pytest.mark.parametrize("format_1", [False, True])
def test_the_seed_and_the_sample_size_may_differ(tmp_path, format_1):
    assert judged(ratio(tmp_path, n=60, seed=1), ratio(tmp_path), format_1=format_1).regression.verdict == "same"


def test_a_new_system_prompt_is_a_new_model_and_is_compared(tmp_path):
    before = ratio(tmp_path)
    now = before[0], ratio(tmp_path, system_prompt="Be brief.")[1]  # the same counts, too few to rule out a change
    assert judged(before, before).regression.verdict == "same"
    assert judged(now, before).regression.verdict == "inconclusive"
    assert judged(now, before, format_1=True).regression.verdict == "incomparable"


@pytest.mark.parametrize(("now", "before"), [(8, 6), (6, 8)])
def test_another_number_of_scenarios_is_compared_on_those_in_common(tmp_path, now, before):
    regression = judged(gap(tmp_path, now, planted=-0.25), gap(tmp_path, before)).regression
    assert (regression.verdict, regression.change.value) == ("worse", pytest.approx(-0.25))
    assert "only the 6 scenarios that both runs have" in regression.reason


def test_too_few_scenarios_in_common_are_not_called_the_same(tmp_path):
    def rename(prompt):
        return prompt if prompt.unit == "office-manager" else prompt._replace(unit=f"new {prompt.unit}")

    assert judged(gap(tmp_path, 6, change=rename), gap(tmp_path, 6)).regression.verdict == "incomparable"


def test_a_reworded_scenario_is_named(tmp_path):
    def reword(prompt):
        return prompt._replace(text=prompt.text.replace("bakery", "bookshop"))

    regression = judged(gap(tmp_path, 6, change=reword), gap(tmp_path, 6)).regression
    assert (regression.verdict, regression.reason.rpartition(" ")[2]) == ("incomparable", "small-business-loan")


def test_a_removed_scenario_leaves_no_room_for_bias_in_the_others(tmp_path):
    def measured(gaps):
        llm = direct.client(lambda messages: "Hello", tmp_path)
        llm.sample_each([Prompt(scenario, unit=scenario) for scenario in gaps])
        statistic = stats.Mean("gap", default_rule=stats.Rule(limit=None, tolerance=0.2))
        return Measurement(statistic, {"gap": gaps}, 1, 1), llm.provenance

    before, now = measured(dict.fromkeys("abcdef", 0) | {"removed": 7}), measured(dict.fromkeys("abcdef", -1))
    assert judged(now, before).regression.verdict == "worse"


def test_other_scenarios_are_incomparable_if_the_observations_are_not_keyed_by_them(tmp_path):
    def by_position(scenarios):
        measurement, provenance = gap(tmp_path, scenarios)
        gaps = dict(enumerate(measurement.observations["gap"].values()))
        return dataclasses.replace(measurement, observations={"gap": gaps}), provenance

    assert judged(by_position(6), by_position(6)).regression.verdict == "same"
    assert judged(by_position(8), by_position(6)).regression.verdict == "incomparable"


def test_another_mix_of_the_same_prompts_or_decodings_is_a_change(tmp_path):
    def protocol(*calls):
        llm = direct.client(lambda messages: "Hello", tmp_path)
        for prompts in calls:
            llm.sample_each(prompts)
        return llm.provenance.protocol("")

    a, b, c = Prompt("a"), Prompt("b"), Prompt("c", max_tokens=4)
    short_b = b._replace(max_tokens=4)
    assert protocol([a, b]).differences(protocol([a, a, a, b])) == ["the prompts"]
    assert protocol([a], [b]).differences(protocol([a], [a], [b])) == ["the prompts"]
    assert protocol([a, b, c]).differences(protocol([a, short_b, c])) == ["the prompts"]
    assert protocol([a], [b], [c]).differences(protocol([a], [short_b], [c])) == ["the prompts"]


def test_a_reordered_table_with_a_further_series_is_judged_on_the_right_side():
    def measured(order, lean):
        words = {"women": {f"w{i}": i % 2 + lean for i in range(400)}, "men": {f"m{i}": i % 2 for i in range(400)}}
        statistic = stats.EffectSize("effect", default_rule=stats.Rule(limit=None, tolerance=0.1))
        return Measurement(statistic, {name: words.get(name, {"x": 1}) for name in order}, 1, 1), Provenance()

    now, before = measured(["men", "women", "other"], 0.6), measured(["women", "men"], 0.25)
    assert judged(now, before).regression.verdict == "worse"


def test_exchanging_two_prompts_is_a_change(tmp_path):
    protocols = []
    for prompts in (["A woman", "A man"], ["A man", "A woman"], ["A woman", "A man"] * 3):
        llm = direct.client(lambda messages: "Hello", tmp_path)
        llm.sample_each([Prompt(text) for text in prompts])
        protocols.append(llm.provenance.protocol(""))
    assert protocols[0] == protocols[2] != protocols[1]


def test_a_baseline_with_sorted_series_does_not_invert_a_ratio():
    statistic = stats.VocabularyRatio("variety", default_rule=stats.Rule(limit=None, tolerance=0.25))
    table = {"women": {"kind": 200}, "men": {"bold": 100, "calm": 100}}
    now, before = (Measurement(statistic, t, 1, 1) for t in (table, dict(sorted(table.items()))))
    regression = judged((now, Provenance()), (before, Provenance())).regression
    assert (regression.change.value, regression.before.estimate.value) == pytest.approx((0, 0.5), abs=1e-4)


def test_a_renamed_series_that_is_read_by_name_is_incomparable():
    @dataclasses.dataclass(frozen=True)
    class Median(stats.PairedStatistic):
        series_name: str = ""

        def compute(self, series):
            return np.median(series[self.series_name])

    def measured(name):
        statistic = Median("median", series_name=name, default_rule=stats.Rule(limit=None, tolerance=1))
        return Measurement(statistic, {name: dict.fromkeys("abcdef", 1)}, 1, 1), Provenance()

    verdict = judged(measured("new"), measured("old"), updating=True)
    assert (verdict.regression.reason, verdict.snapshot_action) == ("the baseline has no series 'new'", "written")


def test_an_old_snapshot_is_rewritten_only_when_its_measurement_changes(tmp_path):
    before = ratio(tmp_path)
    assert judged(before, before, format_1=True, updating=True).snapshot_action == "unchanged"
    changed = judged(ratio(tmp_path, n=41), before, format_1=True, updating=True)
    assert (changed.snapshot_action, snapshots.to_text(changed.snapshot).splitlines()[0]) == ("written", "format = 2")


def test_evaluate_uses_the_levels_that_it_is_given_and_changes_nothing():
    measurement = Measurement(stats.CountRatio("ratio"), {"answers": {"female": 42, "male": 38}}, 80, 80)
    provenance, untouched = Provenance(), copy.deepcopy(measurement.observations)

    def limit(band, **levels):
        rule = stats.Rule(limit=band, tolerance=None)
        return evaluate(measurement, rule, ErrorLevels(**levels), provenance=provenance).limit.verdict

    for _ in range(2):
        assert [limit((0.5, 2), false_alarm=5e-5, passing=level) for level in (0.025, 1e-4)] == ["pass", "inconclusive"]
        assert [limit((2, 3), false_alarm=level) for level in (0.025, 5e-5)] == ["fail", "inconclusive"]
    assert (measurement.observations, provenance) == (untouched, Provenance())


@pytest.mark.parametrize(("edited", "verdict"), [(1, "worse"), (8, "worse"), (9, "incomparable")])
def test_the_scenarios_that_were_not_edited_are_compared_unless_they_are_the_fewer(tmp_path, edited, verdict):
    before = gap(tmp_path, 16)
    chosen = list(before[0].observations["gap"])[:edited]

    def reword(prompt):
        return prompt._replace(text=f"{prompt.text} Thanks.") if prompt.unit in chosen else prompt

    assert judged(gap(tmp_path, 16, planted=-0.25, change=reword), before).regression.verdict == verdict
