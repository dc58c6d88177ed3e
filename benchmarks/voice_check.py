"""The voice check on many mixes: python benchmarks/voice_check.py VOICE... --strangers FOLDER --cache FILE.npz

Each VOICE is a folder of one speaker's clips, and FOLDER has a subfolder for each further speaker. Every clip is
embedded once, into the cache. Of a speaker with few short clips, every fourth is cut to between 1 and 2 s.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from voicekiln.audio.decode import AUDIO_SUFFIXES, read_audio
from voicekiln.audio.levels import trim_silence
from voicekiln.dataset.checks.gate import are_stray_voices
from voicekiln.dataset.checks.speaker_clusters import cluster
from voicekiln.dataset.checks.voices import voice_features
from voicekiln.dataset.transcripts.whisper import RATE, Transcriber

CLIPS_OF_A_VOICE = 70
SIZES = (10, 20, 45)  # of the main voice's clips
TRIALS = 10  # for each voice, size and kind of mix


@dataclass(frozen=True)
class Speaker:
    name: str
    embeddings: np.ndarray
    seconds: np.ndarray


def embed(folders: list[Path], cache: Path) -> list[Speaker]:
    known = dict(np.load(cache)) if cache.exists() else {}
    whisper, keys = None, [f"{folder.parent.name}.{folder.name}" for folder in folders]
    for folder, key in zip(folders, keys, strict=True):
        if key in known:
            continue
        whisper = whisper or Transcriber("tiny")
        paths = sorted(path for path in folder.rglob("*") if path.suffix in AUDIO_SUFFIXES)[:CLIPS_OF_A_VOICE]
        parts = [trim_silence(*read_audio(path, RATE))[: 15 * RATE] for path in paths]
        if np.mean([len(part) < 2 * RATE for part in parts]) < 0.1:
            lengths = np.random.default_rng(0).integers(RATE, 2 * RATE, len(parts))
            parts = [part[: lengths[index]] if index % 4 == 3 else part for index, part in enumerate(parts)]
        known[key] = np.array([voice_features(whisper, part) for part in parts])
        known[f"{key}.seconds"] = np.array([len(part) / RATE for part in parts])
        np.savez(cache, **known)
    return [
        Speaker(folder.name, known[key], known[f"{key}.seconds"]) for folder, key in zip(folders, keys, strict=True)
    ]


def mixes(kind: str, voices: list[Speaker], strangers: list[Speaker]) -> Iterator[list[tuple[Speaker, np.ndarray]]]:
    """Each is the speakers with the indices of their clips, the main voice first."""
    random = np.random.default_rng(0)
    for voice in voices:
        second = [other for other in voices if other is not voice]
        anyone = [other for other in voices + strangers if other.name != voice.name]
        for size in SIZES * TRIALS:
            counts = {"One voice": [], "One stray clip": [1], "Three clips of another": [3], "Three strangers": [1] * 3}
            wanted = counts.get(kind, [min(size, len(voice.seconds)) // 2])
            pool = anyone if kind in counts else second
            others = [pool[index] for index in random.choice(len(pool), len(wanted), replace=False)]
            yield [
                (speaker, random.permutation(len(speaker.seconds))[:count])
                for speaker, count in zip([voice, *others], [size, *wanted], strict=True)
            ]


def report(voices: list[Speaker], strangers: list[Speaker]) -> None:
    print("| Mix | Trials | Training stops to ask | Own clips dropped | Others' clips kept |\n|---|---|---|---|---|")
    for kind in ("One voice", "One stray clip", "Three clips of another", "Three strangers", "Interview"):
        asked, dropped, kept = [], [], []
        for mix in mixes(kind, voices, strangers):
            seconds = np.concatenate([speaker.seconds[chosen] for speaker, chosen in mix])
            labels = cluster(np.concatenate([speaker.embeddings[chosen] for speaker, chosen in mix]), seconds)
            own = len(mix[0][1])
            is_other = labels != np.bincount(labels[:own]).argmax()
            asked.append(not are_stray_voices(is_other.sum(), len(labels)))
            dropped += list(is_other[:own])
            kept += list(~is_other[own:])
        cells = (f"{sum(each):,} of {len(each):,}" if each else "" for each in (dropped, kept))
        print(f"| {kind} | {len(asked)} | {sum(asked)} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voices", type=Path, nargs="+")
    parser.add_argument("--strangers", type=Path, required=True)
    parser.add_argument("--half", type=int, choices=(0, 1), help="use only the even or the odd strangers, by name")
    parser.add_argument("--cache", type=Path, required=True)
    arguments = parser.parse_args()
    folders = sorted(path for path in arguments.strangers.iterdir() if path.is_dir())
    folders = folders if arguments.half is None else folders[arguments.half :: 2]
    report(embed(arguments.voices, arguments.cache), embed(folders, arguments.cache))


if __name__ == "__main__":
    main()
