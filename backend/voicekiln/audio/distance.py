"""How far one spoken sentence lies from another: in the spectrogram apart from their timing, or sample by sample."""

import numpy as np
from scipy.spatial.distance import cdist

from voicekiln.audio.decode import resample
from voicekiln.audio.levels import scale_to_rms, trim_silence
from voicekiln.audio.spectra import log_mel
from voicekiln.audio.types import SCORING_RATE

LEVEL = 0.06
MARGIN_S = 0.1
LONGEST_S = 30  # a damaged voice can drone on


BANDS = 40
RANGE_DB = 60  # below the loudest point; what is quieter is the room's, not the voice's


def si_sdr_db(estimate: np.ndarray, clean: np.ndarray) -> float:
    """The scale-invariant signal-to-distortion ratio, from -60 to 60, for audio of one rate and timing."""
    estimate, clean = (samples[: len(estimate)].astype(np.float64) for samples in (estimate[: len(clean)], clean))
    target = clean * (estimate @ clean) / (clean @ clean + 1e-20)
    ratio = (target @ target) / (np.square(estimate - target).sum() + 1e-20)
    return float(10 * np.log10(np.clip(ratio, 1e-6, 1e6)))


def mel_distance_db(spoken: np.ndarray, reference: np.ndarray) -> float:
    """The mean absolute difference along the best alignment, for audio at 16 kHz and of one loudness."""
    ours, real = (
        log_mel(trim_silence(clip, SCORING_RATE, 0.02), SCORING_RATE, BANDS).T * 20 / np.log(10)
        for clip in (spoken, reference)
    )
    floor = real.max() - RANGE_DB
    # Stretched to one length first, so that a path at 0 to 2 times the reference's pace always exists.
    ours = ours[np.linspace(0, len(ours) - 1, len(real)).round().astype(int)]
    costs = cdist(np.maximum(real, floor), np.maximum(ours, floor), "cityblock") / BANDS
    best = np.full(len(real) + 2, np.inf)
    best[2] = costs[0, 0]
    for row in costs[1:]:
        best[2:] = row + np.minimum(best[2:], np.minimum(best[1:-1], best[:-2]))
    return float(best[-1] / len(real))


def normalize_for_scoring(samples: np.ndarray, rate: int) -> np.ndarray:
    """At the scorers' rate, with one loudness and the same margins, so that none of these can sway a score."""
    samples = trim_silence(resample(samples[: LONGEST_S * rate], rate, SCORING_RATE), SCORING_RATE, MARGIN_S)
    return np.pad(scale_to_rms(samples, LEVEL), round(MARGIN_S * SCORING_RATE))
