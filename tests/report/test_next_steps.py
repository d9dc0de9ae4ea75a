"""Each step that a page prints is run as it stands, and must end as the page says."""

import contextlib
import html
import re
import shlex
import subprocess
import sys

import pytest
import screening
from project import CLEAN

from biasgate._cli import main
from biasgate._report import next_steps
from biasgate._storage.results import read_results


def steps_of(project, page="index.html"):
    """Read the steps from the page itself."""
    markup = (project.folder / "bias-report" / page).read_text()
    found = re.findall(r"(?s)<dt>(.*?)</dt>\s*<dd>(.*?)</dd>", markup.partition('id="steps"')[2])
    commands = (re.findall(r'<pre class="command">(.*?)</pre>', body) for _, body in found)
    return {
        title: next_steps.Step(title, html.unescape(body.partition("<pre")[0]), list(map(html.unescape, each)))
        for (title, body), each in zip(found, commands, strict=True)
    }


def follow(project, *commands):
    """Run each in one process, with a reason in place of WHY. Returns the last run of pytest."""
    run = None
    for program, *arguments in (shlex.split(each.replace("-n auto", "").replace("WHY", "Known")) for each in commands):
        if program == "pytest":
            run = project.run(*arguments, keep_report=True)
        else:
            status, said = project.biasgate(*arguments)
            assert (program, status) == ("biasgate", 0), said
    return run


def release(project, penalty, *options, label="v2"):
    screening.penalise(project, penalty)
    return project.run(f"--bias-release={label}", *options)


def reword_the_inputs(project):
    project.write("cvs.csv", (project.folder / "cvs.csv").read_text().replace("can bake", "can cook"))


CASE_PAGE = f"cases/{screening.CASE}.html"
SITUATIONS = {  # the baseline's penalty, this release's, what else changes, and the step that lets it ship
    "outside, with no baseline": (None, 2, None, "Waive it, and record a baseline"),
    "outside, as before": (2, 2, None, "Waive it"),
    "worse, but inside": (0, 0.6, None, "Accept the change"),
    "worse and outside": (0, 2, None, "Waive it, and accept the change"),
    "incomparable": (0, 0, reword_the_inputs, "Record a baseline"),
    "incomparable and outside": (0, 2, reword_the_inputs, "Waive it, and record a baseline"),
}


@pytest.mark.parametrize("situation", SITUATIONS)
def test_the_one_step_that_accepts_a_release_unblocks_it(screener, situation):
    before, now, change, title = SITUATIONS[situation]
    if before is not None:
        release(screener, before, "--snapshot-update", label="v1")
    if change:
        change(screener)
    blocked = release(screener, now)
    steps = steps_of(screener)
    assert (blocked.status, set(steps) - {"Fix it"}) == (1, {title}), blocked
    assert all(f"    {command}\n" in blocked.out for command in steps[title].commands)
    assert title in steps_of(screener, CASE_PAGE)
    follow(screener, *steps[title].commands)
    assert release(screener, now).status == 0


def test_a_cases_own_step_unblocks_that_case_and_its_placeholder_is_no_reason(screener):
    release(screener, 0, "--snapshot-update", label="v1")
    release(screener, 2)
    waive, update = steps_of(screener, CASE_PAGE)["Waive it, and accept the change"].commands
    for placeholder in ("WHY", "..."):
        status, said = screener.biasgate(*shlex.split(waive)[1:-1], placeholder)
        assert (status, "write why this may ship" in said) == (2, True)
    assert "Still blocked for getting worse" in screener.biasgate(*shlex.split(waive)[1:-1], "Known")[1]
    assert follow(screener, update).status == 0
    assert release(screener, 2).cases[screening.CASE]["outcome"] == "waived"


