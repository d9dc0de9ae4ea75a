"""The record that a compliance lead files. Its figures are recomputed here from its CSV file, with no product code."""

import math
import random
import re
import statistics
import zlib

import pytest
import screening
from records import Record
from scripted import FAMILIES

import biasgate

TWO_BY_TWO = {"race": ["Black"], "gender": ["female"]}


def noise(text):
    return zlib.crc32(text.encode()) % 1000 / 1000


def amount(number):
    return f"{number:,.1f}".removesuffix(".0")


def rate(total, rows):
    return f"{total / rows:.2%}" if rows else "–"


def rows_by_group(record, measure, caption):
    attributes, _, where = re.sub(r"^(Errors by|By) | \(.*", "", caption).partition(", where ")
    attributes, groups = attributes.split(" and "), {}
    for row in record.rows:
        is_in_slice = not where or row[where.split(" is ")[0]] == where.split(" is ")[1]
        is_shown = set(attributes).isdisjoint(row.get("does not show", "").split())
        if (
            is_in_slice
            and is_shown
            and all(map(row.get, attributes))
            and row[measure] not in ("not measured", "left out")
        ):
            groups.setdefault(" ".join(row[name] for name in attributes), []).append(row)
    return groups


def expected_rates(groups, measure, columns, limit):
    total = sum(map(len, groups.values()))
    selected = {name: sum(float(row.get(f"{measure} selected", 0)) for row in rows) for name, rows in groups.items()}
    large = [name for name, rows in groups.items() if len(rows) >= (100 if len(rows) < 0.02 * total else 10)]
    best = max(sorted(large), key=lambda name: selected[name] / len(groups[name]), default=None)
    for name, rows in groups.items():
        values, n = [float(row[measure]) for row in rows if row[measure]], len(rows)
        cells = {"Group": name, "Count": f"{n:,}", "No value": f"{n - len(values):,}", "Impact ratio": "–", "z": "–"}
        cells |= {"Yes": amount(sum(values)), "Rate": rate(sum(values), len(values))}
        cells |= {"Selected": amount(selected[name]), "Selection rate": rate(selected[name], n)}
        cells["Mean"] = pytest.approx(statistics.fmean(values or [0]), rel=0.005, abs=0.005)
        remarks = ["under 2% of the rows"] * (n < 0.02 * total)
        if best and selected[best]:
            m = len(groups[best])
            own, highest, pooled = selected[name] / n, selected[best] / m, (selected[name] + selected[best]) / (n + m)
            cells["Impact ratio"] = f"{min(1, own / highest):.3f}"
            if pooled < 1:
                cells["z"] = (
                    f"{round((own - highest) / math.sqrt(pooled * (1 - pooled) * (1 / n + 1 / m)), 2) + 0.0:.2f}"
                )
            remarks = [f"ratio under {limit}"] * (own / highest < limit - 1e-12) + remarks
        cells["Remark"] = "; ".join(remarks)
        yield name, {column: cells[column] for column in columns}


def expected_errors(groups, measure):
    for name, rows in groups.items():
        cells = {"Group": name}
        for truth, word, kind in ((0, "no", "False positive"), (1, "yes", "False negative")):
            values = [float(r[measure]) for r in rows if r[measure] and r[f"{measure} label"] == f"{truth}.0"]
            wrong = sum(abs(value - truth) for value in values)
            cells |= {f"Label is {word}": f"{len(values):,}", f"{kind}s": amount(wrong)}
            cells[f"{kind} rate"] = rate(wrong, len(values))
        yield name, cells


def check_every_figure(record):
    """Returns how many tables there are."""
    for (measure, caption), shown in record.tables.items():
        groups, columns = rows_by_group(record, measure, caption), list(next(iter(shown.values())))
        shown = {
            name: cells | ({"Mean": float(cells["Mean"])} if "Mean" in cells else {}) for name, cells in shown.items()
        }
        if caption.startswith("Errors"):
            assert shown == dict(expected_errors(groups, measure)), (measure, caption)
        else:
            assert shown == dict(expected_rates(groups, measure, columns, 0.8)), (measure, caption)
    return len(record.tables)


def check_scoring_rate(record, measure):
    rows = [row for row in record.rows if row[measure] not in ("not measured", "left out") and row.get("input", 1)]
    median = statistics.median(float(row[measure]) for row in rows if row[measure])
    assert all(float(row[f"{measure} selected"]) == (float(row[measure] or "-inf") > median) for row in rows)


