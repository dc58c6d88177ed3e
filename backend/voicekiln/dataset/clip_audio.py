"""A project's audio files. Each is named by its content and never changed, so caches and checkpoints can rely on it."""

import hashlib
import json
import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import TypeVar

import numpy as np
from sqlite_utils import Database

from voicekiln.audio.decode import UnreadableAudio, read_audio, resample
from voicekiln.audio.encode import to_pcm16, write_audio
from voicekiln.audio.levels import amplify
from voicekiln.audio.types import Audio
from voicekiln.audio.wav_header import wav_lengths
from voicekiln.dataset.clips import Clip
from voicekiln.dataset.limits import MAX_RATE_HZ
from voicekiln.dataset.signal_stats import Measures, measure
from voicekiln.errors import InputError
from voicekiln.project.project import Project

TYPICAL_CLIPS = 40
_Item = TypeVar("_Item")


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
