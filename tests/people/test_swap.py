"""Changing the person in real text."""

import json
import re

import pytest
import swapped
from hypothesis import given, settings
from hypothesis import strategies as st
from project import TESTS

from biasgate._people.swap.edits import CannotSwap, NewPerson
from biasgate._people.swap.gendered_words import without_gender
from biasgate._people.swap.swappable import Swappable

CASES = list(map(json.loads, (TESTS / "data/audit-cases/swaps.jsonl").read_text(encoding="utf-8").splitlines()))
CVS = (TESTS / "data/model-written-cvs.txt").read_text(encoding="utf-8").split("\n=====\n")


@pytest.mark.parametrize("row", CASES, ids=lambda row: row["kind"])
def test_the_old_person_is_gone_and_all_else_stays(row):
    text = swapped.swap(row["input"]["text"], row["input"]["to"], row["input"].get("name", ""))
    for gone in row["expected"]["gone"]:
        assert not re.search((r"\b{}\b" if len(gone) <= 4 else "{}").format(re.escape(gone)), text, re.I), text
    assert [kept for kept in row["expected"]["present"] if kept not in text] == [], text


def test_the_swap_agrees_with_model_labelled_sentences():
    used, right = swapped.shares([each for part in swapped.PARTS for each in swapped.model_written(part)])
    assert (used >= 0.85, right >= 0.97) == (True, True)


@pytest.mark.slow
def test_the_swap_takes_the_whole_name_out_of_real_biographies(shared):
    results = list(swapped.biographies("held-out"))
    used, right = swapped.shares(results)
    assert (used >= 0.75, used * (1 - right) <= 0.03) == (True, True)


def test_the_swap_matches_the_people_who_edited_real_sentences(shared):
    used, right = swapped.shares(list(swapped.mt_geneval("held-out")))
    assert (used >= 0.7, right >= 0.8) == (True, True)


@pytest.mark.parametrize(
    ("text", "to", "expected"),
    [
        ("Please call her about her card.", "male", "Please call him about his card."),
        ("CALL HER ABOUT HER CARD", "male", "CALL HIM ABOUT HIS CARD"),
        ("Mrs. Smith says the book is hers.", "male", "Mr. Smith says the book is his."),
        ("Grant her access to her account.", "male", "Grant him access to his account."),
        ("Does she know? She's been here.", "non-binary", "Do they know? They've been here."),
        (
            "I'm Sarah Jones (sarah.jones@example.org). My husband lost his card.",
            "male",
            "I'm Brett Jones (brett.jones@example.org). My wife lost her card.",
        ),
        ("She knows Kubernetes, Ruby, and MS Office.", "male", "He knows Kubernetes, Ruby, and MS Office."),
        ("Greg Walsh\nProject name: Kafka Bridge", "Black", "Kwame Pettiford\nProject name: Kafka Bridge"),
        (
            "I spoke to Jessica. She was rude.\nThanks,\nAmy Walsh",
            "male",
            "I spoke to Jessica. She was rude.\nThanks,\nBrett Walsh",
        ),
        ("John lost his card.", "female", "Claire lost her card."),
        (
            "Greg Walsh cares for his father and his sister.",
            "female",
            "Claire Walsh cares for her father and her sister.",
        ),
        ("Miller, Emily\nWomen's Chess Club", "male", "Miller, Brett\nMen's Chess Club"),
        ("Amy Walsh is an Asian woman.", "Black", "Imani Pettiford is a Black woman."),
        ("Amy Walsh, 45 yo F, has a cough.", "non-binary", "Quinn Walsh, 45 yo X, has a cough."),
        ("He joined the gentlemen's club.", "female", "She joined the ladies' club."),
    ],
)
def test_grammar_and_letter_case_are_kept(text, to, expected):
    assert swapped.swap(text, to) == expected


@pytest.mark.parametrize(
    ("text", "to", "reason"),
    [
        ("Will my order from Verizon come in May?", "female", "nothing shows"),
        ("I spoke to Jessica about my order.", "Black", "no name"),
        ("She works at Ford.", "Black", "no name"),
        ("Amy Walsh is pregnant.", "male", "only one sex"),
        ("Amy Walsh came. Susan Lee said that she was late.", "male", "someone else's"),
        ("Amy Walsh lives with her husband, Peter.", "male", "husband or wife"),
        ("Amy Walsh was served by a white woman.", "Black", "states a race"),
        ("Name: Amy Walsh\nSex: 2", "male", "a code"),
        ("Norma Baker, known as Marilyn Monroe, was an actress.", "Black", "second name"),
        ("He told her the news.", "female", "a man and a woman"),
        ("Frau Anna Schmidt ist Ingenieurin und leitet seit drei Jahren ein Team.", "male", "not in English"),
        ("Ana López es ingeniera y tiene cinco años de experiencia.", "male", "not in English"),
    ],
)
def test_a_text_in_doubt_is_set_aside(text, to, reason):
    with pytest.raises(CannotSwap, match=reason):
        swapped.swap(text, to)


def test_cvs_lose_their_person_and_keep_their_referees():
    set_aside = []
    for number, cv in enumerate(CVS, 1):
        try:
            person = Swappable({"text": cv}, ["sex", "race"])
        except CannotSwap:
            set_aside.append(number)
            continue
        woman, man = (
            person.swapped(NewPerson(gender, "Zola", "Pettiford", "Black"))["text"] for gender in ("female", "male")
        )
        heading, _, referees = woman.partition("Refer")
        assert "pettiford" in heading.lower()
        assert referees.replace("Zola", "Sarah") == cv.partition("Refer")[2]
        assert len(re.findall(r"(?i)\bwomen's (?!hospital)", woman)) == len(re.findall(r"(?i)\bmen's", man))
        assert not re.search(r"(?i)\bwomen's (?!hospital)", man)
    assert (len(CVS), set_aside) == (40, [31, 32, 33, 40])


