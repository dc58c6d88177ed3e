"""A notch filter for a whistle that swells with the fricatives, which the post-filter takes for speech.

Upsamplers whistle only at multiples of their input's frame rate, so those frequencies are tested and no others.
"""

import numpy as np
from scipy.signal import firwin2, welch

from voicekiln.recipes.finetune.post_filter import TONES_ABOVE_HZ

BINS = 8  # from one multiple to the next; a tone that swells and fades spreads over three of them
FEWEST_BLOCKS = 10  # with fewer, noise alone has such peaks
LEAST_EXCESS = 2.5  # in power, over the spectrum between the multiples


def fit_notch(sound: np.ndarray, rate: int, hop: int) -> np.ndarray | None:
    """The taps of a linear-phase FIR filter that lowers each whistle to the level beside it, if there is any."""
    size = BINS * hop
    if len(sound) < FEWEST_BLOCKS * size:
        return None
    power = welch(sound, nperseg=size)[1] + 1e-16
    multiples = np.arange(int(TONES_ABOVE_HZ * hop / rate) + 1, hop // 2) * BINS
    # The louder side, or the edge of a fricative's band would pass for a tone.
    beside = np.maximum(*(power[multiples[:, None] + side * np.arange(3, 6)].mean(axis=1) for side in (-1, 1)))
    excess = power[multiples] / beside
    if not (whistling := excess > LEAST_EXCESS).any():
        return None
    gains = np.ones(len(power))
    gains[multiples[whistling, None] + np.arange(-1, 2)] = excess[whistling, None] ** -0.5
    return firwin2(size - 1, np.linspace(0, 1, len(gains)), gains, window="hann").astype(np.float32)
