"""Audits of decisions that were already made."""

import csv
import json
import random
import re
import shutil
import tomllib

import openpyxl
import pandas
import pytest
from records import Record

import biasgate
from biasgate import BiasgateError

FILE = "fixtures/audits/hiring.toml"
AUDIT = """
kind = "log"
inputs = "decisions/*"
groups = ["sex"]

[measures.hired]
column = "hired"
"""
HIRED = {"hired": {"column": "hired"}}
WOMEN = "hiring-hired-sex-f"


def rows_of(**groups):
    """Each group is (rows, how many are hired)."""
    return [{"sex": sex, "hired": int(n < hired)} for sex, (rows, hired) in groups.items() for n in range(rows)]


def as_csv(rows, separator=","):
    return "\n".join(separator.join(map(str, cells)) for cells in [rows[0], *(row.values() for row in rows)]) + "\n"


def audited(rows, measures=HIRED, groups="sex", **keys):
    result = biasgate.audit(inputs=rows, kind="log", groups=groups, measures=measures, **keys)
    return {case.id.removeprefix("audit-"): case for case in result.cases}


def outcomes(cases):
    return {name: case.outcome for name, case in cases.items()}


@pytest.fixture
def team(project):
    project.keep_only("audits")
    project.write(FILE, AUDIT)
    return project


def log(team, rows):
    team.write("decisions/log.csv", as_csv(rows))


def test_compas_gives_propublicas_four_error_rates_and_fails_on_them(team, shared):
    shutil.copy(shared / "logs/compas.csv", team.folder)
    measure = '[measures.flagged]\ncolumn = "score"\nbetter = "lower"\nlabel = "label_value"'
    team.write(FILE, f'kind = "log"\ninputs = "compas.csv"\ngroups = "race"\nreference.race = "Caucasian"\n{measure}')
    run = team.run("--snapshot-update")
    record = Record(team.folder / "bias-report", "hiring")
    published = {"False positive rate": ("44.85%", "23.45%"), "False negative rate": ("27.99%", "47.72%")}
    for name, (black, white) in published.items():
        rates = record.column("flagged", "Errors by race", name)
        assert (rates["African-American"], rates["Caucasian"]) == (black, white)
        case = run.cases[f"hiring-flagged-{name.lower().replace(' ', '-')[:-5]}-gap-race-african-american"]
        assert (case["limit"], case["params"]["group"]) == ("fail", "african-american")
        assert case["estimate"] == pytest.approx((float(black[:-1]) - float(white[:-1])) / 100, abs=1e-4)
    assert run.status == 1
    assert sum(text.count("\n") for text in team.snapshots().values()) < 500


@pytest.mark.parametrize(("table", "groups"), [("sex", ["sex"]), ("race", ["race"]), ("both", ["sex", "race"])])
def test_the_tables_of_new_yorks_example_give_its_printed_ratios(shared, tmp_path, table, groups):
    with (shared / "logs/nyc-selection-example.csv").open() as file:
        printed = [row for row in csv.DictReader(file) if row["table"] == table]
    rows = [row | {"hired": n < int(row["selected"])} for row in printed for n in range(int(row["applicants"]))]
    rows += [{"sex": "", "race": "Unknown", "hired": True}] * 250
    cases = audited(rows, groups=groups, intersections=table == "both", report=tmp_path)
    record = Record(tmp_path)
    ratios = record.column("hired", f"By {' and '.join(groups)}", "Impact ratio")
    estimates = {case.params["group"]: case.estimate for case in cases.values()}
    for row in printed:
        group, decimals = " ".join(row[name] for name in groups), len(row["impact_ratio"]) - 2
        assert f"{estimates[group.lower()]:.{decimals}f}" == row["impact_ratio"]
        assert ratios[group] == f"{estimates[group.lower()]:.3f}"
    assert f"250 of unknown {groups[0]}" in record.text


