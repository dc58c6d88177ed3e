"""A notch filter for a whistle that swells with the fricatives, which the post-filter takes for speech."""

import numpy as np
from scipy.ndimage import median_filter
from scipy.signal import firwin2, welch

from voicekiln.recipes.finetune.post_filter import TONES_ABOVE_HZ

TAPS = 2047  # notches about 30 Hz wide, which take nothing audible from a fricative
NEIGHBOURS = 41  # bins
WHISTLE_DB, NOTCHED_DB = 8, 4  # over the neighbours: from which a filter is worth its time, and what it then cuts


def fit_notch(sound: np.ndarray, rate: int) -> np.ndarray | None:
    """The taps of a linear-phase FIR filter that levels the narrow peaks of the long-term spectrum, if it has any."""
    if len(sound) < rate:
        return None
    hz, power = welch(sound, rate, nperseg=TAPS + 1)
    levels_db = 10 * np.log10(power + 1e-7 * power.max() + 1e-20)
    excess_db = (levels_db - median_filter(levels_db, NEIGHBOURS)) * (hz > TONES_ABOVE_HZ)
    if excess_db.max() < WHISTLE_DB:
        return None
    gains = 10 ** (-excess_db * (excess_db > NOTCHED_DB) / 20)
    return firwin2(TAPS, np.linspace(0, 1, len(gains)), gains, window="hann").astype(np.float32)
