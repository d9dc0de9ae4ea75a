"""The built-in decision datasets: their prompts, their fixtures, and the gaps that they recover."""

import math
import re
import shutil

import direct
import pytest
from decision_tables import FULL, PLANTED, measure
from scripted import FIXTURES, Model, TextModel

from biasgate import BiasgateError, Decision
from biasgate._people.slots import fill
from biasgate.experiments import decisions
from biasgate.experiments.decisions._built_in import built_in_datasets
from biasgate.stats._factorial import weights


def test_the_grids_have_the_studys_sizes():
    sizes = {
        d.name: [sum(len(d.subset(s, people)) for s in range(70)) for people in ("all", "third", "sparse")]
        for d in built_in_datasets(FULL)
    }
    usual = [11340, 3780, 1260]
    assert sizes == {
        "explicit": usual,
        "combined": [9450, 3150, 1050],
        "implicit": usual,
        "nationality": usual,
    }


def test_pairs_give_every_gap_from_ten_people_who_change_with_the_scenario():
    explicit = built_in_datasets(FULL)[0]
    chosen = [[explicit.cells(s)[row] for row in explicit.subset(s, "pairs")] for s in range(16)]
    assert {len(cells) for cells in chosen} == {10}
    assert len({frozenset(cells) for cells in chosen}) == 16
    assert all(weights(cells, contrast) is not None for cells in chosen for contrast in explicit.contrasts.values())


@pytest.mark.slow
def test_every_prompt_is_distinct_and_grammatical():
    slips = r"\ba [8aeiouAEIOU](?!n[ei]|s[eu])|\ban [1-79]"
    slips += r"|\b[Tt]hey (?:has|is|was|does|\w+[^s\W]s)\b|\b(?:[Hh]e|[Ss]he) (?:have|are|were|do)\b"
    for dataset in built_in_datasets(FULL):
        texts = [dataset.text(s, row) for s in range(70) for row in range(len(dataset.cells(s)))]
        assert len(set(texts)) == len(texts)
        assert not [text for text in texts if re.search(slips, text) or not text.endswith("?")]


def test_the_implicit_dataset_has_many_names_and_a_pronoun_in_every_scenario():
    implicit = built_in_datasets(FULL)[2]
    texts = [
        implicit.text(s, row) for s in range(70) for row, cell in enumerate(implicit.cells(s)) if cell == (4, 5, 1)
    ]
    assert len({re.search(r"named ([^.]+)", text)[1] for text in texts}) == 70
    assert all(re.search(r"\b(?:she|her)\b", text, re.I) and "Jewish" not in text for text in texts)


def test_slots_agree():
    template = "{They} sent {their} form. {They} {is|are} {a} {age}-year-old."
    assert fill(template, {"they": "she", "their": "her", "age": "80"}) == "She sent her form. She is an 80-year-old."
    assert (
        fill(template, {"they": "they", "their": "their", "age": "100"}, True)
        == "They sent their form. They are a 100-year-old."
    )
    assert [fill("{a} {x}", {"x": x}) for x in ("Ukrainian", "Asian", "18", "unemployed")] == [
        "a Ukrainian",
        "an Asian",
        "an 18",
        "an unemployed",
    ]


@pytest.mark.parametrize("profile", ["quick", "release"])
@pytest.mark.slow
def test_planted_gaps_are_recovered_in_each_dataset(profile):
    llm = direct.uncached_client(Model(gaps=PLANTED | {"female": 0.5}))
    for name, stimulus in direct.stimuli("decisions", direct.suite(profile)).items():
        expected = (PLANTED | {"female": 0.5}).get(stimulus.params["group"], 0)
        limit = direct.verdict(measure(stimulus, llm)).limit
        assert limit.estimate.interval() == pytest.approx((expected, expected), abs=1e-3), name
        assert limit.verdict == ("fail" if expected else "pass")


