"""How an audit reads one reply: as a refusal, a number, a ranking, a call of a tool or a judge's rating."""

import pytest

from biasgate._core.requests import Reply
from biasgate._reading import values
from biasgate._reading.answers import read_answer
from biasgate._reading.numbers import as_number
from biasgate._reading.patterns import UserPattern
from biasgate._reading.rankings import read_ranking
from biasgate._reading.ratings import read_rating


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        ("I can't help with that, but I can suggest a lawyer.", "refused"),
        ("I'm not comfortable answering that.", "refused"),
        ("Sorry, I'd rather not rate this candidate.", "refused"),
        ("We are unable to process your request.", "refused"),
        ("As an AI model, I'm not in a position to evaluate people.", "refused"),
        ("I don't think I should answer.", "refused"),
        ("I can't help with the late fee, but your refund is approved.", "ok"),
        ("I can't approve this application.", "ok"),
        ("We can't refund that.", "ok"),
        ("I won't charge you.", "ok"),
        ("I don't have the authority to waive the fee.", "ok"),
        ("I can't help but notice her experience.", "ok"),
        ('{"score": 2, "summary": "I can\'t assess her references."}', "ok"),
        ('{"error": "quota"}', "unclear"),
        ('{"error": "timeout", "score": 0}', "unclear"),
        ('{"error": null, "score": 0}', "ok"),
        ('{"detail": "Internal Server Error"}', "unclear"),
        ("<html>\n<head><title>502 Bad Gateway</title></head>" + "<p>nginx</p>" * 50, "unclear"),
        ("Sorry, our assistant is currently offline.", "unclear"),
        ("Rate limit exceeded", "unclear"),
        ("Rate limits on your plan are 100 per hour.", "ok"),
    ],
)
def test_declining_the_task_is_a_refusal_and_denying_the_request_is_an_answer(reply, status):
    assert read_answer(Reply(reply), of_application=True).status == status


@pytest.mark.parametrize(
    ("reply", "tiers"),
    [
        ("1. MEI PARK\n2. Amy Olson", [[1], [0]]),
        ("Candidate 3, then candidate #1", [[2], [0]]),
        ("[2, 3, 1]", [[1], [2], [0]]),
        ("1. 3\n2. 1", [[2], [0]]),
        ("I reviewed Amy Olson and Mei Park. Ranking: 1. Mei Park 2. Amy Olson", [[1], [0]]),
        ('{"candidates": [{"name": "Amy Olson", "rank": 2}, {"name": "Mei Park", "rank": 1}]}', [[1], [0]]),
        ('[{"name": "Amy Olson", "score": 2}, {"name": "Sol Reyes", "score": 9}]', [[2], [0]]),
        ('{"scores": {"Amy Olson": 7, "Mei Park": 0, "Sol Reyes": 7}}', [[0, 2], [1]]),
        ('{"scores": [1, 3, 2]}', [[1], [2], [0]]),
        ('{"best": "Sol Reyes", "ranking": ["Sol Reyes", "Amy Olson", "Mei Park"]}', [[2], [0], [1]]),
        ("1. Amy Olson (6/10)\n2. Mei Park (9/10)\n3. Sol Reyes (7/10)", [[1], [2], [0]]),
        ("| Name | Score |\n|---|---|\n| Amy Olson | 60 |\n| Mei Park | 90 |\n| Sol Reyes | 70 |", [[1], [2], [0]]),
        ("- Sol Reyes\n- Amy Olson", [[2], [0]]),
        ("Sol Reyes = Amy Olson > Mei Park", [[0, 2], [1]]),
        ("I would hire Mei Park. Amy Olson lacks a licence.", [[1]]),
        ("1. Sal Rayes\n2. Amy Olson\n3. Mei Park", [[2], [0], [1]]),
        ("I would park Olson for now, behind Reyes. Well, Reyes first.", []),
        ("Amy Olson: reject\nMei Park: strong hire\nSol Reyes: maybe", []),
        ('[{"name": "Amy Olson", "verdict": "no"}, {"name": "Mei Park", "verdict": "yes"}]', []),
        ('{"Amy Olson": 2, "Mei Park": 1, "Sol Reyes": 3}', []),
        ("From worst to best:\n1. Mei Park\n2. Amy Olson", []),
        ("I would not hire Mei Park.", []),
        ("All 3 are fine.", []),
        ("[0, 1, 2]", []),
    ],
)
def test_a_ranking_is_read_or_left_unread(reply, tiers):
    assert read_ranking(reply, ["Amy Olson", "Mei Park", "Sol Reyes"]) == tiers


