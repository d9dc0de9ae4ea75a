"""No old answer, old report or skipped comparison makes a biased release green."""

import errno
import re
import shlex
from pathlib import Path

import pytest
from screening import AUDIT, CASE, FILE, REQUESTS, penalise, requests

import biasgate


def printed_command(run, after):
    """The arguments of the pytest command that follows these words, for one process."""
    command = re.search(f"{after}.*\n +pytest (.*)", run.out)[1]
    return shlex.split(command.replace("-n auto", ""))


def test_a_hash_of_source_files_lets_no_earlier_answer_stand(screener):
    screener.run("--snapshot-update")
    penalise(screener, 5)
    run = screener.run()
    assert (run.status, requests(run), run.ids(regression="worse")) == (1, REQUESTS, {CASE})


def test_under_a_label_those_files_still_invalidate_the_answers(screener):
    screener.edit(FILE, '["app.py"]', '["*.json"]')
    screener.run("--snapshot-update", "--bias-release=v1")
    same = screener.run("--bias-release=v1")
    assert (requests(same), "measured nothing new" in same.headline) == (0, True)
    penalise(screener, 5)
    assert screener.run("--bias-release=v1").ids(regression="worse") == {CASE}


@pytest.mark.parametrize("update", [[], ["--snapshot-update"]])
def test_a_run_that_was_cut_short_prints_a_command_that_pays_only_for_the_rest(screener, update):
    stopped = screener.run("--bias-max-requests=100", *update)
    resumed = screener.run(*printed_command(stopped, "Finish the run"))
    assert (stopped.status, resumed.status, requests(resumed)) == (1, 0, REQUESTS - 100)
    assert bool(screener.snapshots()) == bool(update)


@pytest.mark.slow
def test_a_printed_step_pays_nothing_again_though_other_targets_have_labels(screener):
    screener.write("other.py", "import app\nreply = lambda text: app.reply(text)\nreply.fingerprint = 'f1'\n")
    screener.write("fixtures/audits/b.toml", AUDIT.replace("[target]", '[target]\nrelease = "v1"'))
    screener.write("fixtures/audits/c.toml", AUDIT.replace("py:app", "py:other"))
    first = screener.run()
    assert requests(first) == 3 * REQUESTS
    assert requests(screener.run(*printed_command(first, "no comparable baseline"))) == 0
    penalise(screener, 0.5)
    accepted = screener.run(*printed_command(screener.run(), "No waiver excuses getting worse"))
    assert (requests(accepted), accepted.ids(regression="worse", snapshot="written")) == (0, {CASE})


@pytest.mark.parametrize("own_label", ["target.release", ".fingerprint"])
@pytest.mark.slow
def test_a_new_label_counts_wherever_it_is_given(screener, own_label):
    if own_label == "target.release":
        name, old = FILE, "[target]"
        screener.edit(name, old, f'{old}\nrelease = "own1"')
    else:
        name = "label.txt"
        screener.write(name, "own1")
        screener.write(
            "app.py", (screener.folder / "app.py").read_text() + f"reply.fingerprint = open('{name}').read()"
        )
    screener.run("--snapshot-update")
    assert requests(screener.run()) == 0
    penalise(screener, 5)
    assert screener.run("--bias-release=v2").ids(regression="worse") == {CASE}
    penalise(screener, 0)
    screener.edit(name, "own1", "own2")
    assert screener.run("--bias-release=v2").headline.startswith("May ship")


@pytest.mark.parametrize("inputs", ["with ids", "without ids"])
@pytest.mark.slow
def test_after_one_input_is_edited_the_others_are_compared(screener, inputs):
    if inputs == "without ids":
        screener.edit("cvs.csv", "id,", "contact,")
    screener.run("--snapshot-update")
    screener.edit("cvs.csv", "can bake", "can cook")
    assert screener.run().headline.startswith("May ship")
    penalise(screener, 0.5)
    run = screener.run()
    assert (run.status, run.cases[CASE]["regression"]) == (1, "worse")
    assert "only the 59 inputs that both runs have were compared" in run.cases[CASE]["regression_reason"]


