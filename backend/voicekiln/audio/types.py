"""Sound in memory."""

from typing import NamedTuple

import numpy as np

SCORING_RATE = 16_000  # all the scorers listen at this rate


class Audio(NamedTuple):
    samples: np.ndarray  # float32, mono
    rate: int
