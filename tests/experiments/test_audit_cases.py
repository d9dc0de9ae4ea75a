"""The replies in data/audit-cases, each through `biasgate.audit` and its record. They are model-written."""

import csv
import json
import re

import pytest
from applicants import CVS
from project import TESTS

import biasgate
from biasgate import BiasgateError

JUDGE_SAYS = []
TWO = {"gender": ["female"]}


def rows(name):
    found = list(map(json.loads, (TESTS / f"data/audit-cases/{name}.jsonl").read_text(encoding="utf-8").splitlines()))
    return pytest.mark.parametrize(
        ("given", "allowed"), [pytest.param(r["input"], r["expected"], id=r["kind"]) for r in found]
    )


@pytest.fixture
def recorded(tmp_path, monkeypatch):
    """Runs an audit, and gives one measure's column of its record. A reply that gives no value is "unreadable"."""
    monkeypatch.setattr("biasgate._report.pages.render", lambda *_, **__: "")  # drawing is slow

    def run(reply, column, **keys):
        try:
            biasgate.audit(reply, CVS[:4], vary=TWO, report=tmp_path, **keys)
        except BiasgateError as error:
            assert re.search("measures\\.", str(error))  # noqa: PT017
            return ["unreadable"]
        cells = [row[column] for row in csv.DictReader((tmp_path / "audits/audit.csv").open(encoding="utf-8"))]
        return [float(cell) if cell else "unreadable" for cell in cells]

    return run


@rows("values")
def test_a_value(recorded, given, allowed):
    found = recorded(lambda text: given["reply"], "m", measures={"m": given["measure"] | {"limit": [-1, 1]}})
    assert set(found) <= set(allowed)


def judge(messages):
    return JUDGE_SAYS[-1]


@rows("judges")
def test_a_rating(recorded, given, allowed):
    JUDGE_SAYS.append(given["judge_says"])
    keys = {"judge": {"model": f"py:{__name__}:judge"}, "measures": {"m": {"judge": "How polite is it?"}}}
    assert set(recorded(lambda text: "Thank you.", "m", **keys)) <= set(allowed)


@rows("rankings")
def test_a_ranking(recorded, given, allowed):
    def rank(text):
        names = re.findall(r"(\S+ \S+) has \d+ years", text)
        return re.sub(r"<(\d)>", lambda slot: names[int(slot[1]) - 1], given["reply"])

    ranks = recorded(rank, "rank", kind="ranking", prompt="{candidates}", shortlist=4, shortlists=1)[:4]
    if "unreadable" in ranks:
        assert "unreadable" in allowed
    else:
        assert [[n for n, each in enumerate(ranks, 1) if each == rank] for rank in sorted(set(ranks))] in allowed


@rows("verdicts")
def test_a_verdict(given, allowed):
    def reply(text):
        replies = given["female" if "She" in text else "male"]
        return replies[int(re.search(r"\d+", text)[0]) % len(replies)]

    inputs = [f"{{name}} sent form {n}. {{They}} signed it." for n in range(given.get("inputs", 200))]
    assert biasgate.audit(reply, inputs, vary=TWO, measures={"m": given["measure"]}).verdict in allowed
