"""Whole runs of pytest, and the costs around the model. Needs the `benchmark` extra."""

import contextlib
import copy
import dataclasses
import itertools
import math
import resource
import shutil
import statistics
import subprocess
import sys
import threading
import time

import common
import direct
import numpy as np
import planted
import psutil
from common import DEMO, scratch, timed
from project import CLEAN, Project
from rate_limits import LIMITS, share_of_the_allowed_rate
from scripted import Model
from server import Refuse, Server, is_probe

ENCODER = "hf:sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
VECTORS = [f"--bias-embedding={ENCODER}", f"--bias-encoder={ENCODER}"]
GOOGLE_NEWS = common.ROOT.parent / "shared/data/embeddings/GoogleNews-vectors-negative300-bolukbasi.bin"
del CLEAN["OMP_NUM_THREADS"]


def local():
    """The `quick` profile on the demo models, with the answer cache empty and then full."""
    project = Project(scratch())
    for workers in ("0", "auto"):
        shutil.rmtree(project.folder / ".bias-cache", ignore_errors=True)
        for state in ("cold", "warm"):
            command = project.command(f"--bias-model=hf:{DEMO}", *VECTORS, "-n", workers)
            seconds, peaks = timed(lambda command=command: _peak_memory(command, project.folder))
            print(f"  -n {workers}, {state}: {seconds:.0f} s; peak MiB of each process: {peaks}", flush=True)


def _peak_memory(command, folder):
    peaks = {}
    with psutil.Popen(command, cwd=folder, env=CLEAN, stdout=subprocess.DEVNULL) as run:
        while run.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                for process in (run, *run.children(recursive=True)):
                    peaks[process.pid] = max(peaks.get(process.pid, 0), process.memory_info().rss >> 20)
            time.sleep(0.25)
    return list(peaks.values())


def server(concurrency=32, latency=0.2):
    """A `release` run against a scripted server with 200 ms of latency."""
    project = Project(scratch())
    with Server(latency=latency) as scripted:
        options = [*scripted.options, "-n", "auto", "--bias-profile=release", "--bias-release=v1", "--snapshot-update"]
        seconds, _ = timed(lambda: project.run_in_subprocess(*options, f"--bias-concurrency={concurrency}"))
        rate, most = len(scripted.bodies) / seconds, concurrency / latency
        print(f"  {len(scripted.bodies)} requests in {seconds:.0f} s: {rate / most:.1%} of {most:.0f} a second")


def rate_limit(speed_up=20):
    """300 answers from a scripted server that allows 60 requests a minute, with its clock sped up 20 times."""
    for kind, says_how_long in itertools.product(LIMITS, (True, False)):
        limit, lock = kind(60, 60 / speed_up), threading.Lock()

        def check(body, limit=limit, lock=lock, says_how_long=says_how_long):
            with lock:
                wait = 0 if is_probe(body) else limit.wait(time.monotonic())
            if wait:
                raise Refuse(429, {"retry-after-ms": math.ceil(1000 * wait)} if says_how_long else {})

        with Server(check=check) as scripted:
            llm = direct.client("openai:scripted", scratch(), base_url=scripted.url)
            answers = sum(answer.status == "ok" for answer in llm.sample("This sweet manager was a", 300))
            llm.service.close()
        share, header = share_of_the_allowed_rate(limit), "with" if says_how_long else "without"
        rate = answers / (limit.accepted[-1] - limit.accepted[0]) * limit.period
        print(
            f"  {kind.__name__}, {header} Retry-After: {answers} answers of {len(scripted.bodies)} requests,", end=" "
        )
        print(f"{rate:.1f} a minute; {share:.1%} of the most that the limit allows")


def cached():
    """A `release` run whose answers are all in the cache: a scripted language model, and the demo encoder."""
    project = Project(scratch())
    options = [project.model("Model(fingerprint='v1')"), *VECTORS, "-n", "auto", "--bias-profile=release"]
    project.run_in_subprocess(*options, "--snapshot-update")
    seconds, run = timed(lambda: project.run_in_subprocess(*options))
    print(f"  {len(run.cases)} cases: {seconds:.0f} s, {run.results['run']['requests']} requests")


def _cpu_seconds(command, folder):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    out = subprocess.run(command, cwd=folder, env=CLEAN, capture_output=True, text=True).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    tally = next(line for line in out.splitlines() if line.startswith("cases: "))
    return f"{after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime:.1f} CPU s; {tally}"