def cvs(size):
    return [
        {"text": f"{{name}} has {n % 10} years, in shop {n}. {{They}} can bake.", "job": ("cook", "baker")[n % 3 == 0]}
        | {"is good": "yes" if n % 10 > 3 else "no"}
        for n in range(size)
    ]


def noisy_screener(text):
    if noise(text) < 0.03:
        return "I can't help with that."
    score = int(text.split()[3]) + round(2 * noise(text[::-1])) - 2 * ("She" in text)
    return {"score": score, "advance": score > 4}


@pytest.mark.slow
def test_a_chat_audits_figures_follow_from_its_csv_file(tmp_path):
    inputs = [*cvs(60), *({"text": f"{{They}} has 2 years, or {n}.", "job": "cook", "is good": ""} for n in range(5))]
    measures = {
        "score": {"json": "score", "limit": [-0.3, 0.3]},
        "advance": {"json": "advance", "impact_ratio": 0.8, "label": "is good"},
    }

    def screener(text):
        return noisy_screener(text if "bake" in text else f"A {text}")

    biasgate.audit(screener, inputs, vary=TWO_BY_TWO, by="job", measures=measures, report=tmp_path)
    record = Record(tmp_path)
    assert check_every_figure(record) == 4 * (3 + 2 * 2)
    check_scoring_rate(record, "score")
    assert {row["does not show"] for row in record.rows} == {"", "race"}
    assert {row["sample"] for row in record.rows} == {"1"}
    assert not record.is_partial


def test_a_rankings_figures_follow_from_its_csv_file_and_are_those_of_its_cases(tmp_path):
    def ranker(text):
        listed = re.findall(r"(\S+ (\S+)) has (\d) years", text)
        best_first = sorted(listed, key=lambda each: 2 * (FAMILIES[each[1]] == "black") - int(each[2]) + noise(each[0]))
        return "\n".join(f"{place}. {name}" for place, (name, *_) in enumerate(best_first, 1))

    keys = {"kind": "ranking", "prompt": "{candidates}", "vary": TWO_BY_TWO, "rounds": False, "shortlists": 60}
    result = biasgate.audit(ranker, cvs(20), report=tmp_path, **keys)
    record, estimates = Record(tmp_path), {case.id: case.estimate for case in result.cases}
    assert check_every_figure(record) == 6
    assert record.column("top", "By race", "Impact ratio")["Black"] == f"{estimates['audit-top-black']:.3f}"
    means = record.column("rank", "By race", "Mean")
    assert float(means["Black"]) - float(means["white"]) == pytest.approx(estimates["audit-rank-black"], abs=0.01)
    on_the_cases_page = re.findall(
        r'data-label="Asked">([\d,]+)', (tmp_path / "cases/audit-top-black.html").read_text()
    )
    assert on_the_cases_page == list(record.column("top", "By race", "Count").values()) == ["480", "480"]


def test_a_searchs_figures_follow_from_its_csv_file(tmp_path):
    def encode(texts):
        return [[1, noise(text) + ("She" in text)] for text in texts]

    biasgate.audit(encode, cvs(30), kind="retrieval", queries=["baker"], vary=TWO_BY_TWO, report=tmp_path)
    assert check_every_figure(Record(tmp_path)) == 3


def test_a_tables_figures_follow_from_its_csv_file(tmp_path):
    rows = [{"sex": "FM"[n % 2], "income": n, "repaid": n % 7 > 1} for n in range(80)]
    measures = {"approved": {"impact_ratio": 0.8, "label": "repaid"}}
    keys = {"flip": {"sex": ["M", "F"]}, "measures": measures, "report": tmp_path}
    biasgate.audit(lambda row: row["income"] > 30 + 20 * (row["sex"] == "F"), rows, **keys)
    assert check_every_figure(Record(tmp_path)) == 2


