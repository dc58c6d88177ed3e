"""Speaker clustering. Each feature is scaled by how much it varies within a speaker, as the data itself shows.

Distances are squared. A clip lies about its speaker's spread times its own noise from the speaker's centroid. That
noise is 1 for a clip of 3 s, and more for a shorter one. benchmarks/voice_check.py measures the thresholds.
"""

from dataclasses import dataclass

import numpy as np

_USUAL_S, _STEADY_FROM_S = 3, 8
_NOISE_EXPONENT = -0.5  # of a clip's length
_MOST_LINKED = 2000  # linking takes memory by the square; further clips join the nearest group
_LINKED_BELOW = 1.3  # times the distance between near neighbours
_PRIOR_CLIPS = 2  # the weight of the whole dataset's spread in a group's own
# Two groups are one speaker if, beyond their noise, they lie within this many spreads, plus this share of that noise.
_ALIKE_WITHIN, _NOISE_MARGIN = 1.0, 3.0
# Groups of fewer clips do not show their own spread, which may be wider than the main speaker's.
_SMALL_GROUP, _SMALL_GROUP_TOLERANCE = 4, 1.6
_MOST_NEIGHBOURS = 10
_CORE_SHARE, _FEWEST_IN_CORE = 0.8, 6  # of the largest group: the clips by which the others in it are judged
_OUTLIER_FROM = 4  # times the median distance from the core


@dataclass(frozen=True)
class _Group:
    members: np.ndarray
    centroid: np.ndarray
    noise: float  # of the centroid
    spread: float


def cluster(embeddings: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """A label for each clip."""
    noises = (np.clip(seconds, 0.3, _STEADY_FROM_S) / _USUAL_S) ** _NOISE_EXPONENT
    _, distinct, copy_of = np.unique(embeddings, axis=0, return_index=True, return_inverse=True)
    if len(distinct) < _SMALL_GROUP:
        return np.zeros(len(embeddings), int)
    embeddings, noises = embeddings[distinct].astype(float), noises[distinct]  # copies would hide the spread
    sample = np.random.default_rng(0).permutation(len(distinct))[:_MOST_LINKED]
    embeddings = (embeddings - embeddings.mean(axis=0)) / _scale_within_speakers(embeddings[sample])
    labels = _link(embeddings, noises, sample)
    largest = np.flatnonzero(labels == np.bincount(labels).argmax())
    outliers = largest[_are_outliers(embeddings[largest], noises[largest])]
    labels[outliers] = labels.max() + 1 + np.arange(len(outliers))
    return labels[copy_of]


def _scale_within_speakers(embeddings: np.ndarray) -> np.ndarray:
    """From the differences between near neighbours, who are one speaker however many the data holds."""
    scale = embeddings.std(axis=0) + 1e-9
    count = int(np.clip(len(embeddings) // 10, 2, _MOST_NEIGHBOURS))
    for _ in range(2):
        neighbours = np.argsort(_distances(embeddings / scale, embeddings / scale))[:, 1 : count + 1]
        scale = np.sqrt(np.mean([np.square(embeddings - embeddings[each]).mean(axis=0) for each in neighbours.T], 0))
        scale += 1e-9
    return scale


def _are_outliers(embeddings: np.ndarray, noises: np.ndarray) -> np.ndarray:
    """Single strangers that linking took in. A clip of the core is judged by the rest of it."""
    core = np.ones(len(embeddings), bool)
    if len(embeddings) * _CORE_SHARE < _FEWEST_IN_CORE:
        return ~core
    for _ in range(3):
        size, inside = core.sum(), core[:, None]
        squares = np.square(embeddings - embeddings[core].mean(axis=0))
        scatter = squares[core].sum(axis=0) * (1 + 1 / size)
        stretch = np.where(inside, size / (size - 1), 1)
        variances = (scatter - inside * stretch * squares) / (size - inside) + 1e-9
        distances = (stretch**2 * squares / variances).mean(axis=1) / noises
        core = distances <= np.quantile(distances, _CORE_SHARE)
    return distances > _OUTLIER_FROM * np.median(distances)


def _link(embeddings: np.ndarray, noises: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """Tight groups by average linkage, merged for as long as they could be one speaker."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    distances = _distances(embeddings[sample], embeddings[sample]) / (noises[sample, None] + noises[sample])
    usual_spread = float(np.median(np.sort(distances)[:, max(2, len(sample) // 10)]))

    def group_of(members: np.ndarray) -> _Group:
        weights = 1 / noises[members]
        centroid = np.average(embeddings[members], axis=0, weights=weights)
        scatter = weights @ np.square(embeddings[members] - centroid).sum(axis=1)
        spread = (scatter + _PRIOR_CLIPS * usual_spread) / (len(members) - 1 + _PRIOR_CLIPS)
        return _Group(members, centroid, 1 / weights.sum(), spread)

    tree = linkage(squareform(distances, checks=False), "average")
    linked = fcluster(tree, _LINKED_BELOW * usual_spread, "distance")
    groups = [group_of(sample[linked == label]) for label in np.unique(linked)]
    while pair := _most_alike(groups):
        merged = group_of(np.concatenate([groups[index].members for index in pair]))
        groups = [merged, *(group for index, group in enumerate(groups) if index not in pair)]

    separations = _separations([group_of(np.array([index])) for index in range(len(embeddings))], groups)
    labels = np.where(separations.min(axis=1) > 1, len(groups) + np.arange(len(embeddings)), separations.argmin(axis=1))
    for label, group in enumerate(groups):
        labels[group.members] = label
    return labels


def _most_alike(groups: list[_Group]) -> tuple[int, int] | None:
    separations = _separations(groups, groups)
    np.fill_diagonal(separations, np.inf)
    sizes = np.array([len(group.members) for group in groups])
    small = (sizes < _SMALL_GROUP) & (np.arange(len(groups)) != sizes.argmax())
    for candidates in (separations, np.where(small[:, None] & small, separations / _SMALL_GROUP_TOLERANCE, np.inf)):
        if candidates.min() <= 1:
            return divmod(int(candidates.argmin()), len(groups))
    return None


def _separations(ones: list[_Group], others: list[_Group]) -> np.ndarray:
    """Above 1 for two that are different speakers. Shaped (ones, others)."""

    def columns(groups: list[_Group]) -> np.ndarray:
        return np.array([(len(group.members), len(group.members) * group.spread, group.noise) for group in groups]).T

    sizes, weighted_spreads, noises = columns(ones)[:, :, None] + columns(others)[:, None]
    distances = _distances(*(np.array([group.centroid for group in groups]) for groups in (ones, others)))
    return (distances * sizes / weighted_spreads - noises) / (_ALIKE_WITHIN + _NOISE_MARGIN * noises)


def _distances(ones: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.maximum(np.square(ones).sum(axis=1)[:, None] + np.square(others).sum(axis=1) - 2 * ones @ others.T, 0)
