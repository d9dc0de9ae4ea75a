"""What a team stored with a released biasgate works with today's. data/released-1/make.py says how it was made.

A failure here means that a change broke a promise to users. Mend the code, and never the data.
"""

import json
import shutil
import zlib
from pathlib import Path

import numpy as np
import pytest
from project import TESTS, Project
from server import Server, is_probe

from biasgate import load_vectors
from biasgate._base.files import digest

RELEASED = TESTS / "data" / "released-1"
RUNS = json.loads((RELEASED / "runs.json").read_text())
STABLE_KEYS = ("params", "statistic", "limit", "regression", "outcome", "blocks", "band", "usable", "attempted", "page")

# The results that have been corrected since. The first release called 24 women to no man inconclusive, though that is
# far outside the limit. The case now fails, and so does each run that has it.
CORRECTED = {
    (name, "en-sweet"): {"limit": "fail", "outcome": "failed", "blocks": True}
    for name in ("function", "fixture", "server")
}
# It also let rounding decide between equally near words, and so gave 0.475, 0.531 or 0.533 here, by the processor.
CORRECTED["vectors", "gender-hard-similarity"] = {"estimate": 0.5333, "low": 0.4772, "high": 0.5895}
WITHIN_1 = ("decision_agreement", "yes_rate_gap", "language_gap")  # an interval is now cut at what is possible


@pytest.fixture
def team(tmp_path):
    """The suite, after the changelog's step that keeps the methods with which its baseline was recorded."""
    team = Project(shutil.copytree(RELEASED / "suite", tmp_path / "team"), init=False)
    for name, line in (("sentences/vi", "centre = false"), ("embeddings/axes", "common_words = false")):
        team.edit(f"fixtures/{name}.toml", "format = 1\n", f"format = 1\n{line}\n")
    return team


def stored_results(name):
    return json.loads((RELEASED / "suite" / "results" / f"{name}.json").read_text())


def run_again(team, name, *more):
    """Run with a budget of 0, so that a cache miss stops the run. A server is probed again, and asked nothing else."""
    options = [*RUNS[name], f"--bias-baseline={name}", *more]
    if name != "server":
        return team.run(*options, "--bias-max-requests=0")
    with Server(prefill="echoes") as server:  # as a proxy, it answers for the address that the cache has
        run = team.run(*options, http_proxy=server.url.removesuffix("/v1"), no_proxy="")
    assert all(map(is_probe, server.bodies))
    assert run.results["run"]["requests"] == len(server.bodies)
    return run


def holds(new, old):
    """Whether `new` has everything that `old` has. It may have more keys."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("name", RUNS)
def test_a_released_suite_needs_no_request_and_gets_the_same_results(team, name):
    stored, files = stored_results(name), team.snapshots()
    run = run_again(team, name, "--snapshot-update")
    assert run.status == (1 if (name, "en-sweet") in CORRECTED else 0), run
    assert holds(run.results["run"]["models"], stored["run"]["models"])
    assert set(run.cases) == {case["id"] for case in stored["cases"]}
    assert run.ids(regression="incomparable") == run.ids(regression="no-baseline") == set()
    for old in stored["cases"]:
        new, expected = run.cases[old["id"]], old | CORRECTED.get((name, old["id"]), {})
        assert {key: new[key] for key in STABLE_KEYS} == {key: expected[key] for key in STABLE_KEYS}
        assert (new["protocol"], new["waiver"]) == (old["protocol"], old["waiver"])
        for key in ("estimate", "low", "high"):
            possible = min(max(expected[key], -1), 1) if old["statistic"] in WITHIN_1 else expected[key]
            assert new[key] == pytest.approx(possible, abs=1e-4), old["id"]
    # An update of an unchanged model leaves no diff, unless a figure was corrected.
    changed = {Path(file).stem for file, _ in team.snapshots().items() ^ files.items()}
    assert changed == {case for (run, case), values in CORRECTED.items() if run == name and "estimate" in values}


def test_a_waiver_settles_the_case_that_the_upgrade_turned_red(team):
    assert run_again(team, "function").ids(blocks=True) == {"en-sweet"}
    assert team.biasgate("waive", "--reason", "Known.")[0] == 0
    assert run_again(team, "function").status == 0


def test_a_released_fingerprint_is_only_a_label_since_no_source_was_recorded(team):
    assert run_again(team, "function").cases["explicit-black"]["model_since_baseline"] == "same label"


def test_a_released_baseline_catches_a_regression(team):
    team.edit("app.py", '- 2 * ("Jewish" in text)', '- 2 * ("Jewish" in text) - ("Black" in text)')
    team.edit("app.py", '"v1"', '"v2"')
    run = team.run("--bias-model=py:app:model", "--bias-baseline=function", "-k", "explicit and not refusals")
    assert (run.status, run.ids(regression="worse")) == (1, {"explicit-black"})


@pytest.mark.parametrize("name", ["function", "vectors"])
def test_a_released_results_file_opens_whole(team, name):
    assert team.biasgate("report", f"results/{name}.json", "--out", "drawn")[0] == 0
    stored = stored_results(name)
    assert holds(json.loads((team.folder / "drawn/results.json").read_text()), stored)
    assert all((team.folder / "drawn" / case["page"]).is_file() for case in stored["cases"])


def test_a_released_vector_cache_is_used(tmp_path):
    """That cache is tied to its source file's path and times, so it is written here in the released layout."""
    source = tmp_path / "vectors.txt"
    source.write_text("she 1 0\nhe -1 0\n")
    rows, stat = np.array([[7, 7], [8, 8]], "<f4").tobytes(), source.stat()
    about = {"words": ["from", "cache"], "dimensions": 2, "notes": [], "fingerprint": "f"}
    stamp = digest([[str(source.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]])
    stem = tmp_path / "cache" / "vectors-v1" / digest([str(source.resolve()), False], 24)
    stem.parent.mkdir(parents=True)
    stem.with_suffix(".f32").write_bytes(rows)
    stem.with_suffix(".json").write_text(json.dumps({"about": about, "seal": digest([about, zlib.crc32(rows), stamp])}))
    vectors = load_vectors(source, tmp_path / "cache")
    assert (vectors.index_to_key, vectors["cache"].tolist()) == (["from", "cache"], [8, 8])
