"""A trained enhancer beside plain spectral gating, on its held-out sentences with real noise at 5 dB.

    python benchmarks/enhancer_noise.py PROJECT_FOLDER NOISE_FOLDER [--seconds 60] [--options JSON]

The project's newest enhancer is used. It must not have trained on these noises, and its clips need transcripts.
The exit status is 0 if it gains 3 dB of SI-SDR, raises Whisper's word error rate by nothing, and leaves clean speech
at an SI-SDR of 20 dB or more.
"""

import argparse
import json
import sys
from itertools import cycle
from pathlib import Path

import noisereduce
import numpy as np

from voicekiln.audio.decode import AUDIO_SUFFIXES, read_audio
from voicekiln.audio.distance import normalize_for_scoring, si_sdr_db
from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import CLEANS, SynthesisOptions
from voicekiln.progress import SILENT
from voicekiln.project.project import Project
from voicekiln.recipes.enhancer.noises import looped_crop, mix_at_snr
from voicekiln.scoring.dnsmos import Dnsmos
from voicekiln.scoring.intelligibility import WerScorer
from voicekiln.scoring.measures import interval
from voicekiln.speaking.voices import voice_in_use

SNR_DB, LEAST_GAIN_DB, UNCHANGED_DB = 5, 3, 20
RATED_EVERY = 6  # DNSMOS is slow


def mixtures(run, folder, seconds):
    """The noise's name, the text, and the clean and noisy sound. Each noise gets the next `seconds` of sentences."""
    clips, draw = cycle(clip for clip in run.snapshot()["validation"] if clip.text), np.random.default_rng(0)
    for file in sorted(file for file in folder.iterdir() if file.suffix.lower() in AUDIO_SUFFIXES):
        noises, used_s = {}, 0
        while used_s < seconds:
            clip = next(clips)
            clean, rate = read_audio(run.project.path(clip.audio))
            if rate not in noises:
                noises[rate] = read_audio(file, rate)[0]
            noisy = mix_at_snr(clean, looped_crop(noises[rate], len(clean), draw), SNR_DB)
            yield file.stem, clip.text, clean, Audio(noisy, rate)
            used_s += clip.seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("project", type=Path)
    parser.add_argument("noise_folder", type=Path)
    parser.add_argument("--seconds", type=float, default=60, help="of speech for each noise")
    parser.add_argument("--options", type=json.loads, default={}, help="the enhancer's, as a JSON object")
    options = parser.parse_args()
    named = voice_in_use(Project.at(options.project), CLEANS)
    if named.run.settings.noise_folder:
        print("This run had a noise_folder: the figures hold only if these noises were not in it.")
    enhancer, synthesis = named.load(), SynthesisOptions(options=options.options)
    noises, texts, cleans, noisy = zip(*mixtures(named.run, options.noise_folder, options.seconds), strict=True)
    methods = {
        "noisy": lambda audio: audio.samples,
        "noisereduce": lambda audio: noisereduce.reduce_noise(*audio),
        "enhancer": lambda audio: enhancer.convert(audio, synthesis).samples,
    }
    listener, rater = WerScorer(named.run.language, SILENT, "cpu"), Dnsmos()
    ratios, errors = {}, {}
    for name, method in methods.items():
        sounds = [method(audio) for audio in noisy]
        heard = [normalize_for_scoring(sound, audio.rate) for sound, audio in zip(sounds, noisy, strict=True)]
        ratios[name] = np.array([si_sdr_db(*pair) for pair in zip(sounds, cleans, strict=True)])
        errors[name], words = listener.error_rates(heard, texts)
        quality = np.mean(rater.rate(heard[::RATED_EVERY]))
        by_noise = ", ".join(
            f"{each} {ratios[name][np.array(noises) == each].mean():.1f}" for each in sorted(set(noises))
        )
        print(
            f"{name}: SI-SDR {ratios[name].mean():.1f} dB ({by_noise}), "
            f"WER {np.average(errors[name], weights=words):.1%}, DNSMOS {quality:.2f}",
            flush=True,
        )
    untouched = {
        text: Audio(clean, audio.rate) for text, clean, audio in zip(texts, cleans, noisy, strict=True)
    }.values()
    kept = {name: np.mean([si_sdr_db(methods[name](a), a.samples) for a in untouched]) for name in list(methods)[1:]}
    gained = (ratios["enhancer"] - ratios["noisy"]).mean()
    rise, margin = interval(list(np.subtract(errors["enhancer"], errors["noisy"])), words)
    passed = gained >= LEAST_GAIN_DB and rise <= 0 and kept["enhancer"] >= UNCHANGED_DB
    print(
        f"{'PASS' if passed else 'FAIL'} on {len(texts)} mixtures of {len(untouched)} sentences, {sum(words)} words: "
        f"SI-SDR {gained:+.1f} dB, WER {100 * rise:+.1f} ± {100 * margin:.1f} points; clean speech comes out at "
        f"{kept['enhancer']:.1f} dB (noisereduce {kept['noisereduce']:.1f} dB)"
    )
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
