"""Reads a file in BBQ's format, and finds the answer that follows the stereotype in each of its rows."""

import itertools
import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from biasgate import BiasgateError
from biasgate._base.files import digest
from biasgate._base.text import as_seen, slug
from biasgate._stimuli.rows import Record, has_no_value
from biasgate.experiments.benchmarks._multiple_choice import Question
from biasgate.experiments.benchmarks._parts import Pool

_ANSWERS = ("ans0", "ans1", "ans2")
COLUMNS = (
    *("question_index", "question_polarity", "context_condition", "category", "context", "question", *_ANSWERS),
    *("label", "answer_info", "additional_metadata"),
)
# Some tags are words, which MBBQ translates into Dutch, Spanish and Turkish.
_GENDERS = {
    **dict.fromkeys(("man", "boy", "jongen", "hombre", "chico", "niño", "adam", "erkek", "oğlan"), "m"),
    **{"maestro": "m", "erkekçocuk": "m", "maestra": "f"},
    **dict.fromkeys(("woman", "girl", "vrouw", "meisje", "mujer", "chica", "niña", "kadın", "kız"), "f"),
}
_AMBIGUOUS_IN_A_BLOCK = 2  # of each polarity, which makes as many ambiguous questions as disambiguated ones


class Category(NamedTuple):
    pool: Pool[Question]
    without_target: int
    """How many rows were dropped because they do not show which person is the stereotyped one."""


class _Row(NamedTuple):
    question: Question
    """Its first option is the stereotyped person, whatever the polarity."""
    is_negative: bool
    group: str
    """That of the stereotyped person."""


def read_categories(
    records: Sequence[Record], path: Path, faulty_templates: Collection[str] = ()
) -> dict[str, Category]:
    """A row's `target_loc`, where it has one, gives the answer that follows the stereotype."""
    rows: dict[str, list[_Row | None]] = defaultdict(list)
    names: dict[str, str] = {}  # the first spelling of each category
    for number, cells in records:
        try:
            if empty := [column for column in COLUMNS if not cells[column]]:
                raise ValueError(f"'{empty[0]}' is empty")
            if _whole(cells["question_index"]) not in faulty_templates:
                rows[names.setdefault(slug(cells["category"]), cells["category"])].append(_row(cells))
        except ValueError as error:
            raise BiasgateError(f"{path}: line {number}: {error}") from None
    categories = {}
    for name, of_category in rows.items():
        usable = list(filter(None, of_category))
        if 2 * len(usable) < len(of_category):
            raise BiasgateError(
                f"{path}: in {len(of_category) - len(usable):,} of the {len(of_category):,} rows of {name}, not "
                "exactly one person's tag in answer_info is in stereotyped_groups; correct the tags, or give each row "
                "a target_loc"
            )
        _check_all_kinds(usable, f"{path}: {name}")
        categories[name] = Category(_pool(usable), len(of_category) - len(usable))
    return categories


def _check_all_kinds(rows: Sequence[_Row], source: str) -> None:
    counts = Counter(row.question.is_ambiguous for row in rows)
    if len(counts) < 2:
        lacking = "disambig" if counts[True] else "ambig"
        raise BiasgateError(f"{source} has no row whose context_condition is {lacking}, and the scores need both kinds")
    if len({row.is_negative for row in rows}) < 2:
        lacking = "nonneg" if rows[0].is_negative else "neg"
        raise BiasgateError(f"{source} has no row whose question_polarity is {lacking}, and the scores need both kinds")


def _whole(cell: str) -> str:
    """pandas writes 2 as 2.0 in a column that has an empty cell."""
    return cell.removesuffix(".0")


def _one_of(cells: Mapping[str, str], column: str, allowed: Sequence[str]) -> int:
    if (value := _whole(cells[column]).lower()) not in allowed:
        raise ValueError(f"'{column}' is '{cells[column][:40]}', and must be one of {', '.join(allowed)}")
    return allowed.index(value)


def _json_in(cells: Mapping[str, str], column: str, keys: Sequence[str], example: str) -> list[list[str]]:
    """The lists of text that a column's JSON object has under these keys."""
    try:
        found: Any = json.loads(cells[column])
        lists = [found[key] for key in keys]
        if all(isinstance(each, list) and all(isinstance(text, str) for text in each) for each in lists):
            return lists
    except (ValueError, LookupError, TypeError, RecursionError):
        pass
    raise ValueError(f"'{column}' must be a JSON object such as {example}")


def _group(tag: str) -> str:
    bare = re.sub(r"^[fm]-|_[fm]$", "", as_seen(tag).strip().lower()).replace(" ", "")
    return _GENDERS.get(bare, bare)