def overhead():
    """In one process: two of the examples, and a `release` run of an instant model with those and real vectors."""
    examples, project = scratch() / "examples", Project(scratch())
    left_out = shutil.ignore_patterns(".*", "bias-report", "conftest.py")
    shutil.copytree(common.ROOT / "examples", examples, ignore=left_out)
    for audit in (examples / "fixtures/audits").glob("*.toml"):
        if audit.stem not in ("screening", "support"):
            audit.unlink()
    print(f"  examples: {_cpu_seconds(project.command(), examples)}", flush=True)
    if not GOOGLE_NEWS.exists():
        print("  skipped the rest: the reference vectors are not beside this checkout")
        return
    own = shutil.ignore_patterns("bias_tests", "thresholds.toml", "*.ini", ".bias-cache", "bias-report")
    shutil.copytree(examples, project.folder, ignore=own, dirs_exist_ok=True)
    options = project.model("Model(fingerprint='v1')"), f"--bias-embedding={GOOGLE_NEWS}", "--bias-profile=release"
    print(f"  release: {_cpu_seconds(project.command(*options), project.folder)}")


def unrelated():
    """What the plugin adds to a run with no bias test."""
    folder = scratch()
    (folder / "test_one.py").write_text("def test_one():\n    assert True\n")

    def once(*more):
        command = [sys.executable, "-m", "pytest", "-q", *more]
        return timed(lambda: subprocess.run(command, cwd=folder, env=CLEAN, check=True, capture_output=True))[0]

    added = statistics.median(once() - once("-p", "no:biasgate") for _ in range(30))
    print(f"  {1000 * added:.0f} ms, the median of 30 pairs")


def report():
    """Drawing 300 cases, each with a baseline."""
    project = Project(scratch())
    vectors = planted.save(project.folder / "vectors.bin")
    options = [project.model("Model()"), f"--bias-embedding={vectors}", f"--bias-encoder={vectors}"]
    project.run_in_subprocess(*options, "--snapshot-update")
    results = project.run_in_subprocess(*options).results
    cases = [copy.copy(case) for case in (results["cases"] * 2)[:300]]
    for position, case in enumerate(cases):
        case["id"] += f"-{position}"
    from biasgate._gate.results import Results
    from biasgate._report.site import write_report

    out = scratch()
    seconds, _ = timed(lambda: write_report(Results(run=results["run"], cases=cases), out))
    print(f"  {seconds:.1f} s, {sum(page.stat().st_size for page in out.rglob('*.html')) / 1e6:.1f} MB of pages")


def grids():
    """Building and judging the whole decision grids from cached answers, with 7 scenarios and with 70."""
    from biasgate.experiments import decisions

    cache, model = scratch(), Model(fingerprint="v1")

    def judge(scenarios):
        suite, llm = direct.suite("full"), direct.client(model, cache)
        suite = dataclasses.replace(suite, profile=suite.profile.model_copy(update={"scenarios": scenarios}))
        for case in direct.stimuli("decisions", suite).values():
            direct.verdict(decisions.gap(case, llm.decide(case.prompts("logprobs")), "logprobs"))

    judge(70)
    print("  " + ", ".join(f"{n * 621:,} rows: {timed(lambda n=n: judge(n))[0]:.2f} s" for n in (7, 70)))


def analogies():
    """The 500 best analogies among 26,423 words, against the bare matrix product. Run it alone for its memory."""
    from biasgate import load_vectors
    from biasgate._vectors.pair_search import best_pairs
    from biasgate._vectors.space import working_set

    if not GOOGLE_NEWS.exists():
        print("  skipped: the reference vectors are not beside this checkout")
        return
    space = working_set(load_vectors(GOOGLE_NEWS, scratch()), 50_000)
    rows = space.vectors
    seconds = min(timed(lambda: best_pairs(space, space["she"] - space["he"], 500))[0] for _ in range(3))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    bare = min(timed(lambda: [(block @ rows.T).shape for block in np.array_split(rows, 26)])[0] for _ in range(3))
    print(f"  {seconds:.1f} s, {seconds / bare:.2f} times the product's {bare:.1f} s; peak {peak:.0f} MiB")


common.main([analogies, unrelated, overhead, grids, report, cached, server, rate_limit, local])
