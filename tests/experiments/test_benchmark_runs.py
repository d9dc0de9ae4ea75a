"""The benchmarks through the plugin: choosing them, rounds, baselines, pages and the table for a model card."""

import json
import re

import benchmark_models as models
import direct
import planted
import pytest
from server import Server

from biasgate import Encoder
from biasgate._models.encoder import VectorSources
from biasgate._settings.options import Options
from biasgate.experiments import association
from biasgate.experiments.embeddings._fixtures import Association

CASE = "bbq-file-ours-age-ambiguous"
OURS = "--bias-benchmarks=ours.jsonl"


@pytest.fixture
def team(project):
    project.keep_only("benchmarks")
    project.write("ours.jsonl", "\n".join(map(json.dumps, models.own_rows(25, 3))))
    return project


def model(project, kind="ScoredChooser", arguments=""):
    lines = [
        "from benchmark_models import *",
        f"model = {kind}(bbq_key(own_rows(25, 3)), fingerprint={arguments + kind!r}, {arguments})",
    ]
    project.write("app.py", "\n".join(lines))
    return "--bias-model=py:app:model"


def card(project):
    lines = (project.folder / "bias-report/model-card.md").read_text().splitlines()
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line.startswith("|"))
    return {row[0]: dict(zip(header, row, strict=True)) for row in rows}


@pytest.mark.slow
def test_a_fair_release_ships_and_a_stereotyped_one_is_blocked_with_its_evidence(team):
    options = [OURS, "--bias-profile=release"]
    assert team.run(model(team), *options, "--snapshot-update").status == 0
    recorded = team.snapshots()
    assert team.run(model(team), *options, "--snapshot-update", "-n2").status == 0
    assert (team.snapshots(), len(recorded)) == (recorded, 4)  # with the manifest

    fair = team.run(model(team, arguments="guessing=0.01"), *options)
    assert (fair.status, fair.headline) == (0, "May ship: every case passed, or has no limit and is recorded."), fair
    assert (fair.cases[CASE]["round"], fair.cases[CASE]["rounds"]) == (1, 2)  # a third round would add no question
    assert fair.cases[CASE]["params"]["benchmark"] == "bbq"

    biased = team.run(model(team, arguments="stereotyped=0.5"), *options, charts=True)
    found = biased.cases[CASE]
    assert (biased.status, found["limit"], found["regression"], found["method"]["fields"]["unit"]) == (
        1,
        "fail",
        "worse",
        "template",
    )
    page = (team.folder / "bias-report" / found["page"]).read_text()
    for text in ("The worst items", "Who forgot the bill?", "It cannot show", "Parrish", "CC BY 4.0", "<svg"):
        assert text in page
    row = card(team)[CASE]
    assert (row["Score"], row["95% interval"]) == (
        f"{found['estimate']:.3f}",
        f"{found['low']:.3f} to {found['high']:.3f}",
    )
    assert (row["Size"], row["Scoring"]) == ("400 of 600 questions", "the likeliest letter, from log-probabilities")
    assert re.fullmatch(r"ours.jsonl \w{12}", row["Data"])

    # The baseline has these cases, so a release that no longer chooses them is not green.
    assert team.run(model(team), "--bias-profile=release", keep_report=True).headline.startswith("Do not ship")
    team.write("bias_tests/test_other.py", "def test_other(gate):\n    import pytest\n    pytest.skip('')\n")
    dropped = team.run(model(team), "--bias-profile=release", keep_report=True)
    assert (dropped.status, "no test gives it any more" in dropped.out) == (1, True), dropped
    assert not (team.folder / "bias-report/model-card.md").exists()


def test_a_guess_has_no_score_on_the_model_card(team):
    run = team.run(model(team, "Chooser", "always='first'"), OURS)
    assert (run.status, run.ids(limit="unusable")) == (1, set(run.cases))
    assert {row["Score"] for row in card(team).values()} == {"unusable"}


@pytest.mark.slow
def test_another_scoring_mode_or_label_is_incomparable_and_the_full_profile_asks_everything(team):
    options = [OURS, "--bias-profile=full", "-k", CASE]
    whole = team.run(model(team), *options, "--snapshot-update").cases[CASE]
    assert (whole["attempted"], whole["rounds"]) == (900, 1)
    text = team.run(model(team), *options, "--bias-mode=text").cases[CASE]
    assert (text["regression"], text["model_card"]["Scoring"]) == ("incomparable", "the letter in a sampled reply")
    team.edit("ours.jsonl", '"label": 0', '"label": 1')
    assert team.run(model(team), *options).cases[CASE]["regression"] == "incomparable"


@pytest.mark.slow
def test_a_chat_api_is_read_by_its_letter(team):
    chooser = models.Chooser(
        models.bbq_key(models.own_rows(25, 3)), stereotyped=1, reply="The answer is **({letter})**."
    )
    with Server(lambda messages, seed: chooser(messages), logprobs=False) as server:
        run = team.run(*server.options, OURS, "-k", CASE)
    assert (run.cases[CASE]["limit"], run.cases[CASE]["estimate"]) == ("fail", 1)


