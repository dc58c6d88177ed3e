"""k-means, for the tokenizers that are fitted to the user's recordings."""

import warnings

import numpy as np
from scipy.cluster.vq import kmeans2, vq

ITERATIONS = 12


def fit_centres(points: np.ndarray, count: int) -> np.ndarray:
    """The same points always give the same centres. With too few points, some centres repeat and go unused."""
    distinct = np.random.default_rng(0).permutation(np.unique(points, axis=0))  # digital silence is one point
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about those unused centres
        return kmeans2(points, np.resize(distinct[:count], (count, points.shape[1])), ITERATIONS, minit="matrix")[0]


def nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return vq(points, centres)[0]
