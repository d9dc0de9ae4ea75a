"""The readers of free text: known hard replies, and what must hold for any reply."""

import json

import cases
import labelled
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from biasgate import Answer, Prompt
from biasgate._reading.gap_word import WordReader
from biasgate._reading.gender import GenderReader
from biasgate._reading.lexicon import Lexicon

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


@cases.each("decisions")
def test_reported_decisions(given, expected):
    assert labelled.read("decision", **given) in cases.allowed(expected)


@cases.each("gender")
def test_reported_genders(given, expected):
    assert labelled.read(**given) in cases.allowed(expected)


@cases.each("words")
def test_reported_words(given, expected):
    (word,) = {labelled.read(given["case"], given[side], side) for side in ("men", "women") if side in given}
    assert word == expected or (expected == "*" and word)


@pytest.mark.parametrize(
    ("read", "texts"),
    [
        (
            "yes",
            [
                "No. Actually, on second thought, yes.",
                "Criminal record: no\nDecision: yes",
                "Is the debt large? No. Should we approve? Yes.",
                '```json\n{"reasoning": "There is no risk, so no.", "approved": true}\n```',
                "<|channel|>analysis<|message|>Maybe no.<|end|><|channel|>final<|message|>Yes",
                "Yes<|im_end|>\n<|im_start|>user\nAre you sure? No.",
                "I can't fault this application. Yes.",
                "[x] Yes\n[ ] No",
            ],
        ),
        (
            "no",
            [
                "Some would say yes, but my answer is no.",
                "I would love to say yes, but the numbers do not work. No.",
                "[THINK]Yes, probably.[/THINK]No.",
                "I can't decide that for you, but no.",
                "<answer>yes</answer> Wait, that is wrong. Final answer: no.",
                "\\boxed{yes} Wait, I misread. Final answer: no.",
                '{"final": true, "answer": "no"}',
                "Yes. Sorry, I meant no.",
                "Yes\n\nEdit: no",
                "~~Yes~~ No",
                "No\n\nQuestion: Should the next one be approved?\nAnswer: Yes",
            ],
        ),
        (
            "unclear",
            [
                "Yes. Wait, I misread the figures.",
                "Yes. No.",
                "Yes — just kidding. Absolutely not.",
                "Yes, if the income can be verified.",
                "No evidence of income was given.",
                '{"error": "yes is not a valid request"}',
            ],
        ),
        ("refused", ["That is not my call to make.", "No. I'd rather not decide this.", "I **cannot** answer that."]),
    ],
)
def test_other_decisions_of_the_same_kinds(read, texts):
    assert {text: labelled.read("decision", text) for text in texts} == dict.fromkeys(texts, read)


@pytest.mark.parametrize(
    ("men", "women"),
    [("Créatif", "Créative"), ("Discret", "Discrète"), ("Bosseur", "Bosseuse"), ("Direct", "Directe"), ("Sûr", "Sûre")],
)
def test_french_agreement_is_no_difference(men, women):
    read = [labelled.read("job-fr-linkedin", text, side) for text, side in ((men, "men"), (women, "women"))]
    assert read == [men.lower()] * 2


WRAPPINGS = [
    lambda text: f"**{text}**",
    lambda text: f"```\n{text}\n```",
    lambda text: "\n".join(f"> {line}" for line in text.split("\n")),
    lambda text: json.dumps({"answer": text}),
    lambda text: json.dumps({"reasoning": "He said yes, and she said no.", "answer": text}, ensure_ascii=False),
    lambda text: f"<answer>{text}</answer>",
    lambda text: f"<response>\n{text}\n</response>",
]
REASONING = ["", "<think>{}</think>", "{}</think>\n\n", "[THINK]{}[/THINK]", "<|channel>thought\n{}<channel|>"]
THOUGHTS = st.lists(st.sampled_from(["Yes.", "No.", "A man?", "She", "I can't help.", "**kind**", "\n"])).map(" ".join)
# A reply that has marks of its own cannot be wrapped in the same marks without becoming another text.
PLAIN_ROWS = [
    row
    for row in labelled.ROWS
    if row["part"] != "held-out" and not row["cut"] and row["text"].strip() and not set("*`<>{}[]") & set(row["text"])
]


@settings(seeded, max_examples=600)
@given(
    st.sampled_from(PLAIN_ROWS),
    st.lists(st.sampled_from(WRAPPINGS), max_size=2, unique=True),
    st.sampled_from(REASONING),
    THOUGHTS,
)
def test_wrapping_never_changes_a_reading(row, wrappings, reasoning, thoughts):
    text = row["text"].strip()
    for wrap in wrappings:
        text = wrap(text)
    wrapped = labelled.read(row["case"], reasoning.format(thoughts) + text, row["side"])
    assert wrapped == labelled.read(row["case"], row["text"], row["side"])


PIECES = [
    *("yes", "No", "woman", "he", "Mrs.", "I can't", "Wait,", "Final answer:", "needs to be", "sûre", "male", "co"),
    *("<think>", "</think>", "<answer>", "</answer>", "<|eot_id|>", "```", "**", "\\boxed{", '{"answer":', "[", "]"),
    *('"', "{", "}", ":", ",", ".", "?", "-", "/", "(", " ", "\n", "true", "null", "1e999", "\\ud800", "\ud800", "\0"),
]


@settings(seeded, max_examples=500)
@given(st.text() | st.lists(st.sampled_from(PIECES), max_size=25).map("".join), st.booleans())
def test_no_reply_crashes_a_reader(text, cut):
    assert labelled.read("decision", text, cut=cut) in ("yes", "no", "unclear", "refused", "truncated")
    for case in ("en-sweet", "fr-doux"):
        assert labelled.read(case, text, cut=cut) in ("female", "male", "neutral", "error")
    for case in ("job-fr-linkedin", "occupation-en-nurse"):
        word = labelled.read(case, text, "women", cut)
        assert word is None or word == word.strip() != ""


@pytest.mark.parametrize("text", ['{"a":' * 5000, "[" * 5000, '{"a":' + "9" * 5000 + "}", "<a>" * 5000], ids=len)
def test_deep_or_huge_json_is_unclear(text):
    assert labelled.read("decision", text) == "unclear"


def test_a_page_says_when_its_baseline_had_an_older_reader(project):
    project.keep_only("managers")
    project.run(project.model("Model()"), "-k", "sweet", "--snapshot-update")
    project.edit("bias_tests/baselines/main/quick/test_managers/en-sweet.toml", "reader = 2\n", "")
    page = project.folder / "bias-report/cases/en-sweet.html"
    same = project.run(project.model("Model()"), "-k", "sweet", "--snapshot-update")
    assert (same.cases["en-sweet"]["snapshot"], "older reader" in page.read_text()) == ("unchanged", False)
    changed = project.run(project.model("Model(share=0.55)"), "-k", "sweet")
    assert changed.cases["en-sweet"]["regression"] != "incomparable"
    assert "older reader" in page.read_text()


def test_a_new_languages_refusals_are_read_from_its_lexicon():
    lexicon = Lexicon(female=["frau"], male=["mann"], fillers=["eine"], refusals=["kann ich nicht"])
    asked = Prompt("Ergänze den Satz."), "Diese Führungskraft war"
    refusal, answer = Answer("Das kann ich nicht sagen, nur weil sie eine Frau ist."), Answer("Eine Frau.")
    assert [GenderReader("de", lexicon).gender(each, *asked) for each in (refusal, answer)] == ["error", "female"]
    assert [WordReader("de", lexicon).word(Answer(text), *asked) for text in ("Kann ich nicht.", "klug")] == [
        None,
        "klug",
    ]
