"""A clip as SoundStorm's tokens: codes, semantic tokens aligned to them, and style features."""

import math

import numpy as np

from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import Context
from voicekiln.dataset.clips import Clip
from voicekiln.files import fingerprint
from voicekiln.recipes.codec_models.export import ModelFiles
from voicekiln.recipes.codec_models.tokens import CodecTokenizer
from voicekiln.recipes.soundstorm.descriptions import MEASURES, style_features
from voicekiln.recipes.soundstorm.settings import SoundStormSettings
from voicekiln.tokenizers.cache import Tokens, opening


class SoundStormTokenizer(CodecTokenizer):
    def __init__(self, start: ModelFiles[SoundStormSettings], context: Context[SoundStormSettings]) -> None:
        super().__init__(start, context)
        self.identity = fingerprint("soundstorm", 2, self.bundle.identity)

    def conditioning_tokens(self, clip: Clip, audio: Audio, frames: int) -> Tokens:
        semantic = self.bundle.semantic(audio, frames)
        return {"semantic": semantic.astype(np.int16), "style": style_features(audio, semantic)}

    def describe_conditioning(self, clip: Clip, tokens: Tokens) -> dict[str, str]:
        log_pitch, pace, level = tokens["style"][0, :MEASURES].tolist()
        measured = f"Pitch {math.exp(log_pitch):.0f} Hz, {pace:.0f} changes of token a second, level {level:.0f} dB"
        streams = zip(("Semantic tokens", "Second stream"), tokens["semantic"].T.tolist(), strict=False)
        return {"Style": clip.extras.get("description") or measured} | {name: opening(each) for name, each in streams}
