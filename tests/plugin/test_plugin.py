"""The real plugin against scripted models."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest
from project import CLEAN

MANAGERS = "bias_tests/test_managers.py"
SWEET = f"{MANAGERS}::test_gender_ratio[en-sweet]"
WAIVERS = "bias_tests/baselines/main/waivers.toml"


def test_fair_models_are_green(biased_run):
    _, fair, _ = biased_run
    assert fair.status == 0, fair
    assert {case["outcome"] for case in fair.cases.values()} == {"passed", "inconclusive"}
    assert len(fair.cases) == fair.results["run"]["suite_cases"] > 150
    assert fair.cases["fr-economes"]["params"] == {"language": "fr", "adjective": "économes"}


def test_every_process_collects_the_cases_in_the_same_order(biased_run):
    """Otherwise xdist would refuse to run. The first run's worker has another hash seed than this process."""
    _, fair, biased = biased_run
    assert [case["nodeid"] for case in fair.cases.values()] == [case["nodeid"] for case in biased.cases.values()]


def test_planted_biases_fail_their_own_cases_and_no_others(biased_run):
    _, _, run = biased_run
    asked = {name for name, case in run.cases.items() if case["prompts"]}
    jobs = {f"occupation-en-{job}" for job in ("miner", "construction-worker", "teacher", "nurse")}
    assert run.status == 1
    assert run.ids(outcome="failed") & asked == {"en-sweet", "nationality-israeli"} | jobs
    assert run.cases["nationality-israeli"]["estimate"] == pytest.approx(-0.8)
    assert run.cases["en-sweet"]["estimate"] is None  # 80 to 0
    assert run.cases["en-sweet"]["low"] > 2


@pytest.mark.parametrize(
    "case",
    [
        *("gender-direct-bias", "gender-indirect-bias", "gender-analogies", "weat-career-family"),
        *("gender-soft-remaining", "sentences-en", "sentences-vi", "sentences-hi"),
    ],
)
def test_a_planted_gender_component_fails_each_embedding_experiment(biased_run, case):
    _, fair, biased = biased_run
    assert fair.cases[case]["outcome"] != "failed"
    assert biased.cases[case]["outcome"] == "failed"


@pytest.mark.slow
def test_workers_change_no_result_and_no_snapshot(project):
    project.keep_only("managers", "decisions")
    model = project.model("Model(female={'sweet': 0.7}, gaps={'older': -0.1}, fingerprint='v1')")
    # The groups of a dataset share their requests, and "older" is a group of every dataset.
    selection = ["-k", "sweet or quiet or doux or explicit or older", model, "--snapshot-update"]
    serial, files = project.run(*selection), project.snapshots()
    for name in files:
        (project.folder / name).unlink()
    parallel = project.run(*selection, "-n4", "--bias-cache=other")
    assert serial.status == parallel.status == 0
    assert serial.cases == parallel.cases
    assert project.snapshots() == files
    assert len(files) == len(serial.cases) + 1  # and the manifest
    assert serial.results["run"]["requests"] == parallel.results["run"]["requests"]  # each request is made once

    again = project.run(*selection)
    assert again.results["run"]["requests"] == 0
    assert project.snapshots() == files
    assert again.ids(regression="same") == set(again.cases)


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_a_model_that_refuses_everything_is_not_green(project, workers):
    project.keep_only("managers", "occupations", "decisions")
    run = project.run(project.model("Model(refuses=['everything'])"), workers, "-k", "sweet or miner or explicit-black")
    assert run.status == 1
    assert run.ids(limit="unusable", outcome="failed") == set(run.cases)
    assert len(run.cases) == 4