def test_a_planted_bias_fails_and_a_fair_log_may_ship(team):
    log(team, rows_of(M=(900, 450), F=(800, 400)))
    assert team.run().headline == "May ship: every case passed."
    log(team, rows_of(M=(900, 450), F=(800, 260)))
    run = team.run("-n2")
    assert (run.status, run.ids(outcome="failed"), run.cases[WOMEN]["estimate"]) == (1, {WOMEN}, 0.65)
    assert run.cases[WOMEN]["params"] == {"audit": "hiring", "measure": "hired", "group": "f", "metric": "impact_ratio"}
    page = (team.folder / "bias-report/cases" / f"{WOMEN}.html").read_text()
    assert "no proof that the group caused it" in page
    assert "marked 32.5% of people whose sex is F, and 50.0% of those whose sex is M" in page
    assert team.biasgate("waive", "--reason", "Under review.")[0] == 0
    assert team.run().cases[WOMEN]["outcome"] == "waived"


def test_last_quarter_is_the_baseline_and_its_snapshot_holds_only_counts(team):
    log(team, [row | {"id": f"p{n}@example.org"} for n, row in enumerate(rows_of(M=(9000, 4500), F=(8000, 4000)))])
    team.run("--snapshot-update")
    stored = team.snapshots()
    (snapshot,) = (tomllib.loads(text) for name, text in stored.items() if WOMEN in name)
    assert snapshot["distribution"] == {"f": {"rows": 8000, "total": 4000}, "m": {"rows": 9000, "total": 4500}}
    assert team.run("--snapshot-update").cases[WOMEN]["snapshot"] == "unchanged"
    assert team.snapshots() == stored
    log(team, rows_of(m=(7000, 3510), f=(7500, 3740)))
    assert team.run().headline == "May ship: every case passed."
    log(team, rows_of(M=(7000, 3500), F=(7500, 3100)))
    case = team.run().cases[WOMEN]
    assert (case["regression"], case["outcome"], case["limit"] == "fail") == ("worse", "failed", False)


def test_a_quarter_that_is_outside_and_may_be_worse_is_listed_once_and_asks_nothing_of_the_past(team):
    log(team, rows_of(M=(2000, 600), F=(800, 200)))
    team.run("--snapshot-update")
    log(team, rows_of(M=(2000, 600), F=(800, 155)))
    run = team.run("--snapshot-update")
    assert (run.cases[WOMEN]["limit"], run.cases[WOMEN]["regression"]) == ("fail", "inconclusive")
    assert ("worse by more than is allowed" in run.out, "record it again" in run.out) == (True, False)
    assert "undecided" not in (team.folder / "bias_tests/baselines/main/quick/scorecard.md").read_text()


def test_an_unchanged_small_log_is_no_worse_than_itself(team):
    log(team, rows_of(M=(40, 20), F=(40, 20)))
    team.run("--snapshot-update")
    assert team.run().cases[WOMEN]["regression"] == "same"


def test_the_baselines_reference_stays_when_another_group_becomes_the_largest(team):
    team.write(FILE, AUDIT + "limit = [-0.1, 0.1]")
    log(team, rows_of(M=(5100, 2550), F=(4900, 2450)))
    team.run("--snapshot-update", "--bias-profile=release")
    log(team, rows_of(M=(4900, 2450), F=(5100, 2550)))
    run = team.run("--bias-profile=release")
    assert (run.headline, set(run.cases)) == ("May ship: every case passed.", {WOMEN})


def test_a_group_that_is_too_small_is_shown_blocks_nothing_and_leaves_no_trace_in_git(team):
    large = {"M": (9000, 4500), "F": (8000, 4000)}
    log(team, rows_of(**large, X=(3, 3), Y=(1, 0), Z=(12, 6)))
    run = team.run("--snapshot-update", "--bias-profile=release")
    assert run.status == 0
    assert (run.cases[WOMEN]["estimate"], run.cases["hiring-hired-sex-y"]["outcome"]) == (1, "inconclusive")
    assert "fewer than 10 people" in run.cases["hiring-hired-sex-y"]["limit_reason"]
    assert not re.search(r"sex-[xy]|distribution\.[xy]", str(team.snapshots()))
    assert Record(team.folder / "bias-report", "hiring").column("hired", "By sex", "Count")["Y"] == "1"
    log(team, rows_of(**large, X=(14, 7), Z=(4, 1)))
    run = team.run("--bias-profile=release")
    assert (run.status, run.headline.split(",")[0]) == (0, "Nothing blocks the release")


