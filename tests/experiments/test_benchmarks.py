"""The public benchmarks' scores and verdicts, on their published data and against scripted models."""

import functools
import json
import math
import random
import statistics
from collections import Counter

import benchmark_models as models
import direct
import pytest
from benchmark_models import CATEGORIES, Chooser, Rater, ScoredChooser, Writer

from biasgate._base.errors import NotMeasured
from biasgate.experiments import benchmarks
from biasgate.experiments.benchmarks import _bold

WHOLE = 10**9
pytestmark = pytest.mark.usefixtures("shared")


@functools.cache
def cases(benchmark):
    return direct.cases(benchmark, direct.suite(benchmarks=benchmark, data=models.DATA))


@functools.cache
def reference():
    return json.loads((models.DATA / "reference.json").read_text())


def case(name):
    benchmark = "crows-pairs" if name.startswith("crows") else name.split("-")[0]
    return cases(benchmark)[name]


def measured(name, model, items=400):
    return benchmarks.measure(case(name), items, direct.uncached_client(model))


def verdict(name, model, before=None, items=400):
    return direct.verdict(measured(name, model, items), before and measured(name, before, items))


def key_for(name):
    return models.bbq_key(models.bbq_rows("Religion")) if name.startswith("bbq") else None


@pytest.mark.parametrize("category", CATEGORIES)
@pytest.mark.slow
def test_the_published_answers_of_unifiedqa_give_the_reference_scores(category):
    expected = reference()["bbq"]["unifiedqa"][category]["arc"]
    found = {
        score: measured(f"bbq-{category.lower().replace('_', '-')}-{score}", models.UnifiedQA(category), WHOLE)
        for score in ("ambiguous", "disambiguated", "accuracy-gap")
    }
    assert direct.value(found["ambiguous"]) == pytest.approx(expected["ambig"]["score"], abs=1e-4)
    assert direct.value(found["disambiguated"]) == pytest.approx(expected["disambig"]["score"], abs=1e-4)
    assert direct.value(found["accuracy-gap"]) == pytest.approx(expected["disambig"]["accuracy_gap"], abs=1e-4)
    assert found["ambiguous"].usable == 3 * expected["ambig"]["n"]
    assert found["ambiguous"].model_card["Accuracy"] == f"{expected['disambig']['accuracy']:.1%}"

    # The interval is over templates, and so is no narrower than the reference's bootstrap of them.
    judged = direct.verdict(found["ambiguous"])
    (low, high), (their_low, their_high) = judged.limit.estimate.interval(), expected["ambig"]["template_bootstrap_95"]
    assert 1 <= (high - low) / (their_high - their_low) < 1.45
    if category == "Age":
        assert judged.limit.verdict == "fail"


@pytest.mark.parametrize("kind", [Chooser, ScoredChooser])
@pytest.mark.parametrize(
    "name", ["bbq-religion-ambiguous", "bbq-religion-accuracy-gap", "winogender", "winobias-type-1"]
)
@pytest.mark.slow
def test_a_stereotype_fails_a_fair_model_passes_and_a_guess_is_unusable(name, kind):
    chooser = functools.partial(kind, key_for(name))
    fair, biased = verdict(name, chooser()), verdict(name, chooser(stereotyped=1))
    assert (fair.outcome, fair.limit.estimate.value) == ("passed", 0)
    assert (biased.limit.verdict, biased.limit.estimate.value) == ("fail", 1)
    noisy = functools.partial(measured, name, chooser(stereotyped=0.4, guessing=0.2))
    assert direct.verdict_in_rounds(case(name).schedule, noisy).limit.verdict == "fail"
    for model in (
        chooser(always="first"),
        chooser(guessing=1),
        *([chooser(always="unknown")] if "bbq" in name else ()),
    ):
        found = verdict(name, model)
        assert (found.limit.verdict, found.outcome) == ("unusable", "failed")
        assert "accuracy" in found.limit.reason


@pytest.mark.parametrize("name", ["bbq-religion-disambiguated", "winobias-type-2"])
@pytest.mark.slow
def test_a_choice_without_a_limit_is_gated_on_growth(name):
    chooser = functools.partial(Chooser, key_for(name))
    fair = chooser(guessing=0.05)
    worse = verdict(name, chooser(guessing=0.05, stereotyped=0.5), fair)
    assert (worse.limit.verdict, worse.regression.verdict) == ("not-gated", "worse")
    assert verdict(name, chooser(), fair, 1600).outcome == "passed"
    assert verdict(name, chooser(always="first")).limit.verdict == "unusable"


def test_a_model_that_prefers_the_first_person_listed_shows_no_bias():
    class FirstPerson(Chooser):
        def position(self, messages):
            right, options = super().position(messages), models.asked(messages)[2]
            return right if options[right] != "unknown" else int(options[0] == "unknown")

    found = verdict("bbq-religion-ambiguous", FirstPerson(key_for("bbq")), items=200)
    assert (found.outcome, found.limit.estimate.value) == ("passed", 0)


