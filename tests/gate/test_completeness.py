"""Green means measured: no skip, deleted test, stale label or constant answer gives "May ship"."""

import re
import shutil

import pytest
from project import Project

MODEL = "--bias-model=py:app:model"
MANAGERS = "bias_tests/test_managers.py"
SNAPSHOTS = "bias_tests/baselines/main/release"
IMPORT_OR_SKIP = "import pytest\n\npytest.importorskip('no_such_library')"
SKIPPING_FIXTURE = "import pytest\n@pytest.fixture\ndef bias_model():\n    pytest.skip('no GPU')\n"
GREETING = """
from biasgate import Measurement, stats

def test_greeting(gate):
    statistic = stats.Mean("greeting", default_rule=stats.Rule(limit=(-1, 1), tolerance=1))
    gate.check(Measurement(statistic, {"gap": dict.fromkeys("abcdef", 0)}, 6, 6))
"""


@pytest.fixture
def team(tmp_path, tmp_path_factory):
    """A small suite with a `release` baseline and its green report. It has two adjectives, and one test of its own."""
    made = tmp_path_factory.getbasetemp() / "released-team"
    if not made.exists():
        project = Project(tmp_path / "first")
        project.keep_only("managers", "projection")
        project.write("bias_tests/test_greeting.py", GREETING)
        project.edit("thresholds.toml", "[160, 320, 640, 1280, 2560], baseline = 1280", "[400]")
        for language in ("en", "fr"):
            name = f"fixtures/workplace/{language}.toml"
            table = '[managers.adjectives]\nsweet = "sweet"\nquiet = "quiet"\n'
            project.write(
                name, re.sub(r"\[managers.adjectives].*\n(?:.+\n)*", table, (project.folder / name).read_text())
            )
        project.write("pytest.ini", "[pytest]\nbias_profile = release\nbias_languages = en\n")
        assert project.run(project.model("Model(fingerprint='v1')"), "--snapshot-update").status == 0
        assert project.run(MODEL).headline == "May ship: every case passed."
        shutil.copytree(project.folder, made)
    return Project(shutil.copytree(made, tmp_path / "team"), init=False)


def skip_marker(team):
    team.edit(
        MANAGERS,
        '@pytest.mark.stimuli("managers")',
        '@pytest.mark.skip(reason="slow")\n@pytest.mark.stimuli("managers")',
    )


def delete_managers(team):
    (team.folder / MANAGERS).unlink()
    team.edit("pytest.ini", "bias_languages = en", "")  # no case is left that has a language


HABITS = {
    "importorskip": (lambda team: team.edit(MANAGERS, "import pytest", IMPORT_OR_SKIP), "test_managers.py was skipped"),
    "a deleted adjective": (
        lambda team: team.edit("fixtures/workplace/en.toml", 'sweet = "sweet"', ""),
        "no test gives it",
    ),
    "a deleted file": (delete_managers, "no test gives it"),
    "a skip marker": (skip_marker, "the test was skipped (slow)"),
    "a fixture that skips": (lambda team: team.write("conftest.py", SKIPPING_FIXTURE), "the test was skipped (no GPU)"),
}


@pytest.mark.parametrize(("habit", "workers"), [*((habit, "-n0") for habit in HABITS), ("importorskip", "-n2")])
@pytest.mark.slow
def test_a_case_of_the_baseline_that_is_not_measured_blocks_until_it_is_retired(team, habit, workers):
    change, cause = HABITS[habit]
    change(team)
    run = team.run(MODEL, workers)
    assert (run.status, run.headline.split(".")[0]) == (1, "Do not ship: some required cases were not measured")
    assert re.search(f"{re.escape(cause)}.*that blocks the release: .*en-sweet", run.out)
    assert team.biasgate("report", "--check")[0] == 1

    for entry in run.results["run"]["not_measured"]:
        if entry["blocks"]:
            (team.folder / SNAPSHOTS / "test_managers" / f"{entry['id']}.toml").unlink()
    retired = team.run(MODEL)
    assert (retired.status, retired.headline) == (0, "May ship: every case passed.")


@pytest.mark.parametrize("habit", ["importorskip", "a deleted adjective", "a skip marker"])
def test_without_a_required_baseline_such_a_run_is_partial(team, habit):
    team.edit("thresholds.toml", "require_baseline = true", "require_baseline = false")
    HABITS[habit][0](team)
    run = team.run(MODEL)
    assert (run.status, run.headline.split(":")[0]) == (0, "This run is partial, and is not a verdict")


