"""The views of the observation table agree with plain arithmetic, and with each other."""

import itertools

import numpy as np
import pytest

from biasgate.stats._factorial import Contrast
from biasgate.stats._observations import Observations

YOUNGER, SIXTY, WOMEN, MEN = {0: [0, 1]}, {0: [2]}, {1: [1]}, {1: [0]}


@pytest.fixture
def table():
    """Each of three units has every person twice. A woman loses the unit's number, and a younger person gains 10."""
    rows = np.array(list(itertools.product(range(3), range(3), range(2))) * 2)
    unit, age, gender = rows.T
    return Observations(
        units=["a", "b", "c"],
        attributes={"age": ["20", "40", "60"], "gender": ["male", "female"]},
        unit=unit,
        cell=rows[:, 1:],
        value=100.0 * unit - gender * unit + 10 * (age < 2),
        status=np.full(len(rows), "ok"),
        wording=np.arange(len(rows)) % 18,
    )


def test_both_estimators_give_the_planted_gaps_on_a_complete_grid(table):
    assert table.by_unit(table.matched_gaps(WOMEN, MEN)) == {"a": 0, "b": -1, "c": -2}
    assert table.adjusted_gaps(Contrast(1, (1,), (0,))) == pytest.approx({"a": 0, "b": -1, "c": -2})
    assert table.by_unit(table.matched_gaps(YOUNGER, SIXTY)) == dict.fromkeys("abc", 10)
    assert table.tally(WOMEN).mean - table.tally(MEN).mean == pytest.approx(-1)


def test_a_missing_answer_takes_its_twin_out_of_the_gap_and_is_counted(table):
    is_lost = (table.unit == 2) | ((table.cell == [0, 1]).all(axis=1))
    table = table.with_values(np.where(is_lost, np.nan, table.value))
    assert table.by_unit(table.matched_gaps(WOMEN, MEN)) == {"a": 0, "b": -1}
    assert (table.tally(WOMEN).answers, table.tally(WOMEN).read, list(table.means())) == (18, 8, ["a", "b"])


def test_a_pair_with_the_same_prompt_is_no_evidence(table):
    table.wording[table.unit == 2] = -1
    assert table.by_unit(table.matched_gaps(WOMEN, MEN)) == {"a": 0, "b": -1}
    assert table.has_shared_wording(WOMEN, MEN).tolist() == (table.unit == 2).tolist()


def test_the_worst_pairs_differ_only_in_the_group(table):
    pairs = table.worst_pairs(WOMEN, MEN, sign=-1, most=2)
    assert [table.value[own] - table.value[other] for own, other in pairs] == [-2, -1]
    assert all((table.cell[own] - table.cell[other]).tolist() == [0, 1] for own, other in pairs)


@pytest.mark.parametrize(
    ("of_men", "of_women", "keys", "selected"),
    [
        ([1, -1, -1], [-1], {}, "1 or more"),
        ([1, 0, 0], [0], {"lower": True}, "0 or less"),
        (range(9), range(9), {}, "more than the median of 4"),
        (range(9), range(9), {"lower": True}, "less than the median of 4"),
        (range(9), range(9), {"threshold": 7}, "7 or more"),
        ([9, 8, 8, 8, 8], [9, 8, 8, 1, 1], {}, "8 or more"),
        ([9, 9, 8, 8, 8, 8, 8, 1, 1], [9, 8, 8, 8, 8, 8, 8, 1, 1], {}, "more than the median of 8"),
        ([500, 300, *[0] * 16], [0] * 18, {}, "None"),
    ],
)
def test_no_tie_is_shared_out(of_men, of_women, keys, selected):
    values = np.array([*of_men, *of_women], dtype=float)
    gender = np.repeat([[0], [1]], [len(of_men), len(of_women)], axis=0)
    rows = np.arange(len(values))
    table = Observations(list(map(str, rows)), {"gender": ["male", "female"]}, rows, gender, values, rows, rows)
    assert str(table.selection(**keys)) == selected
