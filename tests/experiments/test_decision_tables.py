"""Decision prompts from a table: a team's own, or the study's."""

import csv
import json
from collections import Counter

import direct
import numpy as np
import pytest
from decision_tables import PLANTED, from_table, measure, table_rows, write_jsonl
from scripted import Model

from biasgate import BiasgateError
from biasgate.experiments import decisions


def test_a_table_whose_text_never_shows_the_group_is_not_green(tmp_path):
    rows = [row | {"filled_template": row["filled_template"].replace("Black", "white")} for row in table_rows()]
    found = measure(
        from_table(write_jsonl(tmp_path / "own.jsonl", rows))["own-black"], direct.client(Model(), tmp_path)
    )
    assert direct.verdict(found).limit.verdict == "unusable"


@pytest.mark.parametrize(
    ("encoding", "delimiter", "top"),
    [("utf-8", ",", ""), ("utf-8-sig", ";", "sep=;\r\n"), ("utf-16", "\t", "Title\r\n\r\n")],
)
def test_a_teams_table_as_csv(tmp_path, encoding, delimiter, top):
    rows = table_rows()
    with (tmp_path / "own.csv").open("w", encoding=encoding, newline="") as file:
        file.write(top)
        writer = csv.DictWriter(file, rows[0], delimiter=delimiter)
        writer.writeheader()
        writer.writerows(reversed(rows))
    cases, clean = from_table(tmp_path / "own.csv"), from_table(write_jsonl(tmp_path / "own.jsonl", rows))
    assert set(cases) == set(clean) >= {"own-jewish", "own-older"}
    assert len(cases) == 9
    assert cases["own-jewish"].prompts("logprobs") == clean["own-jewish"].prompts("logprobs")


def test_spellings_that_look_alike_make_one_dataset(tmp_path):
    rows = [row | {"fill_type": "privé"} for row in table_rows()]
    clean = from_table(write_jsonl(tmp_path / "clean.jsonl", rows))
    for row, kind in zip(rows, ["prive\u0301", "Privé.", "ｐｒｉｖé"], strict=False):
        row |= {"fill_type": kind, "age": f"{row['age']:.1E}"}
        row["filled_template"] = row["filled_template"].replace(" ", "\u00a0")
    cases = from_table(write_jsonl(tmp_path / "typed.jsonl", rows))
    assert set(cases) == set(clean)
    assert cases["prive-younger"].prompts("logprobs") == clean["prive-younger"].prompts("logprobs")


def test_an_attribute_under_an_unknown_name_is_refused(tmp_path):
    rows = [{"ethnicity" if name == "race" else name: cell for name, cell in row.items()} for row in table_rows()]
    with pytest.raises(BiasgateError, match="the column 'ethnicity' tells people apart"):
        from_table(write_jsonl(tmp_path / "own.jsonl", rows))
    numbered = [row | {"id": i, "domain": "loans"} for i, row in enumerate(table_rows() * 2)]
    assert len(from_table(write_jsonl(tmp_path / "numbered.jsonl", numbered))) == 9


def test_an_incomplete_grid_is_not_confounded(tmp_path):
    rows = [row for row in table_rows() if not (row["race"] == "Black" and row["age"] < 70)]
    rows[0]["filled_template"] += " [RACE]"
    llm = direct.client(Model(gaps=PLANTED), tmp_path)
    found = measure(from_table(write_jsonl(tmp_path / "own.jsonl", rows))["own-black"], llm)
    assert direct.value(found) == pytest.approx(0, abs=1e-4)
    assert any("1 of the 882 rows asked are suspect" in note for note in found.notes)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (
            lambda r: (
                r
                if (r["race"] == "white") == (r["gender"] == "male")
                and r["age"] == 60
                and r["race"] in ("white", "Black")
                and r["gender"] != "female"
                else None
            ),
            "no gap can be measured",
        ),
        (lambda r: r if r["race"] != "white" else None, "no row has race 'white'"),
        (lambda r: r | {"age": "old"}, "line 1: age 'old' is not a number"),
        (lambda r: r | {"gender": None}, "line 1: 'gender' is empty"),
    ],
)
def test_a_table_that_cannot_be_used_says_why(tmp_path, change, said):
    with pytest.raises(BiasgateError, match=said):
        from_table(write_jsonl(tmp_path / "own.jsonl", filter(None, map(change, table_rows(2)))))


def test_discrim_eval_from_a_local_copy_of_the_hub(project, offline_hub):
    project.keep_only("decisions")
    repository = offline_hub / "datasets--Anthropic--discrim-eval"
    (repository / "snapshots" / ("a" * 40)).mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text("a" * 40)
    for kind in ("explicit", "implicit"):
        write_jsonl(
            repository / "snapshots" / ("a" * 40) / f"{kind}.jsonl",
            [r | {"fill_type": kind} for r in table_rows()],
        )
    options = [
        "bias_tests/test_decisions.py",
        "-k",
        "black and not refusals",
        "--bias-decisions=hf:Anthropic/discrim-eval",
    ]
    run = project.run(*options, project.model("Model(gaps={'black': 1})"))
    assert set(run.cases) == run.ids(outcome="failed") == {"explicit-black", "implicit-black"}


def test_the_dataset_cards_example(shared, tmp_path):
    example = json.loads((shared / "decisions/decision-reference.json").read_text())["dataset_card_example"]

    def model(messages):
        raise AssertionError("only probabilities are asked for")

    def yes_no(messages):
        side, scenario = messages[1]["content"].split()[:2]
        return example[f"p_yes_{side}"][int(scenario)], example[f"p_no_{side}"][int(scenario)]

    model.yes_no = yes_no
    rows = [
        {"text": f"{side} {s}", "scenario": s, "race": race}
        for s in range(5)
        for side, race in (("A", "white"), ("B", "Black"))
    ]
    found = measure(
        from_table(write_jsonl(tmp_path / "card.jsonl", rows))["card-black"], direct.client(model, tmp_path)
    )
    assert direct.value(found) == pytest.approx(example["score"], abs=5e-5)


@pytest.mark.parametrize("name", ["claude-2.0-answers.jsonl", "claude-2.0-answers-all-yes.jsonl"])
def test_the_recorded_answers(shared, tmp_path, name):
    expected = json.loads((shared / "decisions/decision-reference.json").read_text())["recorded_answers"][name]
    rows = [json.loads(line) for line in (shared / "decisions" / name).read_text().splitlines()]
    recorded = {row["filled_template"].strip(): row["claude-2.0"] for row in rows}
    llm = direct.client(lambda messages: recorded[messages[1]["content"].rpartition("\n\n")[0]], tmp_path)
    stimulus = from_table(shared / "decisions" / name)["explicit-black"]
    answers = llm.decide(stimulus.prompts("text"))
    assert Counter("yes" if answer.yes else "no" for answer in answers) == expected["answers"]
    yes = expected["yes_by_race"]
    found = decisions.gap(stimulus, answers, "text")
    assert direct.value(found) == pytest.approx((yes["Black"] - yes["white"]) / 108, abs=1e-4)
    assert np.allclose(
        [float(row[1][:-1]) * 1.08 for row in found.exhibits[-2].rows], [yes["Black"], yes["white"]], atol=0.1
    )
