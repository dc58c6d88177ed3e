"""Overfit a tiny VALL-E on a few clips, and have Whisper listen to it say them from their text and a prompt.

    python -m benchmarks.valle_overfit VOICE_FOLDER [--clips 4] [--steps 250] [--projects DIR]

The codec is fitted to the whole folder, so it has not memorised those clips, and the prompt is a held-out clip. The
exported files do the speaking. The exit status is 0 only if Whisper recognises most of the words.
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.learning import COMMON, imported, trained
from voicekiln.audio.decode import read_audio
from voicekiln.audio.distance import normalize_for_scoring
from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.library.projects import Library
from voicekiln.progress import SILENT
from voicekiln.runs.plan import Request, plan_run
from voicekiln.scoring.intelligibility import WerScorer
from voicekiln.speaking.voices import NamedVoice

MOST_ERRORS = 0.5
OVERFITTING = {"dropout": 0, "learning_rate": 4e-3, "export": "last", "training_subset": 0}


def check(project, clips, steps):
    untrained = {"codec": "fitted", "prompt_seconds": 1, "steps": 1, "learning_rate": 0}
    whole = trained(plan_run(project, Request("valle", COMMON | untrained)))
    training, held_out = whole.snapshot()["train"][:clips], whole.snapshot()["validation"]
    plan = plan_run(project, Request("valle", COMMON | OVERFITTING | {"start_from": whole.id, "steps": steps}))
    voice = NamedVoice(trained(replace(plan, snapshot={"train": training, "validation": []})), "export").load()
    whisper, codec = WerScorer(project.language, SILENT, "cpu"), voice.bundle.codec

    def recording(clip):
        return read_audio(project.path(clip.audio))

    def errors(clips, sound):
        rates, words = whisper.error_rates(
            [normalize_for_scoring(*sound(clip)) for clip in clips], [clip.text for clip in clips]
        )
        return np.average(rates, weights=words)

    real, decoded = errors(held_out, recording), errors(held_out, lambda c: codec.decode(codec.encode(recording(c))))
    print(f"Words misheard in {len(held_out)} held-out clips: {real:.1%}, and {decoded:.1%} through the codec")
    greedy = SynthesisOptions(variation=0, prompt=recording(held_out[0]))
    spoken, real = errors(training, lambda clip: voice.speak(clip.text, greedy)), errors(training, recording)
    passed = spoken < MOST_ERRORS
    print(f"{'PASS' if passed else 'FAIL'} words misheard: {spoken:.1%} from VALL-E, {real:.1%} in the recordings")
    return int(not passed)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("voice_folder", type=Path)
    parser.add_argument("--clips", type=int, default=4)
    parser.add_argument("--steps", type=int, default=250)
    parser.add_argument("--projects", type=Path, help="keep the project here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        library = Library((options.projects or Path(temporary)).resolve())
        return check(imported(library, options.voice_folder, "valle"), options.clips, options.steps)


if __name__ == "__main__":
    sys.exit(main())