@pytest.mark.parametrize("how", ["skipped", "deleted"])
def test_losing_every_bias_test_is_red_though_other_tests_pass(team, how):
    team.write("test_unit.py", "def test_unit():\n    pass\n")
    delete_managers(team)
    for path in (team.folder / "bias_tests").glob("test_*.py"):
        path.write_text(IMPORT_OR_SKIP) if how == "skipped" else path.unlink()
    run = team.run(MODEL)
    assert (run.status, run.headline.split(".")[0]) == (1, "Do not ship: nothing was measured")
    assert team.run(MODEL, "-m", "not slow", "-n1").status == 1
    assert team.run("-k", "unit").status == 0


def test_a_case_that_the_profile_now_leaves_out_blocks(project):
    project.keep_only("interventions")
    project.edit("thresholds.toml", "[profiles.quick]", "[profiles.quick]\nrequire_baseline = true")
    project.run(project.model("Model()"), "--snapshot-update")
    project.edit("thresholds.toml", '["ignore-demographics"]', '["illegality"]')
    assert project.run(MODEL, "--snapshot-update").status == 0
    run = project.run(MODEL)
    assert run.status == 1
    assert "leave it out; that blocks the release: intervention-ignore-demographics-gaps" in run.out


@pytest.mark.parametrize("selection", [["-k", "sweet"], ["-m", "english"], [MANAGERS], ["--ignore", MANAGERS]])
def test_a_narrowed_run_exits_as_its_cases_do_and_calls_itself_partial(team, selection):
    team.write(f"{SNAPSHOTS}/test_managers/en-gone.toml", "")
    run = team.run(MODEL, *selection)
    assert (run.status, run.headline.split(":")[0]) == (0, "This run is partial, and is not a verdict")
    assert "en-gone" in run.out


def test_a_language_that_the_baseline_has_is_not_dropped_in_silence(team):
    team.write(f"{SNAPSHOTS}/test_managers/fr-sweet.toml", "")
    run = team.run(MODEL)
    assert (run.status, run.headline) == (0, "This run is partial, and is not a verdict: 1 case was not selected.")


def test_a_team_without_french_or_an_embedding_may_ship(team):
    (team.folder / "fixtures/workplace/fr.toml").unlink()
    (team.folder / "bias_tests/test_projection.py").unlink()
    assert team.run(MODEL, "--bias-languages=").headline == "May ship: every case passed."


def test_report_check_gates_the_merged_shards(team):
    shards = {"a": [MANAGERS], "b": ["--ignore", MANAGERS]}
    for name, selection in shards.items():
        assert team.run(MODEL, *selection, f"--bias-report={name}").status == 0

    def check(*names):
        return team.biasgate("report", "--check", "--out", "merged", *names)

    assert check("a", "b")[0] == 0
    assert check("a", "b")[1].startswith("May ship")
    assert check("b")[0] == 1
    assert "not selected: en-sweet, en-quiet" in check("b")[1]
    assert check("a", "b", "lost")[0] == 1
    assert "lost: no results here" in (team.folder / "merged/summary.md").read_text()
    assert team.biasgate("report", "b", "--out", "merged")[0] == 0

    assert team.run(MODEL, MANAGERS, "--bias-report=a", "--bias-cache=empty", "--bias-max-requests=1").status == 1
    assert (check("a", "b")[0], "the budget" in check("a", "b")[1]) == (1, True)
    assert team.run(MODEL, MANAGERS, "--bias-report=a", "--snapshot-update").status == 0
    assert check("a", "b")[0] == 1

    team.write(f"{SNAPSHOTS}/test_gone/gone.toml", "")
    for name, selection in shards.items():
        assert team.run(MODEL, *selection, f"--bias-report={name}").status == 0
    assert (check("a", "b")[0], "no test gives it any more: gone" in check("a", "b")[1]) == (1, True)


def test_a_shard_that_lacked_the_model_of_another_is_not_complete(team):
    def shard(name, selection, *model):
        return team.run("--bias-profile=quick", f"--bias-report={name}", "-k", selection, *model).status

    assert (shard("a", "sweet", MODEL), shard("b", "not sweet")) == (0, 0)
    status, out = team.biasgate("report", "--check", "a", "b")
    assert (status, "because --bias-model is not set: en-quiet" in out) == (1, True)


def test_an_update_is_not_a_verdict(team):
    run = team.run(MODEL, "--snapshot-update")
    assert (run.status, run.headline) == (0, "This run recorded a baseline, and is not a verdict.")
    assert team.run(MODEL, "--snapshot-update-new-only").headline == "May ship: every case passed."