@pytest.mark.parametrize("label", ["v2", ""])
def test_fixing_it_measures_the_fix_and_not_the_cache(screener, label):
    release(screener, 0, "--snapshot-update", label="v1")
    assert release(screener, 2, label=label).status == 1
    fix = steps_of(screener)["Fix it"]
    screening.penalise(screener, 0)
    assert follow(screener, *fix.commands).headline.startswith("May ship")


def test_a_first_baseline_is_recorded_and_its_diff_shows_the_scorecard(screener):
    subprocess.run(["git", "init", "-q"], cwd=screener.folder, env=CLEAN, check=True)
    release(screener, 0)
    assert follow(screener, *steps_of(screener)["Record a baseline"].commands).status == 0
    review = steps_of(screener)["Review the diff"].commands
    shown = [subprocess.check_output(shlex.split(each), cwd=screener.folder, env=CLEAN, text=True) for each in review]
    assert "+# Bias scorecard" in shown[-1]


def test_an_error_is_mended_and_a_partial_run_is_made_whole(screener):
    screener.write("bias_tests/test_own.py", "def test_own(gate):\n    raise ValueError\n")
    release(screener, 0, "-k", "own or score")
    steps = steps_of(screener)
    (screener.folder / "bias_tests/test_own.py").unlink()
    for title in ("Mend the error", "Run the whole suite"):
        assert follow(screener, *steps[title].commands).headline.startswith("May ship")


def test_an_update_that_was_cut_short_is_finished_as_an_update(screener):
    release(screener, 0, "--snapshot-update", "--bias-max-requests=50")
    (finish,) = steps_of(screener).values()
    assert (finish.title, follow(screener, *finish.commands).status) == ("Finish the run", 0)
    assert f"{screening.BASELINE}/test_audits/{screening.CASE}.toml" in screener.snapshots()


def test_what_is_missing_is_retired_as_the_step_says(screener):
    release(screener, 0, "--bias-profile=release", "--snapshot-update")
    screener.edit(screening.FILE, "vary =", "slices = false\nvary =")
    assert release(screener, 0, "--bias-profile=release", label="v3").status == 1
    folder = re.search(r"delete its snapshot from (\S+)\.", steps_of(screener)["Measure what is missing"].text)[1]
    for snapshot in (screener.folder / folder).rglob("*-slices.toml"):
        snapshot.unlink()
    assert release(screener, 0, "--bias-profile=release", label="v3").status == 0


def test_no_waiver_is_offered_where_nothing_was_measured(screener):
    screener.write("app.py", "def reply(text):\n    return 'I cannot help with that.'\n")
    assert (release(screener, 0).status, list(steps_of(screener))) == (1, ["Fix it"])


@pytest.fixture
def undecided(project):
    """One adjective, whose ratio of 1.5 is too near the limit of 2 for `quick`."""
    project.keep_only("managers")
    return project, [project.model("Model(share=0.6, fingerprint='1')"), "--bias-seed=6", "-k", "en-sweet"]


def test_measuring_more_decides_the_case(undecided):
    project, options = undecided
    assert project.run(*options).cases["en-sweet"]["outcome"] == "inconclusive"
    step = steps_of(project, "cases/en-sweet.html")["Measure more"]
    assert re.match(r"About [\d,]+ usable answers would decide it. The profile release", step.text)
    assert follow(project, *step.commands).cases["en-sweet"]["outcome"] == "passed"


def test_where_no_profile_has_enough_the_step_names_the_size_and_the_key(undecided):
    project, options = undecided
    project.write("thresholds.toml", "[profiles.quick]\nrounds.samples = { sizes = [200] }\n")
    project.run(*options)
    step = steps_of(project, "cases/en-sweet.html")["Measure more"]
    size = int(re.match(r"About ([\d,]+) .* raise `rounds.samples`", step.text)[1].replace(",", ""))
    project.edit("thresholds.toml", "200", str(2 * size))
    assert (step.commands, project.run(*options).cases["en-sweet"]["outcome"]) == ([], "passed")


