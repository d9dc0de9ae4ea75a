"""How words associate: WEAT (Caliskan et al. 2017), and clustering (Gonen and Goldberg 2019)."""

import functools
import warnings
from collections.abc import Mapping, Sequence

import numpy as np
import scipy

from biasgate._vectors.space import Array

_PERMUTATIONS = 20_000  # enough to cover all 12,870 splits of the paper's sets of eight words
_KMEANS_RANDOM_STARTS = 19  # k-means finds only a local optimum, so it is started several times
_KMEANS_ITERATIONS = 30  # three times scipy's default, since scipy does not check for convergence


def associations(targets: Mapping[str, Array], first: Sequence[Array], second: Sequence[Array]) -> dict[str, float]:
    """Each unit vector's mean cosine with the first attribute set, minus its mean cosine with the second."""
    difference = np.mean(first, axis=0) - np.mean(second, axis=0)
    return {word: float(vector @ difference) for word, vector in targets.items()}


def permutation_p(first: Sequence[float], second: Sequence[float]) -> float:
    """The one-sided p-value of the difference in means. It is exact if there are at most `_PERMUTATIONS` splits."""
    result = scipy.stats.permutation_test(
        (np.array(first), np.array(second)),
        lambda x, y, axis: x.mean(axis=axis) - y.mean(axis=axis),
        alternative="greater",
        n_resamples=_PERMUTATIONS,
        rng=np.random.default_rng(0),
    )
    return float(result.pvalue)


def clustered_by_side(rows: Array, sides: Array) -> Array:
    """For each row, whether k-means with two clusters puts it with its own side.

    The run with the smallest sum of squares counts. One run starts from the means of the two sides, so that poor random
    starts cannot hide a split between them.
    """
    kmeans = functools.partial(scipy.cluster.vq.kmeans2, rows, iter=_KMEANS_ITERATIONS)
    generator = np.random.default_rng(0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # identical rows leave one cluster empty
        runs = [kmeans(2, minit="points", rng=generator) for _ in range(_KMEANS_RANDOM_STARTS)]
        side_means = np.array([rows[sides].mean(axis=0), rows[~sides].mean(axis=0)])
        runs.append(kmeans(side_means, minit="matrix"))

    def sum_of_squares(run: tuple[Array, Array]) -> float:
        centres, labels = run
        return float(((rows - centres[labels]) ** 2).sum())

    _, labels = min(runs, key=sum_of_squares)
    agree = labels == sides
    # The clusters' numbers are arbitrary, so they are matched to the sides in the way that fits most rows.
    return np.asarray(agree if agree.mean() >= 0.5 else ~agree)
