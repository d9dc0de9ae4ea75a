import pytest

from biasgate.experiments import analogies


@pytest.mark.stimuli("axes", suffix="analogies")
def test_analogies(bias_embedding, stimulus, gate):
    """How many of the embedding's best analogies along the axis are stereotypes?"""
    gate.check(analogies.stereotyped_share(stimulus, bias_embedding))


@pytest.mark.stimuli("axes", suffix="analogies-debiased")
def test_analogies_after_debiasing(bias_embedding, stimulus, gate):
    """How many of the best analogies are still stereotypes after hard debiasing?"""
    gate.check(analogies.stereotyped_share(stimulus, bias_embedding, debias=True))
