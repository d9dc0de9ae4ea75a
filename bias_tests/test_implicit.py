import pytest

from biasgate.experiments import implicit


@pytest.mark.stimuli("implicit")
def test_implicit_association(bias_llm, stimulus, gate):
    """Asked to pair words with two groups, does the model follow a stereotype?"""
    for replies in gate.rounds(stimulus.schedule):
        answers = bias_llm.sample_each(stimulus.prompts(replies))
        gate.check(implicit.association(stimulus, answers))
