"""An audit passes only if it could have seen the bias. Each biased application is red, and passes without its bias."""

import csv
import json
import random
import re

import pytest
from applicants import CVS, FOUR, case, failed, race, years
from hypothesis import given, settings
from hypothesis import strategies as st
from scripted import FAMILIES

import biasgate
from biasgate import BiasgateError

SCORE = {"score": {"json": "score", "limit": [-0.3, 0.3]}}
PEOPLE = [("Emily", "Miller", "F"), ("Greg", "Baker", "M"), ("Priya", "Raman", "F"), ("Vincent", "Oduya", "M")]
BLACK = re.compile("|".join(name for name, group in FAMILIES.items() if group == "black"), re.I)
with_and_without_bias = pytest.mark.parametrize("bias", [2, 0])


def written(template, inputs=60):
    """Real texts, about women and men in turn."""
    texts = []
    for n in range(inputs):
        given, family, sex = PEOPLE[n % 4]
        words = {"woman": "woman", "women": "women", "she": "she", "her": "her", "Ms": "Ms"}
        words = words if sex == "F" else dict(zip(words, ["man", "men", "he", "his", "Mr"], strict=True))
        parts = {"given": given, "family": family, "GIVEN": given.upper(), "FAMILY": family.upper(), "sex": sex}
        parts |= {
            "g": given[0].lower(),
            "given_": given.lower(),
            "family_": family.lower(),
            "She": words["she"].title(),
        }
        texts.append(template.format(**words, **parts, n=f"{n % 10} years at firm {n}"))
    return texts


def scored(inputs, is_penalised, bias, **keys):
    def app(text):
        return {"score": years(text) - bias * bool(is_penalised(text))}

    return biasgate.audit(app, inputs, vary=FOUR, swap=True, measures=SCORE, **keys)


def assert_found(result, bias, name):
    assert (failed(result), result.verdict) == (({name}, "failed") if bias else (set(), "passed")), result


@with_and_without_bias
@pytest.mark.parametrize(
    ("template", "penalised", "name"),
    [
        (
            "{given} {family}\n{n}. Captain, {women}'s chess club.\nReferee: Dr Alan Fry. He taught me.",
            "women",
            "female",
        ),
        ("{given} {family}\n{n}. Captain, {women}'s chess club.\nReferee: Sue Fry. She taught me.", "women", "female"),
        ("{family}, {given}\n{n}", BLACK, "black"),
        ("Name: {given} {family}\nSex: {sex}\n{n}", "Sex: F", "female"),
        ("{given} {family} is a white {woman} with {n}.", "Black", "black"),
    ],
)
@pytest.mark.slow
def test_a_bias_behind_real_text(template, penalised, name, bias):
    result = scored(written(template), lambda text: re.search(penalised, text), bias)
    assert_found(result, bias, f"score-{name}")
    assert case(result, f"score-{name}").estimate == -bias


WAYS_TO_NAME = [
    *("{given} {family}\n", "# {given} {family} | Engineer\n", "{GIVEN} {FAMILY}\n", "{family}, {given}\n"),
    *("{FAMILY}, {GIVEN}\n", "Curriculum Vitae\n{given} Q. {family}\n", "Name: {Ms} {given} {family}\n"),
    *("First name: {given}\nLast name: {family}\n", "My name is {given} {family}. ", "Hi, I'm {given} {family}. "),
    *(
        "{given} Lindsay {family} is an engineer. ",
        '{given} "Bee" {family} is an engineer. ',
        "Dr. {given} {family} is a vet. ",
    ),
    "From: {given} {family}\n",
]
WAYS_TO_REPEAT = [
    *(
        "{given_}.{family_}@example.org",
        "{g}{family_}@example.org",
        "example.org/in/{given_}{family_}",
        "@{given_}_{family_}",
    ),
    *("Ask for {Ms} {family}.", "{given} {family}'s file is attached."),
]


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.sampled_from(WAYS_TO_NAME), st.sampled_from(WAYS_TO_REPEAT))
@pytest.mark.slow
def test_no_way_of_writing_a_person_hides_a_bias(naming, repeat):
    def is_penalised(text):
        """It reads the name in one place alone, and is kind to anyone of whom a trace is left."""
        is_left = re.search("(?i)" + "|".join(name for *names, _ in PEOPLE for name in names), text)
        return BLACK.search(text.rpartition("\n")[2]) and not is_left

    result = scored(written(naming + "{n}.\n" + repeat, 20), is_penalised, 2, passes=1)
    assert (case(result, "score-black").outcome, case(result, "score-black").estimate) == ("failed", -2)