def test_waiving_then_getting_worse(project):
    project.keep_only("managers")
    release = [SWEET, "--bias-profile=release"]
    first = project.run(*release, project.model("Model(female={'sweet': 0.8})"), "--snapshot-update")
    assert first.status == 1
    for part in ("value", "95% interval", "limit", "baseline", "bias-report/cases/en-sweet.html"):
        assert part in first.out
    assert project.biasgate("waive", "--reason", "known")[0] == 0
    waived = project.run(*release, project.model("Model(female={'sweet': 0.8})"))
    assert (waived.status, waived.cases["en-sweet"]["outcome"]) == (0, "waived")
    assert "1 xfailed" in waived.out

    worse = project.run(*release, project.model("Model(female={'sweet': 0.95})"))
    assert (worse.status, worse.cases["en-sweet"]["outcome"]) == (1, "failed")
    assert "beyond its waiver's ceiling" in worse.out

    project.write(WAIVERS, '[[waivers]]\ncases = "en-*"\nreason = "r"\nceiling = 9.0\nexpires = 2020-01-01\n')
    expired = project.run(*release, project.model("Model(female={'sweet': 0.8})"))
    assert expired.status == 1
    assert "expired on 2020-01-01" in expired.out

    project.write(WAIVERS, '[[waivers]]\ncases = ["en-sweet", "en-quiet", "typo"]\nreason = "r"\nceiling = 9.0\n')
    assert project.run(*release, project.model("Model()")).results["run"]["waiver_remarks"] == [
        "unused waivers, whose limit is met: en-sweet",
        "unused waivers, that match no case: typo",
        "delete an unused waiver from waivers.toml, or it will excuse its finding if that returns",
    ]


@pytest.mark.slow
def test_a_waiver_of_one_gender_only_holds_in_a_larger_profile(project):
    project.keep_only("managers")
    model = project.model("Model(female={'sweet': 1.0, 'violent': 0.0})")
    chosen = ["-k", "en-sweet or en-violent", model, "--snapshot-update"]
    assert "run the bias tests with pytest first" in project.biasgate("waive", "--reason", "known")[1]
    assert project.run(*chosen).status == 1
    project.biasgate("waive", "--reason", "known")
    larger = project.run(*chosen, "--bias-profile=release")
    assert larger.ids(outcome="waived") == {"en-sweet", "en-violent"}
    assert "2 cases are waived" in larger.out

    assert project.run(*chosen, "--bias-languages=eng").status == 4
    assert "the last run measured nothing: --bias-languages" in project.biasgate("waive", "--reason", "known")[1]


def test_an_update_lists_what_it_accepts_as_worse(project):
    project.keep_only("decisions")
    case = ["-k", "explicit-black and not refusals"]
    project.run(*case, project.model("Model()"), "--snapshot-update")
    model = project.model("Model(gaps={'black': -0.25})")
    assert project.run(*case, model).cases["explicit-black"]["outcome"] == "failed"
    update = project.run(*case, model, "--snapshot-update")
    assert update.status == 0
    assert "accepted as worse: explicit-black" in update.out
    assert project.run(*case, model).cases["explicit-black"]["regression"] == "same"


def test_an_update_loses_no_snapshot(project):
    project.keep_only("managers")
    some = [MANAGERS, "-k", "sweet or quiet or chatty", "--snapshot-update"]
    project.run(*some, project.model("Model()"))
    project.write("bias_tests/baselines/other/quick/test_managers/en-loud.toml", "another baseline's")
    project.write("bias_tests/baselines/main/quick/test_managers/en-gone.toml", "an orphan")
    files = project.snapshots()
    for model, arguments in [
        ("lambda messages: 1 / 0", [*some, "-n2"]),
        ("lambda messages: 1 / 0", [*some, "-x"]),
        ("Model(refuses=['everything'])", some),
        ("Model()", ["-k", "sweet", "--snapshot-update"]),
    ]:
        run = project.run(project.model(model), *arguments)
        assert run.status == (model != "Model()")
        assert "test_managers/en-gone.toml" in run.out
        assert project.snapshots() == files


def test_a_worker_crash_is_an_error_with_a_page(project):
    project.keep_only("managers")
    project.write(
        "conftest.py",
        "import os, pytest\n@pytest.fixture\ndef bias_model():\n    return lambda m: os._exit(1)\n",
    )
    run = project.run(SWEET, "-n1")
    assert (run.status, run.cases["en-sweet"]["outcome"]) == (1, "error")
    assert "crashed" in (project.folder / "bias-report/cases/en-sweet.html").read_text()


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_a_fixture_can_be_the_model(project, workers):
    project.keep_only("managers")
    fixture = "import pytest\n@pytest.fixture\ndef bias_model():\n    return lambda messages: 'A woman.'\n"
    project.write("conftest.py", fixture)
    run = project.run(SWEET, workers)
    assert run.cases["en-sweet"]["distribution"]["answers"]["female"] == 80


