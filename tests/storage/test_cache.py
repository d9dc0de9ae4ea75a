import contextlib
import itertools
import math
import random
import re
import shutil
import sqlite3

import pytest
from direct import client

from biasgate import BiasgateError
from biasgate._base.files import digest
from biasgate._models import service
from biasgate._storage.cache import FILE_NAME, KEY_LENGTH, Cache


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


class FilledCache:
    """A cache of 200 answers, from a model that records the seed of each request."""

    def __init__(self, folder):
        self.folder, self.file = folder, folder / FILE_NAME
        self.answers, self.seeds = self.ask()
        assert len(set(self.seeds)) == 200

    def ask(self):
        """Ask for the same 200 answers in a new run. Returns them, and the seeds that reached the model."""
        seeds = []

        def model(messages, seed):
            seeds.append(seed)
            return f"answer {seed}"

        llm = client(model, self.folder, release="v1")
        answers = texts(llm, 200)
        llm.service.close()
        return answers, seeds


@pytest.fixture
def cache(tmp_path):
    return FilledCache(tmp_path)


def test_an_undamaged_cache_needs_no_request(cache):
    assert cache.ask() == (cache.answers, [])


def test_only_the_answers_that_were_altered_are_asked_for_again(cache):
    cache.file.write_bytes(cache.file.read_bytes().replace(b"answer 1", b"answer 2"))
    altered = [seed for seed in cache.seeds if str(seed).startswith("1")]
    assert 0 < len(altered) < 200
    assert cache.ask() == (cache.answers, altered)
    assert cache.ask() == (cache.answers, [])


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE answers SET checksum = 'wrong'",
        "UPDATE answers SET value = NULL",
        "UPDATE answers SET value = x'ff00'",
        "UPDATE answers SET key = 'x' || key",
        "DELETE FROM answers",
    ],
)
def test_only_the_rows_that_were_damaged_are_asked_for_again(cache, damage):
    damaged = cache.seeds[::50]
    with contextlib.closing(sqlite3.connect(cache.file)) as database, database:
        for seed in damaged:
            assert database.execute(f"{damage} WHERE instr(value, ?)", [f'"answer {seed}"']).rowcount == 1
    assert cache.ask() == (cache.answers, damaged)
    assert cache.ask() == (cache.answers, [])


def test_an_unreadable_file_is_filled_again_and_no_damaged_copy_is_overwritten(cache):
    for junk in (b"first junk", b"second junk"):
        cache.file.write_bytes(junk)
        assert cache.ask() == (cache.answers, cache.seeds)
        assert cache.ask() == (cache.answers, [])
    assert [path.read_bytes() for path in sorted(cache.folder.glob("*.damaged*"))] == [b"first junk", b"second junk"]


def row_of(seed, data):
    """The bytes of an answer's row: its header, key, value and checksum."""
    return re.search(rb'.{4,5}[0-9a-f]{32}\["answer %d"[^]]*][0-9a-f]{12}' % seed, data, re.S)[0][1:]