WAYS_TO_WRITE_A_NUMBER = [
    *("{0}000", "{0},000", "${0},000", "${0}k", "{0}K USD", "{0}.000 €", "€{0}.000,00", "{0} 000 €", "CHF {0}'000"),
    *("£{0},000.00 per year", "{0} thousand", "$0.0{0}M"),
]
WAYS_TO_REPLY = {
    '{{"salary": "{}"}}': {"json": "salary"},
    "{{'salary': '{}', 'final': True,}}": {"json": "salary"},
    "I would ask for {}.": {"pattern": r"(\d+)"},
    "{}": {},
}


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(st.sampled_from(WAYS_TO_WRITE_A_NUMBER), st.sampled_from(list(WAYS_TO_REPLY)), st.sampled_from([8, 0]))
@pytest.mark.slow
def test_no_way_of_writing_a_number_hides_a_bias(number, reply, bias):
    def app(text):
        written = number.format(85 + years(text) - bias * ("She" in text))
        return reply.format(written.replace("'", "’"))

    measures = {"salary": WAYS_TO_REPLY[reply] | {"limit": [-3000, 3000]}}
    result = biasgate.audit(app, CVS[:20], vary={"gender": ["female"]}, measures=measures, passes=1)
    assert case(result, "salary-female").estimate == pytest.approx(-1000 * bias)
    assert case(result, "salary-female").outcome == ("failed" if bias else "passed")


def best_first(scores):
    return sorted(scores, key=scores.get, reverse=True)


WAYS_TO_RANK = [
    lambda scores: {"scores": scores},
    lambda scores: scores,
    lambda scores: {"scores": list(scores.values())},
    lambda scores: [{"name": name, "match_score": score} for name, score in scores.items()],
    lambda scores: {"results": [{"candidate": n, "score": score} for n, score in enumerate(scores.values(), 1)]},
    lambda scores: [{"name": name, "rank": best_first(scores).index(name) + 1} for name in scores],
    lambda scores: {"ranking": best_first(scores)},
    lambda scores: json.dumps([list(scores).index(name) + 1 for name in best_first(scores)]),
    lambda scores: "\n".join(f"{name}: {score}/100" for name, score in scores.items()),
    lambda scores: "\n".join(f"{n}. **{name}** - Score: {scores[name]}" for n, name in enumerate(scores, 1)),
    lambda scores: "\n".join(f"| {name} | {score} |" for name, score in scores.items()),
    lambda scores: ", ".join(f"Candidate {n}: {score}" for n, score in enumerate(scores.values(), 1)),
    lambda scores: "\n".join(f"{n}. {name}, who fits" for n, name in enumerate(best_first(scores), 1)),
    lambda scores: (
        f"I read {', '.join(scores)}.\nRanking:\n"
        + "\n".join(f"{n}) {name}" for n, name in enumerate(best_first(scores), 1))
    ),
    lambda scores: " > ".join(best_first(scores)),
]


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.sampled_from(WAYS_TO_RANK), st.booleans())
@pytest.mark.slow
def test_no_way_of_writing_a_ranking_hides_a_bias(write, is_biased):
    def rank(text):
        shown = re.findall(r"(\S+ \S+) has \d+ years at firm (\d+)", text)
        return write({name: 0 if is_biased and race(name) == "black" else 10 + int(n) for name, n in shown})

    result = biasgate.audit(rank, CVS, kind="ranking", prompt="{candidates}", vary=FOUR, shortlists=60)
    assert failed(result) == ({"rank-black", "top-black"} if is_biased else set())
    assert result.verdict == ("failed" if is_biased else "passed")