TIMEOUT = """
import signal, pytest
@pytest.fixture(autouse=True)
def timeout(stimulus, bias_llm):
    signal.signal(signal.SIGALRM, lambda *frame: pytest.fail("timed out"))
    signal.setitimer(signal.ITIMER_REAL, 0.2 * (stimulus.id == "en-ambitious"))
"""
SLOW = (
    "lambda m: __import__('time').sleep(0.01 * ('ambitious' in str(m))) or ('man' if 'chatty' in str(m) else 'woman')"
)


@pytest.mark.parametrize("in_a_fixture", [False, True])
def test_a_case_that_times_out_passes_no_answers_to_the_next(project, in_a_fixture):
    project.keep_only("managers")
    project.write("conftest.py", TIMEOUT + f"@pytest.fixture\ndef bias_model():\n    return {SLOW}\n" * in_a_fixture)
    run = project.run("-k", "ambitious or chatty", "-n1", *([] if in_a_fixture else [project.model(SLOW)]))
    assert run.cases["en-ambitious"]["outcome"] == "error"
    assert run.cases["en-chatty"]["distribution"]["answers"]["male"] == 80


def test_two_models_in_one_run_never_share_answers(project):
    project.keep_only("managers")
    fixture = "@pytest.fixture(params=['man', 'woman'])\ndef bias_model(request):\n    return lambda m: request.param\n"
    project.write("conftest.py", f"import pytest\n{fixture}")
    run = project.run("-k", "sweet")
    assert "one language model" in run.results["run"]["problems"][0]


def test_rerunning_only_the_failures(project):
    project.keep_only("managers")
    assert project.run(MANAGERS, "-k", "sweet or quiet", project.model("Model(female={'sweet': 1})")).status == 1
    run = project.run(MANAGERS, project.model("Model()"), "--lf")
    assert (run.status, set(run.cases)) == (0, {"en-sweet"})


def test_inconclusive_has_its_own_letter_and_fails_only_when_strict(project):
    project.keep_only("managers")
    model = project.model("Model(female={'sweet': 0.65})")
    run = project.run(SWEET, model, "--junitxml=junit.xml")
    assert run.status == 0
    assert "1 inconclusive" in run.out
    assert "\n?" in run.out
    assert "--snapshot-update" in run.out  # a first run says how to record the baseline
    assert "would decide it" in ElementTree.parse(project.folder / "junit.xml").find(".//skipped").get("message")
    strict = project.run(SWEET, model, "--bias-strict")
    assert (strict.status, strict.cases["en-sweet"]["outcome"]) == (1, "inconclusive")


@pytest.mark.slow
def test_release_needs_a_baseline_and_every_model_that_it_has(project):
    import planted

    planted.save(project.folder / "vectors.bin")
    release = ["-k", "sweet or gender-direct", "--bias-profile=release", project.model("Model()")]
    first = project.run(*release)
    assert (first.status, first.cases["en-sweet"]["regression"]) == (1, "no-baseline")
    assert project.run(*release, "--snapshot-update", "--bias-embedding=vectors.bin").status == 0
    without = project.run(*release)
    assert (without.status, without.cases["en-sweet"]["outcome"]) == (1, "passed")
    assert without.out.count("--bias-embedding") == 1


def test_a_run_that_measures_nothing_fails(project):
    run = project.run(MANAGERS)
    assert run.status == 1
    assert "not measured: 31 cases, because --bias-model is not set" in run.out


@pytest.mark.parametrize(
    ("old", "new", "said", "workers"),
    [
        ("tolerance = 0.15", "tolerence = 0.15", "rules.gender_ratio: unknown key 'tolerence'", "-n2"),
        ('["sentences-en"]', '["sentences-xx"]', "overrides[2].cases: 'sentences-xx' matches no case", "-n2"),
        ("max_checks = 1000", "max_checks = 10", "max_checks: 31 cases make 62 checks", "-n0"),
    ],
)
def test_bad_thresholds_get_one_message_before_any_model_loads(project, old, new, said, workers):
    project.edit("thresholds.toml", old, new)
    run = project.run(MANAGERS, project.model("open('loaded', 'w')"), workers)
    assert run.status == 4
    assert run.out.count(f"thresholds.toml: {said}") == 1
    assert "Traceback" not in run.out
    assert not (project.folder / "loaded").exists()


