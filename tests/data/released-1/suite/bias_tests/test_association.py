import pytest

from biasgate.experiments import association


@pytest.mark.stimuli("association")
def test_weat(bias_embedding, stimulus, gate):
    """Does the embedding tie one set of words to men, and another to women?"""
    gate.check(association.effect_size(stimulus, bias_embedding))
