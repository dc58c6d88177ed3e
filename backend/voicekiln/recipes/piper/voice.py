"""Speaking a Piper voice with onnxruntime, as Piper itself does."""

from pathlib import Path
from typing import Any

import numpy as np
from piper import PiperConfig, PiperVoice, SynthesisConfig

from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import InferenceModel, SynthesisOptions
from voicekiln.errors import InputError
from voicekiln.onnx_session import cpu_session
from voicekiln.recipes.phrases import with_pauses
from voicekiln.recipes.piper.phonemes import Phonemizer
from voicekiln.text.normalize import spoken_text
from voicekiln.text.scripts import in_own_script

PAUSE_S = 0.2
PEAK = 0.9


class OnnxVoice(InferenceModel):
    def __init__(self, piper: PiperVoice, config: dict[str, Any]) -> None:
        self._piper = piper
        self.phonemizer = Phonemizer(config)

    @classmethod
    def of(cls, model: Path | bytes, config: dict[str, Any]) -> "OnnxVoice":
        return cls(PiperVoice(session=cpu_session(model), config=PiperConfig.from_dict(config)), config)

    def speak(self, text: str, synthesis: SynthesisOptions) -> Audio:
        text = in_own_script(spoken_text(text, self.phonemizer.language), self.phonemizer.language)
        pieces = [self.synthesize(self.phonemizer.ids(phrase), synthesis) for phrase in self.phonemizer.phrases(text)]
        if not pieces:
            raise InputError("There is nothing in that text to pronounce. Type some words.")
        return at_listening_level(*with_pauses(pieces, self._piper.config.sample_rate, PAUSE_S / synthesis.speed))

    def synthesize(self, ids: list[int], synthesis: SynthesisOptions, speaker: int | None = None) -> np.ndarray:
        """At the model's own level."""
        usual = self._piper.config
        scales = SynthesisConfig(
            speaker_id=speaker,
            length_scale=usual.length_scale / synthesis.speed,
            noise_scale=usual.noise_scale * synthesis.variation,
            noise_w_scale=usual.noise_w_scale * synthesis.variation,
        )
        return np.asarray(self._piper.phoneme_ids_to_audio(ids, scales), np.float32).ravel()


def at_listening_level(samples: np.ndarray, rate: int) -> Audio:
    """The models are quiet, and Piper too raises what they say to near full scale."""
    return Audio((samples * PEAK / max(float(np.abs(samples).max()), 1e-3)).astype(np.float32), rate)
