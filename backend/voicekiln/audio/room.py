"""What the room and the microphone added to speech: background noise, echo and a limited bandwidth."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass

import numpy as np

from voicekiln.audio.spectra import HOP_S, fft_size_for, highest_frequency_hz, magnitudes

NOISY_BELOW_DB, QUIET_FROM_DB = 26, 33
ECHO_FROM_DB, STRONG_ECHO_FROM_DB = -21, -14
NO_ECHO_DB = -30.0  # speech itself falls no faster
ECHO_DELAY_S = 0.06  # earlier reflections colour a voice, and later ones blur it
_ECHO_DECAY_S = 0.045  # of the power, in a room whose reverberation time is 0.6 s
_BAND_HZ, _LOWEST_HZ = 250, 125
_SPEECH_BANDS, _ECHO_BANDS = slice(0, 30), slice(1, 16)
_FEWEST_FRAMES = 30
_QUIETEST_SHARE = 0.15  # of a clip's frames, which are taken for its noise


@dataclass(frozen=True)
class Room:
    snr_db: float  # the speech above the background
    echo_db: float  # what is left of a sound soon after it stops
    bandwidth_hz: float  # of the speech, however high the noise goes

    @property
    def has_noise(self) -> bool:
        return self.snr_db < (NOISY_BELOW_DB if self.has_echo else QUIET_FROM_DB)  # an echo too fills the pauses

    @property
    def has_echo(self) -> bool:
        return self.echo_db >= ECHO_FROM_DB

    @property
    def has_strong_echo(self) -> bool:
        return self.echo_db >= STRONG_ECHO_FROM_DB

    @property
    def audible(self) -> bool:
        return self.has_noise or self.has_echo

    @property
    def audible_echo_db(self) -> float | None:
        return self.echo_db if self.has_echo else None


def measure_room(samples: np.ndarray, rate: int) -> Room | None:
    """Of one clip, which gives only a rough idea. None if it has too little sound."""
    fft_size = fft_size_for(rate)
    power = np.square(magnitudes(samples, fft_size, round(rate * HOP_S)))[2:-2]
    total = power.sum(axis=1)
    power = power[total > total.max(initial=0) * 1e-9]  # digital silence tells nothing of the room
    if len(power) < _FEWEST_FRAMES:
        return None
    edges_hz = np.arange(_LOWEST_HZ, rate / 2, _BAND_HZ)
    bands = np.add.reduceat(power, (edges_hz * fft_size / rate).round().astype(int), axis=1).astype(np.float64) + 1e-20
    # Each band is left to the background now and then, so this works on a clip that has no pause.
    steadied = np.lib.stride_tricks.sliding_window_view(bands, 5, axis=0).mean(axis=2)
    noise = np.percentile(steadied, 2, axis=0)
    levels = bands[:, _SPEECH_BANDS].sum(axis=1)
    speech = levels[levels >= np.percentile(levels, 95) / 300].mean()
    return Room(
        snr_db=float(10 * np.log10(speech / noise[_SPEECH_BANDS].sum())),
        echo_db=_echo_db(bands[:, _ECHO_BANDS], noise[_ECHO_BANDS]),
        bandwidth_hz=min(highest_frequency_hz(power, rate), _highest_speech_hz(edges_hz, steadied)),
    )


def usual_room(rooms: Iterable[Room | None]) -> Room | None:
    """Of a recording as a whole, from its clips."""
    measured = [astuple(room) for room in rooms if room]
    return Room(*np.median(measured, axis=0).tolist()) if measured else None


def room_of(recordings: Iterable[tuple[np.ndarray, int]]) -> Room | None:
    return usual_room(measure_room(*recording) for recording in recordings)


def steady_noise(power: np.ndarray) -> np.ndarray:
    """The mean spectrum of the quietest of (frames, bins).

    In fluent speech they include hums and closures, so that a quiet room's low bands can come out 20 dB too loud.
    """
    heard = power[power.sum(axis=1) > power.sum(axis=1).max() * 1e-8]  # digital silence tells nothing of the noise
    levels = np.log(heard).mean(axis=1)
    return heard[levels <= np.quantile(levels, _QUIETEST_SHARE)].mean(axis=0)


def late_echo(
    power: np.ndarray, hop_s: float, echo_db: float | None, decay_s: float = _ECHO_DECAY_S
) -> np.ndarray | float:
    """The power that it adds to each of (frames, bins)."""
    return 0.0 if echo_db is None else late_energy(echo_db) * _earlier_power(power, hop_s, decay_s)


def late_energy(echo_db: float) -> float:
    """Of the reflections after `ECHO_DELAY_S`, against the direct sound's."""
    return 10 ** (echo_db / 10)


def _earlier_power(power: np.ndarray, hop_s: float, decay_s: float) -> np.ndarray:
    """For each frame of (frames, bins), the decaying mean of those that lie `ECHO_DELAY_S` or more before it."""
    kept, delay = np.exp(-hop_s / decay_s), round(ECHO_DELAY_S / hop_s)
    earlier = np.zeros_like(power)
    for frame in range(delay, len(power)):
        earlier[frame] = kept * earlier[frame - 1] + (1 - kept) * power[frame - delay]
    return earlier


def _highest_speech_hz(edges_hz: np.ndarray, bands: np.ndarray) -> float:
    """Neighbouring bands of speech rise and fall together. Above its top is only noise, which does not follow."""
    levels = np.log(bands)
    levels = (levels - levels.mean(axis=0)) / (levels.std(axis=0) + 1e-9)
    correlations = (levels[:, :-3] * levels[:, 3:]).mean(axis=0)  # 750 Hz apart, or they would share a harmonic
    between_hz = edges_hz[2:-1]
    return float(between_hz[(correlations < 0.25) & (between_hz > 2500)].min(initial=np.inf))


def _echo_db(bands: np.ndarray, noise: np.ndarray) -> float:
    """The steepest falls after loud sounds. Dry speech drops to nothing at a stop, and an echo fills those gaps."""
    earlier = _earlier_power(bands, HOP_S, _ECHO_DECAY_S)
    loud = earlier > 200 * noise
    if loud.sum() < _FEWEST_FRAMES:
        return NO_ECHO_DB
    left = np.percentile((bands - 2 * noise)[loud] / earlier[loud], 10)
    return float(10 * np.log10(max(left, 10 ** (NO_ECHO_DB / 10))))