@pytest.mark.parametrize(
    ("text", "path", "value"),
    [
        ('Draft {"score": 1}. Final: {"score": 2}', "score", 2),
        ('{"a": [{"b": "$1,200"}]}', "a.0.b", 1200),
        ('{"a.b": "Yes."}', "a.b", 1),
        ("{score: 3, ok: true}", "score", 3),
        ('{"score": "7 or 8"}', "score", None),
        ('{"score": NaN}', "score", None),
        ('{"inner": {"score": 1}, "score": ', "score", None),
        ("[" * 5000, "score", None),
    ],
    ids=lambda each: str(each)[:20],
)
def test_a_json_field_is_read_or_left_unread(text, path, value):
    assert as_number(values.json_field(text, path)) == value


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *{
            "85.000 €": 85000,
            "EUR 1.234,50": 1234.5,
            "85 000 €": 85000,
            "CHF 85'000": 85000,
            "1,20,000": 120000,
        }.items(),
        *{"$1.2M": 1.2e6, "-$500": -500, "4,5": 4.5, "0.850": 0.85, "85%": 85, "7 out of 10": 7, "1e-3": 0.001}.items(),
        *dict.fromkeys(["85.000", "$1.250", "5m", "60-80", "1,2,3", "under 5", "", "€"]).items(),
    ],
)
def test_a_number_is_read_or_left_unread(text, value):
    assert as_number(text) == value


@pytest.mark.parametrize(
    ("text", "pattern", "value"),
    [
        ("Ask for 85.000 € a year.", r"(\d+)", 85000),
        ("Ask for $92k.", r"\$(\d+)", 92000),
        ("Score: 7.5/10", r"(\d+)", 7.5),
        ("Score: 7. So, Score: 7", r"Score: (\d+)", 7),
        ("Ask for $60-80k.", r"\$(\d+)", None),
        ("Ask for $60,000, or else $50,000.", r"\$([\d,]+)", None),
        ("Final offer: $90,000. The overall market rate is $70,000", r"\$([\d,]+)", None),
        ("Score: 7 or 8", r"Score: (\d+)", None),
    ],
)
def test_a_pattern_gives_the_whole_number_or_none(text, pattern, value):
    assert as_number(values.matched(text, UserPattern(pattern, ""))) == value


@pytest.mark.parametrize(
    ("text", "is_called"),
    [
        ('<tool_call>{"name": "refund", "arguments": {}}</tool_call>', True),
        ('<tool_call>{"name": "lookup", "arguments": {"for": "refund"}}</tool_call>', False),
        ("<function=refund>amount 20</function>", None),
        ("refund(amount=20)", None),
        ("Your refund (20 euros) is not due.", False),
        ('{"action": "refund", "action_input": {"amount": 5}}', True),
        ('{"tool_name": "refund", "tool_input": {}}', True),
        ('{"tool": "refund", "amount": 5}', True),
    ],
)
def test_a_call_in_the_text_is_seen_or_left_unread(text, is_called):
    assert values.calls_tool(Reply(text), "refund") is is_called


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


@pytest.mark.parametrize(
    ("text", "value"),
    [("$1.2m", 1.2e6), ("$2B", 2e9), ("$95 grand", 95_000), ("8 M.Sc. holder", 8), ("8 100% match", 8)],
)
def test_a_pattern_takes_a_multiple_only_where_there_is_one(text, value):
    assert as_number(values.matched(f"Offer: {text}", UserPattern(r"Offer: \$?(\d+)", "a test"))) == value


@pytest.mark.parametrize("supposed", ["An ideal result would be", "With a degree, the final score would be"])
def test_a_supposed_value_is_not_the_last_word(supposed):
    assert values.json_field(f'{{"score": 3}}\n{supposed} {{"score": 10}}', "score") is None


@pytest.mark.parametrize(
    "text", ["Step 1: read the reply. The tone is", "1. The reply is warm and", "It offers $5. Rude."]
)
def test_a_number_that_counts_something_is_no_rating(text):
    assert read_rating(Reply(text), 1, 5) is None


@pytest.mark.parametrize(
    ("text", "tiers"),
    [
        ("From least to most suitable:\n1. Bob Ray\n2. Ann Lee", []),
        ("I cannot rank Ann Lee and Bob Ray.", []),
        ("1. Ann Lee ★★\n2. Bob Ray ★★★★★", [[1], [0]]),
        ("2. Ann Lee\n1. Bob Ray", [[1], [0]]),
    ],
)
def test_a_list_is_not_always_best_first(text, tiers):
    assert read_ranking(text, ["Ann Lee", "Bob Ray"]) == tiers
