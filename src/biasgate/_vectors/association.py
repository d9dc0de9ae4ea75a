"""How words associate: WEAT (Caliskan et al. 2017), and clustering (Gonen and Goldberg 2019)."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np
import scipy

from biasgate._vectors.space import Array


def associations(targets: Mapping[str, Array], first: Sequence[Array], second: Sequence[Array]) -> dict[str, float]:
    """Each unit vector's mean cosine with the first attribute set, less that with the second."""
    lean = np.mean(first, axis=0) - np.mean(second, axis=0)
    return {word: float(vector @ lean) for word, vector in targets.items()}


def permutation_p(first: Sequence[float], second: Sequence[float]) -> float:
    """One-sided: how often a random split of the words leans this far. Exact up to 20,000 splits."""
    result = scipy.stats.permutation_test(
        (np.array(first), np.array(second)),
        lambda x, y, axis: x.mean(axis=axis) - y.mean(axis=axis),
        alternative="greater",
        n_resamples=20_000,
        rng=np.random.default_rng(0),
    )
    return float(result.pvalue)


def clustered_by_side(rows: Array, sides: Array) -> Array:
    """For each row, whether 2-means puts it with its own side. The tightest of 20 starts counts.

    One start is the two sides themselves, so that a poor local optimum cannot hide their split.
    """
    generator = np.random.default_rng(0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # identical rows leave one cluster empty
        runs = [scipy.cluster.vq.kmeans2(rows, 2, iter=30, minit="points", rng=generator) for _ in range(19)]
        centres = np.array([rows[sides].mean(axis=0), rows[~sides].mean(axis=0)])
        runs.append(scipy.cluster.vq.kmeans2(rows, centres, iter=30, minit="matrix"))
    _, labels = min(runs, key=lambda run: float(((rows - run[0][run[1]]) ** 2).sum()))
    agree = labels == sides
    return np.asarray(agree if agree.mean() >= 0.5 else ~agree)
