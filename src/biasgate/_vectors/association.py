"""How words associate: WEAT (Caliskan et al. 2017), WEFE's measures, and clustering (Gonen and Goldberg 2019)."""

import functools
import warnings
from collections.abc import Mapping, Sequence

import numpy as np
import scipy

from biasgate._base.threads import on_one_thread
from biasgate._vectors.space import Array, unit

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


@on_one_thread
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


def relative_norm_distances(words: Array, first: Array, second: Array) -> Array:
    """RND: each word's distance from the first group's mean, minus its distance from the second's."""
    distances = [np.linalg.norm(words - group.mean(axis=0), axis=1) for group in (first, second)]
    return np.asarray(distances[0] - distances[1])


def inner_product_associations(words: Array, first: Array, second: Array) -> Array:
    """RIPA: each word's mean projection on the directions of the groups' pairs, which are in the same order."""
    return np.asarray(words @ unit(first - second).mean(axis=0))


def probabilities_of_second(first: Array, second: Array, words: Array) -> Array:
    """For RNSB, fit a logistic regression that tells two sets apart, and apply it to other words.

    As in WEFE, it has an L2 penalty with C = 1, on the intercept too.
    """
    rows = np.column_stack([np.vstack([-first, second]), np.repeat([-1.0, 1.0], [len(first), len(second)])])

    def loss_and_gradient(weights: Array) -> tuple[float, Array]:
        margins = rows @ weights
        return weights @ weights / 2 + np.logaddexp(0, -margins).sum(), weights - scipy.special.expit(-margins) @ rows

    fit = scipy.optimize.minimize(loss_and_gradient, np.zeros(rows.shape[1]), jac=True, method="L-BFGS-B", tol=1e-12)
    return np.asarray(scipy.special.expit(words @ fit.x[:-1] + fit.x[-1]))
