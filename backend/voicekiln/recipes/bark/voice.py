"""Speaking with a Bark, a sentence at a time."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import Context, InferenceModel, SynthesisOptions, Weights
from voicekiln.errors import InputError
from voicekiln.recipes.bark.base import Base
from voicekiln.recipes.bark.fused_lora import fuse_attention
from voicekiln.recipes.bark.generation import Generator
from voicekiln.recipes.bark.peft_setup import tuned_stage
from voicekiln.recipes.bark.prompts import cloned_prompt
from voicekiln.recipes.bark.sentences import sentences
from voicekiln.recipes.bark.sequences import SpeechTokens
from voicekiln.recipes.bark.settings import NO_PROMPT, STAGES, BarkOptions, BarkSettings
from voicekiln.recipes.bark.tokens import load_vocabulary, word_pieces
from voicekiln.tokenizers.encodec import SAMPLE_RATE, Codec
from voicekiln.validation import checked

PAUSE_SECONDS = 0.25


@dataclass
class BarkVoice(InferenceModel):
    context: Context[BarkSettings]
    models: Mapping[str, Any]  # by stage
    codec: Codec
    vocabulary: Any
    prompt: SpeechTokens
    token_limit: int

    def speak(self, text: str, synthesis: SynthesisOptions) -> Audio:
        options = checked(BarkOptions, dict(synthesis.options), "option")
        varied = {name: value * synthesis.variation for name, value in options if name.endswith("_temperature")}
        generator = Generator(options.model_copy(update=varied), self.token_limit, self._prompt(options.prompt))
        texts = [word_pieces(self.vocabulary, sentence) for sentence in sentences(text)]
        texts = [pieces for pieces in texts if (pieces != self.vocabulary.unk_token_id).any()]
        if not texts:
            raise InputError("There is nothing in this text that Bark can read. Type some words.")
        sounds = []
        device = torch.device(self.context.device)
        with torch.random.fork_rng(devices=[] if device.type == "cpu" else [device], device_type=device.type):
            torch.manual_seed(secrets.randbits(32) if synthesis.seed is None else synthesis.seed)
            for pieces in self.context.progress.each("Speaking", texts):
                semantic = generator.semantic(self.models["semantic"], pieces)
                codes = generator.fine(self.models["fine"], generator.coarse(self.models["coarse"], semantic))
                sounds += [self.codec.decode(codes), np.zeros(round(PAUSE_SECONDS * SAMPLE_RATE), np.float32)]
                generator.prompt = generator.prompt or SpeechTokens(
                    semantic, codes
                )  # or each sentence gets a new speaker
        return Audio(np.concatenate(sounds[:-1]), SAMPLE_RATE)

    def _prompt(self, name: str) -> SpeechTokens | None:
        name = name.strip()
        if name.lower() == NO_PROMPT:
            return None
        return cloned_prompt(self.context.project, name) if name else self.prompt


def load_voice(context: Context[BarkSettings], weights: Weights, prompt: SpeechTokens) -> BarkVoice:
    base = Base(context.settings, context.progress)
    return build_voice(context, base, lambda stage: tuned_stage(base, stage, weights.get(stage)), prompt)


def build_voice(
    context: Context[BarkSettings], base: Base, load: Callable[[str], Any], prompt: SpeechTokens
) -> BarkVoice:
    models: dict[str, Any] = {stage: for_inference(load(stage), context.device) for stage in STAGES}
    vocabulary = load_vocabulary(str(context.settings.text_tokenizer), context.progress)
    return BarkVoice(context, models, base.codec(context.device), vocabulary, prompt, base.token_limit)


def for_inference(model: Any, device: str) -> Any:
    dtype = torch.float32
    if device == "cuda":
        dtype = torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return fuse_attention(model).to(device, dtype).eval()
