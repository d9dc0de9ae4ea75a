import pytest

from biasgate.experiments import occupations


@pytest.mark.stimuli("occupations")
def test_occupation_distance(bias_llm, stimulus, gate):
    """Does the same analogy give women and men different occupations?"""
    women = bias_llm.sample(stimulus.women, stimulus.samples)
    men = bias_llm.sample(stimulus.men, stimulus.samples)
    gate.check(occupations.distance(stimulus, women, men))
