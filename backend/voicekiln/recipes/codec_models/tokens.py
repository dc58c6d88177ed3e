"""A clip as a codec's codes, to which each recipe adds its conditioning, and a recording as a voice prompt."""

from abc import abstractmethod
from typing import Any

import numpy as np

from voicekiln.audio.decode import read_audio
from voicekiln.audio.levels import rms, sounding_span
from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import Context
from voicekiln.dataset.clips import Clip
from voicekiln.errors import InputError
from voicekiln.recipes.codec_models.export import ModelFiles
from voicekiln.recipes.codec_models.tokenizer_bundle import TokenizerBundle
from voicekiln.tokenizers.cache import Preview, Tokenizer, Tokens, Unusable, opening

MIN_CLIP_S = 0.25
MIN_PROMPT_S = 0.25
SILENT_RMS = 1e-4


def load_bundle(model: ModelFiles[Any], context: Context[Any]) -> TokenizerBundle:
    return TokenizerBundle(model.bundle, model.settings, context.device, context.progress)


class CodecTokenizer(Tokenizer):
    def __init__(self, start: ModelFiles[Any], context: Context[Any]) -> None:
        self.project, self.bundle = context.project, load_bundle(start, context)

    @abstractmethod
    def conditioning_tokens(self, clip: Clip, audio: Audio, frames: int) -> Tokens: ...

    @abstractmethod
    def describe_conditioning(self, clip: Clip, tokens: Tokens) -> dict[str, str]:
        """`conditioning_tokens`, for a person."""

    def encode(self, clip: Clip) -> Tokens:
        if clip.seconds < MIN_CLIP_S:
            raise Unusable("It is shorter than a syllable. Merge it with its neighbour in the Dataset tab.")
        audio = read_audio(self.project.path(clip.audio))
        codes = self.bundle.codec.encode(audio)
        return {"codes": codes.astype(np.int16), "tokenizer": self.bundle.digest_bytes} | self.conditioning_tokens(
            clip, audio, len(codes)
        )

    def preview(self, clip: Clip, tokens: Tokens) -> Preview:
        codec, (levels, codes, _) = self.bundle.codec, self.bundle.codebooks.shape
        text = {
            "Codec": f"{codec.title}: {codec.frame_rate} frames a second, each of {levels} codes out of {codes:,}",
            "Codes (first level)": opening(tokens["codes"][:, 0].tolist()),
        }
        caption = "Its tokens, turned back into sound: the best that this voice can become"
        return Preview(self.describe_conditioning(clip, tokens) | text, codec.decode(tokens["codes"]), caption)

    def release(self) -> None:
        self.bundle.release()


def trim_prompt(prompt: Audio, seconds: float) -> Audio:
    """From where its sound begins."""
    start, end = sounding_span(*prompt)
    samples = prompt.samples[start:end][: round(seconds * prompt.rate)]
    if end - start < MIN_PROMPT_S * prompt.rate or rms(samples) < SILENT_RMS:
        raise InputError("The voice prompt is silent or too short. Give about 3 seconds of clear speech, or none.")
    return Audio(samples, prompt.rate)