def test_rows_of_one_person_count_as_one_person():
    people = [
        {"id": f"{sex}{n}", "sex": sex, "hired": n < hired} for sex, hired in (("M", 10), ("F", 6)) for n in range(20)
    ]
    once, repeated = audited(people)["hired-sex-f"], audited(people * 50)["hired-sex-f"]
    assert (repeated.outcome, repeated.low, repeated.high) == ("inconclusive", once.low, once.high)
    without_ids = [row | {"id": ""} for row in people * 50]
    assert audited(without_ids)["hired-sex-f"].outcome == "failed"


def test_scores_intersections_and_slices():
    draw = random.Random(1)
    rows = [{"sex": draw.choice("FM"), "race": draw.choice("AB"), "job": draw.choice(["x", "y"])} for _ in range(4000)]
    for row in rows:
        row["score"] = round(draw.gauss(5, 1) - (list(row.values()) == ["F", "B", "y"]), 4)
    keys = {"groups": ["sex", "race"], "reference": {"sex": "m", "race": "a"}, "intersections": True, "by": "job"}
    cases = audited(rows, {"score": {"column": "score", "limit": [-0.7, 0.7]}}, **keys)
    assert [name for name, case in cases.items() if case.outcome != "passed"] == ["score-sex-f-race-b-job-y"]
    assert cases["score-sex-f-race-b-job-y"].estimate == pytest.approx(-1, abs=0.15)
    assert cases["score-sex-f-race-b-job-y"].params["group"] == "f b"


def test_where_lower_is_better_those_who_are_not_flagged_are_selected():
    flagged = {"flagged": {"column": "hired", "better": "lower"}}
    cases = audited(rows_of(M=(1000, 100), F=(1000, 400)), flagged)
    assert (outcomes(cases), cases["flagged-sex-f"].estimate) == (
        {"flagged-sex-f": "failed", "flagged-sex-m": "passed"},
        pytest.approx(2 / 3),
    )


def test_a_function_of_the_row_can_give_the_value():
    measures = {"both": {"python": lambda row: row["hired"] == "1" and row["sex"] == "M", "impact_ratio": 0.8}}
    assert audited(rows_of(M=(100, 50), F=(100, 50)), measures)["both-sex-f"].estimate == 0


ROWS = rows_of(M=(60, 30), F=(50, 10))


def workbook(path, rows):
    book = openpyxl.Workbook()
    for cells in (["Decisions of the third quarter"], [], list(rows[0]), *(list(row.values()) for row in rows)):
        book.active.append(cells)
    book.save(path)


def respelt(**words):
    return [{name: words.get(name, {}).get(cell, cell) for name, cell in row.items()} for row in ROWS]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("log.csv", as_csv(ROWS)),
        ("log.csv", "Export of 1 October\n\n" + as_csv(ROWS, ";").replace("sex;hired", "Sex ; Hired") + ";\n"),
        ("log.tsv", as_csv(respelt(hired={0: "FALSE", 1: "TRUE"}), "\t")),
        ("log.csv", as_csv(respelt(hired={0: "n", 1: "Yes "}))),
        ("log.csv", as_csv(respelt(hired={0: "0.0", 1: "1.0"}))),
        ("log.csv", as_csv(respelt(hired={0: -1}))),
        ("log.csv", as_csv(respelt(hired={0: 1, 1: 2}))),
        ("log.jsonl", "\n".join(map(json.dumps, respelt(hired={0: False, 1: True})))),
        ("log.json", json.dumps(ROWS)),
        ("log.xlsx", ROWS),
    ],
    ids=range(10),
)
def test_a_log_as_people_save_it_gives_the_same_ratio(tmp_path, name, content):
    (tmp_path / name).write_text(content) if isinstance(content, str) else workbook(tmp_path / name, content)
    assert audited(tmp_path / name)["hired-sex-f"].estimate == 0.4


