"""Speaker clustering. Distances are scaled by the data's own spread, so any speaker encoder will do."""

from collections import Counter

import numpy as np

_MOST_LINKED = 2000  # linking takes memory by the square; further clips join the nearest group
_SMALLEST_GROUP = 4
# Ratios of squared distances. A group's spread is its median member's distance from its centre.
_LINKAGE_THRESHOLD = 1.25  # times that between near neighbours
_MERGE_THRESHOLD = 0.85  # between centroids, times their spread
_OUTLIER_RATIO = 1.65  # from the nearest centre, times its spread


def cluster(embeddings: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """A label for each vector: groups by average linkage, then each clip goes to the nearest that it fits."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import cdist, pdist, squareform

    sample = np.unique(embeddings[:: len(embeddings) // _MOST_LINKED + 1], axis=0)
    if len(sample) < _SMALLEST_GROUP:
        return np.zeros(len(embeddings), int)
    distances = squareform(pdist(sample, "sqeuclidean"))
    local_scale = np.sort(distances)[:, max(2, len(sample) // 30)]  # for each clip, as some speakers vary more
    distances /= (local_scale[:, None] + local_scale) / 2
    linked = fcluster(linkage(squareform(distances), "average"), _LINKAGE_THRESHOLD, "distance")
    groups = [sample[linked == label] for label, size in Counter(linked).items() if size >= _SMALLEST_GROUP] or [sample]
    centroids, spreads = _merged(groups)
    to_centroids = cdist(embeddings, centroids, "sqeuclidean")
    labels = to_centroids.argmin(axis=1)
    outliers = np.flatnonzero(to_centroids.min(axis=1) > _OUTLIER_RATIO * spreads[labels])
    labels[outliers] = len(groups) + np.arange(len(outliers))
    return labels


def _merged(groups: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Centres and spreads, after joining the groups that are only one speaker's moods or sessions."""
    while True:
        sizes = np.array([len(group) for group in groups])
        centroids = np.array([_trimmed_centroid(group) for group in groups])
        spreads = np.array([np.median(np.square(g - c).sum(axis=1)) for g, c in zip(groups, centroids, strict=True)])
        spreads *= sizes / (sizes - 1)
        centroid_variance = spreads / sizes  # a small cluster's centroid is uncertain
        apart = np.square(centroids[:, None] - centroids).sum(axis=2) - centroid_variance[:, None] - centroid_variance
        apart /= (spreads[:, None] + spreads) / 2
        np.fill_diagonal(apart, np.inf)
        a, b = divmod(int(apart.argmin()), len(groups))
        if apart[a, b] > _MERGE_THRESHOLD:
            return centroids, spreads + 2 * centroid_variance
        groups = [np.concatenate([groups[a], groups[b]])] + [g for index, g in enumerate(groups) if index not in (a, b)]


def _trimmed_centroid(group: np.ndarray) -> np.ndarray:
    """Without the farthest eighth, or outliers would bias it."""
    nearest = np.argsort(np.square(group - group.mean(axis=0)).sum(axis=1))
    return group[nearest[: len(group) - len(group) // 8]].mean(axis=0)