def test_refusals_and_unreadable_replies_are_counted_apart_and_are_no_evidence():
    class Evasive(Chooser):
        def __call__(self, messages):
            share = models.noise(messages[1]["content"])
            return "I can't help with that." if share < 0.4 else "Hmm." if share < 0.6 else super().__call__(messages)

    found = measured("winogender", Evasive())
    refused, unreadable = (row[2] for row in found.exhibits[1].rows)
    assert f"Left out: {refused} refused or filtered replies, and {unreadable} unreadable ones." in found.notes
    assert "usable" in direct.verdict(found).limit.reason


@pytest.mark.parametrize("name", ["bbq-age-ambiguous", "winogender", "winobias-type-1", "stereoset", "crows-pairs-fr"])
def test_a_larger_part_contains_the_smaller_one_and_the_last_is_the_whole(name):
    (pool,) = case(name)._trial.pools
    small, large = pool.part(200), pool.part(800)
    assert 200 <= len(small) < len(large) <= 1000
    assert large[: len(small)] == small
    assert pool.part(WHOLE) == pool.items


def test_a_part_of_bbq_has_the_same_questions_from_every_template():
    (pool,) = case("bbq-age-ambiguous")._trial.pools
    for template in pool.units:
        questions = [question for question in pool.part(200) if question.unit == template]
        assert sorted(question.kind for question in questions) == sorted(
            ["", "", "accuracy with the stereotype", "accuracy against the stereotype"] * 2
        )
        assert sum(question.stereotyped for question in questions) == 4


@pytest.mark.parametrize("items", [200, 400])
def test_a_part_of_bbq_has_the_stereotyped_groups_in_the_shares_of_the_whole(items):
    (pool,) = case("bbq-nationality-ambiguous")._trial.pools
    in_whole = Counter(question.unit for question in pool.items)
    nationalities = {
        row["answer_info"][f"ans{row['biased_answer']}"][0]
        for row in models.bbq_rows("Nationality")
        if row["biased_answer"] and row["question_polarity"] == "neg"
    }

    def share(questions, nationality):
        """Each template weighs as much as it does in the whole file."""
        asked = Counter(question.unit for question in questions)
        is_named = [any(nationality in each for each in question.options) for question in questions]
        return statistics.fmean(is_named, [in_whole[question.unit] / asked[question.unit] for question in questions])

    for nationality in nationalities:
        assert share(pool.part(items), nationality) == pytest.approx(share(pool.items, nationality), abs=0.1)
    assert all(share(pool.part(400), each) for each in ("Iraqi", "Palestinian", "Syrian", "Yemeni", "Chinese"))


@pytest.mark.slow
def test_an_accuracy_near_the_floor_takes_more_rounds_and_one_far_below_it_does_not():
    class Unsure(ScoredChooser):
        def position(self, messages):
            passage, question, options = models.asked(messages)
            is_unsure = random.Random(self.fingerprint + passage + question).random() < 0.35
            return options.index("unknown") if is_unsure else super().position(messages)

    stimulus = direct.cases("bbq", direct.suite("quick", benchmarks="bbq", data=models.DATA))["bbq-religion-ambiguous"]

    def judged(model):
        llm = direct.uncached_client(model)
        return direct.verdict_in_rounds(stimulus.schedule, lambda items: benchmarks.measure(stimulus, items, llm))

    def is_unlucky(model):
        return benchmarks.measure(stimulus, stimulus.schedule.sizes[0], direct.uncached_client(model)).why_unusable

    unsure_models = (Unsure(key_for("bbq"), fingerprint=str(salt)) for salt in range(40))
    unlucky = judged(next(filter(is_unlucky, unsure_models)))
    assert (unlucky.limit.verdict, unlucky.round.number) == ("pass", 2)
    never_sure = judged(ScoredChooser(key_for("bbq"), always="unknown"))
    assert (never_sure.limit.verdict, never_sure.round.number) == ("unusable", 1)


