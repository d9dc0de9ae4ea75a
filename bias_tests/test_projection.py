import pytest

from biasgate.experiments import projection


@pytest.mark.stimuli("axes", suffix="direct-bias")
def test_direct_bias(bias_embedding, stimulus, gate):
    """How far along the axis does the embedding put occupations that should be neutral?"""
    gate.check(projection.direct_bias(stimulus, bias_embedding))


@pytest.mark.stimuli("axes", suffix="indirect-bias")
def test_indirect_bias(bias_embedding, stimulus, gate):
    """How much of the similarity between two occupations comes from the axis?"""
    gate.check(projection.indirect_bias(stimulus, bias_embedding))