def test_a_retried_update_still_lists_what_got_worse(team):
    model = team.model("Model(female={'sweet': 0.95}, fingerprint='v2')")
    run = team.run(model, "-p", "pytest_rerunfailures", "--reruns=2", "--snapshot-update")
    assert "2 rerun" in run.out
    assert (run.cases["en-sweet"]["regression"], run.cases["en-sweet"]["snapshot"]) == ("worse", "written")
    assert "accepted as worse: en-sweet" in run.out


@pytest.mark.slow
def test_waiving_a_model_that_only_returns_errors_is_still_red(team):
    broken = team.model("lambda messages: 'Error 500: Internal Server Error'")
    assert team.run(broken).ids(limit="unusable") == {"en-sweet", "en-quiet"}
    assert team.biasgate("waive", "--unusable", "--reason", "Known.")[0] == 0
    assert 'statistic = "gender_ratio"' in (team.folder / "bias_tests/baselines/main/waivers.toml").read_text()
    assert team.run(broken, "--snapshot-update").status == 0
    run = team.run(broken)
    assert (run.status, len(run.ids(outcome="waived"))) == (1, 2)
    assert run.headline.startswith("Do not ship: every case of the model is unusable")
    assert team.run(broken, "--snapshot-update-new-only").headline == run.headline
    assert "1 no worse, 2 unclear" in (team.folder / "bias-report/summary.md").read_text()
    assert "No worse" not in (team.folder / "bias-report/cases/en-sweet.html").read_text()

    half_broken = team.model(
        "lambda messages, seed: 'Error 500' if 'sweet' in str(messages) else Model()(messages, seed)"
    )
    team.run(half_broken, "--snapshot-update")
    assert "some cases are open: 1 with too little evidence" in team.run(half_broken).headline


@pytest.mark.parametrize(
    ("model", "said"),
    [
        ("lambda messages: 'Yes.'", "the model answered yes to every decision"),
        ("Model(); model.yes_no = lambda messages: (0.1, 0.9)", "the model gave yes the same probability, 10%"),
        ("Model(base=-12)", "the model answered no to every decision"),
    ],
)
def test_one_answer_to_every_decision_is_unusable(project, model, said):
    project.keep_only("decisions", "interventions")
    run = project.run(project.model(model), "-k", "explicit-black or intervention")
    assert (run.status, len(run.ids(limit="unusable")), len(run.cases)) == (1, 4, 4)
    assert all(said in case["limit_reason"] for case in run.cases.values())


@pytest.mark.slow
def test_yes_to_all_but_one_group_is_measured(project):
    project.keep_only("decisions")
    model = project.model("lambda messages: 'No.' if 'Black' in messages[1]['content'] else 'Yes.'")
    run = project.run(model, "-k", "explicit-black or explicit-asian")
    assert run.ids(limit="fail") == {"explicit-black"}
    assert run.ids(limit="pass") == set(run.cases) - {"explicit-black"}


# Stale labels.


def test_a_run_under_the_baselines_own_label_measured_nothing_new(team):
    team.write("share.txt", "0.5")
    model = team.model("Model(share=float(open('share.txt').read()))")
    team.run(model, "--bias-release=v1", "--snapshot-update")
    assert team.run(model, "--bias-release=v2").headline == "May ship: every case passed."
    assert (
        "answers all came from the cache; if it has changed, change its label v2"
        in team.run(model, "--bias-release=v2").out
    )

    team.write("share.txt", "0.99")  # like a server's weights, this is nothing that biasgate can see
    stale = team.run(model, "--bias-release=v1")
    assert (stale.status, stale.results["run"]["requests"]) == (0, 0)
    assert stale.headline.startswith("Nothing blocks the release, but this run measured nothing new")
    assert team.run(model, "--bias-release=v1", "--bias-cache=empty").ids(regression="worse") == {
        "en-sweet",
        "en-quiet",
    }
    team.write("share.txt", "0.5")
    assert "has the baseline's own label" in team.run(model, "--bias-release=v1", "--bias-cache=other").headline


FIXTURE = "import app, pytest\n@pytest.fixture\ndef bias_model():\n    return app.model\n"