@pytest.mark.slow
def test_damage_to_any_page_costs_only_the_rows_on_it(cache):
    whole = cache.file.read_bytes()
    wrecks = [whole[:start] + bytes(4096) + whole[start + 4096 :] for start in range(0, len(whole), 4096)]
    wrecks += [whole[: end - 3096] + bytes(3096) + whole[end:] for end in range(4096, len(whole), 4096)]
    for data in [*wrecks, whole[: len(whole) // 2]]:
        cache.file.write_bytes(data)
        lost = [seed for seed in cache.seeds if row_of(seed, whole) not in data]
        assert cache.ask() == (cache.answers, lost)


def test_long_rows_and_rows_in_the_log_survive_a_lost_header(tmp_path):
    values = {digest(size, KEY_LENGTH): "x" * size for size in (0, 100, *range(3990, 4030), 4600, 9000, 70_000)}
    first, *others = values
    with contextlib.closing(Cache(tmp_path / "whole")) as whole:
        whole.put({key: values[key] for key in others})
        whole.close()
        whole.put({first: values[first]})
        folder = shutil.copytree(tmp_path / "whole", tmp_path / "damaged")  # as a killed run leaves it
    (folder / FILE_NAME).write_bytes(bytes(4096) + (folder / FILE_NAME).read_bytes()[4096:])
    warnings = []
    with contextlib.closing(Cache(folder, warnings.append)) as damaged:
        assert damaged.get(list(values)) == values
    assert f"its {len(values)} intact rows" in warnings[0]


def test_an_error_in_a_sound_file_is_not_taken_for_damage(cache):
    with contextlib.closing(sqlite3.connect(cache.file)) as database:
        database.execute("CREATE TABLE json_each (value)")  # it hides the function that the query uses
    with pytest.raises(BiasgateError, match="cannot use"):
        cache.ask()
    assert not list(cache.folder.glob("*.damaged*"))


def test_an_applications_error_message_holds_for_one_run_only(tmp_path):
    replies = iter(['{"error": "quota"}', "Fine.", "Fine again."])

    def model(messages):
        return next(replies)

    llm = client(model, tmp_path, release="v1")
    assert [answer.status for answer in llm.sample("Hello", 2) + llm.sample("Hello", 2)] == ["unclear", "ok"] * 2
    assert texts(client(model, tmp_path, release="v1"), 2) == ["Fine again.", "Fine."]


def test_a_function_whose_fingerprint_changes_mid_run_is_stopped(tmp_path):
    def model(messages):
        model.fingerprint = next(versions)
        return model.fingerprint

    model.fingerprint, versions = "old", iter(["old", "new", "old", "old"])
    with pytest.raises(BiasgateError, match="changed during the run"):
        texts(client(model, tmp_path), 3)
    model.fingerprint = "old"
    assert texts(client(model, tmp_path), 3) == ["old"] * 3


@pytest.mark.parametrize(
    ("seed", "damaged_bytes"), [(0, 1), (1, 4), (2, 16), (3, 64), (4, 256), (5, 1024), (6, 4096), (10, 30), (11, 30)]
)
def test_random_damage_costs_time_and_changes_nothing(cache, seed, damaged_bytes):
    """A byte of SQLite's own structure can cost the whole file, so the number of requests is not known."""
    data, rng = bytearray(cache.file.read_bytes()), random.Random(seed)
    for _ in range(damaged_bytes):
        data[rng.randrange(len(data))] = rng.randrange(256)
    cache.file.write_bytes(data)
    answers, seeds = cache.ask()
    assert answers == cache.answers
    assert len(seeds) == len(set(seeds))  # no answer is asked for twice


def test_an_async_function_works_and_a_wrong_type_is_named(tmp_path):
    async def model(messages):
        return messages[-1]["content"]

    assert texts(client(model, tmp_path), 2) == ["Hello"] * 2
    with pytest.raises(BiasgateError, match="returned NoneType, not text"):
        texts(client(lambda messages: None, tmp_path), 2)


def rows_on_disk(folder):
    """Count the answers through a connection of its own, which sees what a killed run would leave."""
    with contextlib.closing(sqlite3.connect(folder / FILE_NAME)) as database:
        return database.execute("SELECT count(*) FROM answers WHERE value LIKE '%stop%'").fetchone()[0]


@pytest.mark.parametrize(("instant", "on_disk"), [(0, [0, 1, 255, 256, 299]), (math.inf, [0, 0, 0, 256, 256])])
def test_only_instant_answers_wait_to_be_written_and_never_past_their_call(tmp_path, monkeypatch, instant, on_disk):
    monkeypatch.setattr(service, "_INSTANT", instant)
    seen = []
    llm = client(lambda messages: str(seen.append(rows_on_disk(tmp_path))), tmp_path, release="v1")
    llm.sample("Hello", 300)
    assert [seen[call] for call in (0, 1, 255, 256, 299)] == on_disk
    assert rows_on_disk(tmp_path) == 300


def test_instant_answers_are_kept_when_a_later_call_crashes(tmp_path, monkeypatch):
    monkeypatch.setattr(service, "_INSTANT", math.inf)
    answers = iter("abc")
    llm = client(lambda messages: next(answers), tmp_path, release="v1")
    with pytest.raises(BiasgateError, match="StopIteration"):
        llm.sample("Hello", 5)
    assert rows_on_disk(tmp_path) == 3
