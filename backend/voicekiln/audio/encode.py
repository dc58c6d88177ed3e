"""Writing mono audio."""

import io
from pathlib import Path

import numpy as np
import soundfile
import soxr

from voicekiln.errors import InputError
from voicekiln.files import replacing

_FORMATS = {".wav": ("WAV", "PCM_16"), ".flac": ("FLAC", "PCM_16"), ".mp3": ("MP3", "MPEG_LAYER_III")}
_MP3_RATES_HZ = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)


def write_audio(path: Path | str, samples: np.ndarray, rate: int, *, durable: bool = True) -> None:
    """Write 16-bit WAV or FLAC, or MP3, as the suffix says. The file appears whole or not at all."""
    path = Path(path)
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f'Cannot write "{path.name}". End its name with .wav, .flac or .mp3.')
    container, encoding = _FORMATS[path.suffix.lower()]
    if container == "MP3" and rate not in _MP3_RATES_HZ:
        samples, rate = soxr.resample(samples, rate, 44100), 44100
    encoded = io.BytesIO()  # libsndfile's own writing hides why it failed, as on a full disk
    soundfile.write(encoded, to_pcm16(samples), rate, subtype=encoding, format=container)
    with replacing(path, durable=durable) as partial:
        partial.write_bytes(encoded.getbuffer())


def to_pcm16(samples: np.ndarray) -> np.ndarray:
    """The exact inverse of reading 16-bit audio, so that a clip can be saved again without changing."""
    if samples.dtype == np.int16:
        return samples
    return np.clip(np.rint(np.nan_to_num(samples) * 32768), -32768, 32767).astype(np.int16)
