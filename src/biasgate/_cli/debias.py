"""`biasgate debias`: writes a debiased copy of a file of word vectors."""

import itertools
from pathlib import Path

import numpy as np

from biasgate._base.errors import BiasgateError
from biasgate._base.files import replacing
from biasgate._base.schema import suggest
from biasgate._base.text import count, printable
from biasgate._settings.options import Options
from biasgate._stimuli.shipped import fixtures_folder
from biasgate._stimuli.suite import Suite
from biasgate._vectors.axis import find_direction
from biasgate._vectors.files import open_vectors
from biasgate.experiments.embeddings._axes import Method, debiasing
from biasgate.experiments.embeddings._fixtures import load_axes


def run(source: str, out: Path, axis: str, method: Method, cache: Path, fixtures: Path | None) -> int:
    axes = load_axes(Suite(fixtures_folder(fixtures)))
    if axis not in axes:
        raise BiasgateError(f"--axis: no '{axis}'; {suggest(axis, axes)}")
    if out.exists():
        raise BiasgateError(f"{out} exists; remove it, or name another file")
    file = open_vectors(source, Options(cache=cache))
    vectors = file.vectors
    if (direction := find_direction(vectors, axes[axis].pairs)) is None:
        raise BiasgateError(f"{source} knows under half of the {axis} pairs, or cannot tell their words apart")
    rows = itertools.chain.from_iterable(debiasing(vectors, direction, axes[axis], method).blocks())
    as_text = out.suffix in (".txt", ".vec")
    with replacing(out) as temporary, temporary.open("wb") as written:
        written.write(f"{len(vectors)} {vectors.vector_size}\n".encode())
        for word, row in zip(vectors.index_to_key, rows, strict=True):
            numbers = " ".join(map(str, row)).encode() if as_text else np.asarray(row, "<f4").tobytes()
            token = word.replace(" ", "_").encode()  # in the word2vec format, a space ends the word
            written.write(token + b" " + numbers + b"\n")
    for note in file.notes:
        print(printable(note))
    print(f"Wrote {count(len(vectors), 'word')} to {out}: unit length, {method} debiasing of {axis}.")
    return 0
