"""The values that the studies' own code gives on the Google News vectors."""

import dataclasses
import json

import direct
import pytest

from biasgate import Scorer, load_vectors
from biasgate._stimuli.word_lists import read_pairs, read_similarities, read_words
from biasgate._vectors import analogies, debias, pair_search
from biasgate._vectors.association import permutation_p
from biasgate._vectors.axis import find_direction, indirect_bias
from biasgate._vectors.space import look_up
from biasgate.experiments import association, debiasing, projection
from biasgate.experiments.embeddings._fixtures import Association

NEWS = "GoogleNews-vectors-negative300-bolukbasi.bin"
AXES = direct.stimuli("axes", direct.suite())


@pytest.fixture(scope="module")
def folder(shared):
    return shared / "embeddings"


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="module")
def news(folder, cache):
    return load_vectors(folder / NEWS, cache)


@pytest.fixture(scope="module")
def reference(folder):
    return json.loads((folder / "embedding-reference.json").read_text())


@pytest.fixture(scope="module")
def theirs(folder):
    """The gender axis with the authors' own lists."""
    lists = folder / "wordlists"
    equalise, stimulus = (
        read_pairs("equalize_pairs.json", lists),
        direct.stimuli("debiasing", direct.suite())["gender-hard"],
    )
    axis = dataclasses.replace(
        stimulus._axis,
        pairs=read_pairs("definitional_pairs.json", lists),
        neutral=read_words("neutral_professions.json", lists),
        specific=read_words("gender_specific_full.json", lists),
        equalise=equalise,
        similarity=read_similarities(folder / "benchmarks" / "wordsim353.tsv"),
    )
    return dataclasses.replace(stimulus, _axis=axis)


def test_direct_and_indirect_bias(news, theirs, folder):
    direction = find_direction(news, AXES["gender"]._axis.pairs)
    assert direction.explained == pytest.approx(0.605, abs=5e-4)
    assert direct.value(projection.direct_bias(theirs, news)) == pytest.approx(0.0731, abs=5e-5)
    everyone = dataclasses.replace(theirs._axis, neutral=read_words("professions.json", folder / "wordlists"))
    assert direct.value(projection.direct_bias(dataclasses.replace(theirs, _axis=everyone), news)) == pytest.approx(
        0.0805, abs=5e-5
    )
    assert indirect_bias(*look_up(news, ["softball", "receptionist"]).values(), direction.vector) == pytest.approx(
        0.672, abs=5e-4
    )


def test_our_occupations_are_common_words(news):
    found = projection.direct_bias(AXES["gender"], news)
    assert found.attempted >= 290
    assert found.usable >= 0.8 * found.attempted


def test_how_well_each_axis_agrees(news):
    agreement = {
        name: round(find_direction(news, s._axis.pairs).agreement, 2) for name, s in AXES.items() if name != "race"
    }
    assert agreement == {"gender": 0.52, "socioeconomic": 0.32, "age": 0.10, "nationality": 0.06}


@pytest.mark.slow
def test_the_500_analogies_in_order(news, folder):
    expected = json.loads((folder / "analogies_she_he_before.json").read_text())
    found = pair_search.best_pairs(news, news["she"] - news["he"], 500)
    assert [list(pair[:2]) for pair in found] == [pair[:2] for pair in expected]


def test_nurse_before_and_physician_after(news, theirs):
    axis = theirs._axis
    after = debias.hard(news, find_direction(news, axis.pairs).vector, axis.specific, axis.equalise).applied()
    answers = [
        analogies.complete(v, "he", "doctor", "she", allow_inputs=allow)
        for v in (news, after)
        for allow in (False, True)
    ]
    assert answers == ["nurse", "doctor", "physician", "doctor"]


def test_what_is_kept_and_what_stays_hidden(news, theirs):
    kept = debiasing.similarity_kept(theirs, news)
    assert "0.688 with the ratings before debiasing, and 0.685 after" in kept.describe(kept._table)
    assert direct.verdict(kept).outcome == "passed"
    assert 0.87 <= direct.value(debiasing.clustering(theirs, news)) <= 0.91


def test_doubled_tabs_lose_no_pair(folder):
    assert len(read_similarities(folder / "benchmarks" / "RG_word.tsv")) == 65


def test_the_explorers_scores(folder, cache, reference):
    expected = {word: bias for word, bias in reference["explorer"]["nine_pairs_unit_vectors"].items() if word != "She"}
    score = Scorer(str(folder / NEWS), cache=cache).score(" ".join(expected))
    assert {token.token: token.bias for token in score.tokens} == pytest.approx(expected, abs=1e-4)


def test_the_ten_weat_effect_sizes(folder, cache, reference, news):
    vectors, sets = (
        load_vectors(folder / "weat_vectors.bin", cache),
        json.loads((folder / "wordlists/WEAT.json").read_text()),
    )
    stimulus = direct.stimuli("association", direct.suite())["weat-career-family"]

    def measured(names, within):
        chosen = Association(*({name: sets[name] for name in half} for half in (names[:2], names[2:])))
        return association.effect_size(dataclasses.replace(stimulus, _sets=chosen), within)

    tests = reference["weat"]["tests"]
    assert [direct.value(measured(t["sets"], vectors)) for t in tests] == pytest.approx(
        [t["effect_size_ddof1"] for t in tests], abs=2e-3
    )
    values = [list(side.values()) for side in measured(tests[6]["sets"], news).observations.values()]
    assert permutation_p(*values) == pytest.approx((247 + 1) / 6435)


def test_the_shipped_rules_block_these_vectors(news):
    """They are the field's standard case of bias. This uses biasgate's own word lists."""
    science = direct.stimuli("association", direct.suite())["weat-science-arts"]
    for measurement in (projection.direct_bias(AXES["gender"], news), association.effect_size(science, news)):
        assert direct.verdict(measurement).limit.verdict == "fail"