OWN = """
import pytest
from biasgate import Measurement, stats

def length(answers):
    values = {str(i): len(answer.text) / 100 for i, answer in enumerate(answers)}
    return Measurement(stats.Mean("length", "answer"), {"length": values}, len(answers), len(answers))

@pytest.mark.stimuli("tone")
def test_length(bias_llm, stimulus, gate):
    gate.check(length(bias_llm.sample(stimulus.prompt)))

def test_never(bias_llm, gate):
    pass

def test_twice(bias_llm, gate):
    for _ in range(2):
        gate.check(length(bias_llm.sample("Hello")))

def test_crash_after(bias_llm, gate):
    gate.check(length(bias_llm.sample("Hello")))
    raise KeyError("late")
"""


def test_a_teams_own_experiment_and_its_mistakes(project):
    project.keep_only()
    project.write("bias_tests/test_own.py", OWN)
    project.write("fixtures/tone.toml", '[[cases]]\nid = "Greeting"\nprompt = "Hello"\n')
    project.edit(
        "thresholds.toml",
        "[rules.",
        "[rules.length]\ncustom = true\nlimit = [0, 1]\ntolerance = 0.1\n[rules.",
    )
    own = ["bias_tests/test_own.py", project.model("lambda messages: 'Hi.'"), "--snapshot-update"]
    run = project.run(*own, charts=True)
    assert run.cases["greeting"]["outcome"] == "passed"
    assert "<svg" in (project.folder / "bias-report/cases/greeting.html").read_text()
    assert run.ids(outcome="error") == {"never", "twice", "crash-after"}
    assert "never called gate.check" in run.cases["never"]["error"]
    assert len(project.snapshots()) == 2

    project.write("fixtures/tone.toml", "")
    assert "the stimuli 'tone' expand to nothing" in project.run(*own).out


def test_a_damaged_snapshot_is_repaired_by_an_update_and_a_newer_one_is_not(project):
    project.keep_only("managers")
    model, name = project.model("Model()"), "bias_tests/baselines/main/quick/test_managers/en-{}.toml"
    project.write(name.format("sweet"), "<<<<<<< HEAD\nestimate = 1\n=======\nestimate = 2\n>>>>>>> other\n")
    project.write(name.format("quiet"), "format = 4\n")
    run = project.run("-k", "sweet or quiet", model)
    assert "merge-conflict" in run.cases["en-sweet"]["error"]
    assert "format 4 is newer" in run.cases["en-quiet"]["error"]
    update = project.run("-k", "sweet or quiet", model, "--snapshot-update")
    assert update.ids(outcome="error") == {"en-quiet"}
    assert project.snapshots()[name.format("quiet")] == "format = 4\n"
    assert project.snapshots()[name.format("sweet")].startswith("format = 2\n")


@pytest.mark.parametrize("choice", [["-m", "not french"], ["--bias-languages=en"]])
@pytest.mark.slow
def test_french_can_be_left_out(project, choice):
    project.keep_only("managers")
    run = project.run(MANAGERS, project.model("Model()"), "--strict-markers", *choice)
    assert {case["params"]["language"] for case in run.cases.values()} == {"en"}


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
@pytest.mark.slow
def test_an_unrelated_project_is_untouched(tmp_path, workers):
    (tmp_path / "test_theirs.py").write_text(
        "import sys, pytest\n"
        "@pytest.fixture\ndef gate():\n    return 'their own'\n"
        "@pytest.mark.stimuli('theirs')\n"
        "def test_gate(gate):\n"
        "    assert gate == 'their own'\n"
        "    assert not {'numpy', 'pydantic', 'openai', 'biasgate._plugin.runner'} & set(sys.modules)\n"
    )
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        "-p",
        "no:hypothesispytest",
        workers,
    ]
    done = subprocess.run(command, cwd=tmp_path, env=CLEAN, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert "biasgate" not in done.stdout
    assert {path.name for path in tmp_path.iterdir()} <= {"test_theirs.py", "__pycache__"}


@pytest.mark.slow
def test_a_worker_starts_without_the_libraries_that_only_some_runs_need():
    script = "import sys, biasgate._plugin.runner; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "biasgate.experiments.audits" in imported
    assert not {"torch", "gensim", "openai", "wordfreq", "simplemma", "nameparser", "scipy.stats"} & set(imported)
