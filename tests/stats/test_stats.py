import itertools
import math

import numpy as np
import pytest
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st

from biasgate import stats
from biasgate.stats._factorial import Contrast, weights

seeded = settings(derandomize=True, deadline=None, max_examples=40, database=None)
RATIO, MEAN = stats.CountRatio("r"), stats.Mean("m")
gaps = st.lists(st.floats(-5, 5), min_size=6, max_size=40)
word_counts = st.dictionaries(st.sampled_from("abcdefgh"), st.integers(10, 60), min_size=2)


def table(values):
    return {"gap": {f"s{i}": value for i, value in enumerate(values)}}


def counts(female, male):
    return {"answers": {"female": female, "male": male}}


@seeded
@given(st.integers(1, 700), st.integers(1, 700))
def test_a_ratio_has_clopper_pearson_bounds_and_mirrors(female, male):
    low, high = RATIO.estimate(counts(female, male)).interval()
    exact = scipy.stats.binomtest(female, female + male).proportion_ci()
    assert (low / (1 + low), high / (1 + high)) == pytest.approx(tuple(exact), rel=1e-6)
    assert RATIO.estimate(counts(male, female)).interval() == pytest.approx((1 / high, 1 / low), rel=1e-6)


def test_a_ratio_with_nothing_on_one_side_keeps_a_bound():
    assert RATIO.estimate(counts(0, 36)).interval() == pytest.approx((0, 0.108), abs=1e-3)
    assert RATIO.estimate(counts(36, 0)).interval() == pytest.approx((9.27, math.inf), abs=1e-2)


@seeded
@given(gaps)
def test_a_mean_has_the_t_interval_whatever_the_order(values):
    low, high = MEAN.estimate(table(values)).interval()
    half = scipy.stats.t.ppf(0.975, len(values) - 1) * scipy.stats.sem(values)
    assert (high + low) / 2 == pytest.approx(np.mean(values), abs=1e-9)
    assert (high - low) / 2 == pytest.approx(half, rel=0.1, abs=1e-9)
    assert MEAN.estimate({"gap": dict(reversed(table(values)["gap"].items()))}).interval() == (low, high)


@seeded
@given(gaps, st.floats(-1, 1))
def test_a_change_is_paired(values, shift):
    change = MEAN.change(table([value + shift for value in values]), table(values))
    assert change.interval() == pytest.approx((shift, shift), abs=1e-9)


def test_gap_growth_pairs_groups_by_name():
    gaps = {
        f"{group} {side}": table([size * side] * 6)["gap"] for group, size in (("a", 1), ("b", 2)) for side in (1, 2)
    }
    assert stats.GapGrowth("g").change({name: gaps[name] for name in ("b 1", "b 2")}, gaps).value == 0


def test_equal_rates_are_not_certain():
    assert MEAN.estimate(table([0] * 6)).interval() == (0, 0)
    assert stats.Mean("m", rates=True).estimate(table([0] * 6)).interval()[1] == pytest.approx(0.166, abs=1e-3)


@seeded
@given(word_counts, word_counts)
def test_word_statistics_mirror_and_widen_with_the_level(first, second):
    one, other = {"a": first, "b": second}, {"a": second, "b": first}
    distance, vocabulary = stats.WordDistance("d"), stats.VocabularyRatio("v")
    assert distance.estimate(one).value == pytest.approx(distance.estimate(other).value)
    assert vocabulary.estimate(one).value == pytest.approx(1 / vocabulary.estimate(other).value)
    for estimate in (distance.estimate(one), vocabulary.estimate(one)):
        (low, high), (lower, higher) = estimate.interval(), estimate.interval(5e-5)
        assert lower <= low <= estimate.value <= high <= higher


def test_word_statistics_by_hand():
    assert stats.WordDistance("d").estimate({"a": {"x": 30}, "b": {"y": 30}}).value == 1
    worked = stats.WordDistance("d").estimate({"a": {"x": 3, "y": 1}, "b": {"x": 1, "y": 3}})
    assert worked.value == pytest.approx(1 - 2 * 6 / 16 / (6 / 12 + 6 / 12))
    singles = {"a": {str(i): 1 for i in range(40)}, "b": {"x": 400}}
    assert stats.VocabularyRatio("v").estimate(singles).value == pytest.approx(20)


@seeded
@given(st.integers(0, 10**6), st.floats(0.2, 1))
def test_a_gap_holds_none_of_another_attributes_effect(seed, share):
    rng = np.random.default_rng(seed)
    effects = [rng.normal(size=n) for n in (9, 5, 3)]
    cells = [cell for cell in itertools.product(range(9), range(5), range(3)) if rng.random() < share]
    values = [sum(effect[level] for effect, level in zip(effects, cell, strict=True)) for cell in cells]
    if (found := weights(cells, Contrast(1, (2,), (0,)))) is not None:
        assert found @ values == pytest.approx(effects[1][2] - effects[1][0])
    else:
        assert share < 0.5


def test_a_confounded_gap_is_refused():
    assert weights([(0, 0), (1, 1)], Contrast(0, (1,), (0,))) is None