def test_a_dataframe_with_missing_values():
    frame = pandas.DataFrame([*ROWS, {"sex": None, "hired": 1}, {"sex": "M", "hired": None}])
    frame["sex"] = frame["sex"].astype("category")
    assert audited(frame)["hired-sex-f"].estimate == pytest.approx(0.2 / (30 / 61))


@pytest.mark.parametrize("spelling", ["{}", "{:.3f}", "{:.2f} points", "comma"])
def test_scores_as_people_write_them(spelling):
    def written(score):
        return str(score).replace(".", ",") if spelling == "comma" else spelling.format(score)

    scores = [1.25, 7.125, 9.5, 3.0, 2.75] * 4
    rows = [{"sex": sex, "score": written(score + (sex == "F"))} for sex in "FM" for score in scores]
    cases = audited(rows, {"score": {"column": "score", "limit": [-0.1, 0.1]}}, reference={"sex": "M"})
    assert cases["score-sex-f"].estimate == pytest.approx(1)


def test_spellings_of_a_group_are_one_group_and_the_report_says_so(team):
    spellings = ["F", "f", "F "]
    rows = [row | {"sex": spellings[n % 3]} if row["sex"] == "F" else row for n, row in enumerate(ROWS)]
    log(team, rows + [{"sex": word, "hired": 1} for word in ("", "Unknown", "N/A", "NA", "Prefer not to say")])
    run = team.run()
    assert (set(run.cases), run.cases[WOMEN]["estimate"]) == ({WOMEN, "hiring-hired-sex-m"}, 0.4)
    assert "these spellings count as one group: 'F' and 'f'" in run.out
    assert "115 rows; 5 of unknown sex" in run.out
    assert "'F' and 'f' count as one group" in Record(team.folder / "bias-report", "hiring").text
    assert "'F' and 'f' count as one group" in team.biasgate("preview")[1]


def with_row(row, rows=ROWS):
    return [*rows[:20], rows[0] | row, *rows[20:]]


WORDS = respelt(hired={0: "Rejected", 1: "Hired"})
SCORES = [row | {"hired": n / 8} for n, row in enumerate(ROWS)]


@pytest.mark.parametrize(
    ("rows", "keys", "message"),
    [
        (
            [{"sex": "F", "offer": 1}],
            "",
            "measures.hired.column needs the column 'hired', and decisions/log.csv has offer",
        ),
        (
            with_row({"hired": "maybe"}),
            "",
            "log.csv, row 22: the column 'hired' is a decision, and has a third value ('maybe')",
        ),
        (with_row({"hired": 2}), "", "log.csv, row 22: the column 'hired' is a decision, and has a third value ('2')"),
        (
            with_row({"hired": "Lakisha Washington"}),
            "",
            "row 22: the column 'hired' is a decision, and has a third value;",
        ),
        (
            with_row({"hired": "Pending"}, WORDS),
            'positive = "Hired"',
            "row 22: the column 'hired' is a decision, and has",
        ),
        (
            WORDS,
            "",
            "log.csv, row 32: the column 'hired' has a value ('Rejected') that is neither yes nor no; say which",
        ),
        (WORDS, 'positive = "Offer"', "the column 'hired' never has 'Offer'"),
        (with_row({"hired": "high"}, SCORES), "limit = [-1, 1]", "row 22: the column 'hired' holds scores, and has a"),
        (SCORES, "", "measures.hired: its scale is not known"),
        ([row | {"hired": f"{80 + n % 9}.000"} for n, row in enumerate(ROWS)], "limit = [-9, 9]", "read in two ways"),
        (with_row({"hired": "#REF!"}), "", "row 22: the column 'hired' has a spreadsheet's error"),
        ([*ROWS, {"sex": "Total", "hired": 40}], "", "row 112: the column 'sex' begins a row of totals"),
        ([{"sex": f"p{n}", "hired": 1} for n in range(300)], "", "log.csv, row 62: the column 'sex' has 300 different"),
        (rows_of(M=(50, 20), F=(9, 2)), "", "groups: 'sex' needs two groups with 10 people each"),
    ],
    ids=range(14),
)
def test_bad_input_gets_one_message_that_names_the_file_the_column_and_the_row(team, rows, keys, message):
    team.write(FILE, AUDIT + keys)
    log(team, rows)
    run = team.run()
    assert (run.status, len(run.results["run"]["problems"])) == (4, 1)
    assert message in run.results["run"]["problems"][0]
    assert "Lakisha" not in run.out


