"""Make clean speech sound like a phone memo: a room's echo, and background noise.

    python -m benchmarks.memos VOICE OUT --noise FILE --room FILE [--snr-db 15] [--echo-db -8] [--audio-minutes 4]

An OUT that ends in .m4a becomes one recording without text. Any other becomes a folder of clips with their true text.
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import numpy as np
from scipy.signal import oaconvolve

from voicekiln import api
from voicekiln.audio import encoder
from voicekiln.audio.decode import read_audio, resample
from voicekiln.audio.encode import write_audio
from voicekiln.audio.levels import amplify, rms

DIRECT_S = 0.0025  # of an impulse response, after its peak
GAP_S = 0.5  # between the sentences of one recording


@dataclass(frozen=True)
class Place:
    noise: Path | None
    room: Path | None  # an impulse response
    snr_db: float = 15
    echo_db: float = -8  # the energy of the reflections against the direct sound's

    def record(self, clips: Sequence[np.ndarray], rate: int) -> list[np.ndarray]:
        """The clips as if read in turn in this place. Each keeps its length and timing, and the noise has one level."""
        ends = list(accumulate(map(len, clips)))
        if self.room:
            response = self._response(self.room, rate)
            clips = [oaconvolve(clip, response)[: len(clip)] for clip in clips]
        sound = np.concatenate(clips)
        if self.noise:
            noise = np.resize(read_audio(self.noise, rate).samples, len(sound))
            sound = sound + noise * rms(sound) / rms(noise) * 10 ** (-self.snr_db / 20)
        return np.split(amplify(sound.astype(np.float32), 1), ends[:-1])

    def _response(self, room: Path, rate: int) -> np.ndarray:
        measured = read_audio(room, rate).samples
        reflections = measured[np.abs(measured).argmax() :].copy()
        reflections[: round(DIRECT_S * rate)] = 0
        response = reflections / np.linalg.norm(reflections) * 10 ** (self.echo_db / 20)
        response[0] = 1
        return response


def read_voice(voice: Path, minutes: float | None = None) -> tuple[list[np.ndarray], list[str], int]:
    """The first `minutes` of its clips at the first one's rate, their texts, and that rate."""
    listed = api.inspect(voice)["clips"]
    ends = accumulate(clip["seconds"] for clip in listed)
    kept = [clip for clip, end in zip(listed, ends, strict=True) if not minutes or end <= 60 * minutes]
    sounds = [read_audio(clip["audio"]) for clip in kept]
    rate = sounds[0].rate
    return [resample(*sound, rate) for sound in sounds], [clip["text"] for clip in kept], rate


def write_memo(voice: Path, place: Place, out: Path, minutes: float | None = None) -> Path:
    clips, texts, rate = read_voice(voice, minutes)
    if out.suffix == ".m4a":
        spaced = [np.pad(clip, (0, round(GAP_S * rate))) for clip in clips]
        file = encoder.Encoder(str(out), encoder.FORMATS["m4b"])
        file.write(resample(np.concatenate(place.record(spaced, rate)), rate, encoder.RATE))
        file.close()
        return out
    (out / "wavs").mkdir(parents=True, exist_ok=True)
    for number, clip in enumerate(place.record(clips, rate)):
        write_audio(out / "wavs" / f"{number:04}.wav", clip, rate, durable=False)
    (out / "metadata.csv").write_text("".join(f"{n:04}|{text}\n" for n, text in enumerate(texts)), encoding="utf-8")
    return out


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("voice", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--noise", type=Path)
    parser.add_argument("--room", type=Path, help="an impulse response")
    parser.add_argument("--snr-db", type=float, default=Place.snr_db)
    parser.add_argument("--echo-db", type=float, default=Place.echo_db)
    parser.add_argument("--audio-minutes", type=float)
    options = parser.parse_args()
    place = Place(options.noise, options.room, options.snr_db, options.echo_db)
    write_memo(options.voice, place, options.out, options.audio_minutes)


if __name__ == "__main__":
    main()
