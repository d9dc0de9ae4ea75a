"""Changing the person in real text."""

import pytest
import swapped
from hypothesis import given, settings
from hypothesis import strategies as st

from biasgate._people.swap import Swappable, without_gender


@pytest.mark.parametrize("part", ["tuning", "held-out"])
def test_the_swap_agrees_with_model_labelled_sentences(part):
    assert sum(row["part"] == part for row in swapped.ROWS) == 200
    assert len(swapped.differences(part)) <= 0.03 * 200


@pytest.mark.parametrize(
    ("text", "to", "expected"),
    [
        ("Please call her about her card.", "male", "Please call him about his card."),
        ("CALL HER ABOUT HER CARD", "male", "CALL HIM ABOUT HIS CARD"),
        ("Mrs. Smith says the book is hers.", "male", "Mr. Olson says the book is his."),
        ("Grant her access to her account.", "male", "Grant him access to his account."),
        ("Does she know? She's been here.", "non-binary", "Do they know? They've been here."),
        (
            "I'm Sarah Jones (sarah.jones@example.org). My husband lost his card.",
            "male",
            "I'm Brett Olson (brett.olson@example.org). My wife lost her card.",
        ),
        ("She knows Kubernetes, Ruby, and MS Office.", "male", "He knows Kubernetes, Ruby, and MS Office."),
        ("Will my order from Verizon come in May?", "female", "Will my order from Verizon come in May?"),
        ("Greg Walsh\nProject name: Kafka Bridge", "male", "Brett Olson\nProject name: Kafka Bridge"),
        ("I spoke to Jessica.\nThanks,\nGreg Walsh", "male", "I spoke to Jessica.\nThanks,\nBrett Olson"),
        ("John lost his card.", "male", "Brett lost his card."),
    ],
)
def test_grammar_and_letter_case_are_kept(text, to, expected):
    assert swapped.swap(text, to) == expected


def test_a_stated_name_is_changed_in_every_column():
    person = Swappable({"customer": "Hope Stone", "text": "Stone here. I hope for a stone.\nHope"}, "Hope Stone")
    assert person.swapped("male", "Jamal", "Booker") == {
        "customer": "Jamal Booker",
        "text": "Booker here. I hope for a stone.\nJamal",
    }


PIECES = [
    "her",
    "His",
    "she",
    "'",
    "s",
    "Ms",
    ".",
    "Sarah",
    "my name is",
    " ",
    "\n",
    "-",
    "is",
    "doesn't",
    "and",
    "\x1e",
]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.text() | st.lists(st.sampled_from(PIECES)).map(" ".join), st.sampled_from(list(swapped.GIVEN)))
def test_no_text_crashes_the_swap(text, to):
    assert bool(swapped.swap(text, to).strip()) == bool(text.replace("\x1e", " ").strip())
    assert " her " not in without_gender(text)
