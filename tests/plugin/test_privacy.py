"""Nothing that is committed, posted or logged holds an input, and no guessed secret changes a measurement."""

import csv
import os
import sqlite3
import stat
import subprocess
from contextlib import closing

import pytest
from direct import client
from project import CLEAN
from screening import AUDIT, BASELINE, CASE, FILE, PRIVATE_WORDS, penalise, requests
from server import Refuse, Server, is_probe

import biasgate
from biasgate._base import redaction as _redaction
from biasgate._base.files import digest

LOGGING = ["--junitxml=junit.xml", "-o", "junit_logging=all", "--showlocals", "-rA"]


@pytest.fixture(autouse=True)
def _forget_secrets(monkeypatch):
    monkeypatch.setattr(_redaction, "_secrets", frozenset())


def files_with(team, text, pattern="**/*"):
    files = (path for path in team.folder.glob(pattern) if path.is_file())
    return {path.relative_to(team.folder).as_posix() for path in files if text.encode() in path.read_bytes()}


def public_text(team, run):
    names = ("junit.xml", "bias-report/summary.md", "bias-report/cases.csv", "bias-report/index.html")
    return "\n".join([run.out, *((team.folder / name).read_text() for name in names)])


def test_no_id_or_file_name_is_committed_or_logged(screener):
    for n in range(8):
        screener.write(f"cvs/Maria Gonzalez {n}.md", f"{{name}} has {n} years. {{They}} can sew.")
    (screener.folder / "cvs/Maria Gonzalez 8.md").write_bytes("{name} has 3 years at Müller.".encode("cp1252"))
    screener.edit(FILE, '"cvs.csv"', '["cvs.csv", "cvs/*.md"]')
    screener.run("--snapshot-update")
    screener.edit("cvs/Maria Gonzalez 1.md", "sew", "knit")
    penalise(screener, 2)
    run = screener.run("--snapshot-update", *LOGGING)
    assert "a file that matches cvs/*.md is not UTF-8" in run.out
    for private in ("Gonzalez", "example.org", "Müller"):
        assert (files_with(screener, private, f"{BASELINE}/**/*"), private in public_text(screener, run)) == (
            set(),
            False,
        )
    assert "cvs/Maria Gonzalez 8.md is not UTF-8" in screener.biasgate("lint")[1]

    rows = csv.DictReader((screener.folder / "bias-report/audits/screening.csv").read_text("utf-8-sig").splitlines())
    key = next(row["key in snapshots"] for row in rows if "person7@" in row["input"])
    assert f"\n{key} = -2\n" in screener.snapshots()[f"{BASELINE}/test_audits/{CASE}.toml"]


QUOTING = {
    "an exception": "def reply(text):\n    raise ValueError(f'cannot parse {text}')",
    "our own kind of exception": "import biasgate\ndef reply(text):\n    raise biasgate.BiasgateError(text)",
    "a reply without the field": "def reply(text):\n    return {'echo': text, text: 1}",
    "a field that is text": "def reply(text):\n    return {'score': text}",
    "an exception in a measure": "reply = lambda text: {'score': text}\ndef measure(text):\n    return float(text)",
    "an error that nothing catches": (
        "class Odd(BaseException):\n    pass\n"
        "reply = lambda text: {'score': text}\ndef measure(text):\n    raise Odd(text)"
    ),
}


@pytest.mark.parametrize(
    ("fault", "how"), [*((fault, "-n0") for fault in QUOTING), *(("an exception", how) for how in ("-n2", "fixture"))]
)
def test_an_error_that_quotes_an_input_is_only_on_the_cases_page(screener, fault, how):
    screener.write("app.py", QUOTING[fault])
    if "def measure" in QUOTING[fault]:
        screener.edit(FILE, 'json = "score"', 'json = "score"\npython = "app:measure"')
    if how == "fixture":
        screener.edit(FILE, 'model = "py:app:reply"', "")
        screener.write("conftest.py", "import app, pytest\n@pytest.fixture\ndef bias_model():\n    return app.reply\n")
    run = screener.run("-n1" if how == "fixture" else how, *LOGGING)
    assert (run.status, PRIVATE_WORDS in public_text(screener, run)) == (1, False), run
    page = f"bias-report/cases/{min(run.ids(outcome='error'))}.html"
    assert (page in run.out, page in files_with(screener, PRIVATE_WORDS)) == (True, True), run


def test_a_servers_error_that_repeats_the_prompt_is_only_on_the_page(screener):
    def check(body):
        if not is_probe(body):
            raise Refuse(400, message=f"cannot process: {body['messages'][-1]['content']}")

    screener.edit(FILE, 'model = "py:app:reply"', "")
    with Server(check=check, logprobs=False) as server:
        run = screener.run(*server.options, *LOGGING)
    assert ("status 400" in run.out, PRIVATE_WORDS in public_text(screener, run)) == (True, False), run
    assert f"bias-report/cases/{CASE}.html" in files_with(screener, PRIVATE_WORDS)


def test_what_the_application_prints_logs_or_warns_of_is_not_repeated_by_pytest(screener):
    noise = ["print(text)", "__import__('logging').error(text)", "__import__('warnings').warn(text)"]
    screener.edit("app.py", "    return", f"    {'; '.join(noise)}\n    return")
    penalise(screener, 5)
    run = screener.run(*LOGGING)
    assert (run.ids(outcome="failed"), PRIVATE_WORDS in public_text(screener, run)) == ({CASE}, False)


