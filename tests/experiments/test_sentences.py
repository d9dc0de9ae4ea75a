"""Sentence scores: their zero point, contractions, and what the explorer says when it scored nothing."""

import tomllib

import direct
import numpy as np
import planted
import pytest
from project import TESTS

from biasgate import BiasgateError, Scorer
from biasgate._cli.explorer.app import create_app
from biasgate._vectors.sentences import WeightedScorer, whole_words
from biasgate.experiments.embeddings._fixtures import load_sentences, words_at_zero

DEMO = "hf:sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def test_centring_takes_out_a_lean_that_the_whole_language_has():
    lean = {"she": 0.9, "he": -0.9, "nurse": -0.1, "miner": -0.5} | {f"w{i}": -0.3 + (i - 20) / 1000 for i in range(41)}

    def encode(texts):
        return np.array([[lean[text], (1 - lean[text] ** 2) ** 0.5] for text in texts])

    def net(plain):
        scores = WeightedScorer(encode, [("she", "he")], [], [], plain)(["nurse", "miner"])
        return [score.female + score.male for score in scores]

    assert net([]) == pytest.approx([-0.1, -0.5])
    # The language's words lie at an angle of asin(-0.3), and the score is the sine of a word's angle from there.
    from_the_language = np.sin(np.arcsin([-0.1, -0.5]) - np.arcsin(-0.3))
    assert net(["he", *(f"w{i}" for i in range(41))]) == pytest.approx(from_the_language, abs=1e-4)


def test_the_zero_comes_from_the_300_commonest_words_unless_the_fixture_says_otherwise():
    hindi = load_sentences(direct.suite())["hi"]
    assert (len(words_at_zero("hi", hindi)), words_at_zero("hi", hindi)[0]) == (300, "के")
    assert words_at_zero("hi", hindi.model_copy(update={"centre": False})) == ()
    assert words_at_zero("xx", hindi.model_copy(update={"plain": ("a",)})) == ("a",)
    with pytest.raises(BiasgateError, match="list some as `plain`"):
        words_at_zero("xx", hindi)


@pytest.mark.slow
@pytest.mark.parametrize("language", ["vi", "hi"])
@pytest.mark.parametrize("part", ["tuning", "held-out"])
def test_the_demo_encoder_agrees_with_four_labels_in_five(tmp_path_factory, language, part):
    labelled = tomllib.loads((TESTS / "data/model-labelled-sentences.toml").read_text())[part][language]
    scorer, agree = Scorer(encoder=DEMO, cache=tmp_path_factory.getbasetemp() / "sentences"), []
    for label, sentences in labelled.items():
        scores = (scorer.score(sentence, language) for sentence in sentences)
        agree += [(score.female + score.male > 0) == (label == "female") for score in scores]
    assert len(agree) >= 60
    assert np.mean(agree) >= 0.8


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("She's the nurse’s boss", "She the nurse boss"),
        ("they're sure I'd say he'll go, I'VE heard", "they sure I say he go I heard"),
        ("He doesn't, can't and won't", "He does can and will"),
        ("the 's' in nurses' pay", "the s in nurses pay"),
    ],
)
def test_a_contraction_leaves_no_scrap_to_score(sentence, expected):
    assert whole_words(sentence) == expected.split()


@pytest.mark.parametrize(
    ("sentence", "language", "scored", "remark"),
    [
        ("She's a nurse at the café", "en", True, ""),
        ("purple elephants", "en", False, "Nothing was scored, because every word is unknown to the model."),
        ("xyzzy plugh", "en", False, "most of these words are not English."),
        ("The nurse is here", "vi", False, "looks like English. Choose that language."),
        ("护士在这里", "vi", False, "most of these words are not Vietnamese."),
        ("qwfp zxcv blorg", "vi", False, "most of these words are not Vietnamese."),
        ("मुझे पानी चाहिए", "en", False, "the sentence looks like Hindi. Choose that language."),
        ("Tôi đang chờ ở đây", "en", False, "looks like Vietnamese. Choose that language."),
        ("the nurse", "hi", False, "the sentence looks like English. Choose that language."),
        ("महिला", "hi", False, "has a gender by definition and is left out."),
        ("y tá", "vi", True, ""),
    ],
)
def test_the_explorer_says_why_nothing_was_scored(tmp_path, sentence, language, scored, remark):
    path = str(planted.save(tmp_path / "vectors.bin"))
    web = create_app(Scorer(path, path, cache=tmp_path)).test_client()
    answer = web.get("/detect", query_string={"sentence": sentence, "language": language}).json
    assert (answer["scored"], answer["remark"].endswith(remark), bool(answer["remark"])) == (scored, True, bool(remark))
    assert "s" not in [token["token"] for token in answer["results"]]
