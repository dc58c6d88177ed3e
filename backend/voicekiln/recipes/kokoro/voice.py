"""Speaking with a Kokoro model."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from voicekiln.audio.levels import amplify, trim_silence
from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import InferenceModel, SynthesisOptions
from voicekiln.errors import InputError
from voicekiln.onnx_session import cpu_session
from voicekiln.recipes.kokoro.graph import RATE
from voicekiln.recipes.kokoro.phonemes import Phonemizer
from voicekiln.recipes.kokoro.styles import style_for
from voicekiln.text.normalize import spoken_text
from voicekiln.text.scripts import in_own_script

PAUSE_S = 0.15
KEPT_SILENCE_S = 0.06
GAIN = 1.5  # to about the level of a Piper voice


Model = Callable[[dict[str, np.ndarray]], np.ndarray]  # from the graph's inputs to its sound


def in_onnxruntime(graph: Path | bytes) -> Model:
    """As kokoro-onnx runs it."""
    session = cpu_session(graph)
    return lambda inputs: np.asarray(session.run(None, inputs)[0])


class KokoroVoice(InferenceModel):
    """The graph draws no noise, so the seed and the variation change nothing."""

    def __init__(self, model: Model, voice: np.ndarray, vocabulary: dict[str, int], language: str) -> None:
        self._model, self._voice, self._language = model, voice, language
        self._reader = Phonemizer(vocabulary, language)

    def speak(self, text: str, synthesis: SynthesisOptions) -> Audio:
        pause, pieces = np.zeros(round(PAUSE_S * RATE / synthesis.speed), np.float32), []
        for phrase in self._reader.phrases(in_own_script(spoken_text(text, self._language), self._reader.language)):
            sound = self.synthesize(self._reader.ids(phrase), synthesis.speed)
            pieces += [pause, trim_silence(sound, RATE, KEPT_SILENCE_S)]
        if not pieces:
            raise InputError("There is nothing in that text to pronounce. Type some words.")
        return Audio(amplify(np.concatenate(pieces[1:]), GAIN), RATE)

    def synthesize(self, ids: np.ndarray, speed: float = 1.0) -> np.ndarray:
        style = style_for(self._voice, len(ids))
        inputs = {"input_ids": ids[None], "style": style[None], "speed": np.array([speed], np.float32)}
        return self._model(inputs).ravel()
