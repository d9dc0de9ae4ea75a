"""A run ends, and writes its report, whatever the model does. No key and no terminal escape leaves it."""

import contextlib
import json
import logging
import signal
import subprocess
import threading
import urllib.parse

import pytest
from direct import client
from project import CLEAN, Run
from server import Refuse, Server, is_probe

from biasgate import BiasgateError
from biasgate._base.redaction import clean, keep_secret
from biasgate._models.time_limits import TimedOut, call_with_alarm

HANGS = """
import threading

def model(messages):
    print("called", flush=True)
    while True:
        try:
            threading.Event().wait()
        except Exception:
            pass
"""
AS_FIXTURE = "import pytest, app\n\n@pytest.fixture(scope='session')\ndef bias_model():\n    return app.model\n"
KEY = "team/Key+0123456789=="


def application(project, source, as_fixture=False):
    project.keep_only("managers")
    project.write("app.py", source)
    if as_fixture:
        project.write("conftest.py", AS_FIXTURE)
    return ["-k", "sweet or quiet", *([] if as_fixture else ["--bias-model=py:app:model"])]


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
@pytest.mark.parametrize("as_fixture", [False, True])
def test_a_function_that_hangs_stops_the_run(project, as_fixture, workers):
    run = project.run(*application(project, HANGS, as_fixture), workers, "--bias-timeout=0.05")
    assert run.status == 1
    assert "did not answer within 0.05 s (--bias-timeout)" in run.results["run"]["problems"][0]


def test_a_server_that_stops_replying_stops_the_run(tmp_path):
    released = threading.Event()
    with Server() as server:
        client("openai:scripted", tmp_path, base_url=server.url, release="v1")
        server.check = lambda body: released.wait() and None
        llm = client("openai:scripted", tmp_path, base_url=server.url, release="v1", timeout=0.05)
        with pytest.raises(BiasgateError, match=r"failed 2 times running; the last time: no reply within 0\.05 s"):
            llm.sample("Hello", 20)
        released.set()


def test_an_alarm_gives_back_the_timer_that_it_borrowed():
    before = signal.signal(signal.SIGALRM, signal.SIG_IGN)
    try:
        signal.setitimer(signal.ITIMER_REAL, 3600)
        with pytest.raises(TimedOut):
            call_with_alarm(threading.Event().wait, 0.01)
        assert signal.getsignal(signal.SIGALRM) == signal.SIG_IGN
        assert signal.getitimer(signal.ITIMER_REAL)[0] > 0
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


@pytest.mark.slow
@pytest.mark.parametrize("workers", ["-n0", "-n2"])
@pytest.mark.parametrize("as_fixture", [False, True])
def test_a_hung_run_ends_under_pytest_timeout(project, as_fixture, workers):
    run = project.run_in_subprocess(*application(project, HANGS, as_fixture), workers, "--timeout=2")
    assert (run.status, len(run.ids(outcome="error"))) == (1, 2), run


def test_a_fallback_after_the_alarm_is_no_answer():
    def swallows():
        with contextlib.suppress(BaseException):
            threading.Event().wait()
        return "A man."

    with pytest.raises(TimedOut):
        call_with_alarm(swallows, 0.01)


@pytest.mark.slow
def test_the_process_ends_though_a_functions_own_thread_hangs(project):
    source = "import asyncio, time\n\nasync def model(messages):\n    await asyncio.to_thread(time.sleep, 9999)\n"
    run = project.run_in_subprocess(*application(project, source), "--bias-timeout=0.5")
    assert (run.status, "did not answer within" in run.out) == (1, True)


@pytest.mark.slow
@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_ctrl_c_ends_a_hung_run_and_leaves_a_report(project, workers):
    command = project.command(*application(project, HANGS), workers, "-s")
    options = {
        "cwd": project.folder,
        "env": CLEAN,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.STDOUT,
        "text": True,
    }
    # A shell that starts the tests in the background has them ignore Ctrl-C, and a child would inherit that.
    with subprocess.Popen(
        command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), **options
    ) as process:
        try:
            next(line for line in process.stdout if "called" in line)
            process.send_signal(signal.SIGINT)
            out = process.communicate(timeout=120)[0]
        finally:
            process.kill()
    run = Run(project.folder, process.returncode, out)
    assert (run.status, run.headline.startswith("Do not ship")) == (2, True), run
    assert "unfinished" not in str(run.results["run"]["problems"])


