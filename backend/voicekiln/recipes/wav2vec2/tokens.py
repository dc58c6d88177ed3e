"""wav2vec 2.0 learns its own tokens from the sound, so this only checks clips and shows how they are masked."""

import numpy as np

from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import Context
from voicekiln.dataset.clips import Clip
from voicekiln.files import fingerprint
from voicekiln.recipes.wav2vec2.network import RATE
from voicekiln.recipes.wav2vec2.objective import sample_mask
from voicekiln.recipes.wav2vec2.settings import Wav2Vec2Settings
from voicekiln.recipes.waveforms import Waveforms, crop, measured
from voicekiln.tokenizers.cache import Preview, Tokenizer, Tokens

HOP = 320


class MaskPreviewer(Tokenizer):
    def __init__(self, context: Context[Wav2Vec2Settings]) -> None:
        self.project, self.settings = context.project, context.settings
        self.identity = fingerprint(
            "wav2vec2", self.settings.model_dump(include={"crop_seconds", "mask_rate", "mask_frames"})
        )

    def encode(self, clip: Clip) -> Tokens:
        return measured(self.project, clip)

    def preview(self, clip: Clip, tokens: Tokens) -> Preview:
        settings, rng = self.settings, np.random.default_rng(clip.id)
        samples = crop(Waveforms(self.project, RATE)(clip), round(settings.crop_seconds * RATE), rng)
        masked = sample_mask(len(samples) // HOP, settings.mask_rate, settings.mask_frames, rng)
        text = {"Masked": f"{masked.sum()} of {len(masked)} frames, for the model to recognise from the others."}
        silenced = samples[: len(masked) * HOP] * np.repeat(~masked, HOP)
        return Preview(text, Audio(silenced, RATE), caption="A crop, with its masked spans silenced")