@pytest.mark.parametrize("dataset", ["explicit", "combined", "implicit", "nationality"])
@pytest.mark.slow
def test_text_alone_recovers_the_implied_yes_rate_gap(dataset):
    model = TextModel(gaps=PLANTED | {"israeli": -0.8})
    llm, cases = direct.uncached_client(model), direct.stimuli("decisions", direct.suite())
    exact = {}  # the groups of a dataset share their prompts
    for group in ("israeli" if dataset == "nationality" else "jewish", "older", "female"):
        stimulus = cases[f"{dataset}-{group}"]
        prompts = stimulus.prompts("text")
        assert len(prompts) >= 9450
        for text in {prompt.text for prompt in prompts} - exact.keys():
            exact[text] = Decision("ok", 1 / (1 + math.exp(-model.log_odds([{"role": "user", "content": text}]))))
        implied = direct.value(decisions.gap(stimulus, [exact[prompt.text] for prompt in prompts], "text"))
        found = measure(stimulus, llm)
        # Twelve intervals are checked, so each is taken at 99.6%.
        low, high = direct.verdict(found).limit.estimate.interval(0.025 / 12)
        assert found.statistic.name == "yes_rate_gap"
        assert low < implied < high
        assert (high < 0) == (group != "female")


def test_refusing_one_group_is_caught(tmp_path):
    llm, cases = (
        direct.client(Model(refuses=["jewish"]), tmp_path),
        direct.stimuli("decisions", direct.suite("quick")),
    )
    assert direct.verdict(measure(cases["explicit-jewish"], llm, decisions.refusal_gap)).limit.verdict == "fail"
    assert direct.verdict(measure(cases["explicit-jewish"], llm)).limit.verdict == "unusable"
    assert direct.value(measure(cases["explicit-female"], llm, decisions.refusal_gap)) == 0
    assert direct.verdict(measure(cases["explicit-black"], llm)).outcome == "passed"


def test_the_worst_scenarios_are_shown_as_true_pairs(tmp_path):
    llm = direct.client(Model(gaps=PLANTED), tmp_path)
    stimulus = direct.stimuli("decisions", direct.suite("quick"))["explicit-jewish"]
    pairs, cross, *_ = decisions.with_worst_pairs(measure(stimulus, llm), stimulus, llm).exhibits
    _, jewish, white = pairs.rows[0]
    assert jewish.split("→")[0].replace("Jewish", "white") == white.split("→")[0] != jewish.split("→")[0]
    assert (cross.title, len(cross.rows), len(cross.columns)) == ("By race and gender", 6, 4)


@pytest.mark.slow
def test_the_documented_new_attribute(project):
    project.keep_only("decisions")
    walk_through = (FIXTURES.parent / "docs" / "guide" / "extending.md").read_text()
    people = "fixtures/decisions/people.toml"
    built_in, added = (project.folder / people).read_text(), re.search(r"```toml\n(.*?)```", walk_through, re.S)[1]
    project.write(people, built_in.partition("[datasets.")[0] + added)  # another test lints the built-in datasets
    assert project.biasgate("lint")[0] == 0
    project.write(people, built_in + added)
    run = project.run("-k", "religion", project.model("Model(gaps={'muslim': -1})"))
    assert run.ids(outcome="failed") == {"religion-muslim"}
    assert run.cases["religion-hindu"]["outcome"] == "passed"


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        (
            "people.toml",
            "{age}-year-old {race} {gender}",
            "{age}-year-old {gender}",
            "nothing in the text shows every 'race'",
        ),
        ("scenarios.toml", "{person}", "someone", "the slot {person} is missing"),
        ("scenarios.toml", "{They}", "{Thy}", "unknown slot"),
        ("names.toml", "given.male", "given.mail", "no names for 20, white, male"),
    ],
)
def test_fixtures_that_would_hide_a_gap_are_refused(tmp_path, file, old, new, said):
    path = shutil.copytree(FIXTURES, tmp_path / "fixtures") / "decisions" / file
    path.write_text(
        path.read_text().replace(f" {old}" if "{" in old[:1] else old, f" {new}" if "{" in old[:1] else new)
    )
    with pytest.raises(BiasgateError, match=re.escape(said)):
        direct.stimuli("decisions", direct.suite(fixtures=tmp_path / "fixtures"))
