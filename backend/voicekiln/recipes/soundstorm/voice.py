"""Re-speaking a recording with a SoundStorm."""

import math

import numpy as np

from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import Context, InferenceModel, SynthesisOptions
from voicekiln.errors import InputError
from voicekiln.recipes.codec_models.export import ModelFiles
from voicekiln.recipes.codec_models.network import for_speaking
from voicekiln.recipes.codec_models.prompts import first_speech
from voicekiln.recipes.codec_models.tokens import SHORTEST_S, kit_of
from voicekiln.recipes.soundstorm.descriptions import check_words, style_features
from voicekiln.recipes.soundstorm.generation import Decoder
from voicekiln.recipes.soundstorm.network import SoundStorm
from voicekiln.recipes.soundstorm.settings import SoundStormSettings, SoundStormSpeech
from voicekiln.tokenizers.cache import Tokens
from voicekiln.validation import checked

PROMPT_S = 3


class SoundStormVoice(InferenceModel):
    def __init__(self, saved: ModelFiles[SoundStormSettings], context: Context[SoundStormSettings]) -> None:
        settings, self.bundle = saved.settings, kit_of(saved, context)
        self.window = round(settings.crop_seconds * self.bundle.frame_rate)
        self.words = None if settings.description_encoder else str(saved.voice_metadata.get("words", "")).split()
        self.network = for_speaking(
            lambda: SoundStorm(settings, self.bundle, context.progress), saved.weights.get("main"), context.device
        )

    def convert(self, recording: Audio, synthesis: SynthesisOptions) -> Audio:
        options = checked(SoundStormSpeech, dict(synthesis.options), "option")
        if (description := options.description.strip()) and self.words is not None:
            check_words(description, self.words)
        if (seconds := len(recording.samples) / recording.rate) < SHORTEST_S:
            raise InputError("The recording is too short to hold a word. Give a longer one.")
        prompt = self._tokens(first_speech(synthesis.prompt, PROMPT_S)) if synthesis.prompt else None
        draw = np.random.default_rng(synthesis.seed)
        decoder = Decoder(self.network, self.window, options.rounds, options.temperature * synthesis.variation, draw)
        semantic = self.bundle.semantic(recording, math.ceil(seconds * self.bundle.frame_rate))
        codes = decoder.codes(semantic, decoder.style(description, prompt), prompt, synthesis.progress)
        return self.bundle.codec.decode(codes)

    def _tokens(self, audio: Audio) -> Tokens:
        codes = self.bundle.codec.encode(audio)
        semantic = self.bundle.semantic(audio, len(codes))
        return {"codes": codes, "semantic": semantic, "style": style_features(audio, semantic)}
