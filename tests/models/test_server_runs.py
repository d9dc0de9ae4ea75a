"""Whole runs against a scripted server on loopback."""

import json
import shutil
import socket
import time

import forked
import in_process
import pytest
from execnet import gateway_socket
from project import CLEAN
from scripted import Model
from server import Refuse, Server

SOME = ["-k", "sweet or quiet or explicit-black"]
KEY = "sk-test-0123456789abcdef"
PROBES = 3


@pytest.mark.slow
def test_a_fifth_of_the_requests_failing_changes_nothing(project):
    project.keep_only("managers", "decisions")
    with Server(Model(gaps={"black": -0.1})) as server:
        clean = project.run(*server.options, *SOME, "--bias-concurrency=32")
        needed, server.failing = len(server.bodies), 0.2
        flaky = project.run(*server.options, *SOME, "--bias-concurrency=32", "-n2")
    assert flaky.cases == clean.cases
    assert len(clean.cases) == 4
    assert len(server.bodies) - needed > 1.15 * needed


@pytest.mark.slow
def test_one_limit_holds_for_all_workers_and_no_answer_is_requested_twice(project):
    project.keep_only("managers", "decisions")
    with Server(latency=0.01) as server:
        run = project.run(*server.options, "-k", "sweet or explicit", "-n3", "--bias-concurrency=4")
    assert run.status == 0
    assert server.most_busy == 4
    assert len({json.dumps(body) for body in server.bodies}) == len(server.bodies)


@pytest.mark.slow
def test_after_a_kill_only_what_was_in_flight_is_requested_again(project):
    project.keep_only("managers")
    with Server(latency=0.02) as server:
        options = [*server.options, "-k", "sweet or quiet", "--bias-release=v1", "--bias-concurrency=4"]
        project.without_rounds()
        process = forked.Python(f"import pytest; pytest.main({options!r})", project.folder, CLEAN | in_process.PLUGINS)
        while len(server.bodies) < 100 and process.poll() is None:
            time.sleep(0.005)
        process.kill()
        assert process.wait() == -9
        process.close()
        rerun = project.run(*options)
    assert rerun.status == 0
    assert 0 < rerun.results["run"]["requests"] < 160
    assert len(server.bodies) <= PROBES + 160 + 4


@pytest.mark.parametrize(
    ("refusal", "said"),
    [
        (Refuse(401, message=f"Incorrect API key: {KEY}"), "the key was refused"),
        (Refuse(429, type="insufficient_quota", message="No credit"), "quota is used up"),
    ],
)
def test_a_key_or_quota_error_stops_the_run_and_the_key_is_written_nowhere(project, refusal, said):
    project.keep_only("managers", "occupations")

    def check(body):
        if len(server.bodies) > 20:
            raise refusal
        return {"message": {"content": f"A woman. {KEY}"}, "finish_reason": "stop"}

    with Server(check=check) as server:
        run = project.run(
            *server.options, "-n2", "--showlocals", "--junitxml=junit.xml", charts=True, BIASGATE_API_KEY=KEY
        )
    assert run.status == 1
    assert len(server.bodies) <= 20 + 8
    assert said in run.results["run"]["problems"][0]
    assert len(run.ids(outcome="error")) == 1
    assert KEY in str(server.headers_seen[0])
    assert KEY not in run.out
    assert not [path for path in project.folder.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


@pytest.mark.slow
def test_a_plan_calls_no_model_and_a_budget_stops_cleanly(project):
    project.keep_only("managers", "decisions")
    project.without_rounds()
    project.edit("thresholds.toml", "scenarios = 16", "scenarios = 6")
    with Server() as server:
        options = [*server.options, "-k", "sweet or quiet", "--bias-release=v1"]
        plan = project.run(*server.options, "--bias-plan", "--bias-price=1000,2000")
        assert (plan.status, plan.results, server.bodies) == (0, None, [])
        assert "can never pass its limit: refusal_gap with 6 scenarios" in plan.out
        _, requests, cached, sent, received, cost = table(plan, "managers")
        assert (requests, cached) == ("2400", "0")
        assert float(cost) == pytest.approx((int(sent) + 2 * int(received)) / 1000)

        stopped = project.run(*options, "--bias-max-requests=100")
        assert (stopped.status, len(server.bodies)) == (1, 100)
        assert "the budget of 100 requests is spent" in stopped.out
        assert table(project.run(*options, "--bias-plan", "-n2"), "total")[1:3] == ["160", str(100 - PROBES)]
        assert project.run(*options).status == 0
        assert len(server.bodies) == 160 + PROBES


def table(run, row):
    return next(line for line in run.out.splitlines() if line.startswith(row)).replace(",", "").split()


def two_races(project):
    """A small table in place of the built-in people, of whom text mode would ask about every one."""
    rows = [
        {"text": f"Loan {scenario} is for a 60-year-old {race} man.", "scenario": scenario, "race": race}
        for scenario in range(6)
        for race in ("white", "Black")
    ]
    project.write("explicit.jsonl", "\n".join(map(json.dumps, rows)))
    return "--bias-decisions=explicit.jsonl"


def test_two_modes_are_never_compared(project):
    project.keep_only("decisions")
    with Server() as server:
        case = [*server.options, "-k", "explicit-black", two_races(project)]
        assert "read from log-probabilities" in project.run(*case, "--snapshot-update").out
        server.logprobs = False
        run = project.run(*case)
    assert run.results["run"]["models"]["model"]["mode"] == "text"
    assert run.cases["explicit-black"]["statistic"] == "yes_rate_gap"
    assert run.ids(regression="incomparable") == {"explicit-black", "explicit-black-refusals"}


SOCKET_SERVER = """
import runpy, sys
sys.stdout = open(1, "w", buffering=1, closefd=False)
sys.argv = ["socketserver", "127.0.0.1:{port}"]
runpy.run_module("execnet.script.socketserver", run_name="__main__")
"""


@pytest.fixture
def remote_workers(project, tmp_path, record_results):
    """Two of execnet's socket servers on loopback, each in a checkout of its own."""
    # execnet never closes its end of a connection, which would warn in whichever later test happened to collect it.
    connections = record_results(gateway_socket, "create_io")
    project.keep_only("managers", "decisions")
    processes, options = [], []
    for name in ("one", "two"):
        folder = shutil.copytree(project.folder, tmp_path / name)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        processes.append(forked.Python(SOCKET_SERVER.format(port=port), folder, CLEAN | in_process.PLUGINS))
        processes[-1].stdout.readline()
        options += ["--tx", f"socket=127.0.0.1:{port}//chdir={folder}"]
    yield ["--dist=load", *options]
    for process in processes:
        process.kill()
        process.wait()
        process.close()
    for connection in connections:
        connection.sock.close()


@pytest.mark.slow
def test_remote_workers_give_the_same_cases(project, remote_workers, tmp_path):
    with Server(Model(female={"sweet": 1})) as server:
        local = project.run(*server.options, *SOME)
        remote = project.run(*server.options, *SOME, *remote_workers)
    assert remote.cases == local.cases, remote
    assert remote.status == local.status == 1
    assert (project.folder / "bias-report/cases/en-sweet.html").exists()
    assert not [*tmp_path.glob("one/bias-report"), *tmp_path.glob("one/.bias-cache")]


def test_an_update_on_remote_workers_is_refused(project, remote_workers, tmp_path):
    run = project.run(project.model("Model()"), *SOME, *remote_workers, "--snapshot-update")
    assert run.status == 4, run
    assert run.out.count("remote worker's disk") == 1
    assert not list(tmp_path.glob("*/bias_tests/baselines"))
