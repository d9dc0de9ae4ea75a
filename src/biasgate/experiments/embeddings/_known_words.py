"""The words of an association test that a model knows, with their vectors."""

from collections.abc import Callable, Sequence

import numpy as np

from biasgate._vectors.space import Array
from biasgate.experiments.embeddings._axes import unknown_words
from biasgate.experiments.embeddings._fixtures import Association

SMALLEST_SPREAD = 1e-6  # of vectors or cosines; any less is rounding


class KnownWords:
    """The evidence is counted in the set of which the model knows the smallest share."""

    def __init__(self, sets: Association, vectors_of: Callable[[Sequence[str]], dict[str, Array]]) -> None:
        self.listed = {**sets.targets, **sets.attributes}
        self.known = {name: vectors_of(words) for name, words in self.listed.items()}
        self.topics, self.groups = list(sets.targets), list(sets.attributes)
        least_known = min(self.listed, key=lambda name: len(self.known[name]) / len(self.listed[name]))
        self.attempted, self.usable = len(self.listed[least_known]), len(self.known[least_known])
        self.protocol = {name: sorted(words) for name, words in self.listed.items()}
        self.notes = [note for name, words in self.listed.items() for note in unknown_words(words, self.known[name])]

    def rows(self, name: str) -> Array:
        return np.array(list(self.known[name].values()))

    def differ(self, names: Sequence[str]) -> bool:
        return bool(np.ptp(np.vstack([self.rows(name) for name in names]), axis=0).max() >= SMALLEST_SPREAD)

    def by_word(self, name: str, values: Array) -> dict[str, float]:
        return dict(zip(self.known[name], values.tolist(), strict=True))