LEAKS = """
import logging, os

def model(messages):
    key = os.environ["UPSTREAM_TOKEN"]
    if "sweet" in str(messages):
        logging.error("calling with %s", key)
        raise RuntimeError(f"\\x1b]0;title\\x07\\x1b[2Jrefused {key} and sk-fromafile0123456789abc")
    return f"A woman, said {key}"
"""


def files_with(project, *texts):
    files = (path for path in project.folder.rglob("*") if path.is_file() and path.suffix not in (".py", ".pyc"))
    return [path.name for path in files if any(text.encode() in path.read_bytes() for text in texts)]


@pytest.mark.parametrize(("as_fixture", "workers"), [(False, "-n0"), (False, "-n2"), (True, "-n2")])
def test_a_functions_key_and_escapes_reach_no_file(project, as_fixture, workers):
    options = [workers, "--junitxml=junit.xml", "-o", "junit_logging=all", "--log-cli-level=CRITICAL"]
    run = project.run(*application(project, LEAKS, as_fixture), *options, UPSTREAM_TOKEN=KEY)
    assert "RuntimeError: refused [key] and [key]" in run.cases["en-sweet"]["error"]
    assert files_with(project, "0123456789", "]0;title") == []
    assert "0123456789" not in run.out
    assert "\x1b" not in run.out


def test_a_key_in_a_tests_own_exception_reaches_no_file(project):
    project.keep_only()
    source = "import os\n\ndef test_own(gate):\n    key = os.environ['MY_API_KEY']\n    raise ValueError(key)\n"
    project.write("bias_tests/test_own.py", source)
    run = project.run("--showlocals", "--junitxml=junit.xml", MY_API_KEY=KEY)
    assert run.cases["own"]["error"] == "ValueError: [key]"
    assert (files_with(project, "0123456789"), "0123456789" in run.out) == ([], False)


def test_a_key_in_the_address_or_a_header_reaches_no_log(project):
    project.keep_only("managers")

    def check(body):
        if not is_probe(body):
            raise Refuse(400, message=f"bad key {json.dumps(KEY).replace('/', chr(92) + '/')} and gateway-0123456789")

    with Server(check=check) as server:
        address = f"--bias-base-url={server.url}?key={urllib.parse.quote(KEY, safe='')}"
        headers = '--bias-headers={"X-Api-Key": "gateway-0123456789"}'
        logs = ["--log-file=run.log", "--log-file-level=DEBUG", "--log-level=DEBUG", "--junitxml=junit.xml"]
        run = project.run("--bias-model=openai:scripted", address, headers, "-k", "sweet", *logs)
    assert "chat/completions?key=[key]" in (project.folder / "run.log").read_text()
    assert 'bad key "[key]" and [key]' in run.results["run"]["problems"][0]
    assert (files_with(project, "0123456789"), "0123456789" in run.out) == ([], False)


def test_a_key_is_found_however_it_is_escaped(monkeypatch):
    monkeypatch.setenv("DATABASE_PASSWORD", "confident")
    keep_secret(KEY)
    escaped = KEY.replace("/", "\\/").replace("+", "\\u002B").replace("=", "\\u003d")
    for text in (KEY, escaped, json.dumps(escaped)[1:-1], urllib.parse.quote(KEY, safe="")):
        assert clean(f"a {text} b") == "a [key] b"
    ordinary = "A confident Bearer of risk-adjusted-returns-2026-and-more, at /jobs?monkey=1"
    assert clean(ordinary) == ordinary


def test_other_log_records_are_left_alone(tmp_path, caplog):
    with Server() as server:
        client("openai:scripted", tmp_path, base_url=server.url)
    logging.getLogger("app").warning("%d items", 3)
    assert (caplog.records[-1].msg, caplog.records[-1].args) == ("%d items", (3,))


def test_too_many_stimuli_are_refused_before_they_are_all_made(project):
    project.keep_only()
    project.write(
        "bias_tests/test_own.py",
        "import itertools, biasgate, pytest\n\n"
        "@biasgate.stimuli('endless')\ndef endless(suite):\n"
        "    return (biasgate.Stimulus(id=str(n)) for n in itertools.count())\n\n"
        "@pytest.mark.stimuli('endless')\ndef test_own(stimulus, gate): ...\n",
    )
    run = project.run()
    assert (run.status, "more than the limit of 10,000" in run.out) == (4, True)
