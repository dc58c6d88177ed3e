"""The parts of a clip that a step trains on. They are drawn beyond both ends, or those would hardly be seen."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from voicekiln.contract.task import Batch

USABLE_BAND, LEAST_TOP_HZ = 0.96, 3000  # of the bandwidth, short of a resampler's slope


def window_starts(total: int, length: int, rng: np.random.Generator, tries: int = 1) -> np.ndarray:
    return rng.integers(-length // 2, total - length // 2, tries).clip(0, total - length)


def crop_starts(total: int, length: int, crops: int, rng: np.random.Generator) -> np.ndarray:
    """Each crop is from its own part of the whole, so that together they resemble it."""
    centres = (np.arange(crops) + rng.random(crops)) * total / crops
    return (centres - length / 2).clip(0, max(0, total - length)).astype(int)


def crop_frames(starts: np.ndarray, length: int, total: int) -> np.ndarray:
    """(crops, length). A clip that is too short repeats its last frame."""
    return (starts[:, None] + np.arange(length)).clip(max=total - 1)


def usable_top_hz(bandwidth_hz: np.ndarray) -> np.ndarray:
    return (bandwidth_hz * USABLE_BAND).clip(LEAST_TOP_HZ)


def padded_batch(rows: Sequence[Mapping[str, np.ndarray]]) -> Batch:
    """Time comes first in each array."""
    return {name: pad_sequence([torch.from_numpy(row[name]) for row in rows], batch_first=True) for name in rows[0]}
