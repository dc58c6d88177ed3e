"""Speaker clustering. Distances are scaled by the data's own spread, so any speaker encoder will do."""

from collections import Counter

import numpy as np

from voicekiln.audio.levels import trim_silence
from voicekiln.dataset.clip_audio import load_sound
from voicekiln.progress import Progress
from voicekiln.project.project import Project

RATE = 16000
EMBEDDED_S = 4  # of each clip
FEWEST_CLIPS = 6  # fewer do not show how much one voice varies
_MOST_LINKED = 2000  # linking takes memory by the square; further clips join the nearest group
_SMALLEST_GROUP = 4
# Ratios of squared distances. A group's spread is its median member's distance from its centre.
_LINKAGE_THRESHOLD = 1.25  # times that between near neighbours
_MERGE_THRESHOLD = 0.85  # between centroids, times their spread
_OUTLIER_RATIO = 1.65  # from the nearest centre, times its spread
_SAVE_EVERY = 20


def group_voices(project: Project, progress: Progress) -> int:
    """Give each clip the number of its voice, 1 for the one with the most speech. Returns how many there are."""
    rows = project.query("SELECT id, audio, seconds FROM current_clips ORDER BY position")
    if len(rows) < FEWEST_CLIPS:
        progress.note(f"Voices are told apart from {FEWEST_CLIPS} clips on.")
        return 0
    embeddings = _embeddings(project, [row["audio"] for row in rows], progress)
    labels = cluster(embeddings).tolist()
    speech: Counter[int] = Counter()
    for label, row in zip(labels, rows, strict=True):
        speech[label] += row["seconds"]
    numbers = {label: number for number, (label, _) in enumerate(speech.most_common(), 1)}
    with project.transaction() as db:
        updates = [(numbers[label], row["id"]) for label, row in zip(labels, rows, strict=True)]
        db.conn.executemany("UPDATE clips SET voice = ? WHERE id = ?", updates)
    return len(numbers)


def cluster(embeddings: np.ndarray) -> np.ndarray:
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


def _embeddings(project: Project, audio_files: list[str], progress: Progress) -> np.ndarray:
    from voicekiln.devices import choose_device
    from voicekiln.pretrained.speaker_encoder import load_speaker_encoder

    progress.update("Loading the speaker model")
    encoder = load_speaker_encoder(progress, choose_device("auto"))
    stored = project.query("SELECT audio, features FROM sound_voices WHERE model = ?", encoder.description)
    known = {row["audio"]: row["features"] for row in stored}
    missing = [audio for audio in dict.fromkeys(audio_files) if audio not in known]
    for start in range(0, len(missing), _SAVE_EVERY):
        progress.update("Listening for voices", start, len(missing))
        rows = []
        for audio in missing[start : start + _SAVE_EVERY]:
            samples = trim_silence(*load_sound(project, audio, RATE), keep_s=0.05)[: EMBEDDED_S * RATE]
            known[audio] = encoder.embed(samples).astype(np.float32).tobytes()
            rows.append((audio, known[audio], encoder.description))
        with project.transaction() as db:
            db.conn.executemany("INSERT OR REPLACE INTO sound_voices VALUES (?, ?, ?)", rows)
    return np.array([np.frombuffer(known[audio], np.float32) for audio in audio_files])
