"""The likeness measure's equal error rate: `python benchmarks/likeness_eer.py FOLDER`, with a subfolder a speaker."""

import argparse
from pathlib import Path

import numpy as np

from voicekiln.audio.decode import AUDIO_SUFFIXES, read_audio
from voicekiln.audio.distance import normalize_for_scoring
from voicekiln.pretrained.speaker_encoder import centre, load_speaker_encoder


def equal_error_rate(same: np.ndarray, different: np.ndarray) -> float:
    thresholds = np.concatenate([same, different])[:, None]
    missed, mistaken = (same < thresholds).mean(axis=1), (different >= thresholds).mean(axis=1)
    crossing = np.abs(missed - mistaken).argmin()
    return float(missed[crossing] + mistaken[crossing]) / 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    paths = sorted(path for path in parser.parse_args().folder.glob("*/*") if path.suffix in AUDIO_SUFFIXES)
    encoder = load_speaker_encoder()
    vectors = np.stack([encoder.embed(normalize_for_scoring(*read_audio(path))) for path in paths])
    speakers = np.array([path.parent.name for path in paths])
    print(f"{len(paths)} clips of {len(set(speakers))} speakers, by {encoder.description}")

    pairs = np.triu_indices(len(paths), 1)
    cosines, same = (vectors @ vectors.T)[pairs], (speakers[:, None] == speakers)[pairs]
    print(f"clip against clip: {equal_error_rate(cosines[same], cosines[~same]):.1%}")

    trials: dict[bool, list[float]] = {True: [], False: []}
    for index, vector in enumerate(vectors):
        for speaker in set(speakers):
            others = (speakers == speaker) & (np.arange(len(paths)) != index)
            trials[bool(speaker == speakers[index])].append(vector @ centre(list(vectors[others])))
    rate = equal_error_rate(np.array(trials[True]), np.array(trials[False]))
    print(f"clip against the mean of a speaker's other clips: {rate:.1%}")


if __name__ == "__main__":
    main()
