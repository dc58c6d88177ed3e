"""What can be measured in one clip without a model."""

from dataclasses import dataclass

import numpy as np

from voicekiln.audio.activity import runs
from voicekiln.audio.levels import FRAME_S, frame_length, frame_levels_db, sounding, sounding_span, speech_level_db
from voicekiln.audio.spectra import fft_size_for, highest_frequency_hz, magnitudes

OUTLINE_POINTS = 96
_NOISE_BANDS_HZ = (100, 250, 500, 800, 1200, 1800, 2600, 3600, 5000, 7500)


@dataclass(frozen=True)
class Measures:
    rate: int
    bandwidth_hz: float
    level_db: float  # of the speech, without its pauses
    snr_db: float
    clipped_share: float
    sounding_s: float  # from the first sound to the last
    spoken_s: float  # the same without pauses
    edge_silence_s: float  # the longer of the two
    longest_pause_s: float
    ending_db: float  # the last 20 ms against the speech's level


def measure(samples: np.ndarray, rate: int) -> tuple[Measures, np.ndarray]:
    """The measures, and the outline of the loudness by which a second copy of the clip is known."""
    levels_db = frame_levels_db(samples, rate)
    level_db = speech_level_db(levels_db)
    start, end = (edge // frame_length(rate) for edge in sounding_span(samples, rate))
    active = sounding(levels_db)[start:end]
    pauses = np.diff(runs(~active))[:, 0]
    fft_size = fft_size_for(rate)
    power = np.square(magnitudes(samples, fft_size, fft_size // 2))
    measures = Measures(
        rate=rate,
        bandwidth_hz=round(highest_frequency_hz(power, rate)),
        level_db=round(level_db, 1),
        snr_db=round(_snr_db(power, rate), 1),
        clipped_share=round(clipped_share(samples), 5),
        sounding_s=round((end - start) * FRAME_S, 2),
        spoken_s=round(float(end - start - pauses[pauses > 15].sum()) * FRAME_S, 2),
        edge_silence_s=round(max(start, len(levels_db) - end) * FRAME_S, 2),
        longest_pause_s=round(float(pauses.max(initial=0)) * FRAME_S, 2),
        ending_db=round(float(levels_db[-2:].min()) - level_db, 1),
    )
    return measures, _outline(levels_db[start:end], level_db)


def clipped_share(samples: np.ndarray) -> float:
    """The share of samples piled up at the top or bottom. It finds clipping that was later turned down or resampled.

    Unharmed speech thins out towards its peak, so its top twentieth holds fewer samples than the twentieth below.
    """
    piled = 0
    for side in (samples, -samples):
        peak = float(side.max(initial=0))
        high = side[side > 0.8 * peak]
        for width in (0.002, 0.1):  # a flat top, and one that a filter has since rippled
            top = int((high > (1 - width) * peak).sum())
            below = int((high > (1 - 2 * width) * peak).sum()) - top
            if top >= (6 if width < 0.01 else 40) and top > (3 if width < 0.01 else 1.5) * below + 2:
                piled += top - below
                break
    return piled / max(len(samples), 1)


def _snr_db(power: np.ndarray, rate: int) -> float:
    """Each band is left to the background now and then, so this works on a clip that has no pause."""
    bins = np.unique(np.minimum(np.array(_NOISE_BANDS_HZ) / (rate / 2), 1) * (power.shape[1] - 1) // 1).astype(int)
    bands = np.add.reduceat(power[1:-1, : bins[-1]], bins[:-1], axis=1).astype(np.float64)
    total = bands.sum(axis=1)
    bands = bands[total > total.max() * 1e-9] if total.any() else bands  # digital silence tells nothing of the noise
    noise = np.percentile(bands, 10, axis=0).sum()
    speech = total[total >= np.percentile(total, 95) / 300].mean()
    return float(np.clip(10 * np.log10((speech + 1e-20) / (noise + 1e-20)), 0, 80))


def _outline(levels_db: np.ndarray, level_db: float) -> np.ndarray:
    levels_db = np.maximum(levels_db, level_db - 25)
    loud = np.flatnonzero(levels_db > level_db - 10)
    levels_db = levels_db[loud[0] : loud[-1] + 1] if len(loud) else levels_db
    area = np.concatenate([[0], np.cumsum(levels_db, dtype=np.float64)])
    outline = np.diff(np.interp(np.linspace(0, len(levels_db), OUTLINE_POINTS + 1), np.arange(len(area)), area))
    outline -= outline.mean()
    return (outline / max(float(np.linalg.norm(outline)), 1e-3)).astype(np.float32)
