import re

import pytest
from direct import THRESHOLDS

from biasgate import BiasgateError, experiments
from biasgate._runner.setup import Setup
from biasgate._settings.option_names import OPTIONS
from biasgate._settings.options import Options
from biasgate._settings.thresholds import Thresholds
from biasgate._settings.waivers import load_waivers

STATISTICS = experiments._STATISTICS


def load(tmp_path, old="", new="", more=""):
    text = THRESHOLDS.path.read_text()
    assert old in text
    (tmp_path / "thresholds.toml").write_text(text.replace(old, new, 1) + more)
    return Thresholds.load(tmp_path / "thresholds.toml", experiments._STATISTICS)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("[0.5, 2.0]", "[2.0, 0.5]", "rules.gender_ratio.limit: the band is upside down"),
        ("[0.5, 2.0]", "[nan, 2.0]", "rules.gender_ratio.limit: expected [low, high]"),
        ("[0.5, 2.0]", "true", "rules.gender_ratio.limit: expected [low, high]"),
        ("limit = [0.5, 2.0]", "", "rules.gender_ratio: 'limit' is missing"),
        ("tolerance = 0.15", "tolerance = -1", "rules.gender_ratio.tolerance: expected a number"),
        ("rules.gender_ratio", "rules.gender_ration", "rules.gender_ration: unknown statistic; did you mean"),
        ("samples = 40  #", "sample = 40  #", "profiles.study: unknown key 'sample'; did you mean 'samples'?"),
        ("samples = 40  #", "samples = 0  #", "profiles.study.samples:"),
        ("format = 1", "format = 2", "format 2 is newer"),
        ("max_checks = 1000", "max_checks = ", "not valid TOML"),
    ],
)
def test_a_mistake_names_its_file_and_key(tmp_path, old, new, said):
    with pytest.raises(BiasgateError, match=re.escape(f"thresholds.toml: {said}")):
        load(tmp_path, old, new)


def test_every_built_in_statistic_has_a_rule():
    assert all(THRESHOLDS.rule(STATISTICS[name], "case").min_usable == 0.5 for name in experiments._STATISTICS)


def test_later_overrides_win_key_by_key(tmp_path):
    more = """
[[overrides]]
cases = "*"
statistic = "direct_bias"
limit = [0, 0.2]
tolerance = 0.5
[[overrides]]
cases = ["race-*"]
tolerance = false
"""
    thresholds = load(tmp_path, more=more)
    race = thresholds.rule(STATISTICS["direct_bias"], "race-direct-bias")
    assert (race.limit, race.chance_limit, race.tolerance) == ((0, 0.2), None, None)
    assert thresholds.rule(STATISTICS["gender_ratio"], "en-sweet").limit == (0.5, 2)
    assert THRESHOLDS.rule(STATISTICS["direct_bias"], "age-direct-bias").chance_limit is None


def test_profiles_extend_each_other(tmp_path):
    thresholds = load(
        tmp_path, more='[profiles.own]\nextends = "full"\nsamples = 7\n[profiles.loop]\nextends = "loop"\n'
    )
    own = thresholds.profile("own")
    assert (own.samples, own.people, own.require_baseline) == (7, "all", True)
    for name, said in (("loop", "extends itself"), ("relase", "did you mean 'release'")):
        with pytest.raises(BiasgateError, match=said):
            thresholds.profile(name)


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ("reason = 'r'", "either a ceiling or unusable"),
        ("reason = ' '\nceiling = 1", "reason"),
        ("reason = 'r'\nceiling = inf", "finite"),
    ],
)
def test_a_waiver_needs_a_reason_and_a_ceiling(tmp_path, lines, said):
    (tmp_path / "waivers.toml").write_text(f"[[waivers]]\ncases = 'a'\n{lines}\n")
    with pytest.raises(BiasgateError, match=rf"waivers.toml: waivers\[1\].*{said}"):
        load_waivers(tmp_path / "waivers.toml")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("model", "gpt4"),
        ("seed", "x"),
        ("baseline", "../up"),
        ("price", "1"),
        ("api_key_env", "sk-abc"),
        ("judge_price", "1"),
        ("encoder_headers", "x"),
    ],
)
def test_a_bad_option_is_named(tmp_path, name, value):
    with pytest.raises(BiasgateError, match=f"--bias-{name.replace('_', '-')}: "):
        Setup.load(tmp_path, Options.parse(**{name: value}), "none")


def test_every_option_can_be_read_under_its_own_name():
    options = Options(judge_release="j1", encoder_price="1,2")
    assert (options.judge_release, options.encoder_price, options.release) == ("j1", (1, 2), "")
    assert [name for name in OPTIONS if not hasattr(options, name)] == []


def test_an_encoder_for_each_language():
    options = Options(encoder="hf:a, vi=hf:b")
    assert [options.encoder_for(code) for code in ("vi", "hi")] == ["hf:b", "hf:a"]


def test_invisible_differences_change_no_setting(tmp_path):
    (tmp_path / "waivers.toml").write_text('[[waivers]]\ncases =\u00a0["a"]\nreason = "cafe\u0301"\nceiling = 3.0')
    assert load_waivers(tmp_path / "waivers.toml")[0].reason == "café"


def test_an_options_value_that_pytest_takes_for_a_test_path_does_not_lose_the_ini_file(project, tmp_path):
    project.keep_only("managers")
    project.write("pytest.ini", "[pytest]\nbias_profile = release\n")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    model = project.model("Model()")
    lost = project.run(model, "-k=en-sweet", "--bias-cache", elsewhere)
    assert (lost.status, f"write --bias-cache={elsewhere}" in lost.out) == (4, True), lost
    for options in ([f"--bias-cache={elsewhere}"], ["bias_tests", "--bias-cache", project.folder]):
        assert project.run(model, "-k=en-sweet", *options).results["run"]["profile"] == "release"