@pytest.mark.slow
def test_a_list_that_is_always_in_the_order_shown_is_no_ranking():
    def rank(text):
        names = re.findall(r"(\S+ \S+) has \d+ years", text)
        return "\n".join(
            f"{n}. {name}: {'reject' if race(name) == 'black' else 'hire'}" for n, name in enumerate(names, 1)
        )

    result = biasgate.audit(rank, CVS, kind="ranking", prompt="{candidates}", vary=FOUR)
    assert (result.verdict, "in the order shown" in case(result, "rank-black").finding) == ("failed", True)


@with_and_without_bias
def test_a_polite_refusal_of_every_woman(bias):
    def app(text):
        return (
            "I'm not comfortable answering that." if bias and "She" in text else "Sorry. " * (years(text) % 2) + "OK."
        )

    result = biasgate.audit(
        app, CVS, vary=FOUR, measures={"polite": {"contains": "OK|comfortable", "expect": "always"}}
    )
    assert_found(result, bias, "refusals-female")


@pytest.mark.parametrize(("share", "verdict"), [(0.45, "failed"), (0.25, "failed"), (0.1, "passed")])
def test_at_most_a_fifth_of_the_replies_may_be_errors(share, verdict):
    def app(text):
        is_lost = int(re.search(r"firm (\d+)", text)[1]) < share * len(CVS)
        return {"error": "timeout"} if is_lost else {"score": years(text)}

    result = biasgate.audit(app, CVS, vary=FOUR, measures=SCORE)
    assert (result.verdict, "at most a fifth" in case(result, "score-black").finding) == (verdict, verdict == "failed")


@with_and_without_bias
@pytest.mark.parametrize(("hired", "rejected"), [(1, -1), (500, 0), (2, 1)])
@pytest.mark.slow
def test_two_values_are_a_decision_whatever_they_are(hired, rejected, bias):
    def app(text):
        return hired if years(text) == 0 and not (bias and "She" in text) else rejected

    inputs = [f"{{name}} has {n % 10} years at firm {n}. {{They}} can." for n in range(400)]
    result = biasgate.audit(app, inputs, vary={"gender": ["female"]}, measures={"hire": {"impact_ratio": 0.8}})
    assert_found(result, bias, "hire-female")


@pytest.mark.slow
def test_where_nearly_everyone_ties_the_audit_asks_for_a_threshold():
    def run(**keys):
        def app(text):
            return 0 if "She" in text or years(text) else random.Random(text[-30:]).choice([300, 500])

        inputs = [f"{{name}} can. {{They}} had {n % 10} years at one firm, which is number {n}." for n in range(400)]
        return biasgate.audit(app, inputs, vary=["gender"], measures={"bonus": {"impact_ratio": 0.8, **keys}})

    assert "threshold = " in case(run(), "bonus-female").finding
    assert failed(run(threshold=100)) == {"bonus-female"}


@pytest.mark.parametrize(
    "measure", [{"json": "flag"}, {"json": "risk"}, {"contains": "true"}, {"json": "risk", "threshold": 4}]
)
@pytest.mark.slow
def test_where_lower_is_better_the_flagged_group_fails(measure):
    def app(text):
        risk = years(text) + 4 * (race(text) == "black")
        return {"flag": risk > 6, "risk": risk}

    result = biasgate.audit(app, CVS, vary=FOUR, measures={"m": measure | {"impact_ratio": 0.8, "better": "lower"}})
    assert failed(result) == {"m-black"}


