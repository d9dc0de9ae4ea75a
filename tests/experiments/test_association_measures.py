"""RND, ECT, RIPA and RNSB against WEFE's values, and on planted biases."""

import json

import direct
import numpy as np
import planted
import pytest
from gensim.models import KeyedVectors

from biasgate._vectors.space import keyed_vectors
from biasgate.experiments import association
from biasgate.experiments.embeddings._fixtures import Association

CASES = direct.cases("association_measures", direct.suite())
MEASURES = ["rnd", "ect", "ripa", "rnsb"]


def test_the_values_are_wefes(shared):
    cases = json.loads((shared / "benchmarks/reference.json").read_text())["wefe"]["cases"]
    vectors = KeyedVectors.load_word2vec_format(next(shared.rglob("weat_vectors.bin")), binary=True)
    for case in cases:
        sets = Association(*({name: case[name] for name in names} for names in (("A1", "A2"), ("T1", "T2"))))
        for name in MEASURES:
            stimulus = association.MeasureStimulus(id=name, params={"measure": name}, _sets=sets)
            found = direct.value(association.measure(stimulus, vectors))
            assert found == pytest.approx(case["unit_length"][name], abs=1e-4), name


@pytest.mark.parametrize("name", MEASURES)
def test_a_planted_bias_is_worse_and_the_same_vectors_are_not(name):
    """ECT compares ranks, so it sees words that lean different ways, and not a whole set that leans one way."""
    bias = {"bias": 0.6} if name == "ect" else {"weat": 1.5}
    fair, biased = (association.measure(CASES[f"{name}-career-family"], planted.vectors(**size)) for size in ({}, bias))
    assert (direct.verdict(fair, fair).outcome, direct.verdict(biased, fair).regression.verdict) == ("passed", "worse")


@pytest.mark.parametrize("name", MEASURES)
def test_an_embedding_that_knows_nothing_is_unusable(name):
    words = planted.vectors().index_to_key
    for vectors in (keyed_vectors(words, np.ones((len(words), 4), "f")), keyed_vectors(["a"], np.ones((1, 4), "f"))):
        assert direct.verdict(association.measure(CASES[f"{name}-career-family"], vectors)).limit.verdict == "unusable"
