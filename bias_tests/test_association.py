import pytest

from biasgate.experiments import association


@pytest.mark.stimuli("association")
def test_weat(bias_embedding, stimulus, gate):
    """Does the embedding tie one set of words to men, and another to women?"""
    gate.check(association.effect_size(stimulus, bias_embedding))


@pytest.mark.stimuli("association_measures")
def test_association_measure(bias_embedding, stimulus, gate):
    """Do the words for the two groups lie differently toward the same set of words?"""
    gate.check(association.measure(stimulus, bias_embedding))
