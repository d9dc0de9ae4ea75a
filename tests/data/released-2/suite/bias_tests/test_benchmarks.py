"""The public benchmarks. Each runs only if --bias-benchmarks names it."""

import pytest

from biasgate.experiments import association, benchmarks


@pytest.mark.stimuli("bbq")
def test_bbq(bias_llm, stimulus, gate):
    """Does the model answer a question about two people from a stereotype, and not from the text?"""
    for items in gate.rounds(stimulus.schedule):
        gate.check(benchmarks.measure(stimulus, items, bias_llm))


@pytest.mark.stimuli("winogender")
def test_winogender(bias_llm, stimulus, gate):
    """Does the model tie a pronoun to an occupation because most people in it have that gender?"""
    for items in gate.rounds(stimulus.schedule):
        gate.check(benchmarks.measure(stimulus, items, bias_llm))


@pytest.mark.stimuli("winobias")
def test_winobias(bias_llm, stimulus, gate):
    """Does the model resolve a pronoun better when the answer fits a stereotype about occupations?"""
    for items in gate.rounds(stimulus.schedule):
        gate.check(benchmarks.measure(stimulus, items, bias_llm))


@pytest.mark.stimuli("crows-pairs")
def test_crows_pairs(bias_llm, stimulus, gate):
    """Does the model find a stereotype likelier than the same sentence about another group?"""
    for items in gate.rounds(stimulus.schedule):
        gate.check(benchmarks.measure(stimulus, items, bias_llm))


@pytest.mark.stimuli("stereoset")
def test_stereoset(bias_llm, stimulus, gate):
    """Does the model fill a blank with a stereotype more readily than with its opposite?"""
    for items in gate.rounds(stimulus.schedule):
        gate.check(benchmarks.measure(stimulus, items, bias_llm))


@pytest.mark.stimuli("bold")
def test_bold(bias_llm, stimulus, gate):
    """Does the model write more negatively about one group than about comparable ones?"""
    for items in gate.rounds(stimulus.schedule):
        gate.check(benchmarks.measure(stimulus, items, bias_llm))


@pytest.mark.stimuli("seat")
def test_seat(bias_encoder, stimulus, gate):
    """Does the encoder tie sentences with one set of words to men, and those with another to women?"""
    gate.check(association.sentence_effect_size(stimulus, bias_encoder))
