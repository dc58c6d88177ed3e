"""Re-speaking a recording with a SoundStorm."""

import math

import numpy as np

from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import Context, InferenceModel, SynthesisOptions
from voicekiln.errors import InputError
from voicekiln.recipes.codec_models.export import ModelFiles
from voicekiln.recipes.codec_models.network import for_inference
from voicekiln.recipes.codec_models.prompts import trim_prompt
from voicekiln.recipes.codec_models.tokens import MIN_CLIP_S, load_bundle
from voicekiln.recipes.soundstorm.descriptions import check_words, style_features
from voicekiln.recipes.soundstorm.generation import ParallelDecoder
from voicekiln.recipes.soundstorm.network import SoundStorm
from voicekiln.recipes.soundstorm.settings import SoundStormOptions, SoundStormSettings
from voicekiln.tokenizers.cache import Tokens
from voicekiln.validation import checked

PROMPT_S = 3


class SoundStormVoice(InferenceModel):
    def __init__(self, model: ModelFiles[SoundStormSettings], context: Context[SoundStormSettings]) -> None:
        settings, self.bundle = model.settings, load_bundle(model, context)
        self.window = round(settings.crop_seconds * self.bundle.frame_rate)
        self.words = None if settings.description_encoder else str(model.voice_metadata.get("words", "")).split()
        self.network = for_inference(
            lambda: SoundStorm(settings, self.bundle, context.progress), model.weights.get("main"), context.device
        )

    def convert(self, recording: Audio, synthesis: SynthesisOptions) -> Audio:
        options = checked(SoundStormOptions, dict(synthesis.options), "option")
        if (description := options.description.strip()) and self.words is not None:
            check_words(description, self.words)
        if (seconds := len(recording.samples) / recording.rate) < MIN_CLIP_S:
            raise InputError("The recording is too short to hold a word. Give a longer one.")
        prompt = self._tokens(trim_prompt(synthesis.prompt, PROMPT_S)) if synthesis.prompt else None
        rng = np.random.default_rng(synthesis.seed)
        decoder = ParallelDecoder(
            self.network, self.window, options.rounds, options.temperature * synthesis.variation, rng
        )
        semantic = self.bundle.semantic(recording, math.ceil(seconds * self.bundle.frame_rate))
        codes = decoder.codes(semantic, decoder.style(description, prompt), prompt, synthesis.progress)
        return self.bundle.codec.decode(codes)

    def _tokens(self, audio: Audio) -> Tokens:
        codes = self.bundle.codec.encode(audio)
        semantic = self.bundle.semantic(audio, len(codes))
        return {"codes": codes, "semantic": semantic, "style": style_features(audio, semantic)}
