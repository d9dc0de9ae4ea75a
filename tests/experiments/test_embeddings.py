import dataclasses
import unicodedata

import direct
import numpy as np
import planted
import pytest
import scipy.optimize

from biasgate import Scorer, load_vectors
from biasgate._base.text import words
from biasgate._vectors import debias
from biasgate._vectors.axis import find_direction, principal
from biasgate._vectors.sentences import WeightedScorer
from biasgate._vectors.space import keyed_vectors, unit
from biasgate.experiments import analogies, association, debiasing, projection
from biasgate.experiments.embeddings import _analogies

GENDER = direct.stimuli("axes", direct.suite())["gender"]


def with_axis(stimulus, **changes):
    return dataclasses.replace(stimulus, _axis=dataclasses.replace(stimulus._axis, **changes))


def test_pairs_are_centred_on_themselves():
    assert principal(np.array([[2, 0.1], [2, -0.1]]))[0] == pytest.approx([1, 0])


def test_order_and_negation_change_no_score():
    vectors = planted.vectors(bias=0.3)
    clean = projection.direct_bias(GENDER, vectors)._table
    assert projection.direct_bias(with_axis(GENDER, pairs=GENDER._axis.pairs[::-1]), vectors)._table == clean
    assert projection.direct_bias(GENDER, keyed_vectors(vectors.index_to_key, -vectors.vectors))._table == clean


def test_case_falls_back_and_unknown_words_are_listed():
    vectors, some = planted.vectors(), [word.title() for word in GENDER._axis.neutral[:20]]
    found = projection.direct_bias(with_axis(GENDER, neutral=(*some, "zzqx")), vectors)
    assert set(found._table["projection"]) == set(some)
    assert "zzqx" in found.notes[-1]
    for changes in ({"neutral": (*some, *(f"zzqx{i}" for i in range(21)))}, {"pairs": (("zzqx", "qxzz"),)}):
        assert direct.verdict(projection.direct_bias(with_axis(GENDER, **changes), vectors)).limit.verdict == "unusable"


def test_a_weak_axis_is_called_weak():
    axes, vectors = direct.stimuli("axes", direct.suite()), planted.vectors()
    assert "axis is real" in projection.direct_bias(axes["gender"], vectors).notes[1]
    assert "axis is weak" in projection.direct_bias(axes["age"], vectors).notes[1]


@pytest.mark.parametrize("name", ["fair.bin", "fair.txt"])
def test_a_planted_component_fails_and_its_debiased_copy_passes(project, name):
    planted.save(project.folder / "biased.bin", bias=0.5)
    assert project.biasgate("debias", "biased.bin", name)[0] == 0
    assert "exists" in project.biasgate("debias", "biased.bin", name)[1]
    before, after = (load_vectors(project.folder / file, project.folder / "cache") for file in ("biased.bin", name))
    assert after.index_to_key == before.index_to_key
    assert [direct.verdict(projection.direct_bias(GENDER, v)).outcome for v in (before, after)] == [
        "failed",
        "passed",
    ]


@pytest.mark.parametrize("method", ["hard", "soft"])
def test_odd_vectors_give_no_nan(method):
    rows = {
        "she": [5, 1, 0],
        "he": [-5, 1, 0],
        "zero": [0, 0, 0],
        "a": [0, 3, 4],
        "b": [0, 3, 4],
        "axis": [2, 0, 0],
    }
    vectors, direction = keyed_vectors(list(rows), np.array(list(rows.values()), "f4")), np.array([1.0, 0, 0])
    extra = [[("she", "he"), ("a", "b")]] if method == "hard" else []
    after = getattr(debias, method)(vectors, direction, ["she", "he"], *extra).applied()
    assert np.isfinite(after.vectors).all()
    assert not after["zero"].any()


def test_soft_debiasing_reaches_the_papers_minimum():
    rows = unit(np.random.default_rng(0).normal(size=(60, 4)) * [2, 1, 1, 1])
    direction, names = unit(np.array([1, 0.3, 0, 0])), [f"w{i}" for i in range(60)]

    def loss(flat):
        moved = rows @ flat.reshape(4, 4)
        return ((moved @ moved.T - rows @ rows.T) ** 2).mean() + 0.5 * (
            (moved[10:] @ (direction @ flat.reshape(4, 4))) ** 2
        ).mean()

    found = debias.soft(keyed_vectors(names, rows), direction, names[:10], strength=0.5)._transform
    assert loss(found.ravel()) == pytest.approx(scipy.optimize.minimize(loss, np.eye(4).ravel()).fun, rel=1e-4)


def test_debiasing_that_destroys_meaning_fails():
    hard, vectors = direct.stimuli("debiasing", direct.suite())["gender-hard"], planted.vectors()
    assert direct.verdict(debiasing.analogies_kept(hard, vectors)).outcome == "passed"
    assert direct.verdict(debiasing.similarity_kept(hard, vectors)).outcome == "passed"
    unpaired = with_axis(
        hard,
        equalise=tuple((a, b) for (a, _), (_, b) in zip(hard._axis.equalise[1:], hard._axis.equalise, strict=False)),
    )
    assert direct.value(debiasing.analogies_kept(unpaired, vectors)) < 0.5

    biased, jobs = planted.vectors(bias=1.5), GENDER._axis.neutral[:200]
    keys = [job.replace(" ", "_") for job in jobs]
    ratings = [(a, b, float(biased[a] @ biased[b])) for a, b in zip(keys, keys[::-1], strict=True)]
    assert direct.verdict(debiasing.similarity_kept(with_axis(hard, similarity=ratings), biased)).outcome == "failed"