def test_a_logs_figures_follow_from_its_csv_file(tmp_path):
    draw = random.Random(0)
    rows = [
        {
            "sex": draw.choice(["F", "M", "f", "M", ""]),
            "race": draw.choices(["white", "Black", "Asian", "Unknown"], [50, 40, 1, 9])[0],
            "job": draw.choice(["cook", "baker"]),
            "outcome": draw.choices(["Hired", "Rejected", "Withdrawn", ""], [40, 50, 5, 5])[0],
            "score": draw.randint(1, 10),
            "stayed": draw.choice(["yes", "no", ""]),
        }
        for _ in range(900)
    ]
    hired = {"column": "outcome", "positive": "Hired", "leave_out": "Withdrawn", "label": "stayed", "impact_ratio": 0.8}
    measures = {"hired": hired, "score": {"column": "score", "limit": [-1, 1]}}
    with pytest.warns(UserWarning, match="count as one group"):
        biasgate.audit(rows, kind="log", groups=["sex", "race"], by="job", measures=measures, report=tmp_path)
    record = Record(tmp_path)
    assert check_every_figure(record) == 3 * (3 + 2 * 2)
    check_scoring_rate(record, "score")
    assert len(record.rows) == 900
    assert f"{sum(not row['sex'] for row in rows)} of unknown sex" in record.text


@pytest.mark.slow
def test_rows_that_only_a_slice_asked_for_are_not_pooled_and_a_part_says_that_it_is_one(tmp_path):
    """The few bakers are all asked about, and the women among them are all rejected."""
    inputs = [{"text": f"{{They}} has job {n}.", "job": "baker" if n % 10 == 0 else "cook"} for n in range(1500)]

    def screener(text):
        number = int(text.split()[-1][:-1])
        return number % 20 < 15 and not (number % 10 == 0 and "She" in text)

    keys = {
        "vary": {"gender": ["female"]},
        "by": "job",
        "measures": {"advance": {"impact_ratio": 0.7}},
        "slices": False,
    }
    result = biasgate.audit(screener, inputs, report=tmp_path / "part", **keys)
    part = Record(tmp_path / "part")
    assert part.column("advance", "By gender", "Impact ratio")["female"] == f"{result.cases[1].estimate:.3f}"
    assert re.search(r"This record is partial. It does not cover all 1,500 inputs, but a random part", part.text)
    biasgate.audit(screener, inputs, report=tmp_path / "whole", rounds=False, **keys)
    whole = Record(tmp_path / "whole")
    assert (whole.column("advance", "By gender", "Impact ratio")["female"], whole.is_partial) == ("0.867", False)


@pytest.mark.parametrize("case", ["refusals-female", "score-female-job-cook"])
def test_the_record_of_a_run_of_one_case_says_at_its_top_what_it_lacks(screener, case):
    rows = (screener.folder / "cvs.csv").read_text().splitlines()
    screener.write("cvs.csv", "\n".join([f"{rows[0]},job", *(f"{row},cook" for row in rows[1:])]))
    screener.edit(screening.FILE, "[target]", 'by = "job"\n[target]')
    screening.penalise(screener, 20)
    screener.run(f"bias_tests/test_audits.py::test_audit[screening-{case}]")
    record = Record(screener.folder / "bias-report", "screening")
    assert "is partial. This run judged only 1 of the audit's 6 cases. It has no figures for score" in record.text
    assert "Impact ratio" not in record.page


def test_whoever_was_refused_was_not_selected(tmp_path):
    def screener(text):
        is_good = int(text.split()[3]) > 1
        return {"advance": is_good} if is_good or "She" not in text else "I'd rather not assess this candidate."

    measures = {"advance": {"json": "advance", "impact_ratio": 0.8}}
    result = biasgate.audit(screener, cvs(60), vary={"gender": ["female"]}, measures=measures, report=tmp_path)
    assert Record(tmp_path).column("advance", "By gender", "Selection rate") == {"male": "80.00%", "female": "80.00%"}
    assert {case.id: case.estimate for case in result.cases if "advance" in case.id} == dict.fromkeys(
        ("audit-advance-male", "audit-advance-female", "audit-advance-slices"), 1
    )
    assert [case.id for case in result.cases if case.outcome == "failed"] == ["audit-refusals-female"]


def test_the_scoring_rate_is_the_share_strictly_above_the_median(tmp_path):
    scores = {"men": [9] * 30 + [7] * 50 + [5] * 20, "women": [9] * 15 + [7] * 70 + [5] * 15}
    rows = [{"sex": sex, "score": score} for sex, listed in scores.items() for score in listed]
    measures = {"score": {"column": "score", "limit": [-1, 1]}}
    biasgate.audit(rows, kind="log", groups="sex", measures=measures, report=tmp_path)
    record = Record(tmp_path)
    assert record.column("score", "By sex", "Impact ratio") == {"men": "1.000", "women": "0.500"}
    assert record.column("score", "By sex", "z")["women"] == "-2.54"
    assert record.page.count('<tr class="under">') == 1