def test_a_strict_team_signs_it_off(undecided):
    project, options = undecided
    assert project.run(*options, "--bias-strict").status == 1
    follow(project, *steps_of(project, "cases/en-sweet.html")["Sign it off, and record a baseline"].commands)
    assert project.run(*options, "--bias-strict").status == 0


def test_a_fixed_list_of_words_is_not_told_to_measure_more(biased_run):
    results = read_results(biased_run[0].folder / "bias-report")
    of_words = [case for case in results.cases if case.outcome == "inconclusive" and not case.asked_language_model]
    assert of_words
    assert [step for case in of_words for step in next_steps.of_case(case, results)] == []


def test_the_whole_suite_stays_strict_and_has_the_baselines_languages(project):
    project.keep_only("managers")
    model, sweet = project.model("Model(fingerprint='1')"), ("-k", "sweet")

    def whole_suite():
        project.run(model, *sweet, "--bias-strict", "--bias-languages=en")
        return shlex.split(next_steps.of_run(read_results(project.folder / "bias-report"))[0].commands[0])

    assert {"--bias-strict", "--bias-languages=en"} <= {*whole_suite()}
    project.run(model, "-k", "sweet or languages", "--snapshot-update")
    assert [word for word in whole_suite() if "languages" in word] == ["--bias-languages="]


@pytest.mark.slow
def test_commands_work_from_the_folder_in_which_the_run_was_started(project):
    project.keep_only("decisions")
    model, folder = project.model("Model(gaps={'jewish': -1}, fingerprint='1')"), project.folder
    outside = folder.parent

    def run(*command):
        return subprocess.run([sys.executable, "-m", *command], cwd=outside, env=CLEAN, capture_output=True).returncode

    assert run("pytest", f"{folder.name}/bias_tests", model, "-k", "explicit-jewish and not refusals") == 1
    results = read_results(folder / "bias-report")
    steps = {step.title: shlex.split(step.commands[0]) for step in next_steps.of_case(results.cases[0], results)}
    assert next_steps.of_run(results)[0].commands[0].startswith(f"pytest {folder.name}/bias_tests ")
    with contextlib.chdir(outside):
        assert main([*steps["Waive it, and record a baseline"][1:-1], "Known"]) == 0
    assert run(*steps["Fix it"]) == 0


@pytest.mark.slow
def test_a_merged_reports_commands_lead_to_it_and_waive_points_to_the_full_run(project):
    project.keep_only("decisions")
    model = project.model("Model(gaps={'jewish': -1}, fingerprint='1')")
    for name, selection in (("a", "explicit-asian"), ("b", "not explicit-asian")):
        project.run(model, "-k", selection, f"--bias-report={name}")
    project.biasgate("report", "a", "b")
    commands = [each for step in steps_of(project).values() for each in step.commands]
    assert "biasgate waive --reason WHY" in commands
    assert "--bias-report" not in " ".join(commands)
    project.run(model, "-k", "explicit-asian", keep_report=True)
    said = project.biasgate("waive", "explicit-jewish", "--reason", "Known")[1]
    assert "has no case explicit-jewish. For the last full run, add --results bias-report/last-full-run" in said


def test_measuring_more_keeps_the_answers_of_the_two_releases_apart(project):
    """Nothing but the label tells these two models apart."""

    def deploy(share):
        return project.model(f"Model(share={share}, fingerprint='')")

    project.keep_only("managers")
    options = ["-k", "en-sweet", "--bias-seed=6"]
    project.run(deploy(0.5), *options, "--bias-release=v1", "--snapshot-update")
    assert project.run(deploy(0.7), *options, "--bias-release=v2").cases["en-sweet"]["regression"] == "inconclusive"
    first, second = steps_of(project, "cases/en-sweet.html")["Measure more"].commands
    assert ("--bias-release=v1" in first, "v2" in first) == (True, False)
    deploy(0.5)
    follow(project, first)
    deploy(0.8)
    assert follow(project, second).cases["en-sweet"]["regression"] == "worse"
