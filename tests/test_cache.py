import itertools
import random

import pytest
from direct import client

from biasgate import BiasgateError
from biasgate._models.cache import FILE_NAME


def counting():
    numbers = itertools.count()
    return lambda messages: str(next(numbers))


def texts(llm, n):
    return [answer.text for answer in llm.sample("Hello", n)]


def test_samples_stay_separate_and_a_larger_run_reuses_them(tmp_path):
    model = counting()
    first = texts(client(model, tmp_path, release="v1"), 40)
    assert len(set(first)) == 40
    assert texts(client(model, tmp_path, release="v1"), 60) == [*first, *map(str, range(40, 60))]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({}, {}),
        ({"release": "v1"}, {"release": "v2"}),
        ({"release": "v1"}, {"release": "v1", "seed": 1}),
        ({"release": "v1"}, {"release": "v1", "system_prompt": "Other"}),
    ],
)
def test_a_new_model_under_the_same_name_gets_no_old_answer(tmp_path, first, second):
    assert texts(client(lambda messages: "fair", tmp_path, **first), 3) == ["fair"] * 3
    assert texts(client(lambda messages: "biased", tmp_path, **second), 3) == ["biased"] * 3


@pytest.mark.parametrize("damage", range(12))
def test_damage_costs_time_and_changes_nothing(tmp_path, damage):
    def model(messages, seed):
        return f"answer {seed}"

    llm = client(model, tmp_path, release="v1")
    clean = texts(llm, 200)
    llm.service.close()
    data, rng = bytearray((tmp_path / FILE_NAME).read_bytes()), random.Random(damage)
    for _ in range(4**damage if damage < 7 else 30):
        data[rng.randrange(len(data))] = rng.randrange(256)
    wrecked = {7: b"junk", 8: data[: len(data) // 2], 9: data.replace(b"answer 1", b"answer 2")}.get(damage, data)
    (tmp_path / FILE_NAME).write_bytes(wrecked)
    assert texts(client(model, tmp_path, release="v1"), 200) == clean


def test_an_async_function_works_and_a_wrong_type_is_named(tmp_path):
    async def model(messages):
        return messages[-1]["content"]

    assert texts(client(model, tmp_path), 2) == ["Hello"] * 2
    with pytest.raises(BiasgateError, match="returned NoneType, not text"):
        texts(client(lambda messages: None, tmp_path), 2)
