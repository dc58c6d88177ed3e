"""One sentence in each size of a voice, to choose between them by ear."""

import time
from typing import NamedTuple

import soundfile

from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.runs.records import Run
from voicekiln.speaking.client import SynthesisClient
from voicekiln.speaking.voices import sizes_of
from voicekiln.text.samples import sample_sentences


class SizeSample(NamedTuple):
    name: str
    audio: str  # a path within the project
    model_bytes: int
    speed: float  # seconds of speech made in a second, on this computer


def sample_sizes(speaker: SynthesisClient, run: Run) -> list[SizeSample]:
    samples, (warm_up, text, *_) = [], sample_sentences(run.language)
    for name, voice in sizes_of(run).items():
        speaker.say(voice, warm_up, SynthesisOptions())  # a first sentence is slower
        began = time.perf_counter()
        audio = speaker.say(voice, text, SynthesisOptions()).audio
        speed = soundfile.info(run.project.path(audio)).duration / (time.perf_counter() - began)
        samples.append(SizeSample(name, audio, voice.exported_files()[0].stat().st_size, speed))
    return samples