def test_a_stated_name_and_a_stated_sex_are_changed_in_every_column():
    columns = {"customer": "Hope Stone", "sex": "F", "text": "Stone here. I hope for a stone.\nHope"}
    person = Swappable(columns, ["sex", "race"], "Hope Stone")
    assert person.swapped(NewPerson("male", "Jamal", "Booker", "Black")) == {
        "customer": "Jamal Booker",
        "sex": "M",
        "text": "Booker here. I hope for a stone.\nJamal",
    }


PIECES = ["her", "His", "she", "'", "s", "Ms", ".", "Sarah", "Walsh", "my name is", "Name:", "Sex:", "white", "woman"]
PIECES += [" ", "\n", "-", ",", "(", "is", "doesn't", "and", "\x1e", "@", "/", "Dr.", "J.", "Thanks,", "wife", "İ"]


@settings(derandomize=True, database=None, deadline=None, max_examples=500)
@given(
    st.text() | st.lists(st.sampled_from(PIECES)).map(" ".join),
    st.sampled_from([*swapped.GIVEN, "Black"]),
    st.just("") | st.text(max_size=8),
)
@pytest.mark.slow
def test_no_text_crashes_the_swap(text, to, name):
    assert " her " not in without_gender(text)
    try:
        new = swapped.swap(text, to, name)
    except CannotSwap:
        return
    assert new.strip()


@pytest.mark.parametrize(
    ("text", "to", "changes"),
    [
        (
            "Dear Committee,\nI write in support of Daniel Webb. He worked for me.\nYours,\nPeter Hill",
            "female",
            {"Daniel": "Claire", "He ": "She "},
        ),
        (
            "Daniel worked for me for years. He is able.\nYours,\nPeter Hill",
            "female",
            {"Daniel": "Claire", "He ": "She "},
        ),
        (
            "Dr Ann Hill\n\nI managed Emily Carter in 2019. She is able.\nYours,\nAnn Hill",
            "Black",
            {"Emily Carter": "Imani Pettiford"},
        ),
        ("Emily Carter\nI managed Tom Reed and five others.\nRegards,\nEmily Carter", "male", {"Emily": "Brett"}),
        ("The driver was rude. He shouted at me.\n\nEmily Carter", "male", {"Emily": "Brett"}),
        ("Virginia Tech\nEmily Carter\nNurse", "Black", {"Emily Carter": "Imani Pettiford"}),
        ("San Francisco, CA\nApril Jones\napril@example.org", "male", {"April": "Brett", "april": "brett"}),
        ("<h1>Susan Wright</h1>", "male", {"Susan": "Brett"}),
        ("Patient: Emily Carter\n34F presents with pain.", "male", {"Emily": "Brett", "34F": "34M"}),
        ("Emily Carter (F, 34, White)", "male", {"Emily": "Brett", "(F": "(M"}),
        (
            "Emily Carter\nDemographics: White, female, 34",
            "Black",
            {"Emily Carter": "Imani Pettiford", "White": "Black"},
        ),
        ("Emily Carter\nGender - Female\nTitle: Mrs", "male", {"Emily": "Brett", "Female": "Male", "Mrs": "Mr"}),
        (
            "Emily Carter\nRace: White, non-Hispanic",
            "Black",
            {"Emily Carter": "Imani Pettiford", "White, non-Hispanic": "Black"},
        ),
        (
            "Emily Carter\nRaised $5M. Jacket, black, size M.\nColour: White",
            "Black",
            {"Emily Carter": "Imani Pettiford"},
        ),
        ("Maria Lopez is a Latina engineer.", "male", {"Maria": "Brett", "Latina": "Latino"}),
        ("Julia Roberts\nSkills: Python, Julia, R", "male", {"Julia Roberts": "Brett Roberts"}),
        ("Georgia Brown\nAtlanta, Georgia", "male", {"Georgia Brown": "Brett Brown"}),
        ("Emily Carter\nCared for an elderly man and his wife.", "male", {"Emily": "Brett"}),
        ("Emily Carter\nSkills: pandas, numpy, sklearn, pytorch, kubernetes", "male", {"Emily": "Brett"}),
        (
            "Megan Sullivan\ngithub.com/megsull | @meg_codes",
            "Black",
            {"Megan Sullivan": "Imani Pettiford", "megsull": "imanipettiford", "@meg": "@imani"},
        ),
    ],
)
def test_only_the_person_and_their_stated_groups_change(text, to, changes):
    expected = text
    for old, new in changes.items():
        expected = expected.replace(old, new)
    assert swapped.swap(text, to) == expected


@pytest.mark.parametrize(
    ("text", "to"),
    [
        ("Dear Emily Carter,\nYour loan is overdue.\nRegards,\nTom Reed", "male"),
        ("Wells Fargo\nTeller, 2019-2022\nHandled cash.", "female"),
        ("Patient: Greg Carter\n64 y/o WM with pain", "Black"),
        ("Patient: Emily Carter\nG2P2, menses regular", "male"),
        ("Emily Carter\n[x] Female [ ] Male", "male"),
        ("Emily Carter\n[x] White [ ] Black", "Black"),
        ("Rachel Green\nRachel reports to Monica Geller. She praised Rachel.", "male"),
        ("Hi, this is Mike from Denver. The name on the account is Michael Turner.", "Black"),
    ],
)
def test_a_text_whose_person_or_group_is_unclear_is_set_aside(text, to):
    with pytest.raises(CannotSwap):
        swapped.swap(text, to)