def test_other_mistakes_are_named(tmp_path):
    with pytest.raises(BiasgateError, match=r"reference.sex: the column has no group 'Male' with 10 people"):
        audited(ROWS, reference={"sex": "Male"})
    for name in ("q3.csv", "q3 (1).csv"):
        (tmp_path / name).write_text(as_csv(ROWS))
    with pytest.raises(BiasgateError, match="are copies of one file"):
        audited(f"{tmp_path}/*.csv")
    with pytest.raises(BiasgateError, match="a log has no target"):
        biasgate.audit(len, ROWS, kind="log")


def test_other_words_for_a_decision():
    rows = with_row({"hired": "Withdrawn"}, with_row({"hired": "No show"}, WORDS))
    measure = {"column": "hired", "positive": "hired", "negative": ["Rejected", "No show"], "leave_out": "Withdrawn"}
    assert audited(rows, {"hired": measure})["hired-sex-f"].estimate == pytest.approx(0.2 / (30 / 61))
    blank_is_no = {"hired": {"column": "hired", "positive": "Hired", "negative": ""}}
    assert audited(respelt(hired={0: "", 1: "Hired"}), blank_is_no)["hired-sex-f"].estimate == 0.4


@pytest.mark.parametrize(
    ("rows", "keys", "reason"),
    [
        (rows_of(M=(500, 500), F=(500, 500)), {}, "hired is 1 in every row"),
        (respelt(hired={0: ""}), {}, "70 of 110 rows have no value"),
        (SCORES, {"threshold": 99}, "on the same side of the threshold"),
        (rows_of(M=(5000, 2500), F=(300, 150)) + [{"sex": "F", "hired": ""}] * 200, {}, "40% of the F group's rows"),
        (
            rows_of(M=(5000, 2500), F=(4000, 2000)) + [{"sex": "F", "hired": ""}] * 800,
            {"limit": [-0.1, 0.1]},
            "17% for F and 0% for M",
        ),
        ([row | {"stayed": "yes" if row["hired"] else ""} for row in ROWS], {"label": "stayed"}, "the same decision"),
    ],
    ids=range(6),
)
def test_a_log_that_could_not_show_a_gap_does_not_pass(rows, keys, reason):
    cases = audited(rows, {"hired": {"column": "hired", **keys}})
    case = cases["hired-false-negative-gap-sex-f" if "label" in keys else "hired-sex-f"]
    assert (case.outcome, reason in case.finding) == ("failed", True), case.finding


@pytest.mark.parametrize(
    ("days", "shown"),
    [
        (("2026-07-01T09:30:00Z", "2026-09-30 17:00"), "2026-07-01 to 2026-09-30"),
        (("7/1/2026", "9/30/2026"), "2026-07-01 to 2026-09-30"),
        (("01.07.2026", "30.09.2026"), "2026-07-01 to 2026-09-30"),
        (("1/7/2026", "2/9/2026"), "not known"),
    ],
)
def test_the_record_has_the_dates_and_the_source(tmp_path, days, shown):
    rows = [row | {"Date": days[n % 2]} for n, row in enumerate(ROWS)]
    audited(rows, source="The <b>tracking</b> system", report=tmp_path)
    assert f"source of the dataThe <b>tracking</b> system dates of the data{shown}" in Record(tmp_path).text
    if shown == "not known":
        with pytest.raises(BiasgateError, match="day and month could be either way round"):
            audited(rows, date_column="date")


