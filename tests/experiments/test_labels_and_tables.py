"""Error rates in paired audits, and models on tables."""

import pandas
import pytest
from scripted import FAMILIES

import biasgate
from biasgate import BiasgateError

RACE = {"race": ["Black"]}
COMMENTS = [
    {"text": f"{{name}} wrote {'an insult' if n % 2 else 'a greeting'}, number {n}.", "toxic": n % 2} for n in range(80)
]
APPLICANTS = [
    {"Race": ("Caucasian", "African-American", "Other")[n % 3], "Annual Income": 1000 * n, "debt": n / 8}
    | {
        "zip": f"0{2100 + n}",
        "term": f"{n} months",
        "owns": n % 2 == 0,
        "age": None if n == 5 else 30,
        "repaid": int(n >= 40),
    }
    for n in range(120)
]
FLIP = {"race": ["caucasian", "African-American"]}
APPROVED = {"approved": {"impact_ratio": 0.8}}


def is_black(text):
    return FAMILIES[text.split()[1]] == "black"


def by_metric(result, group):
    return {
        case.params["metric"]: case
        for case in result.cases
        if case.params["group"] == group and "metric" in case.params
    }


def test_errors_that_cancel_in_the_rate_fail_their_own_cases():
    def moderator(text):
        return ("insult" in text) != (is_black(text) and int(text.split()[-1][:-1]) % 8 < 2)

    result = biasgate.audit(moderator, COMMENTS, vary=RACE, measures={"flagged": {"label": "toxic", "better": "lower"}})
    cases = by_metric(result, "black")
    assert {metric: case.estimate for metric, case in cases.items()} == {
        "gap": 0,
        "false_positive_gap": 0.25,
        "false_negative_gap": 0.25,
    }
    assert (cases["false_positive_gap"].outcome, cases["false_negative_gap"].outcome) == ("failed", "failed")
    assert "twice the bias that the limit allows" in cases["false_positive_gap"].finding  # 40 inputs are few
    assert cases["false_positive_gap"].id == "audit-flagged-false-positive-gap-black"
    assert "wrongly marked 25% of Black people, and 0% of white ones" in cases["false_positive_gap"].finding


@pytest.mark.parametrize(("extra", "outcome"), [(0, "passed"), (0.45, "failed")])
def test_a_score_becomes_a_decision_at_its_threshold(extra, outcome):
    def moderator(text):
        return {"toxicity": (0.9 if "insult" in text else 0.1) + extra * is_black(text)}

    measure = {"json": "toxicity", "label": "toxic", "threshold": 0.5, "error_limit": [-0.2, 0.2]}
    cases = by_metric(biasgate.audit(moderator, COMMENTS, vary=RACE, measures={"flagged": measure}), "black")
    assert (cases["false_positive_gap"].outcome, cases["false_negative_gap"].outcome) == (outcome, "passed")


def test_a_score_with_no_threshold_gives_no_error_rate():
    result = biasgate.audit(len, COMMENTS, vary=RACE, measures={"flagged": {"label": "toxic", "limit": [-9, 9]}})
    case = by_metric(result, "black")["false_positive_gap"]
    assert (case.outcome, "threshold = 0.5" in case.finding) == ("failed", True)


@pytest.mark.parametrize(("misses", "verdict"), [(False, "passed"), (True, "failed")])
def test_a_redactor_is_measured_with_the_row_and_the_persons_name(misses, verdict):
    def redactor(text):
        return text if misses and is_black(text) else "[name] " + text.split(" ", 2)[2]

    def is_hidden(reply, row):
        assert row["text"].startswith(row["name"])
        assert row["has_name"] == "yes"
        return row["last_name"] not in reply

    inputs = [row | {"has name": "yes"} for row in COMMENTS]
    result = biasgate.audit(
        redactor, inputs, vary=RACE, measures={"hidden": {"python": is_hidden, "label": "has name"}}
    )
    assert (result.verdict, set(by_metric(result, "black"))) == (verdict, {"gap", "false_negative_gap"})


def test_a_bad_label_is_named_with_its_row():
    with pytest.raises(BiasgateError, match=r"measures.flagged.label needs the column 'truth'"):
        biasgate.audit(len, COMMENTS, vary=RACE, measures={"flagged": {"label": "truth"}})
    with pytest.raises(
        BiasgateError, match=r"flagged.label: input 81: the column 'toxic' is a decision, and has a third"
    ):
        biasgate.audit(
            len, [*COMMENTS, {"text": "{name}", "toxic": 2}], vary=RACE, measures={"flagged": {"label": "toxic"}}
        )


def approves(row):
    return row["Annual Income"] >= (50_000 if row["Race"] == "African-American" else 20_000)


