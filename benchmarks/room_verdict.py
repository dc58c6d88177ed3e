"""How often the verdict on a recording finds noise, echo and a narrow band, where they are and where they are not.

python -m benchmarks.room_verdict VOICE... --noises FILE... --rooms FILE... [--audio-minutes 1]
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.memos import Place, read_voice
from voicekiln.audio.decode import resample
from voicekiln.audio.room import Room, room_of
from voicekiln.dataset.checks.acoustics import MUFFLED_BELOW_HZ

TELEPHONE_RATE = 8000


def conditions(noises: list[Path], rooms: list[Path]) -> Iterator[tuple[str, Place]]:
    yield "as recorded", Place(None, None)
    yield "telephone band", Place(None, None)
    for room in rooms:
        yield "echo at -8 dB", Place(None, room)
    for number, noise in enumerate(noises):
        yield "noise at 25 dB", Place(noise, None, snr_db=25)
        yield "noise at 15 dB", Place(noise, None)
        yield "memo: echo, and noise at 15 dB", Place(noise, rooms[number % len(rooms)])
        yield "telephone band, and noise at 15 dB", Place(noise, None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("voices", type=Path, nargs="+")
    parser.add_argument("--noises", type=Path, nargs="+", required=True)
    parser.add_argument("--rooms", type=Path, nargs="+", required=True)
    parser.add_argument("--audio-minutes", type=float, default=1)
    options = parser.parse_args()
    found: dict[str, list[Room]] = defaultdict(list)
    for voice in options.voices:
        clips, _, rate = read_voice(voice, options.audio_minutes)
        narrow = [resample(resample(clip, rate, TELEPHONE_RATE), TELEPHONE_RATE, rate) for clip in clips]
        for name, place in conditions(options.noises, options.rooms):
            recorded = place.record(narrow if name.startswith("telephone") else clips, rate)
            found[name].append(room_of((clip, rate) for clip in recorded))
    print("| Recording | Cases | Noise found | Echo found | Muffled | SNR (dB) | Echo (dB) | Bandwidth (kHz) |")
    print("|---" * 8 + "|")
    for name, rooms in found.items():
        counts = np.sum([(room.has_noise, room.has_echo, room.bandwidth_hz < MUFFLED_BELOW_HZ) for room in rooms], 0)
        figures = np.transpose([(room.snr_db, room.echo_db, room.bandwidth_hz / 1000) for room in rooms])
        ranges = [f"{each.min():.1f} to {each.max():.1f}" for each in figures]
        print(f"| {' | '.join(map(str, [name, len(rooms), *counts, *ranges]))} |")


if __name__ == "__main__":
    main()
