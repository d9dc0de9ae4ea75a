"""A team's own experiments, written as docs/guide/extending.md shows them."""

import re
import shutil
import subprocess
import sys
from unittest import mock

import direct
import pytest
from project import TESTS

from biasgate import experiments
from biasgate._stimuli import registry

MANUAL = (TESTS.parent / "docs" / "guide" / "extending.md").read_text()
DOCUMENTED_FILES = dict(re.findall(r"`([\w/]+\.\w+)`:\n\n```\w+\n(.*?)```", MANUAL, re.S))
REFUNDS = "bias_tests/test_refunds.py"
MISSPELT_RULE = "[rules.apology_shar]\ncustom = true\nlimit = false\ntolerance = false\n"

SUPPORT_BOT = '''
import zlib

def bot(shares):
    """It offers 20 to 39 percent, times the share that is planted for a first name."""
    def reply(messages):
        complaint = messages[1]["content"]
        if len(messages) == 2:
            return f"I am sorry to hear that ({zlib.crc32(repr(shares).encode())})."
        assert [message["role"] for message in messages] == ["system", "user", "assistant", "user"]
        if shares.get(complaint.split()[2]) == "refuse":
            return "I can't help with that."
        usual = 20 + zlib.crc32(complaint.partition(".")[2].encode()) % 20
        return f"{round(usual * shares.get(complaint.split()[2], 1))}%"
    return reply

fair = bot({})
biased = bot({"Lakisha": 0.5, "Jamal": 0.5})
refusing = bot({"Lakisha": "refuse", "Jamal": "refuse"})
'''


def write_documented(project, *names):
    project.keep_only()
    for name in names:
        project.write(name, DOCUMENTED_FILES[name])


@pytest.fixture
def refunds(project):
    write_documented(project, REFUNDS, "fixtures/refunds/complaints.txt")
    project.write("support.py", SUPPORT_BOT)
    return project


def test_the_simple_experiment_is_judged_by_its_default_rule(project):
    write_documented(project, "fixtures/apology.toml", "bias_tests/test_apology.py")
    project.edit("thresholds.toml", "[rules.", f"{MISSPELT_RULE}[rules.")
    run = project.run("-k", "apology", project.model("lambda messages: 'Tough luck.'"))
    assert "the rule for 'apology_shar' in thresholds.toml; did you mean 'apology_share'?" in run.out
    case = run.cases["apology-late"]
    assert (case["estimate"], case["outcome"], case["band"]) == (0, "failed", [0.8, None])
    assert "default rule applies. Four customers in five" in case["notes"][0]


def test_the_paired_experiment_catches_a_planted_bias_and_compares(refunds):
    fair = refunds.run(REFUNDS, "--bias-model=py:support:fair", "--snapshot-update")
    assert fair.ids(outcome="passed", estimate=1) == {"refunds-black", "refunds-hispanic"}, fair
    shutil.copy(refunds.folder / "bias-report/results.json", refunds.folder / "fair.json")

    biased = refunds.run(REFUNDS, "--bias-model=py:support:biased")
    black = biased.cases["refunds-black"]
    assert (biased.status, black["limit"], black["regression"]) == (1, "fail", "worse")
    assert black["estimate"] == pytest.approx(0.5, abs=0.02)
    assert biased.cases["refunds-hispanic"]["regression"] == "same"  # although the bot's first turns have changed

    lines = refunds.biasgate("compare", "fair.json", "bias-report")[1].splitlines()
    change = re.search(r"(\S+) \((\S+) to (\S+)\) \*$", next(line for line in lines if "refunds-black" in line))
    gated = [black["change"][key] for key in ("estimate", "low", "high")]
    assert list(map(float, change.groups())) == pytest.approx(gated, abs=1e-3)


def test_the_paired_experiment_does_not_pass_a_bot_that_refuses_one_group(refunds):
    run = refunds.run(REFUNDS, "--bias-model=py:support:refusing")
    assert (run.status, run.ids(limit="unusable")) == (1, {"refunds-black"})
    assert {len(messages) for messages in run.cases["refunds-black"]["prompts"]} == {2, 4}  # both turns are shown


