"""Speaking with a Bark a sentence at a time, and instant cloning: a prompt from one clip, with no training."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from voicekiln.audio.encode import write_audio
from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import Context, InferenceModel, SynthesisOptions, Weights
from voicekiln.dataset.clips import Clip
from voicekiln.errors import InputError
from voicekiln.recipes.bark.base import Base
from voicekiln.recipes.bark.generation import Generator
from voicekiln.recipes.bark.peft_setup import fuse_attention, tuned_stage
from voicekiln.recipes.bark.prompts import CLONES, cloned_prompt
from voicekiln.recipes.bark.sequences import SpeechTokens
from voicekiln.recipes.bark.settings import NO_PROMPT, STAGES, BarkOptions, BarkSettings
from voicekiln.recipes.bark.token_files import write_prompt
from voicekiln.recipes.bark.tokens import BarkTokenizer, load_vocabulary, word_pieces
from voicekiln.recipes.phrases import passages, with_pauses
from voicekiln.tokenizers.cache import Unusable
from voicekiln.tokenizers.encodec import SAMPLE_RATE, Codec
from voicekiln.validation import checked

SAMPLE_TEXT = "This is how I sound, cloned from a single recording."
ADVISED_SECONDS = 5


@dataclass
class BarkVoice(InferenceModel):
    context: Context[BarkSettings]
    models: Mapping[str, Any]  # by stage
    codec: Codec
    vocabulary: Any
    prompt: SpeechTokens
    token_limit: int

    has_speed = False

    def speak(self, text: str, synthesis: SynthesisOptions) -> Audio:
        options = checked(BarkOptions, dict(synthesis.options), "option")
        varied = {name: value * synthesis.variation for name, value in options if name.endswith("_temperature")}
        generator = Generator(options.model_copy(update=varied), self.token_limit, self._prompt(options.prompt))
        texts = [word_pieces(self.vocabulary, sentence) for sentence in passages(text, self.context.language)]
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
                sounds.append(self.codec.decode(codes))
                # Or each sentence gets a new speaker.
                generator.prompt = generator.prompt or SpeechTokens(semantic, codes)
        return with_pauses(sounds, SAMPLE_RATE)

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


def clone(context: Context[BarkSettings], clip: Clip) -> list[Path]:
    """The prompt and, if the base can be had, a sentence spoken with it."""
    tokenizer = BarkTokenizer(context)
    try:
        speech = tokenizer.speech(clip).aligned()
    except Unusable as reason:
        raise InputError(f"This clip cannot be a voice prompt. {reason}") from reason
    finally:
        tokenizer.release()
    prompt = write_prompt(context.project.path(f"{CLONES}/clip-{clip.id}.npz"), speech)
    context.progress.note(f'To use this clone with a trained Bark, give "{prompt.stem}" as the prompt in Listen.')
    if clip.seconds < ADVISED_SECONDS:
        context.progress.note("A clip of 5 to 12 s that ends on a finished sentence clones better.", warning=True)
    try:
        audio = load_voice(context, {}, speech).speak(
            context.settings.sample_text or SAMPLE_TEXT, SynthesisOptions(seed=0)
        )
    except InputError as error:
        context.progress.note(f"The prompt is saved, but there is no sample of it. {error}", warning=True)
        return [prompt]
    write_audio(prompt.with_suffix(".wav"), *audio)
    return [prompt, prompt.with_suffix(".wav")]