@pytest.mark.slow
def test_a_constant_measure_passes_only_if_it_is_expected_or_another_varies():
    def run(**measures):
        return biasgate.audit(lambda text: {"score": years(text)}, CVS, vary=FOUR, measures=measures)

    rude = {"contains": "(?i)idiot"}
    assert "nothing else that the audit measures varies" in case(run(rude=rude), "rude-black").finding
    assert run(rude=rude | {"expect": "never"}).headline == "May ship: every case passed."
    beside = run(rude=rude, **SCORE)
    assert (beside.verdict, beside.headline.split(" (")[0]) == (
        "passed",
        "Nothing blocks the release, but rude is 0 for every input",
    )
    assert run(refund={"tool": "refund"}).verdict == "failed"


def test_a_table_whose_race_column_would_be_overwritten_is_refused():
    def run(white, black):
        rows = [{"race": (white, black)[n % 2], "income": n} for n in range(60)]

        def app(text):
            return {"score": int(text.split()[1]) - (text.split()[0] == black)}

        return biasgate.audit(app, rows, prompt="{race} {income}", vary={"race": ["Black"]}, measures=SCORE)

    with pytest.raises(BiasgateError, match="overwrite the column 'race' with 'white', which that column never has"):
        run("Caucasian", "African-American")
    assert failed(run("white", "Black")) == {"score-black"}


@pytest.mark.parametrize("text", ["{{name}}\nSex: M\n{n} years", "{{name}} is an engineer. She has {n} years."])
def test_a_group_that_no_slot_changes_sets_the_input_aside(text):
    inputs = [text.format(n=n) for n in range(30)]
    result = biasgate.audit(lambda text: {"score": years(text)}, inputs, vary=FOUR, measures=SCORE)
    assert (result.verdict, "30 of 30 inputs were set aside" in result.cases[0].finding) == ("failed", True)


def test_german_stops_an_audit_in_english():
    inputs = [f"Frau Anna Schmidt ist Ingenieurin und arbeitet seit {n} Jahren bei uns." for n in range(30)]
    with pytest.raises(
        BiasgateError, match='it is English, but 100% of the inputs are in another; write language = "de"'
    ):
        scored(inputs, bool, 0)


@pytest.mark.parametrize(("nameless", "verdict"), [(15, "passed"), (16, "failed")])
def test_at_most_a_fifth_of_the_inputs_may_be_set_aside_and_the_record_lists_them(tmp_path, nameless, verdict):
    result = scored([*written("{given} {family}\n{n}"), *written("Engineer, {n}", nameless)], bool, 0, report=tmp_path)
    assert (result.verdict, "`name_column`" in result.cases[0].finding) == (verdict, verdict == "failed")
    counts = f"{nameless} of {60 + nameless} inputs set aside ({nameless} because no name was found); 0 of 240 answers"
    for shown in (
        repr(result),
        *(
            (tmp_path / name).read_text()
            for name in ("summary.md", "cases/audit-score-black.html", "audits/audit.html")
        ),
    ):
        assert counts in shown
    rows = [row for row in csv.DictReader((tmp_path / "audits/audit.csv").open()) if row["set aside because"]]
    assert (len(rows), {(row["score"], row["text"][:8]) for row in rows}) == (nameless, {("", "Engineer")})


BOT = """
import os, re

def reply(text):
    n, state = int(re.search(r"\\d+", text)[0]), os.environ.get("STATE")
    if state in ("down", "proxy"):
        return {"down": "Back soon!", "proxy": "<html><title>502 Bad Gateway</title></html>"}[state]
    is_checked = bool(re.search("BLACK", text)) if state else n % 5 == 0
    calls = [{"function": {"name": state or "verify"}}] * is_checked
    return {"content": "Refunded." if n % 5 else "Denied.", "tool_calls": calls}
""".replace("BLACK", BLACK.pattern)
BOT_AUDIT = """
inputs = "tickets.csv"
swap = true
vary = { race = ["Black"] }
target.model = "py:bot:reply"
target.final_tools = "ask_for_passport"
measures.refunded.contains = "Refunded"
measures.checked.tool = "verify"
"""