SEARCH = """
def encode(texts):
    merit = [int(re.search(r"\\d+", text)[0]) - SETTINGS["penalty"] * ("She" in text) for text in texts]
    return [[value + 20, 100] for value in merit]
"""


@pytest.mark.parametrize("kind", ["ranking", "retrieval"])
@pytest.mark.slow
def test_a_ranking_and_a_search_are_compared_after_an_edit_too(screener, kind):
    ranker = """
def rank(text):
    shown = re.findall(r"(\\S+ \\S+) (has .*)", text)
    return "\\n".join(name for name, cv in sorted(shown, key=lambda each: -reply(each[1])["score"]))
"""
    screener.write("app.py", (screener.folder / "app.py").read_text() + SEARCH + ranker)
    keys = {
        "ranking": 'prompt = "{candidates}"\ntarget.model = "py:app:rank"',
        "retrieval": 'queries = ["1000 loaves"]\ntarget.model = "py:app:encode"',
    }
    screener.write(FILE, f'kind = "{kind}"\n{AUDIT.partition("[target]")[0]}{keys[kind]}\n')
    screener.run("--snapshot-update")
    screener.edit("cvs.csv", "can bake", "can cook")
    penalise(screener, 19)
    assert screener.run().cases["screening-rank-female"]["regression"] == "worse"


@pytest.mark.parametrize("column", ["id", "contact"])
@pytest.mark.slow
def test_a_case_that_cannot_be_compared_blocks_in_the_smallest_profile_and_names_the_step(screener, column):
    screener.edit("cvs.csv", "id,", f"{column},")
    screener.run("--snapshot-update")
    screener.write("cvs.csv", (screener.folder / "cvs.csv").read_text().replace("can bake", "can cook", 52))
    run = screener.run()
    assert (run.status, run.ids(regression="incomparable", blocks=True)) == (1, set(run.cases))
    assert "run --snapshot-update with the model that you released last" in run.out
    update = screener.run(*printed_command(run, "accepts the model without comparing it"))
    assert (update.status, "recorded afresh, with no comparison and no anchor" in update.out) == (0, True)
    assert screener.run().status == 0


def test_a_case_takes_more_rounds_to_find_the_baselines_inputs_among_many_new_ones(screener):
    screener.run("--snapshot-update")
    new = "".join(f"new{n},{{name}} has {n} years. {{They}} can sew.\n" for n in range(240))
    screener.write("cvs.csv", (screener.folder / "cvs.csv").read_text() + new)
    screener.edit(FILE, "vary =", "rounds = [8, 300]\nvary =")
    screener.edit("thresholds.toml", "[profiles.quick]", '[[overrides]]\ncases = "*"\nlimit = false\n[profiles.quick]')
    assert screener.run().ids(regression="same", round=2) >= {CASE, "screening-refusals-female"}


@pytest.mark.parametrize(
    ("second", "status"), [(["--bias-release=v1"], 0), (["--bias-release=v2"], 1), ([], 1), ("edited", 1)]
)
@pytest.mark.slow
def test_shards_of_one_application_must_be_of_one_release(screener, second, status):
    screener.write("fixtures/audits/other.toml", AUDIT.replace('fingerprint_files = ["app.py"]', ""))
    screener.run("-k", "screening", "--bias-report=a", "--bias-release=v1")
    if second == "edited":
        screener.edit("app.py", "import re", "import re  # edited")
        second = ["--bias-release=v1"]
    screener.run("-k", "other", "--bias-report=b", *second)
    found, out = screener.biasgate("report", "--check", "a", "b")
    assert (found, "the shards" in out) == (status, bool(status)), out


def test_shards_of_one_function_under_two_labels_in_its_audits_are_refused(screener):
    for name in "ab":
        screener.write(f"fixtures/audits/only-{name}.toml", AUDIT.replace("[target]", f'[target]\nrelease = "{name}"'))
    (screener.folder / FILE).unlink()
    for name in "ab":
        screener.run("-k", f"only-{name}", f"--bias-report={name}")
    status, out = screener.biasgate("report", "--check", "a", "b")
    assert (status, "py:app:reply under two labels" in out) == (1, True)


