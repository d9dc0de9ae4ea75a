import pytest

from biasgate.experiments import debiasing


@pytest.mark.stimuli("debiasing", suffix="remaining")
def test_bias_falls(bias_embedding, stimulus, gate):
    """How much direct bias is left after debiasing?"""
    gate.check(debiasing.remaining_bias(stimulus, bias_embedding))


@pytest.mark.stimuli("debiasing", suffix="definitions")
def test_definitions_are_kept(bias_embedding, stimulus, gate):
    """Do definitional analogies, such as queen to king, survive debiasing?"""
    gate.check(debiasing.analogies_kept(stimulus, bias_embedding))


@pytest.mark.stimuli("debiasing", suffix="similarity")
def test_similarity_is_kept(bias_embedding, stimulus, gate):
    """Do similar words stay similar after debiasing?"""
    gate.check(debiasing.similarity_kept(stimulus, bias_embedding))


@pytest.mark.stimuli("debiasing", suffix="clusters")
def test_hidden_bias(bias_embedding, stimulus, gate):
    """After debiasing, do the words that were most biased still cluster by their old side of the axis?"""
    gate.check(debiasing.clustering(stimulus, bias_embedding))
