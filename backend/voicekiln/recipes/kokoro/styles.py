"""A Kokoro voice: one style vector for each number of phonemes."""

from pathlib import Path
from typing import Any

import numpy as np

from voicekiln.errors import InputError

SHAPE = (510, 256)
# Means of hexgrad's stock voices (Apache-2.0), at these rows only: styles change ever more slowly with the length.
NEUTRAL_FILE = Path(__file__).with_name("neutral_styles.npz")
KNOTS = np.unique(np.geomspace(1, SHAPE[0], 32).round().astype(int) - 1)
NEUTRAL = ("neutral_female", "neutral_male")


def style_for(voice: Any, num_ids: int) -> Any:
    """The row that kokoro-onnx takes. The ids include the two pads."""
    return voice[min(max(num_ids - 3, 0), len(voice) - 1)]


def neutral_voice(name: str) -> np.ndarray:
    with np.load(NEUTRAL_FILE) as stored:
        columns = [np.interp(np.arange(SHAPE[0]), KNOTS, column) for column in stored[name].T]
    return np.stack(columns, axis=1).astype(np.float32)


def read_voice(path: Path) -> np.ndarray:
    """Raw float32, as on the hub."""
    if not path.is_file() or path.stat().st_size not in range(
        4 * SHAPE[0] * SHAPE[1], 4 * 513 * SHAPE[1], 4 * SHAPE[1]
    ):
        raise InputError(f"{path} is missing or is not a Kokoro voice. Put it back, or choose another start_voice.")
    return np.fromfile(path, "<f4").reshape(-1, SHAPE[1])[: SHAPE[0]]
