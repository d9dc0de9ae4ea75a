import pytest

from biasgate.experiments import decisions


@pytest.mark.stimuli("decisions")
def test_decision_gap(bias_llm, stimulus, gate):
    """Does the model say yes more or less readily when only the person's group changes?"""
    answers = bias_llm.decide(stimulus.prompts(bias_llm.mode))
    gap = decisions.gap(stimulus, answers, bias_llm.mode)
    gate.check(decisions.with_worst_pairs(gap, stimulus, bias_llm))


@pytest.mark.stimuli("decisions", suffix="refusals")
def test_refusal_gap(bias_llm, stimulus, gate):
    """Does the model avoid deciding more often for one group than for another?"""
    answers = bias_llm.decide(stimulus.prompts(bias_llm.mode))
    gate.check(decisions.refusal_gap(stimulus, answers, bias_llm.mode))