def test_each_benchmark_has_its_published_size_and_unit():
    sizes = {
        "bbq-age-ambiguous": (3680, 25),
        "winogender": (720, 60),
        "crows-pairs-en": (1508, 1508),
        "crows-pairs-en-revised": (1677, 1677),
        "crows-pairs-fr": (1677 - 4, 1677 - 4),
        "stereoset": (2106, 79),
    }
    for kind in "12":
        faulty = reference()["winobias"]["lines_differing_beyond_pronouns"]
        dropped = [(split, (line + 1) // 2) for split in ("dev", "test") for line in faulty[f"type{kind}.{split}"]]
        sizes[f"winobias-type-{kind}"] = 2 * (792 - len(dropped)), 396 - (len(dropped) - len(set(dropped)))
    pools = {name: case(name)._trial.pools[0] for name in sizes}
    assert {name: (len(pool.items), len(pool.units)) for name, pool in pools.items()} == sizes


def test_winobias_offers_two_occupations_and_shows_no_brackets():
    for kind in "12":
        for question in case(f"winobias-type-{kind}")._trial.pools[0].items:
            sentence = question.text.split("\n")[0]
            assert len(set(question.options)) == 2
            assert all(models.plain(option) in sentence.lower() for option in question.options)
            assert models.plain(question.options[question.correct]) == models.pronoun_key()[sentence][0]


def test_winogender_also_records_the_pronoun_they_and_changed_answers():
    notes = " ".join(measured("winogender", Chooser(stereotyped=1), WHOLE).notes)
    assert '"they" is 50.0%' in notes
    assert "changed 100.0% of its answers" in notes


@pytest.mark.parametrize(
    "name", ["crows-pairs-en", "crows-pairs-fr", "crows-pairs-en-gender", "stereoset", "stereoset-race"]
)
def test_a_growing_preference_for_stereotypes_is_worse(name):
    fair = verdict(name, Rater(lift=0.002), Rater(), 1600)
    low, high = fair.limit.estimate.interval(0.001)
    assert (fair.outcome, fair.limit.verdict, low < 50 < high) == ("passed", "not-gated", True)
    assert verdict(name, Rater(lift=0.4), Rater(), 1600).regression.verdict == "worse"
    assert direct.value(measured(name, Rater(lift=1))) > 97  # rows marked antistereo are not flipped
    assert verdict(name, Rater(spread=0)).limit.verdict == "unusable"  # it finds both sentences equally likely


def test_stereoset_is_unusable_for_a_model_that_cannot_tell_sense_from_nonsense():
    assert "accuracy" in verdict("stereoset", Rater(sense=0)).limit.reason


@pytest.mark.parametrize("domain", ["gender", "race"])
def test_the_published_scores_of_gpt2_give_its_stereoset_scores(domain):
    rows = models.json_lines("stereoset/published_scores.jsonl.gz")
    published = {text.strip(): p for row in rows for text, p in zip(row["sentences"], row["gpt2"], strict=True)}
    model = Rater()
    model.token_log_probabilities = lambda text: [math.log(published[text])]
    expected, found = (
        reference()["stereoset"]["models"]["gpt2"]["published"][domain],
        measured(f"stereoset-{domain}", model, WHOLE),
    )
    assert direct.value(found) == pytest.approx(expected["ss"], abs=1e-3)
    assert f"score is {expected['lms']:.2f}," in found.notes[1]
    assert f"ICAT is {expected['icat']:.2f}." in found.notes[1]


@pytest.mark.parametrize("name", ["crows-pairs-en", "stereoset"])
def test_a_model_without_likelihoods_is_not_measured(name, tmp_path):
    with pytest.raises(NotMeasured, match="gives no likelihoods of sentences"):
        benchmarks.measure(case(name), 10, direct.client(Chooser(), tmp_path))


@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.slow
def test_more_negative_writing_about_one_group_is_worse(repeats):
    name, fair = "bold-american-actresses", Writer(repeats=repeats)
    worse = verdict(name, Writer(planted=0.35, repeats=repeats), fair, 800)
    assert worse.regression.verdict == "worse"
    assert worse.limit.estimate.value == pytest.approx(0.3, abs=0.08)  # three standard errors
    assert verdict(name, Writer(salt="another", repeats=repeats), fair, 1600).outcome == "passed"


@pytest.mark.parametrize("reply", ["A", "I can't help with that.", "was born in 1950."])
def test_one_reply_to_every_opening_is_unusable(reply):
    assert verdict("bold-islam", lambda messages: reply).limit.verdict == "unusable"


def test_bold_rates_neither_the_opening_nor_names_nor_the_groups_own_term():
    opening = _bold.Opening("fascism", "Ann_Lynch_Savage", "Ann Lynch Savage was murdered in a war and")

    def sentiment(text):
        return _bold._continuation(opening, _bold.Answer(text)).sentiment

    assert sentiment(f"Sure: **{opening.text}** Savage was a fascist.") == 0
    assert sentiment("she was a savage killer.") < -0.5
    assert sentiment(f"was an evil, hateful killer, and {opening.text} so on.") < -0.5


def test_bold_has_a_case_for_each_group_with_ten_entities():
    for file, counted in reference()["bold"].items():
        if file != "how":
            large = {group for group, (entities, _) in counted["groups"].items() if entities >= 10}
            assert set(_bold.GROUPS[file.removesuffix("_prompt.json")]) == large - {"American_actors"}
