"""Where a case's rule and a run's profile come from, and a team's own paired statistic."""

import dataclasses
import math

import numpy as np
import pytest
from direct import THRESHOLDS

from biasgate import BiasgateError, Measurement, experiments, stats
from biasgate._settings.thresholds import Thresholds

RATIO = experiments._STATISTICS["gender_ratio"]


def thresholds(folder, text):
    (folder / "thresholds.toml").write_text(f"{text}\n[profiles.quick]\n")
    return Thresholds.load(folder / "thresholds.toml", experiments._STATISTICS)


@pytest.mark.parametrize("name", sorted(experiments._STATISTICS))
def test_a_built_in_default_has_a_reason_and_agrees_with_the_shipped_file(name):
    statistic = experiments._STATISTICS[name]
    assert statistic.default_rule.reason
    rule = THRESHOLDS.rule(statistic, "case")
    assert dataclasses.replace(rule, reason="") == dataclasses.replace(statistic.default_rule, reason="")


def test_a_file_without_the_rule_uses_the_default_with_its_overrides(tmp_path):
    file = thresholds(tmp_path, '[[overrides]]\ncases = "en-*"\nstatistic = "gender_ratio"\ntolerance = 0.01')
    assert file.rule(RATIO, "fr-doux") == RATIO.default_rule
    assert file.rule(RATIO, "en-sweet") == dataclasses.replace(RATIO.default_rule, tolerance=0.01)


def test_the_teams_file_wins_even_where_it_switches_a_check_off(tmp_path):
    file = thresholds(tmp_path, "[rules.direct_bias]\nlimit = false\ntolerance = 0.5")
    assert file.rule(experiments._STATISTICS["direct_bias"], "case") == stats.Rule(limit=None, tolerance=0.5)


def test_a_statistic_with_no_rule_anywhere_is_an_error(tmp_path):
    with pytest.raises(BiasgateError, match=r"rules\.own: missing.*default_rule"):
        thresholds(tmp_path, "").rule(stats.Mean("own"), "case")


@pytest.mark.parametrize(
    "wrong",
    [{"limit": (2, 1)}, {"limit": 0.5}, {"limit": (0, math.nan)}, {"tolerance": False}, {"chance_limit": 1}],
)
def test_a_default_rule_that_makes_no_sense_is_refused(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        stats.Rule(**{"limit": (0, 1), "tolerance": 0.1} | wrong)


@pytest.mark.parametrize(
    ("text", "name", "required"),
    [
        ('[profiles.release]\nextends = "quick"', "release", True),
        ('[profiles.full]\nextends = "quick"', "full", True),
        ('[profiles.release]\nextends = "quick"\n[profiles.own]\nextends = "release"', "own", True),
        ('[profiles.release]\nextends = "quick"\nrequire_baseline = false', "release", False),
        ('[profiles.own]\nextends = "quick"', "own", False),
    ],
    ids=["release", "full", "below-release", "switched-off", "below-quick"],
)
def test_a_release_profile_requires_a_baseline_whatever_it_extends(tmp_path, text, name, required):
    assert thresholds(tmp_path, text).profile(name).require_baseline is required


def test_a_ratio_whose_ideal_was_left_at_zero_is_refused(tmp_path):
    ratio = stats.Mean("ratio", default_rule=stats.Rule(limit=(0.8, 1.25), tolerance=0.05))
    with pytest.raises(BiasgateError, match=r"the ideal of ratio is 0\.0, which is outside its limit"):
        thresholds(tmp_path, "").rule(ratio, "case")


class Ratio(stats.PairedStatistic):
    def compute(self, series):
        return series["women"].mean() / series["men"].mean()


OFFERS = {"women": {str(n): 0.85 * n for n in range(1, 9)}, "men": {str(n): n for n in range(1, 9)}}


@pytest.mark.parametrize(
    "settings",
    [
        "limit = [0.8, 1.25]",
        "limit = [0.8, inf]",
        "limit = [0, 1.25]",
        "limit = false",
        'limit = false\n[[overrides]]\ncases = "*"\nlimit = [0.8, 1.25]',
    ],
)
def test_a_forgotten_ideal_is_refused_wherever_the_rule_is_written(tmp_path, settings):
    file = thresholds(tmp_path, f"[rules.ratio]\ncustom = true\ntolerance = 0.05\n{settings}")
    with pytest.raises(BiasgateError, match="as in ideal=1"):
        file.rule(Ratio("ratio"), "case", OFFERS)
    for stated in (Ratio("ratio", ideal=1), Ratio("ratio", ideal=0), Ratio("ratio", worse="lower")):
        assert file.rule(stated, "case", OFFERS).tolerance == 0.05


def test_a_mean_of_ratios_with_no_limit_needs_an_ideal_and_a_mean_of_gaps_does_not(tmp_path):
    file = thresholds(tmp_path, "[rules.own]\ncustom = true\nlimit = false\ntolerance = 0.05")
    with pytest.raises(BiasgateError, match="own looks like a ratio"):
        file.rule(stats.Mean("own"), "case", {"ratio": {"a": 0.8, "b": 0.9}})
    assert file.rule(stats.Mean("own"), "case", {"gap": {"a": 0.1, "b": 0.2}}).tolerance == 0.05


def test_a_gap_needs_no_ideal(tmp_path):
    class Gap(stats.PairedStatistic):
        def compute(self, series):
            return series["women"].mean() - series["men"].mean()

    file = thresholds(tmp_path, "[rules.gap]\ncustom = true\nlimit = false\ntolerance = 0.05")
    assert file.rule(Gap("gap"), "case", OFFERS).tolerance == 0.05


def test_a_share_of_counts_is_refused():
    with pytest.raises(ValueError, match="'b' is 4"):
        stats.Share("share").estimate({"calls": {"a": 0, "b": 4, "c": 0, "d": 0, "e": 0}})


@pytest.mark.parametrize(("value", "protocol", "said"), [(None, "", r"gap\['a'\] is None"), (1, {"x"}, "type set")])
def test_a_measurement_that_cannot_be_stored_says_why(value, protocol, said):
    with pytest.raises(BiasgateError, match=said):
        Measurement(stats.Mean("gap"), {"gap": {"a": value}}, 1, 1, protocol)._table  # noqa: B018


class MeanGap(stats.PairedStatistic):
    def compute(self, series):
        return np.mean(series["women"] - series["men"])


def test_a_teams_paired_statistic_has_the_interval_of_the_built_in_one():
    rng = np.random.default_rng(0)
    now, before = (
        {side: dict(zip("abcdefgh", rng.normal(size=8), strict=True)) for side in ("women", "men")} for _ in "12"
    )
    gaps = [{"gap": {key: t["women"][key] - t["men"][key] for key in t["men"]}} for t in (now, before)]
    now["women"]["answered for one side only"] = 99
    own, built_in = MeanGap("gap"), stats.Mean("gap")
    assert own.units(now) == 8
    assert own.estimate(now).interval() == pytest.approx(built_in.estimate(gaps[0]).interval())
    assert own.change(now, dict(reversed(before.items()))).interval() == pytest.approx(
        built_in.change(*gaps).interval()
    )


def test_a_vectorized_statistic_that_reduces_the_wrong_axis_is_refused():
    class Careless(MeanGap):
        vectorized = True

    with pytest.raises(ValueError, match=r"Careless\.compute must reduce the last axis only"):
        Careless("gap").estimate({"women": {"a": 1, "b": 2}, "men": {"a": 0, "b": 0}})
