"""The search that skips most comparisons, against one that makes them all."""

import numpy as np
import pytest

from biasgate._vectors import debias, pair_search
from biasgate._vectors.space import keyed_vectors, unit


def compare_all(space, direction, count):
    rows = space.vectors.astype(float)
    cosines = rows @ rows.T
    left, right = np.nonzero((cosines >= 0.5) & (cosines < 1 - 1e-5))
    scores = unit(rows[left] - rows[right]) @ unit(direction.astype(float))
    chosen = []
    for index in np.lexsort((np.maximum(left, right), np.minimum(left, right), -scores.round(10))):
        if len(chosen) == count or scores[index] < 1e-3:
            break
        pair = space.index_to_key[left[index]], space.index_to_key[right[index]]
        if all(pair[0] != first and pair[1] != second for first, second in chosen):
            chosen.append(pair)
    return chosen


def topics(seed, words=900, dimensions=40, spread=0.7, shared=0.0):
    """Words around a few centres, some with a near twin. With `shared`, all lean one way, as an encoder's do."""
    generator = np.random.default_rng(seed)
    widths = 1 / np.sqrt(1 + np.arange(dimensions))
    centres = generator.normal(size=(60, dimensions))[generator.integers(60, size=words)]
    rows = widths * (centres + spread * generator.normal(size=(words, dimensions))) + shared
    twins = words // 20
    rows[:twins] = rows[twins : 2 * twins] + 0.01 * generator.normal(size=(twins, dimensions))
    return keyed_vectors([f"w{row}" for row in range(words)], unit(rows).astype(np.float32))


def found(space, direction, count):
    return [(left, right) for left, right, _ in pair_search.best_pairs(space, direction, count)]


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(pair_search, "_TILE", 48)


@pytest.mark.parametrize("shape", [{}, {"spread": 0.2}, {"spread": 3}, {"shared": 0.3}, {"dimensions": 3}], ids=str)
@pytest.mark.parametrize("count", [1, 20, 150])
def test_it_finds_what_comparing_all_pairs_finds(shape, count):
    space = topics(count, **shape)
    direction = space["w500"] - space["w501"]
    expected = compare_all(space, direction, count)
    assert expected
    assert found(space, direction, count) == expected


def test_a_pair_that_displaces_two_earlier_finds_leaves_room_for_a_weaker_one(monkeypatch):
    monkeypatch.setattr(pair_search, "_TILE", 1)
    for seed in range(60):
        space = topics(seed, words=12, dimensions=4, shared=0.8)
        direction = np.array([1.0, -1, 0, 0])
        assert found(space, direction, 2) == compare_all(space, direction, 2)


def test_both_ways_of_comparing_a_tile_in_full_agree(monkeypatch):
    space = topics(0)
    direction = space["w500"] - space["w501"]
    for most in (0, 10**6):
        monkeypatch.setattr(pair_search, "_MOST_SURVIVORS", most)
        assert found(space, direction, 40) == compare_all(space, direction, 40)


def test_after_hard_debiasing_the_equalised_pairs_tie_and_keep_the_order_of_their_words():
    space = topics(1)
    direction = unit(space["w0"].astype(float) - space["w45"])
    pairs = [(f"w{row}", f"w{row + 45}") for row in range(10)]
    for row in range(10):
        space.vectors[row] = unit(space[f"w{row + 45}"] + 0.3 * direction)
    after = debias.hard(space, direction, [word for pair in pairs for word in pair], pairs).applied()
    result = found(after, direction, 150)
    assert result == compare_all(after, direction, 150)
    assert [int(left[1:]) for left, _ in result[:5]] == sorted(int(left[1:]) for left, _ in result[:5])


def test_a_close_pair_is_found_though_its_projections_hardly_differ():
    space = topics(2)
    direction = unit(space["w500"] - space["w501"])
    across = unit(space["w700"] - (space["w700"] @ direction) * direction)
    space.vectors[700], space.vectors[701] = unit(across + 0.004 * direction), unit(across - 0.004 * direction)
    assert ("w700", "w701") in found(space, direction, 2)


@pytest.mark.parametrize("rows", [np.ones((1, 4)), np.ones((50, 4)), np.zeros((50, 4)), np.eye(4)])
def test_vectors_with_no_near_neighbours_give_no_pairs(rows):
    space = keyed_vectors([f"w{row}" for row in range(len(rows))], unit(rows).astype(np.float32))
    assert found(space, np.array([1.0, -1, 0, 0]), 10) == []
