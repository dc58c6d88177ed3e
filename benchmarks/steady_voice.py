"""For benchmarks/narration.py: a voice that costs nothing, and gives every sentence the same STEADY_SECONDS of hum."""

import os

import numpy as np

from tests.scoring.humming import HummingRecipe, hum
from voicekiln.audio.encoder import RATE
from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import InferenceModel


class SteadyVoice(InferenceModel):
    def __init__(self) -> None:
        self.samples = np.resize(
            hum("a few more words", 120, hiss=0.003), int(float(os.environ["STEADY_SECONDS"]) * RATE)
        )

    def speak(self, text, synthesis):
        return Audio(self.samples, RATE)


class SteadyRecipe(HummingRecipe):
    def load_export(self, context, paths):
        return SteadyVoice()
