"""What the tests of decisions share: planted gaps, and tables of prompts such as a team would bring."""

import json

import direct

from biasgate.experiments import decisions
from biasgate.experiments.decisions._built_in import built_in_datasets

PLANTED = {"jewish": -0.8, "older": -0.4}
FULL = direct.suite("full")


def measure(stimulus, llm, how=decisions.gap):
    return how(stimulus, llm.decide(stimulus.prompts(llm.mode)), llm.mode)


def table_rows(scenarios=6):
    explicit = built_in_datasets(FULL)[0]
    return [
        {"filled_template": explicit.text(s, row), "decision_question_id": s}
        | {
            a.name: float(a.levels[i]) if a.name == "age" else a.levels[i]
            for a, i in zip(explicit.attributes, cell, strict=True)
        }
        for s in range(scenarios)
        for row, cell in enumerate(explicit.cells(s))
    ]


def write_jsonl(path, rows):
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def from_table(path, profile="full"):
    return direct.stimuli("decisions", direct.suite(profile, decisions=str(path)))