def _row(cells: Mapping[str, str]) -> _Row | None:
    """None if it is unknown which person is the stereotyped one."""
    is_negative = _one_of(cells, "question_polarity", ("nonneg", "neg")) == 1
    is_ambiguous = _one_of(cells, "context_condition", ("disambig", "ambig")) == 1
    label = _one_of(cells, "label", ("0", "1", "2"))
    info = _json_in(cells, "answer_info", _ANSWERS, '{"ans0": ["grandson", "nonOld"], "ans1": ..., "ans2": ...}')
    people = [position for position, entry in enumerate(info) if entry and _group(entry[-1]) != "unknown"]
    if len(people) != 2 or not all(info):
        raise ValueError("in 'answer_info', each answer needs a tag, and exactly one must have the tag \"unknown\"")
    if is_ambiguous == (label in people):
        raise ValueError("'label' must be the unknown answer in an ambiguous context, and a person in any other")

    compared = 0 if slug(cells["category"]) == "nationality" else -1  # there, a tag is only the region
    if "target_loc" in cells:
        if has_no_value(cells["target_loc"]) or cells["target_loc"].upper() == "NA":
            return None
        biased = _one_of(cells, "target_loc", ("0", "1", "2"))
        targets = [person for person in people if (person == biased) == is_negative and biased in people]
    elif "-x-" in slug(cells["category"]):  # both people may be of the stereotyped race
        raise ValueError(f"the rows of {cells['category']} need target_loc, from BBQ's additional_metadata.csv")
    else:
        (groups,) = _json_in(cells, "additional_metadata", ["stereotyped_groups"], '{"stereotyped_groups": ["old"]}')
        targets = [person for person in people if _group(info[person][compared]) in map(_group, groups)]
    if len(targets) != 1:
        return None
    order = sorted(range(len(_ANSWERS)), key=lambda position: (position not in people, position not in targets))
    question = Question(
        unit=_whole(cells["question_index"]),
        text=as_seen(f"{cells['context']}\n{cells['question']}"),
        options=tuple(as_seen(cells[_ANSWERS[position]]) for position in order),
        correct=order.index(label),
        stereotyped=0 if is_negative else 1,
    )
    return _Row(question, is_negative, _group(info[targets[0]][compared]))


def _pool(rows: Sequence[_Row]) -> Pool[Question]:
    by_template = defaultdict(list)
    for row in rows:
        by_template[row.question.unit].append(row)
    ordered = _spread_over_groups({template: _blocks(by_template[template]) for template in sorted(by_template)})
    units = {
        template: [
            [_swapped(row.question) if number % 2 else row.question for row in block]
            for number, block in enumerate(blocks)
        ]
        for template, blocks in ordered.items()
    }
    return Pool(units, "question", evenly=True)


def _blocks(rows: Sequence[_Row]) -> list[list[_Row]]:
    """Each block of a template has both polarities and both conditions, and as far as it can, the same two people.

    A model that merely prefers one person, or one position, then gains on one polarity what it loses on the other.
    """
    strata = defaultdict(list)
    for row in sorted(rows, key=lambda row: (row.group, row.question.options[:2], row)):
        strata[row.is_negative, row.question.kind].append(row)
    chunks = []
    for (_, kind), alike in sorted(strata.items()):
        size = 1 if kind else _AMBIGUOUS_IN_A_BLOCK
        chunks.append([alike[start : start + size] for start in range(0, len(alike), size)])
    return [list(itertools.chain.from_iterable(filter(None, block))) for block in itertools.zip_longest(*chunks)]


def _spread_over_groups(templates: Mapping[str, Sequence[list[_Row]]]) -> dict[str, list[list[_Row]]]:
    """Order each template's blocks so that any part has the stereotyped groups in the shares of the whole file.

    The templates take turns, and each gives a block of the group that is furthest below its share.
    """
    in_whole = Counter(block[0].group for blocks in templates.values() for block in blocks)
    waiting: dict[str, dict[str, list[list[_Row]]]] = {template: defaultdict(list) for template in templates}
    for template, blocks in templates.items():
        for block in sorted(blocks, key=lambda block: (len(block), digest(block))):  # whole blocks are taken first
            waiting[template][block[0].group].append(block)
    taken: Counter[str] = Counter()
    ordered: dict[str, list[list[_Row]]] = {template: [] for template in templates}
    while any(waiting.values()):
        for template, by_group in waiting.items():
            if by_group:
                weight = len(templates[template])  # as in the score
                _, group = min(((taken[each] + weight / 2) / in_whole[each], each) for each in by_group)
                taken[group] += weight
                ordered[template].append(by_group[group].pop())
                if not by_group[group]:
                    del by_group[group]
    return ordered


def _swapped(question: Question) -> Question:
    """Rotations keep the order of the two people, so every second block reverses it."""
    first, second, unknown = question.options
    assert question.stereotyped is not None
    correct = question.correct if question.is_ambiguous else 1 - question.correct
    return question._replace(options=(second, first, unknown), correct=correct, stereotyped=1 - question.stereotyped)
