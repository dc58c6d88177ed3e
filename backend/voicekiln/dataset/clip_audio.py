"""A project's audio files and their measures. A file is named by its content and never changed, as caches need."""

import hashlib
import json
import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import TypeVar

import numpy as np
from sqlite_utils import Database

from voicekiln.audio.activity import runs
from voicekiln.audio.decode import UnreadableAudio, read_audio, resample
from voicekiln.audio.encode import to_pcm16, write_audio
from voicekiln.audio.levels import (
    FRAME_S,
    amplify,
    frame_length,
    frame_levels_db,
    sounding,
    sounding_span,
    speech_level_db,
)
from voicekiln.audio.spectra import fft_size_for, highest_frequency_hz, magnitudes
from voicekiln.audio.types import Audio
from voicekiln.audio.wav_header import wav_lengths
from voicekiln.dataset.clips import Clip
from voicekiln.dataset.limits import MAX_RATE_HZ
from voicekiln.errors import InputError
from voicekiln.project.project import Project

OUTLINE_POINTS = 96
_NOISE_BANDS_HZ = (100, 250, 500, 800, 1200, 1800, 2600, 3600, 5000, 7500)
TYPICAL_CLIPS = 40
_Item = TypeVar("_Item")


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


@dataclass(frozen=True)
class Sound:
    audio: str  # relative to the project
    seconds: float
    measures: Measures
    outline: np.ndarray


def sound_name(samples: np.ndarray, rate: int) -> str:
    return _encoded(samples, rate)[0]


def is_intact(project: Project, audio: str) -> bool:
    """Whether the stored file is there, and as long as its header says."""
    lengths = wav_lengths(project.folder / audio)
    return bool(lengths and lengths.stated_s == lengths.actual_s)


def _encoded(samples: np.ndarray, rate: int) -> tuple[str, np.ndarray, int]:
    if rate > MAX_RATE_HZ:
        samples, rate = resample(samples, rate, MAX_RATE_HZ), MAX_RATE_HZ
    if np.abs(samples).max() > 1:  # float files and lossy decoders go past full scale
        samples = amplify(samples, 1)
    pcm = to_pcm16(samples)
    digest = hashlib.sha256(pcm.tobytes() + str(rate).encode()).hexdigest()
    return f"clips/{digest[:2]}/{digest[:24]}.wav", pcm, rate


def store_sound(project: Project, samples: np.ndarray, rate: int) -> Sound:
    audio, pcm, rate = _encoded(samples, rate)
    path = project.path(audio)
    if not is_intact(project, audio):
        write_audio(path, pcm, rate)
    return Sound(audio, len(pcm) / rate, *measure(pcm.astype(np.float32) / 32768, rate))


def record_sounds(db: Database, sounds: Iterable[Sound]) -> None:
    rows = [(sound.audio, json.dumps(asdict(sound.measures)), sound.outline.tobytes()) for sound in sounds]
    db.conn.executemany("INSERT OR REPLACE INTO sound_measures VALUES (?, ?, ?)", rows)


def load_sound(project: Project, audio: str, rate: int | None = None) -> Audio:
    return read_audio(project.path(audio), rate)


def recordings_of(project: Project, clips: Iterable[Clip], rate: int | None = None) -> list[Audio]:
    """Of the clips that can be read. Tokenizing reports the others."""
    recordings = []
    for clip in clips:
        with suppress(UnreadableAudio):
            recordings.append(read_audio(project.path(clip.audio), rate))
    if not recordings:
        raise InputError("The clips' audio is missing or damaged. Add the recordings again.")
    return recordings


def typical_recordings(project: Project, clips: Sequence[Clip]) -> list[Audio]:
    return recordings_of(project, typical(clips))


def typical(clips: Sequence[_Item]) -> Sequence[_Item]:
    """Spread over the clips, and enough to tell the speaker's pitch and tone."""
    return clips[:: math.ceil(len(clips) / TYPICAL_CLIPS) or 1]
