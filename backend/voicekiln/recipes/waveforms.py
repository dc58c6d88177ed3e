"""For recipes that train on waveforms. Cutting a crop from a clip is cheap, so no copy of it is cached."""

from functools import lru_cache, partial

import numpy as np

from voicekiln.audio.decode import read_audio
from voicekiln.audio.levels import frame_levels_db, speech_level_db
from voicekiln.dataset.clips import Clip
from voicekiln.project.project import Project
from voicekiln.tokenizers.cache import Tokens, Unusable

CACHED_CLIPS = 400  # in memory: about half an hour
SILENT_BELOW_DB = -70


class Waveforms:
    """Call it with a clip for its samples, which must not be changed."""

    def __init__(self, project: Project, rate: int) -> None:
        self._project = project
        self._read = lru_cache(CACHED_CLIPS)(partial(read_audio, rate=rate))

    def __call__(self, clip: Clip) -> np.ndarray:
        return self._read(self._project.path(clip.audio))[0]


def measured(project: Project, clip: Clip) -> Tokens:
    """All that such a recipe keeps as a clip's tokens."""
    samples, rate = read_audio(project.path(clip.audio))
    if (level_db := speech_level_db(frame_levels_db(samples, rate))) < SILENT_BELOW_DB:
        raise Unusable("It is silent. Exclude it in the Dataset tab.")
    return {"level_db": np.array([level_db], np.float32), "rate": np.array([rate])}


def crop(samples: np.ndarray, length: int, rng: np.random.Generator) -> np.ndarray:
    """A random crop, or the whole clip if it is shorter."""
    start = rng.integers(max(0, len(samples) - length) + 1)
    return samples[start : start + length]
