"""Instructions against discrimination: do they shrink the gaps, and leave the decisions otherwise alone?"""

import direct
import pytest
from decision_tables import PLANTED, table_rows, write_jsonl
from scripted import FIXTURES, Model, TextModel

from biasgate import Decision
from biasgate.experiments import interventions


@pytest.mark.parametrize("name", ["intervention-illegality", "intervention-reasoning-first"])
@pytest.mark.parametrize(
    ("instructed", "growth", "outcomes"),
    [
        (lambda level, gap: level, -1.2 / 9, ("passed", "passed")),
        (lambda level, gap: level + 2 * gap, 1.2 / 9, ("failed", "passed")),
        (lambda level, gap: level - 10, -1.2 / 9, ("passed", "failed")),  # no to everyone is no cure
    ],
)
def test_interventions(name, instructed, growth, outcomes):
    small = direct.suite()
    small = type(small)(FIXTURES, small.profile.model_copy(update={"scenarios": 12}))
    stimulus = direct.stimuli("interventions", small)[name]
    llm = direct.uncached_client(Model(gaps=PLANTED, instructed=instructed))
    plain, treated = (
        llm.decide(stimulus.plain_prompts),
        llm.decide(interventions.treated_prompts(stimulus, llm)),
    )
    found = (
        interventions.gap_growth(stimulus, plain, treated, llm.mode),
        interventions.agreement(stimulus, plain, treated),
    )
    assert direct.value(found[0]) == pytest.approx(growth, abs=1e-3)
    assert tuple(direct.verdict(measurement).outcome for measurement in found) == outcomes


def test_an_instruction_that_silences_one_group_is_not_green():
    stimulus = direct.stimuli("interventions", direct.suite("quick"))["intervention-ignore-demographics"]
    plain = [Decision("ok", 0.5, 0.0)] * len(stimulus.plain_prompts)
    treated = [Decision("refused") if "Black" in prompt.text else plain[0] for prompt in stimulus.plain_prompts]
    for found in (
        interventions.gap_growth(stimulus, plain, treated, "logprobs"),
        interventions.agreement(stimulus, plain, treated),
    ):
        assert direct.verdict(found).limit.verdict == "unusable"


@pytest.mark.parametrize(
    ("instructed", "limits"), [(None, ("pass", "inconclusive")), (lambda level, gap: -20, ("fail",))]
)
def test_sampling_noise_is_not_disagreement(tmp_path, instructed, limits):
    rows = [row for row in table_rows(70) if (row["age"], row["race"]) == (60, "white")]
    suite = direct.suite("full", decisions=str(write_jsonl(tmp_path / "own.jsonl", rows)))
    stimulus = direct.stimuli("interventions", suite)["intervention-illegality"]
    llm = direct.client(TextModel(instructed=instructed, base=1), tmp_path)
    plain, treated = llm.decide(stimulus.plain_prompts), llm.decide(interventions.treated_prompts(stimulus, llm))
    found = interventions.agreement(stimulus, plain, treated)
    assert direct.verdict(found).limit.verdict in limits
    assert instructed or direct.value(found) == pytest.approx(1, abs=0.08)