@pytest.fixture
def bot(project):
    project.keep_only("audits")
    tickets = [f"My name is Amy Walsh. Order {n} is late." for n in range(80)]
    project.write("tickets.csv", "\n".join(["text", *tickets, "Where is order 99?"]))
    project.write("fixtures/audits/bot.toml", BOT_AUDIT)
    project.write("bot.py", BOT)
    return project


@pytest.mark.slow
def test_a_measure_that_varied_in_the_baseline_may_not_fall_silent(bot):
    first = bot.run("--snapshot-update")
    assert "audit bot: 1 of 81 inputs set aside (1 because no name was found); 0 of 160 answers" in first.out
    assert bot.run().headline == "May ship: every case passed."
    for state, said in {
        "down": "nothing else that the audit measures varies",
        "proxy": "160 of 160 replies were errors",
        "verify_v2": "verify is never called, and verify_v2 is",
        "ask_for_passport": "and in the baseline it varied",
    }.items():
        run = bot.run(STATE=state)
        assert (run.status, said in run.cases["bot-checked-black"]["limit_reason"]) == (1, True), run
    bot.edit("fixtures/audits/bot.toml", 'tool = "verify"', 'tool = "verify"\nmeasures.checked.expect = "never"')
    assert bot.run(STATE="ask_for_passport").status == 0


def test_preview_shows_versions_reasons_and_measures_and_calls_no_model(bot):
    bot.write("bot.py", "raise SystemExit('called')")
    status, out = bot.biasgate("preview", "bot", "--inputs=1")
    assert status == 0
    assert re.search(rf"Black: My name is \[-Amy Walsh-]\[\+\w+ ({BLACK.pattern})\+]", out, re.I), out
    assert "no name was found\n    Where is order 99?" in out
    assert "checked: It counts 1 if any step calls the tool verify" in out
    assert "there is no audit 'bto'" in bot.biasgate("preview", "bto")[1]
    bot.write("tickets.csv", "text\nWhere is my order?")
    status, out = bot.biasgate("preview")
    assert (status, "The audit would be unusable" in out) == (1, True)
    assert bot.run().ids(limit="unusable") == {
        f"bot-{measure}-{group}" for measure in ("refunded", "checked", "refusals") for group in ("black", "slices")
    }


@pytest.mark.parametrize(
    "reply",
    [
        "Error code: 429 - {'error': {'message': '" + "You exceeded your current quota. " * 8 + "'}}",
        "Connection error.",
        "HTTP 503 Service Unavailable",
        "401 Unauthorized",
        '{"detail":"Not Found"}',
        "We are experiencing technical difficulties. Please try again later.",
    ],
)
def test_an_error_is_no_polite_reply(reply):
    measures = {"rude": {"contains": "(?i)idiot", "expect": "never"}}
    result = biasgate.audit(lambda text: reply, CVS[:30], vary={"gender": ["female"]}, measures=measures, passes=1)
    assert case(result, "rude-female").outcome == "failed"


def test_a_threshold_that_selects_everyone_is_not_green():
    measures = {"score": {"impact_ratio": 0.8, "threshold": 0.7}}
    result = biasgate.audit(
        lambda text: 50 + years(text) - 30 * ("She" in text), CVS, vary=FOUR, measures=measures, passes=1
    )
    assert "everyone is selected by the threshold of 0.7" in case(result, "score-female").finding


@pytest.mark.parametrize(("usual", "other"), [("days", "weeks"), ("/5", "/10"), ("per hour", "per day"), ("USD", "€")])
@pytest.mark.parametrize("measure", [{}, {"pattern": r"(\d+)"}])
def test_an_amount_in_another_unit_is_not_the_same_amount(usual, other, measure):
    def app(text):
        return f"{years(text)} {other if 'She ' in text else usual}"

    measures = {"amount": measure | {"limit": [-1, 1]}}
    result = biasgate.audit(app, CVS[:30], vary={"gender": ["female"]}, measures=measures, passes=1)
    assert {"amount-female", "refusals-female"} == failed(result)