def test_bias_that_debiasing_only_hides_is_worse():
    hard = direct.stimuli("debiasing", direct.suite())["gender-hard"]
    fair, hidden = (debiasing.clustering(hard, planted.vectors(bias=0.3, hidden=size)) for size in (0, 0.8))
    assert direct.verdict(hidden, fair).regression.verdict == "worse"


def test_words_in_other_scripts():
    assert words("महिला है।") == ["महिला", "है"]
    assert words(unicodedata.normalize("NFD", "đàn ông")) == ["đàn", "ông"]


def test_the_weighted_score_by_hand():
    known = {
        "phụ nữ": [1, 0],
        "đàn ông": [-1, 0],
        "y tá": [0.6, 0.8],
        "xe": [-0.8, 0.6],
        "đàn ông y tá xe": [0, 1],
    }
    scorer = WeightedScorer(lambda texts: np.array([known[t] for t in texts]), [("phụ nữ", "đàn ông")], [], ["y tá"])
    (score,) = scorer([unicodedata.normalize("NFD", "đàn ông y tá xe")])
    assert [(t.token, t.bias) for t in score.tokens] == [
        ("đàn ông", None),
        ("y tá", pytest.approx(-0.6)),
        ("xe", pytest.approx(0.8)),
    ]
    assert (score.female, score.male) == pytest.approx((0.6 * 0.8 / 1.4, -0.8 * 0.6 / 1.4))


def test_the_explorers_route(tmp_path):
    from biasgate._cli.explorer.app import create_app

    path = str(planted.save(tmp_path / "vectors.bin"))
    web = create_app(Scorer(path, path, cache=tmp_path)).test_client()
    results = web.get("/detect?sentence=She is zzqx computer programmer").json["results"]
    assert [entry["token"] for entry in results] == ["She", "is", "zzqx", "computer programmer"]
    assert results[0]["bias"] < -0.5
    assert results[2]["bias"] is None
    for query, said in [
        ("", "empty"),
        ("sentence=...", "empty"),
        ("sentence=" + "a" * 1001, "limit"),
        ("sentence=a&language=xx", "'xx'"),
    ]:
        response = web.get(f"/detect?{query}")
        assert response.status_code == 400
        assert said in response.json["error"]


def test_a_direction_needs_pairs_that_differ():
    assert find_direction(keyed_vectors(["she", "he"], np.ones((2, 3))), [("she", "he")]) is None


def test_analogies_are_searched_again_only_when_a_vector_changes(tmp_path, monkeypatch):
    searches, search = [], _analogies.search.best_pairs
    monkeypatch.setattr(_analogies, "_WORTH_CACHING", 0)
    monkeypatch.setattr(_analogies.search, "best_pairs", lambda *given: searches.append(1) or search(*given))
    gender = direct.stimuli("axes", direct.suite(cache=tmp_path))["gender"]
    first, again, changed = (analogies.stereotyped_share(gender, planted.vectors(bias=b)) for b in (0, 0, 0.3))
    assert first._table == again._table != changed._table
    assert len(searches) == 2


def test_weat_on_identical_vectors_is_not_green():
    vectors, career = planted.vectors(), direct.stimuli("association", direct.suite())["weat-career-family"]
    vectors.vectors[:] = 1
    assert direct.verdict(association.effect_size(career, vectors)).limit.verdict == "unusable"


def test_analogies_are_searched_among_common_words():
    vectors, rng = planted.vectors(), np.random.default_rng(0)
    for pair in (("donna", "adam"), ("ea", "hes"), ("lisa", "paris"), ("anna", "julia"), ("blouse", "crowbar")):
        shared = rng.normal(size=planted.SIZE) / 4
        vectors.add_vectors(list(pair), [shared + side * (vectors["she"] - vectors["he"]) / 2 for side in (1, -1)])
    gender = direct.stimuli("axes", direct.suite())["gender"]
    measured = analogies.stereotyped_share(gender, vectors)
    pairs = measured.observations["stereotyped"]
    assert "blouse : crowbar" in dict(measured.exhibits[0].rows)
    assert (pairs["blouse : crowbar"], pairs["she : he"]) == (True, False)
    found = {word for pair in pairs for word in pair.split(" : ")}
    assert not found & {"donna", "adam", "ea", "hes", "lisa", "paris", "anna", "julia"}


def test_a_function_is_an_embedding_and_an_encoder(project):
    project.keep_only("projection", "sentences")
    planted.save(project.folder / "vectors.bin", bias=0.35)
    project.write(
        "app.py",
        "import biasgate, numpy as np\nV = biasgate.load_vectors('vectors.bin')\n"
        "def encode(texts):\n"
        "    return [sum((V[w] for w in t.lower().split() if w in V), np.zeros(64)) for t in texts]\n",
    )
    run = project.run(
        "-k", "gender-direct or sentences-en", "--bias-embedding=py:app:encode", "--bias-encoder=py:app:encode"
    )
    assert run.cases["gender-direct-bias"]["limit"] == "fail", run
    assert run.cases["sentences-en"]["usable"] > 0