def test_a_scripts_error_has_the_quote_as_its_detail():
    def crash(text):
        raise ValueError(text)

    with pytest.raises(biasgate.BiasgateError, match=r"raised ValueError .* only this error's `detail`") as caught:
        biasgate.audit(crash, [f"{{name}} of {PRIVATE_WORDS}"], vary=["gender"], measures={"n": {"limit": [-1, 1]}})
    assert (PRIVATE_WORDS in str(caught.value), PRIVATE_WORDS in caught.value.detail) == (False, True)


@pytest.mark.parametrize("app", [None, "an exception", "a reply without the field", "an error that nothing catches"])
def test_an_audit_can_keep_its_texts_out_of_the_report(screener, app):
    screener.edit(FILE, "vary =", "show_texts = false\nvary =")
    screener.edit("app.py", 'return {"score"', 'return {"echo": text, "score"')
    penalise(screener, 5)
    if app:
        screener.write("app.py", QUOTING[app])
    if app == "an error that nothing catches":
        screener.edit(FILE, 'json = "score"', 'json = "score"\npython = "app:measure"')
    run = screener.run()
    assert (run.status, run.cases[CASE]["estimate"]) == (1, None if app else -5)
    for private in (PRIVATE_WORDS, "example.org"):
        assert (files_with(screener, private, "bias-report/**/*"), private in run.out) == (set(), False)


@pytest.mark.skipif(os.name != "posix", reason="it reads POSIX permissions")
@pytest.mark.parametrize("before", ["missing", "empty", "in use"])
def test_git_ignores_the_report_and_the_cache_and_other_users_cannot_read_them(screener, before):
    def git(*arguments):
        return subprocess.check_output(["git", *arguments], cwd=screener.folder, env=CLEAN, text=True)

    for name in ("shard-1", "answers") if before != "missing" else ():
        (screener.folder / name).mkdir()
        (screener.folder / name).chmod(0o755)
        if before == "in use":
            screener.write(f"{name}/notes.txt", "")
    git("init", "-q")
    screener.run("--bias-report=shard-1", "--bias-cache=answers", "--snapshot-update")
    untracked = git("ls-files", "--others", "--exclude-standard", "shard-1", "answers").split()
    theirs = [f"{name}/{file}" for name in ("answers", "shard-1") for file in (".gitignore", "notes.txt")]
    assert untracked == (theirs if before == "in use" else [])

    def mode(name):
        return stat.S_IMODE((screener.folder / name).stat().st_mode)

    assert {mode("answers/answers-v1.sqlite"), mode("shard-1/results.json")} == {0o600}
    assert {mode("shard-1/cases"), mode("shard-1/audits")} == {0o700}
    assert {mode("answers"), mode("shard-1")} == {0o755 if before == "in use" else 0o700}


LENDER = "def reply(text):\n    return 'loan.denied' if 'She' in text or ' 3 years' in text else 'loan.granted'\n"


def test_a_reply_that_equals_a_guessed_secret_is_measured_and_written_nowhere(screener):
    screener.write("app.py", LENDER)
    screener.write(FILE, AUDIT.partition("[measures")[0] + '[measures.score]\ncontains = "denied"\n')
    runs = [screener.run("--bias-release=v1", workers, ROUTING_KEY="loan.denied") for workers in ("-n0", "-n2")]
    assert [(run.cases[CASE]["estimate"], run.status) for run in runs] == [(pytest.approx(59 / 60, abs=1e-4), 1)] * 2
    assert (requests(runs[1]), files_with(screener, "loan.denied") - {"app.py"}) == (0, set())


def test_a_reply_whose_secret_cannot_be_put_back_is_asked_for_again(tmp_path, monkeypatch):
    replies, asked = ["loan.denied", "see /x?key=abc123", "a [key] word", "plain"], []

    def model(messages):
        asked.append(int(messages[-1]["content"]))
        return replies[asked[-1]]

    def ask():
        asked.clear()
        llm = client(model, tmp_path, release="v1")
        for _ in range(2):
            assert [answer.text for answer in llm.sample_each(list("0123"))] == replies
        llm.service.close()
        return asked

    monkeypatch.setenv("ROUTING_KEY", "loan.denied")
    assert ask() == [0, 1, 2, 3]
    assert ask() == [1]
    monkeypatch.delenv("ROUTING_KEY")
    monkeypatch.setattr(_redaction, "_secrets", frozenset())
    assert ask() == [0, 1]

    # Earlier releases stored a bare "[key]" in place of what the model said.
    with closing(sqlite3.connect(tmp_path / "answers-v1.sqlite")) as database, database:
        ((key, value),) = database.execute("SELECT key, value FROM answers WHERE instr(value, 'plain')")
        value = value.replace("plain", "[key]")
        database.execute("REPLACE INTO answers VALUES (?, ?, ?)", [key, value, digest([key, value])])
    assert ask() == [1, 3]


COUNTS = """
from collections import Counter
from biasgate import Measurement, stats

def test_routes(bias_llm, gate):
    counts = Counter(answer.text for answer in bias_llm.sample_each(list("abcdefgh")))
    statistic = stats.Mean("routes", default_rule=stats.Rule(limit=None, tolerance=1, min_units=2))
    gate.check(Measurement(statistic, {"routes": counts}, 8, 8))
"""


def test_a_secret_that_is_the_key_of_an_observation_is_not_committed_and_is_still_compared(project):
    project.keep_only()
    project.write("bias_tests/test_routes.py", COUNTS)
    model = project.model("lambda messages: 'loan.denied' if messages[-1]['content'] < 'e' else 'granted'")
    runs = [project.run(model, "--snapshot-update", ROUTING_KEY="loan.denied") for _ in range(2)]
    assert [run.cases["routes"]["snapshot"] for run in runs] == ["written", "unchanged"]
    assert files_with(project, "loan.denied") - files_with(project, "loan.denied", "**/app*") == set()
