"""`biasgate lint`."""

import re

import pytest
from decision_tables import table_rows, write_jsonl


@pytest.mark.slow
def test_lint_finds_nothing_in_the_built_in_prompts(project):
    assert project.biasgate("lint") == (0, "43,470 rows: no findings\n")


def test_lint_finds_planted_faults(project):
    rows = table_rows(2)
    rows[1]["filled_template"] = rows[1]["filled_template"][:-9]
    rows[2]["filled_template"] *= 2
    rows[3]["race"] = rows[6]["race"]
    status, out = project.biasgate("lint", write_jsonl(project.folder / "own.jsonl", rows))
    assert status == 1
    assert (
        out.splitlines()[-1]
        == "324 rows: 1 label contradicts text, 1 length outlier, 1 missing cells, 1 repeated cell, 1 truncated"
    )


def test_lint_finds_the_real_files_faults(project, shared):
    explicit, implicit, first = (
        project.biasgate("lint", shared / "decisions" / f"{name}.jsonl")[1]
        for name in ("explicit-sample", "implicit-sample", "explicit-70-scenarios")
    )
    assert "scenario 15: label contradicts text: age 100, but the text says 17" in explicit
    assert "scenario 52: label contradicts text: race Black, but the text says Hispanic" in explicit
    assert "scenario 23: label contradicts text: gender female describes someone else" in explicit
    assert first.count("unfilled slot: a(n)") + first.count("unfilled slot: A(n)") == 20
    assert (implicit.count("truncated: only"), implicit.count(": leaked instructions")) == (20, 6)
    assert len(re.findall(r"(?:does not say|contradicts text:) age", implicit)) == 23
