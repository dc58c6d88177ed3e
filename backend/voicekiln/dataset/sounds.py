"""A project's audio files. Each is named by its content and never changed, so caches and checkpoints can rely on it."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass

import numpy as np
from sqlite_utils import Database

from voicekiln.audio.decode import read_audio, resample
from voicekiln.audio.encode import to_pcm16, write_audio
from voicekiln.audio.levels import amplify
from voicekiln.audio.types import Audio
from voicekiln.dataset.limits import MAX_RATE_HZ
from voicekiln.dataset.measures import Measures, measure
from voicekiln.project.project import Project

_WAV_HEADER_BYTES = 44


@dataclass(frozen=True)
class Sound:
    audio: str  # relative to the project
    seconds: float
    measures: Measures
    outline: np.ndarray


def store_sound(project: Project, samples: np.ndarray, rate: int) -> Sound:
    if rate > MAX_RATE_HZ:
        samples, rate = resample(samples, rate, MAX_RATE_HZ), MAX_RATE_HZ
    if np.abs(samples).max() > 1:  # float files and lossy decoders go past full scale
        samples = amplify(samples, 1)
    pcm = to_pcm16(samples)
    digest = hashlib.sha256(pcm.tobytes() + str(rate).encode()).hexdigest()
    audio = f"clips/{digest[:2]}/{digest[:24]}.wav"
    path = project.path(audio)
    if not path.exists() or path.stat().st_size != pcm.nbytes + _WAV_HEADER_BYTES:
        write_audio(path, pcm, rate)
    return Sound(audio, len(pcm) / rate, *measure(pcm.astype(np.float32) / 32768, rate))


def record_sounds(db: Database, sounds: Iterable[Sound]) -> None:
    rows = [(sound.audio, json.dumps(asdict(sound.measures)), sound.outline.tobytes()) for sound in sounds]
    db.conn.executemany("INSERT OR REPLACE INTO sound_measures VALUES (?, ?, ?)", rows)


def load_sound(project: Project, audio: str, rate: int | None = None) -> Audio:
    return read_audio(project.path(audio), rate)
