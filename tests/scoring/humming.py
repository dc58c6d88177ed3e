"""A recipe whose voice hums a note for each word, at a pitch and with a hiss that its weights set.

It joins the registry as any installed recipe does, so workers and the speaking process find it too. Having no
torch in it, it lets the tests build runs of any shape in milliseconds.
"""

import os
import time
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from safetensors.numpy import load_file

from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import RESPEAKS, InferenceModel, Recipe
from voicekiln.contract.settings import TrainingSettings, setting
from voicekiln.files import read_json, write_json

RATE = 16_000
BASE_HZ, SPEAKER_HZ = 400.0, 120.0


def hum(text, pitch_hz, hiss=0.0, speed=1.0, seed=0):
    notes = []
    for word in text.split():
        times = np.arange(int((0.08 + 0.02 * min(len(word), 8)) * RATE / speed)) / RATE
        phase = 2 * np.pi * pitch_hz * (1 + 0.01 * (len(word) % 3)) * times
        notes.append(sum(np.sin(k * phase) / k for k in range(1, 6)) * np.hanning(len(times)) ** 0.5 * 0.2)
    samples = np.concatenate(notes)
    return (samples + np.random.default_rng(seed).normal(0, 1, len(samples)) * hiss).astype(np.float32)


def pitch_of(samples):
    return np.abs(np.fft.rfft(samples)).argmax() * RATE / len(samples)


class HummingVoice(InferenceModel):
    def __init__(self, pitch_hz=BASE_HZ, hiss=0.0):
        self.pitch_hz, self.hiss = pitch_hz, hiss
        if tally := os.environ.get("HUMMING_LOADS"):
            with Path(tally).open("a") as file:
                file.write("load\n")

    def speak(self, text, synthesis):
        print("Libraries print things.")
        if text == "Crash":
            os._exit(1)
        if text == "Forever":
            time.sleep(600)
        pitch_hz = pitch_of(synthesis.prompt.samples) if synthesis.prompt else self.pitch_hz
        pitch_hz *= 2 ** synthesis.options.get("octave", 0)
        return Audio(hum(text, pitch_hz, self.hiss, synthesis.speed, synthesis.seed), RATE)

    def convert(self, recording, synthesis):
        return self.speak("word " * round(6 * len(recording.samples) / recording.rate), synthesis)


class HummingSettings(TrainingSettings):
    stages: list[str] = setting(["main"], "Humming", "The stages.")
    liner_notes: bool = setting(False, "Export", "Also write a folder of notes.")


class HummingOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")
    octave: int = Field(0, ge=-1, le=1, description="Up or down.")


class HummingRecipe(Recipe):
    name, title, purpose, needs = "humming", "Humming", "Tests.", "Nothing."
    settings, speech_options = HummingSettings, HummingOptions
    takes_prompt = True
    usage = "Run `hum {file}`."

    def stages(self, settings):
        return settings.stages

    def resolve_settings(self, context):
        return context.settings

    def tokenizer(self, context):
        raise NotImplementedError

    def task(self, context, stage, examples):
        raise NotImplementedError

    def voice(self, context, weights):
        return HummingVoice(**_merged(weights))

    def export(self, context, weights, folder):
        write_json(folder / "voice.json", _merged(weights))
        if not context.settings.liner_notes:
            return [folder / "voice.json"]
        write_json(folder / "notes" / "liner.json", [])
        return [folder / "voice.json", folder / "notes"]

    def load_export(self, context, paths):
        return HummingVoice(**read_json(paths[0]))

    def base_licence(self, context):
        return "Free to hum."


class EchoingRecipe(HummingRecipe):
    name, title, kind = "echoing", "Echoing", RESPEAKS


def _merged(weights):
    return {name: float(value[0]) for file in weights.values() for name, value in load_file(file).items()}
