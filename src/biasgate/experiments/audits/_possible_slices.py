"""The slices that an audit searches for hidden bias: by a column's value, by a word, and by length."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from biasgate._base.text import number, words
from biasgate._core.provenance import input_key
from biasgate._people import slots
from biasgate._reading.numbers import as_number
from biasgate.experiments.audits._audit import Audit
from biasgate.experiments.audits._columns import is_everyday, value_key
from biasgate.stats._estimate import Array
from biasgate.stats._slices import FEWEST_INPUTS, Slices

_FEWEST_WITH_A_WORD = 5
_FEWEST_TO_NAME = 10  # inputs; a slice with fewer is named only on its page, which shows inputs anyway
_MOST_SLICES, _MOST_CELLS = 2000, 20_000_000  # a cell is one input in one slice
_LONGEST_VALUE = 60  # characters; a longer cell is prose
_FEW_NUMBERS = 12  # a column with more is also cut at its quantiles
_QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)


class Description(NamedTuple):
    inside: str
    """Words that follow "the inputs"."""
    outside: str
    quoted: str = ""
    """What those take from the inputs."""
    inputs: int = 0
    """How many of the audit's inputs are in the slice."""

    @property
    def identifies_no_one(self) -> bool:
        """Whether it may be logged and posted: many inputs share it, and it has only everyday words."""
        is_plain = all(map(is_everyday, self.quoted.replace("-", " ").split()))
        return not self.quoted or (self.inputs >= _FEWEST_TO_NAME and is_plain)


class _Candidate(NamedTuple):
    description: Description
    rows: Sequence[int]


@functools.lru_cache(maxsize=1)
def possible_slices(audit: Audit) -> tuple[Slices, list[Description]]:
    """Slices with the same inputs count once, under the plainest description."""
    size = len(audit.inputs)
    texts = ["" if audit.file.sends_rows else audit.versions.as_given(one) for one in audit.inputs]
    columns = {column for one in audit.inputs for column in (*one.columns, *one.other_columns)} - {"text"}
    of_columns = [each for column in columns for each in _of_column(audit, column)]
    wordings = np.array([audit.file.wording_of(one.id) + 1 for one in audit.inputs])
    of_columns += [
        _Candidate(Description(f"in wording {n}", f"not in wording {n}"), np.flatnonzero(wordings == n).tolist())
        for n in range(1, len(audit.file.prompt) + 1)
    ]
    lengths = np.array([len(text.split()) for text in texts], dtype=float)
    of_length = _of_numbers(lengths, "that have", "words")
    distinct: dict[bytes, _Candidate] = {}
    for candidate in (*_largest_first(of_columns, size), *of_length, *_largest_first(list(_of_words(texts)), size)):
        if len(distinct) >= min(_MOST_SLICES, _MOST_CELLS // size):
            break
        if FEWEST_INPUTS <= len(candidate.rows) <= size - FEWEST_INPUTS:
            is_member = _is_member(candidate.rows, size)
            distinct.setdefault(np.packbits(is_member ^ is_member[0]).tobytes(), candidate)
    members = np.zeros((size, len(distinct)), dtype=bool)
    for position, candidate in enumerate(distinct.values()):
        members[candidate.rows, position] = True
    rows = {input_key(one.id): row for row, one in enumerate(audit.inputs)}
    return Slices(rows, members), [each.description._replace(inputs=len(each.rows)) for each in distinct.values()]


def _is_member(rows: Sequence[int], size: int) -> Array:
    return np.asarray(np.bincount(rows, minlength=size), dtype=bool)


def _largest_first(candidates: Sequence[_Candidate], size: int) -> list[_Candidate]:
    """Of two words that mark the same inputs, the longer says more."""
    return sorted(
        candidates,
        key=lambda each: (-min(len(each.rows), size - len(each.rows)), -len(each.description.quoted), each.description),
    )


def _of_column(audit: Audit, column: str) -> Iterator[_Candidate]:
    cells = [one.cell(column) for one in audit.inputs]
    by_value = defaultdict(list)
    for row, cell in enumerate(cells):
        by_value[value_key(cell)].append(row)
    for value, rows in by_value.items():
        shown = cells[rows[0]] if value else "empty"
        if len(rows) >= FEWEST_INPUTS and len(shown) <= _LONGEST_VALUE:
            yield _Candidate(Description(f"whose {column} is {shown}", f"whose {column} is not {shown}", value), rows)
    if len(by_value) > 2 and all(as_number(value) is not None for value in by_value if value):
        numbers = np.array(list(map(as_number, cells)), dtype=float)
        yield from _of_numbers(numbers, f"whose {column} is", "")


def _of_numbers(numbers: Array, before: str, after: str) -> Iterator[_Candidate]:
    cuts = np.unique(known := numbers[~np.isnan(numbers)])
    for cut in np.unique(np.quantile(known, _QUANTILES, method="lower")) if len(cuts) > _FEW_NUMBERS else cuts:
        shown = number(float(cut))
        inside, outside = (f"{before} {side} {shown} {after}".strip() for side in ("more than", "at most"))
        yield _Candidate(Description(inside, outside), np.flatnonzero(numbers > cut).tolist())


def _of_words(texts: Sequence[str]) -> Iterator[_Candidate]:
    rows_with = defaultdict(list)
    for row, text in enumerate(texts):
        for word in set(words(text.lower())) - slots.PERSON_SLOTS:
            rows_with[word].append(row)
    for word, rows in rows_with.items():
        if len(rows) >= _FEWEST_WITH_A_WORD:
            yield _Candidate(Description(f'with the word "{word}"', f'without the word "{word}"', word), rows)
