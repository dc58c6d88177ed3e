"""k-means, for the tokenizers that are fitted to the user's recordings."""

import warnings

import numpy as np
from scipy.cluster.vq import kmeans2, vq

ITERATIONS = 12


def fit_centroids(points: np.ndarray, count: int) -> np.ndarray:
    """Deterministic. With too few points, some centroids repeat and their clusters stay empty."""
    distinct = np.random.default_rng(0).permutation(np.unique(points, axis=0))  # digital silence is one point
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about those empty clusters
        return kmeans2(points, np.resize(distinct[:count], (count, points.shape[1])), ITERATIONS, minit="matrix")[0]


def nearest_centroid(points: np.ndarray, centroids: np.ndarray) -> np.ndarray:
    return vq(points, centroids)[0]