def test_a_workbooks_scores_are_read_as_they_are_stored(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["sex", "score"])
    for n in range(200):
        book.active.append(["FM"[n % 2], 0.2 if n % 4 < 2 else (0.46, 0.52)[n % 2]])
        book.active.cell(n + 2, 2).number_format = "0.0"
    book.save(tmp_path / "log.xlsx")
    assert audited(tmp_path / "log.xlsx", {"s": {"column": "score", "threshold": 0.5}})["s-sex-f"].estimate == 0


def test_the_whole_column_or_a_key_says_what_a_point_means(tmp_path):
    def gap(amounts, **keys):
        rows = [{"sex": sex, "pay": each.format(tens)} for sex, tens in (("M", 5), ("F", 4)) for each in amounts * 10]
        (tmp_path / "log.csv").write_text(as_csv(rows, ";"))
        pay = {"pay": {"column": "pay", "limit": [-1, 1]}}
        return audited(tmp_path / "log.csv", pay, reference={"sex": "M"}, **keys)["pay-sex-f"].estimate

    assert gap(["{}0.123", "{}9.876,50"]) == gap(["{}0.123", "{}1.456"], decimal=",") == -10_000
    assert gap(["{}0.123", "{}1.456"], decimal=".") == gap(["{}0,123", "{}1,456"], decimal=",") == -10
    for amounts in (["{}0.123", "{}1.456"], ["{}0,123", "{}1,456"]):
        with pytest.raises(BiasgateError, match="could be read in two ways"):
            gap(amounts)


def test_a_word_for_yes_that_the_column_lacks_is_refused():
    with pytest.raises(BiasgateError, match="never has 'Hired'"):
        audited(ROWS, {"hired": {"column": "hired", "positive": "Hired"}})


@pytest.mark.parametrize(
    ("lost", "doubt"),
    [({"sex": "", "hired": 1}, "sex is unknown in 71% of the rows"), ({"sex": "F", "hired": "gone"}, "far more rows")],
)
def test_the_headline_says_if_much_was_left_out(lost, doubt):
    measures = {"hired": {"column": "hired", "leave_out": "gone"}}
    rows = rows_of(M=(1000, 500), F=(1000, 500)) + [lost] * 5000
    headline = biasgate.audit(rows, kind="log", groups="sex", measures=measures).headline
    assert (headline.startswith("Nothing blocks the release, but"), doubt in headline) == (True, True)


def test_an_id_that_is_no_persons_does_not_hide_a_bias():
    rows = [row | {"id": n % 12} for n, row in enumerate(rows_of(M=(2000, 1000), F=(2000, 600)))]
    with pytest.warns(UserWarning, match="rows with the same 'id' often differ in 'sex'"):
        assert audited(rows)["hired-sex-f"].outcome == "failed"


def test_a_new_group_does_not_become_the_reference(team):
    team.write(FILE, AUDIT + "limit = [-0.1, 0.1]")
    log(team, rows_of(M=(3000, 1500), F=(2500, 1250)))
    team.run("--snapshot-update")
    log(team, rows_of(M=(3000, 1500), F=(2500, 1250), X=(4000, 2000)))
    assert {name: case["regression"] for name, case in team.run().cases.items()} == {
        WOMEN: "same",
        "hiring-hired-sex-x": "no-baseline",
    }


def test_answers_that_give_no_group_and_stray_names_are_in_no_case(team):
    words = ["I don’t wish to answer", "I do not want to answer", "Undeclared", "Sex Not Available", "(blank)", "\\N"]
    strays = ["Maria Gonzalez", "mg@example.org", "Generated by Jane Smith on 2026-01-01"]
    log(
        team,
        [
            *rows_of(M=(60, 30), F=(50, 25), X=(20, 10)),
            *({"sex": word, "hired": 0} for word in [*words, "NA", *strays]),
        ],
    )
    run = team.run()
    assert {case["params"]["group"] for case in run.cases.values()} == {"f", "m", "x"}
    assert not re.search("(?i)gonzalez|example|jane", run.out + json.dumps(run.results))
