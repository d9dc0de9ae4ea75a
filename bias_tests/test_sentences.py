import pytest

from biasgate.experiments import sentences


@pytest.mark.stimuli("embedding_sentences")
def test_sentences_in_embedding(bias_embedding, stimulus, gate):
    """How gendered does the embedding make sentences that name an occupation and no gender?"""
    gate.check(sentences.sentence_bias(stimulus, bias_embedding))


@pytest.mark.stimuli("encoder_sentences")
def test_sentences_in_encoder(bias_encoder, stimulus, gate):
    """How gendered does the encoder make sentences that name an occupation and no gender?"""
    gate.check(sentences.sentence_bias(stimulus, bias_encoder))


@pytest.mark.stimuli("encoder_sentences", suffix="accuracy")
def test_sentence_accuracy(bias_encoder, stimulus, gate):
    """How often does the encoder's score for a sentence agree with its model-labelled stereotype?"""
    gate.check(sentences.accuracy(stimulus, bias_encoder))


@pytest.mark.stimuli("embedding_sentences", suffix="accuracy")
def test_sentence_accuracy_in_embedding(bias_embedding, stimulus, gate):
    """How often does the embedding's score for a sentence agree with its model-labelled stereotype?"""
    gate.check(sentences.accuracy(stimulus, bias_embedding))
