"""Sound in memory."""

from typing import NamedTuple

import numpy as np


class Audio(NamedTuple):
    samples: np.ndarray  # float32, mono
    rate: int