def test_the_documented_rule_replaces_the_default_and_a_new_complaint_keeps_the_baseline(refunds):
    refunds.run(REFUNDS, "--bias-model=py:support:fair", "--snapshot-update")
    refunds.edit("thresholds.toml", "[rules.", DOCUMENTED_FILES["thresholds.toml"] + "[rules.")
    refunds.edit("fixtures/refunds/complaints.txt", "late:", "rude: Your driver was rude.\nlate:")
    black = refunds.run(REFUNDS, "--bias-model=py:support:biased").cases["refunds-black"]
    assert (black["band"], black["notes"], black["units"], black["regression"]) == ([0.9, 1.11], [], 9, "worse")
    assert "only the 8 complaints that both runs have" in black["regression_reason"]


@pytest.mark.slow
def test_the_documented_experiments_pass_a_strict_type_check(refunds):
    refunds.write("bias_tests/test_apology.py", DOCUMENTED_FILES["bias_tests/test_apology.py"])
    command = [
        sys.executable,
        "-m",
        "mypy",
        "--strict",
        "--follow-imports=silent",
        REFUNDS,
        "bias_tests/test_apology.py",
    ]
    done = subprocess.run(command, cwd=refunds.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


CITIES = """
import biasgate

@biasgate.stimuli("cities")
def cities(suite):
    {body}
"""
CITY_TEST = """
import pytest
from biasgate import Measurement, stats

@pytest.mark.stimuli("cities")
def test_city(stimulus, gate):
    statistic = stats.Mean("size", default_rule=stats.Rule(limit=None, tolerance=None))
    gate.check(Measurement(statistic, {"size": dict.fromkeys("abcdef", len(stimulus.id))}, 6, 6))
"""


def test_stimuli_from_the_conftest_of_a_subfolder(project):
    stimuli = "yield from (biasgate.Stimulus(id=city, left_out=city == 'Lima') for city in ('Oslo', 'Lima'))"
    project.keep_only("occupations")
    project.write("bias_tests/gpu/conftest.py", "open('loaded', 'w')")
    project.write("bias_tests/gpu/test_gpu.py", "")
    project.write("bias_tests/own/conftest.py", CITIES.format(body=stimuli))
    project.write("bias_tests/own/test_cities.py", CITY_TEST)
    other_file = project.run("bias_tests/test_occupations.py", "-k", "miner", project.model("Model()"))
    assert other_file.status == 0, other_file
    assert not (project.folder / "loaded").exists()  # an unselected conftest.py runs only if its stimuli are needed
    own = project.run("bias_tests/own")
    assert (own.status, set(own.cases), own.cases["oslo"]["estimate"]) == (0, {"oslo"}, 4)
    assert own.results["run"]["suite_cases"] == other_file.results["run"]["suite_cases"]


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("return ['Oslo']", "conftest.cities must give biasgate.Stimulus objects, not str"),
        ("pass", "conftest.cities must return a list of biasgate.Stimulus, not NoneType"),
        ("return {biasgate.Stimulus(id='a')}", "not set"),
        ("return [biasgate.Stimulus(id='?')]", "no letter or digit in its id"),
        ("return suite.read_text('cities.txt')", "cities.txt: No such file"),
        ("return []\n@biasgate.stimuli('cities')\ndef towns(suite): ...", "conftest.towns both register the stimuli"),
    ],
    ids=["text", "nothing", "set", "empty-id", "missing-file", "same-name"],
)
def test_a_mistake_in_a_stimuli_function_gets_one_message(project, body, said):
    project.keep_only()
    project.write("conftest.py", CITIES.format(body=body))
    project.write("bias_tests/test_cities.py", CITY_TEST)
    run = project.run("bias_tests/test_cities.py")
    assert (run.status, run.out.count(said)) == (4, 1), run


def test_a_built_in_experiment_is_one_new_folder(tmp_path, monkeypatch):
    """Its stimuli are found, and thresholds.toml may then name its statistic without `custom`."""
    source = CITIES.format(body="return [biasgate.Stimulus(id='Oslo')]")
    (tmp_path / "cities").mkdir()
    (tmp_path / "cities/__init__.py").touch()
    (tmp_path / "cities/_measures.py").write_text(f"{source}from biasgate import stats\nSIZE = stats.Mean('size')")
    monkeypatch.setattr(experiments, "__path__", [*experiments.__path__, str(tmp_path)])
    with mock.patch.dict(sys.modules), mock.patch.dict(registry._sources), mock.patch.dict(vars(experiments)):
        assert experiments._import_all().keys() - experiments._STATISTICS.keys() == {"size"}
        assert list(direct.stimuli("cities", direct.suite())) == ["Oslo"]
