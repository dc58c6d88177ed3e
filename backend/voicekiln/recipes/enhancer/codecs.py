"""Round trips through telephone and lossy codecs, with their delay compensated."""

from fractions import Fraction

import av
import numpy as np
from scipy.signal import correlate

from voicekiln.audio.decode import resample
from voicekiln.recipes.enhancer.noises import RATE

MU = 255
MAX_DELAY = 4096
# FFmpeg's encoder and decoder, the rate, and bits a second
CODECS = {
    "mu-law": None,
    "G.722": ("g722", "g722", 16_000, 64_000),
    "MP3 at 8 kbps": ("libmp3lame", "mp3", 8000, 8000),
    "MP3 at 64 kbps": ("libmp3lame", "mp3", 24_000, 64_000),
    "Opus at 12 kbps": ("libopus", "opus", 48_000, 12_000),
}


def available_codecs() -> list[str]:
    """A build of FFmpeg may lack some."""
    return [name for name, codec in CODECS.items() if not codec or set(codec[:2]) <= av.codecs_available]


def codec_round_trip(samples: np.ndarray, name: str) -> np.ndarray:
    scale = 2 * float(np.abs(samples).max()) or 1.0
    padded = np.pad(samples / scale, (0, MAX_DELAY))
    codec = CODECS[name]
    result = np.pad(_ffmpeg_round_trip(padded, *codec) if codec else _mu_law(padded), (0, MAX_DELAY))
    delay = correlate(result[: len(padded)], samples, "valid", "fft").argmax()
    return result[delay : delay + len(samples)] * scale


def _mu_law(samples: np.ndarray) -> np.ndarray:
    narrow = resample(samples, RATE, 8000)
    steps = np.rint(np.log1p(MU * np.abs(narrow)) / np.log1p(MU) * 127) / 127
    return resample(np.sign(narrow) * np.expm1(steps * np.log1p(MU)) / MU, 8000, RATE)


def _ffmpeg_round_trip(samples: np.ndarray, writer: str, reader: str, rate: int, bit_rate: int) -> np.ndarray:
    encoder, decoder = av.CodecContext.create(writer, "w"), av.CodecContext.create(reader, "r")
    assert isinstance(encoder, av.AudioCodecContext) and isinstance(decoder, av.AudioCodecContext)
    for context in (encoder, decoder):
        context.sample_rate, context.layout = rate, "mono"
    encoder.format, encoder.bit_rate = "s16p" if reader == "mp3" else "s16", bit_rate
    frame = av.AudioFrame.from_ndarray(resample(samples, RATE, rate)[None], "flt", "mono")
    frame.sample_rate, frame.pts, frame.time_base = rate, 0, Fraction(1, rate)
    decoded = [part for packet in encoder.encode(frame) + encoder.encode(None) for part in decoder.decode(packet)]
    converter = av.AudioResampler("flt", "mono")
    return resample(
        np.hstack([each.to_ndarray()[0] for part in decoded for each in converter.resample(part)]), rate, RATE
    )
