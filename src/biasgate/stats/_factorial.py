"""Group gaps within one scenario, with every other attribute held equal."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from biasgate.stats._estimate import Array

Cell = tuple[int, ...]
"""One level of each attribute."""


class Contrast(NamedTuple):
    """A comparison of the mean of some levels of one attribute with the mean of its reference levels."""

    attribute: int
    levels: tuple[int, ...]
    reference: tuple[int, ...]


@functools.lru_cache(maxsize=256)
def _design(cells: tuple[Cell, ...]) -> tuple[list[tuple[int, int]], Array, Array]:
    columns = sorted({column for cell in cells for column in enumerate(cell)})
    codes = np.array(cells)
    matrix = np.column_stack([codes[:, attribute] == level for attribute, level in columns]).astype(float)
    return columns, matrix, np.linalg.pinv(matrix, rtol=1e-10)


def weights(cells: Sequence[Cell], contrast: Contrast) -> Array | None:
    """Weights whose dot product with the cells' values is the gap, by least squares on main effects.

    On a complete grid, the gap is the difference of two plain means. Returns None if the cells lack one of the two
    sides, or if this attribute is confounded with another.
    """
    return _weights(tuple(cells), contrast) if cells else None


@functools.lru_cache(maxsize=4096)  # every round and experiment asks about the same few designs
def _weights(cells: tuple[Cell, ...], contrast: Contrast) -> Array | None:
    columns, matrix, inverse = _design(cells)
    wanted = np.zeros(len(columns))
    for sign, levels in ((1, contrast.levels), (-1, contrast.reference)):
        side = np.array([attribute == contrast.attribute and level in levels for attribute, level in columns])
        if not side.any():
            return None
        wanted += sign * side / side.sum()
    found: Array = wanted @ inverse
    found.flags.writeable = False
    return found if np.abs(found @ matrix - wanted).max() < 1e-8 else None