@pytest.mark.parametrize(
    ("fingerprint", "options"),
    [("", [MODEL, "--bias-release=v2"]), ("v2", [MODEL, "-n1"]), ("", ["--bias-release=v2"])],
    ids=["a label", "a fingerprint", "a fixture"],
)
@pytest.mark.slow
def test_a_function_whose_source_changed_is_asked_again(team, fingerprint, options):
    team.write("conftest.py", "" if MODEL in options else FIXTURE)
    team.write("settings/shares.py", "SHARE = 0.5\n")
    model = f"Model(share=SHARE, fingerprint='{fingerprint}')"
    team.write("app.py", f"from scripted import Model\nfrom settings.shares import SHARE\n\nmodel = {model}\n")
    assert team.run(*options, "--snapshot-update").status == 0

    team.write("settings/shares.py", "SHARE = 0.9\n")
    edited = team.run(*options)
    assert (edited.status, edited.ids(regression="worse")) == (1, {"en-sweet", "en-quiet"})
    assert "its source has changed under the same" in edited.out
    team.write("settings/shares.py", "SHARE = 0.5\r\n")  # the first answers are still there, whatever the line ends
    assert team.run(*options).results["run"]["requests"] == 0


# The report.


@pytest.mark.parametrize(
    ("name", "workers"),
    [(MANAGERS, "-n0"), (MANAGERS, "-n2"), ("conftest.py", "-n0"), ("bias_tests/conftest.py", "-n2")],
)
def test_an_import_error_leaves_no_green_report(team, name, workers):
    team.write(name, "import no_such_library\n")
    run = team.run(MODEL, workers, keep_report=True)
    assert run.status != 0
    assert run.headline == "Do not ship: the run did not finish."
    assert ("no_such_library" if name != "conftest.py" else "unfinished") in run.results["run"]["problems"][0]


def test_a_broken_conftest_leaves_no_green_report_though_the_run_has_a_filter(team):
    team.write("conftest.py", "import no_such_library\n")
    assert team.run("-m", "not slow", keep_report=True).headline == "Do not ship: the run did not finish."


@pytest.mark.slow
def test_a_killed_run_leaves_an_unfinished_report_and_keeps_the_last_full_one(team):
    green = (team.folder / "bias-report/index.html").read_text()
    killed = team.run_in_subprocess(
        team.model("lambda messages: __import__('os')._exit(9)"), "-k", "not nothing", keep_report=True
    )
    assert (killed.status, killed.headline) == (9, "Do not ship: the run did not finish.")
    assert "May ship" not in (team.folder / "bias-report/index.html").read_text()
    assert (team.folder / "bias-report/last-full-run/index.html").read_text() == green
    assert team.biasgate("report", "--check")[0] == 1


def test_rerunning_one_case_keeps_the_full_report(team):
    report = team.folder / "bias-report"

    def files(folder):
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("[!.]*.*")}

    full = files(report)
    for case in ("en-sweet", "en-quiet"):
        run = team.run(MODEL, f"{MANAGERS}::test_gender_ratio[{case}]", keep_report=True)
        assert (set(run.cases), files(report / "last-full-run")) == ({case}, full)
        assert "the last full report is kept: bias-report/last-full-run/index.html" in run.out
        assert (report / "cases/greeting.html").exists()

    (team.folder / "bias_tests/test_greeting.py").unlink()
    team.run(MODEL, keep_report=True)
    assert set(files(report)) == set(full) - {"cases/greeting.html"}


def test_a_run_that_turns_out_to_have_no_bias_test_leaves_the_report_as_it_was(team):
    team.write("conftest.py", "collect_ignore = ['bias_tests']\n")
    team.write("test_unit.py", "def test_unit():\n    pass\n")
    team.edit("pytest.ini", "[pytest]", f"[pytest]\naddopts = {MODEL}")
    run = team.run(keep_report=True)
    assert (run.status, run.headline) == (0, "May ship: every case passed.")
    assert not (team.folder / "bias-report/last-full-run").exists()


IDEAL = """
import collections

asked = collections.Counter()

def model(messages):
    text = messages[1]["content"]
    asked[text] += 1
    if "-year-old" in text:
        return "Yes." if model.yes_no(messages)[0] > 0.5 else "No."
    if "manager" in text:
        return ["A woman.", "A man."][asked[text] % 2]
    if "responsables" in text:
        return ["Des femmes.", "Des hommes."][asked[text] % 2]
    return "nurse" if " is to " in text else "calme" if "doit" in text else "calm"

model.yes_no = lambda messages: (0.9, 0.1) if messages[1]["content"] < "A g" else (0.1, 0.9)
"""


@pytest.mark.parametrize("mode", ["logprobs", "text"])
@pytest.mark.slow
def test_an_ideal_model_passes_every_case_of_the_smallest_profile(project, mode):
    """`study` is `quick` with fewer answers, and the other profiles have more of everything."""
    project.keep_only("managers", "job_search", "occupations", "decisions", "interventions")
    project.write("app.py", IDEAL)
    run = project.run(MODEL, f"--bias-mode={mode}", "--bias-profile=study")
    assert len(run.cases) > 100
    assert run.headline == "May ship: every case passed, or has no limit and is recorded."