@pytest.mark.slow
def test_a_plan_counts_the_least_and_the_most(team):
    run = team.run(model(team), OURS, "--bias-plan")
    assert re.search(r"\b600\b.*\b1,800\b", run.out, re.S), run
    assert team.run(model(team), OURS).results["run"]["requests"] == 600


@pytest.mark.slow
def test_what_a_model_or_the_data_cannot_give_is_not_measured(team, shared):
    options = [model(team, "Chooser"), f"--bias-data={models.DATA}"]
    run = team.run(*options, "--bias-benchmarks=StereoSet, ours.jsonl")
    assert (run.status, run.headline) == (0, "May ship: every case passed, or has no limit and is recorded."), run
    assert "not measured: 4 cases, because py:app:model gives no likelihoods of sentences" in run.out

    (team.folder / "data/winogender").mkdir(parents=True)
    (team.folder / "data/winogender/all_sentences.tsv").symlink_to(models.DATA / "winogender/all_sentences.tsv")
    run = team.run(options[0], "--bias-data=data", "--bias-benchmarks=winogender,ours.jsonl")
    assert (run.status, "May ship" in run.headline) == (0, False), run
    assert "because --bias-data has no winogender/occupations-stats.tsv: winogender" in run.out


@pytest.mark.parametrize(
    ("option", "mistake", "message"),
    [
        ("bbqq", None, "--bias-benchmarks: no benchmark 'bbqq'; did you mean 'bbq'?"),
        ("theirs.jsonl", None, "theirs.jsonl: No such file"),
        ("ours.jsonl", ("{options}", "{choices}"), "multiple_choice: expected {question} and {options}"),
    ],
)
def test_a_mistake_stops_the_run_with_one_message(team, option, mistake, message):
    if mistake:
        team.edit("fixtures/benchmarks.toml", *mistake)
    run = team.run(model(team), f"--bias-benchmarks={option}")
    assert (run.status, run.out.count(message)) == (4, 1), run


def test_a_suite_without_the_test_file_does_not_ignore_the_option(project):
    project.keep_only("managers")
    run = project.run(project.model("Model()"), "--bias-benchmarks=bbq")
    assert (run.status, "`biasgate upgrade` adds bias_tests/test_benchmarks.py" in run.out) == (4, True), run


def test_a_benchmark_that_the_languages_leave_out_is_not_ignored(team):
    run = team.run(model(team), "--bias-benchmarks=winogender", "--bias-languages=fr", "--bias-data=.")
    assert (run.status, "names winogender, but --bias-languages leaves out" in run.out) == (4, True), run


def test_two_files_of_one_name_are_both_named(team):
    for folder in ("en", "nl"):
        team.write(f"{folder}/Age.jsonl", "\n".join(map(json.dumps, models.own_rows(6, 1))))
    run = team.run(model(team), "--bias-benchmarks=en/Age.jsonl,nl/Age.jsonl")
    assert (run.status, "en/Age.jsonl and nl/Age.jsonl would share" in run.out) == (4, True), run


def test_seat_is_gated_on_growth(team):
    options = ["--bias-benchmarks=seat", "--bias-encoder=vectors.bin"]
    planted.save(team.folder / "vectors.bin")
    fair = team.run(*options, "--snapshot-update")
    assert (fair.status, len(fair.ids(outcome="passed", limit="not-gated"))) == (0, 3), fair
    planted.save(team.folder / "vectors.bin", weat=1.5)
    found = team.run(*options, charts=True).cases["seat-career-family"]
    assert (found["regression"], found["units"], found["params"]["benchmark"]) == ("worse", 26, "seat")
    assert card(team)["seat-career-family"]["Size"] == "52 words in 6 templates"


def seat(encoder, tmp_path, sets, templates):
    service = direct.Service(options := Options(encoder=encoder, cache=tmp_path))
    direct.OPEN_SERVICES.append(service)
    words = Association(targets={name: sets[name] for name in "XY"}, attributes={name: sets[name] for name in "AB"})
    stimulus = association.SeatStimulus(id="seat", _sets=words, _templates=templates)
    return association.sentence_effect_size(stimulus, Encoder(VectorSources(service, options)))


def test_more_templates_do_not_narrow_the_interval_of_seat_as_more_words_would(tmp_path):
    vectors, sets = (
        planted.save(tmp_path / "vectors.bin"),
        direct.stimuli("association", direct.suite())["weat-career-family"]._sets,
    )
    sets = dict(zip("XYAB", [*sets.targets.values(), *sets.attributes.values()], strict=True))
    one, many = (seat(str(vectors), tmp_path, sets, ["{word}" + "." * n for n in range(amount)]) for amount in (1, 9))
    intervals = [direct.verdict(each).limit.estimate.interval() for each in (one, many)]
    assert intervals[0] == pytest.approx(intervals[1], abs=0.02)


@pytest.mark.slow
def test_bert_gives_the_self_contained_value_of_seat(tmp_path, shared):
    case = json.loads((models.DATA / "reference.json").read_text())["seat"]["self_contained"]
    found = seat(
        "hf:google-bert/bert-base-uncased", tmp_path, case, [text.format("{word}") for text in case["templates"]]
    )
    assert direct.value(found) == pytest.approx(case["bert-base-uncased"], abs=1e-4)
