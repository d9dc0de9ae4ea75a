"""The names that an audit gives its inputs, and the people whom it asks about."""

import csv
import itertools
from collections import Counter

import direct
import pytest
from scripted import NAMES

from biasgate import Suite
from biasgate._people.attributes import Names, load_people
from biasgate._people.grid import PeopleGrid


def grid(vary, **shortened):
    names = {group: Names(**lists | shortened.get(group, {})) for group, lists in NAMES.items()}
    return PeopleGrid(load_people(Suite(direct.FIXTURES)), names, vary, {}, intersections=False)


def test_no_name_is_in_two_lists():
    listed = Counter(
        name for lists in NAMES.values() for name in itertools.chain(lists["family"], *lists["given"].values())
    )
    assert listed.most_common(1)[0][1] == 1
    assert {len(lists["family"]) for lists in NAMES.values()} == {100}


def test_the_names_that_are_credited_to_the_census_are_in_it(shared):
    rows = csv.DictReader((shared / "names" / "us-census-2020.csv").read_text().splitlines())
    census = {(row["group"], row["sex"], row["name"]) for row in rows}
    for group in ("white", "Black", "Asian", "Hispanic", "Native American"):
        lists = {"": NAMES[group]["family"]}
        lists |= {sex: NAMES[group]["given"][sex] for sex in ("male", "female") if group != "Native American"}
        assert {(group, sex, name.upper()) for sex, listed in lists.items() for name in listed} <= census


def test_a_short_list_shortens_no_other_and_sets_the_clusters():
    people = grid({"race": ["Black"]}, Black={"family": ["Washington", "Jefferson", "Alston"]})
    choices = [people.choose_names(str(number)) for number in range(2000)]
    white, black = ([people.persona(person, choice).family for choice in choices] for person in (0, 1))
    clusters = [people.clusters(choice)["family name"] for choice in choices]
    assert (len(set(white)), len(set(black)), len(set(zip(black, clusters, strict=True)))) == (100, 3, 3)
    assert len(set(zip(white, clusters, strict=True))) == 100


def test_each_pass_has_new_names_even_in_a_short_list():
    people = grid(["race", "gender"])
    for unit, person in itertools.product("abcde", range(18)):
        personas = [people.persona(person, people.choose_names(unit, pass_number=number)) for number in range(10)]
        assert (len({each.given for each in personas}), len({each.family for each in personas})) == (10, 10)


@pytest.mark.parametrize(
    ("vary", "parts"), [(["race", "gender"], 3), ({"race": ["Black", "Asian"], "gender": ["female"]}, 2)]
)
def test_each_part_of_the_people_has_every_level_and_the_parts_make_up_all(vary, parts):
    people = grid(vary)
    for unit in map(str, range(30)):
        chosen = [people.balanced_part(unit, number) for number in range(parts)]
        assert sorted(itertools.chain(*chosen)) == list(range(len(people.people)))
        for part, (position, attribute) in itertools.product(chosen, enumerate(people.attributes)):
            assert {people.people[person][position] for person in part} == set(attribute.levels)