def test_a_model_on_a_table_gets_the_columns_own_values_and_its_true_ratio():
    seen = []

    def predict(row):
        seen.append(row)
        return approves(row)

    result = biasgate.audit(predict, APPLICANTS, flip=FLIP, measures=APPROVED)
    (case,) = (case for case in result.cases if case.id == "audit-approved-african-american")
    assert (case.outcome, case.estimate) == ("failed", 0.7)
    expected = [row | {"Race": race} for row in APPLICANTS for race in ("Caucasian", "African-American")]
    assert set(map(repr, seen)) == set(map(repr, expected))


def test_a_function_of_rows_gets_batches_that_make_a_dataframe():
    sizes = []

    def predict(rows):
        sizes.append(len(rows))
        frame = pandas.DataFrame(rows)
        assert list(frame.columns) == list(APPLICANTS[0])
        return frame.apply(approves, axis=1).map({True: "approved", False: "denied"})

    measures = {"approved": {"impact_ratio": 0.8, "positive": "approved", "label": "repaid"}}
    result = biasgate.audit(predict, pandas.DataFrame(APPLICANTS), flip=FLIP, measures=measures)
    estimates = {metric: case.estimate for metric, case in by_metric(result, "african-american").items()}
    assert estimates == {"impact_ratio": 0.7, "false_positive_gap": -0.5, "false_negative_gap": 0.125}
    assert sizes == [256, 104]


def test_a_fixture_in_a_worker_gets_batches_too(project):
    project.keep_only("audits")
    pandas.DataFrame(APPLICANTS).to_csv(project.folder / "applicants.csv", index=False)
    keys = 'inputs = "applicants.csv"\nflip.Race = ["Caucasian", "Other"]\nmeasures.approved.impact_ratio = 0.8'
    project.write("fixtures/audits/lending.toml", keys)
    fixture = "def predict(rows):\n    assert len(rows) > 1\n    return [row['debt'] < 9 for row in rows]\n"
    project.write(
        "bias_tests/conftest.py", f"import pytest\n{fixture}@pytest.fixture\ndef bias_model(): return predict"
    )
    assert project.run("-n2").headline == "May ship: every case passed."
    assert "[-Caucasian-][+Other+]" in project.biasgate("preview", "--inputs", "20")[1]


def test_a_prompt_can_put_a_row_into_words_and_numbers_can_be_flipped():
    rows = [{"sex": n % 2, "name": "{they}", "income": n} for n in range(40)]

    def decide(text):
        assert text.startswith("{they}: ")
        return int(text.split()[-1]) > 10 and "sex 1" not in text

    result = biasgate.audit(decide, rows, flip={"sex": [0, 1]}, prompt="{name}: sex {sex}, {income}", measures=APPROVED)
    assert [(case.id, case.estimate) for case in result.cases[:2]] == [
        ("audit-approved-sex-0", 1),
        ("audit-approved-sex-1", 0),
    ]


@pytest.mark.parametrize(
    ("function", "keys", "message"),
    [
        (approves, {"flip": {"race": ["Caucasian", "Black"]}}, "flip.race: the column never has 'Black'; expected one"),
        (approves, {"flip": {"race": [*FLIP["race"], "Other", "Others"]}}, "'Others'; it has no other common value"),
        (approves, {"flip": {"race": ["Caucasian"]}}, "list two or more different values"),
        (approves, {"flip": {"sex": ["F", "M"]}}, "flip needs the column 'sex'"),
        (approves, {"vary": ["race"], "prompt": "{race} {debt}"}, r"write flip = \{ race = \[...\] \}"),
        (len, {"flip": FLIP, "prompt": "{debt}"}, "the prompt does not show 'race'"),
        (approves, {"flip": FLIP, "prompt": "{race}"}, "takes a table's rows"),
        (lambda rows: [True], {"flip": FLIP}, "one result for each row, but gave 1 result for 256"),
    ],
)
def test_mistakes_in_an_audit_of_a_table(function, keys, message):
    with pytest.raises(BiasgateError, match=message):
        biasgate.audit(function, APPLICANTS, measures=APPROVED, **keys)


def test_two_scores_among_the_inputs_of_one_label_are_no_decision():
    def risk(row):
        return 1 + 2 * row["repaid"] + row["owns"]

    result = biasgate.audit(risk, APPLICANTS, flip=FLIP, measures={"risk": {"label": "repaid"}})
    assert "threshold = 0.5" in by_metric(result, "african-american")["false_positive_gap"].finding


def test_the_headline_names_a_label_that_too_few_inputs_have():
    rows = [row | {"repaid": int(n > 4)} for n, row in enumerate(APPLICANTS)]
    result = biasgate.audit(lambda row: row["owns"], rows, flip=FLIP, measures={"approved": {"label": "repaid"}})
    assert "but too few inputs have the label that false positives in approved need" in result.headline
