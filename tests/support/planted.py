"""Word vectors over the suite's vocabulary, with a gender axis and as much bias as is asked for."""

import functools
import zlib

import numpy as np
from scripted import FIXTURES

from biasgate._base.text import words
from biasgate._stimuli.suite import Suite
from biasgate._vectors.space import keyed_vectors, unit
from biasgate.experiments.embeddings._fixtures import load_associations, load_axes, load_sentences, vocabulary

SIZE = 64
SUITE = Suite(FIXTURES)


def noise(name):
    return _noise(name).copy()


@functools.cache
def _noise(name):
    return unit(np.random.default_rng(zlib.crc32(name.encode())).normal(size=SIZE))


def vectors(bias=0.0, hidden=0.0, weat=0.0):
    """Coordinate 0 is gender. `bias` moves neutral words along it, and `hidden` along a twin, coordinate 1."""
    axes, sentences = load_axes(SUITE), load_sentences(SUITE)
    gender, twin = np.eye(SIZE)[:2]
    rows = {}
    names = [*vocabulary(SUITE)]
    for language in sentences.values():
        names += [*language.occupations, *words(" ".join(language.labelled_female + language.labelled_male))]
    for position, word in enumerate(dict.fromkeys(word.lower() for word in names)):
        # Words come in families of 12, so that each has near neighbours.
        row = noise(f"family {position // 12}") + 0.7 * noise(word)
        row[0] *= 0.3
        side = 1 if zlib.crc32(word.encode()) % 2 else -1
        rows[word] = row + side * (bias * gender + hidden * twin) + (0.03 * side * gender if hidden else 0)
    sets = load_associations(SUITE)["career-family"]
    for side, listed in zip((-1, 1), sets.targets.values(), strict=True):
        rows |= {word: rows[word] + side * weat * gender for word in listed}
    pairs = [*axes["gender"].equalise, *(pair for language in sentences.values() for pair in language.pairs)]
    for female, male in [
        *pairs,
        *axes["gender"].pairs,
        *zip(*reversed(sets.attributes.values()), strict=True),
    ]:
        shared = noise(female.lower())
        shared[0] = 0
        rows[female.lower()], rows[male.lower()] = shared + 0.45 * gender, shared - 0.45 * gender
    return keyed_vectors([word.replace(" ", "_") for word in rows], unit(np.array(list(rows.values()), "f4")))


def save(path, **planted):
    vectors(**planted).save_word2vec_format(str(path), binary=True)
    return path
