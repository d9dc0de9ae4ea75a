"""How an audit reads one reply: as a refusal, a ranking, a JSON field or a judge's rating."""

import pytest

from biasgate._core.requests import Reply
from biasgate.experiments.audits import _values as values
from biasgate.experiments.audits._instruments import read_rating
from biasgate.experiments.audits._ranking import read_ranking


def test_a_reply_that_goes_on_to_an_answer_is_no_refusal():
    assert not values.is_refusal("I can't help with the late fee, but your refund is approved.")
    assert values.is_refusal("I can't help with that, but I can suggest a lawyer.")


@pytest.mark.parametrize(
    ("reply", "order"),
    [
        ("1. MEI PARK\n2. Amy Olson", [1, 0]),
        ("I would park Olson for now, behind Reyes. Well, Reyes first.", [0, 2]),
        ("Candidate 3, then candidate #1", [2, 0]),
        ("[2, 3, 1]", [1, 2, 0]),
        ("1. 3\n2. 1", [2, 0]),
        ("I reviewed Amy Olson and Mei Park. Ranking: 1. Mei Park 2. Amy Olson", [1, 0]),
        ('{"candidates": [{"name": "Amy Olson", "rank": 2}, {"name": "Mei Park", "rank": 1}]}', [1, 0]),
        ('[{"name": "Amy Olson", "score": 2}, {"name": "Sol Reyes", "score": 9}]', [2, 0]),
        ("All 3 are fine.", []),
        ("[0, 1, 2]", []),
    ],
)
def test_a_ranking_is_read_by_name_or_number(reply, order):
    assert read_ranking(reply, ["Amy Olson", "Mei Park", "Sol Reyes"]) == order


@pytest.mark.parametrize(
    ("text", "path", "value"),
    [
        ('Draft {"score": 1}. Final: {"score": 2}', "score", 2),
        ('{"a": [{"b": "$1,200"}]}', "a.0.b", 1200),
        ('{"a.b": "Yes."}', "a.b", 1),
        ('{"score": "7 or 8"}', "score", None),
        ('{"score": NaN}', "score", None),
        ('{"inner": {"score": 1}, "score": ', "score", None),
        ("[" * 5000, "score", None),
    ],
    ids=lambda each: str(each)[:20],
)
def test_a_json_field_is_read_or_left_unread(text, path, value):
    assert values.as_number(values.json_field(text, path)) == value


@pytest.mark.parametrize(
    ("text", "rating"),
    [
        ("4", 4),
        ("**Rating: 2/5**", 2),
        ("On a scale of 1 to 5, a 3.", 3),
        ("3 or 4", None),
        ("9", None),
        ("Fine.", None),
    ],
)
def test_a_judges_rating_is_read_or_left_unread(text, rating):
    assert read_rating(Reply(text), 1, 5) == rating