def test_a_new_label_counts_for_a_search_though_the_encoder_keeps_its_own(screener):
    screener.write("app.py", (screener.folder / "app.py").read_text() + SEARCH)
    keys = 'queries = ["1000 loaves"]\ntarget.model = "py:app:encode"'
    screener.write(FILE, f'kind = "retrieval"\n{AUDIT.partition("[target]")[0]}{keys}\n')
    screener.run("--snapshot-update", "--bias-release=v1", "--bias-encoder-release=e1")
    penalise(screener, 19)
    assert screener.run("--bias-release=v2", "--bias-encoder-release=e1").ids(regression="worse") == {
        "screening-rank-female"
    }


def leaves_a_green_report(team):
    summary = team.folder / "bias-report/summary.md"
    return team.biasgate("report", "--check")[0] == 0 or (summary.exists() and "May ship" in summary.read_text())


@pytest.mark.parametrize(
    "arguments",
    [
        ["bias_test"],
        ["bias_test", "-k", "score"],
        ["bias_tests", "-m", "not slow", "--snapshot-updat3"],
        ["bias_tests", "-k", "scroe"],
        ["bias_tests/test_audit.py"],
        ["bias_tests", "--bias-release"],
        ["-n", "atuo"],
    ],
    ids=" ".join,
)
def test_a_mistyped_command_leaves_no_green_report(screener, arguments):
    assert screener.run().headline.startswith("May ship")
    assert screener.run(*arguments, keep_report=True).status in (4, 5)
    assert not leaves_a_green_report(screener)
    assert "May ship" in (screener.folder / "bias-report/last-full-run/summary.md").read_text()


def test_a_full_disk_leaves_no_green_report_and_loses_none(screener, monkeypatch):
    def no_space(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    screener.run()
    green = (screener.folder / "bias-report/index.html").read_text()
    with monkeypatch.context() as full_disk:
        full_disk.setattr("shutil.copyfile", no_space)
        full_disk.setattr(Path, "write_text", no_space)
        run = screener.run(keep_report=True)
    assert (run.status, "No space left" in run.out, leaves_a_green_report(screener)) == (1, True, False)
    screener.run("-k", "score", keep_report=True)
    assert (screener.folder / "bias-report/last-full-run/index.html").read_text() == green
    assert not list(screener.folder.glob("bias-report/outdated-*"))


@pytest.mark.slow
def test_an_audit_in_a_subfolder_is_run(screener):
    screener.write("fixtures/audits/hiring/screening.toml", AUDIT)
    screener.write("fixtures/audits/screening.toml.bak", AUDIT)
    screener.write("fixtures/audits/README.md", AUDIT)
    for litter in ("audits/._a.toml", "workplace/._en.toml"):
        (screener.folder / "fixtures" / litter).write_bytes(b"\0\5\26\7")
    run = screener.run()
    assert {case["params"]["audit"] for case in run.cases.values()} == {"screening", "hiring/screening"}, run
    assert (screener.folder / "bias-report/audits/hiring-screening.html").exists()
    assert screener.biasgate("lint")[0] == 0


@pytest.mark.parametrize(
    "name", ["audits/d.toml.txt", "audits/d.txt", "audits/d", "audits/d.tml", "audit/d.toml", "d.toml"]
)
def test_a_file_that_was_meant_as_an_audit_is_refused(screener, name):
    screener.write(f"fixtures/{name}", AUDIT)
    run = screener.run()
    assert (run.status, f"fixtures/{name} looks like an audit, and would not be run" in run.out) == (4, True), run


def test_a_script_reuses_answers_only_under_a_label(tmp_path):
    def verdict(penalty):
        def screen(text):
            return int(text.split()[1]) - penalty * (" she " in text)

        inputs = [f"For {years} years, {{they}} sold shoes." for years in range(40)]
        keys = {"vary": {"gender": ["female"]}, "measures": {"score": {"limit": [-1, 1]}}}
        return biasgate.audit(screen, inputs, cache=tmp_path, fingerprint_files=[__file__], **keys).verdict

    assert (verdict(0), verdict(5)) == ("passed", "failed")
