"""Re-speaking a recording by MaskGIT decoding: each RVQ level in turn, keeping the most confident codes."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import Context, InferenceModel, SynthesisOptions
from voicekiln.errors import InputError
from voicekiln.progress import SILENT, Progress
from voicekiln.recipes.codec_models.export import ModelFiles
from voicekiln.recipes.codec_models.network import for_inference, sample_logits
from voicekiln.recipes.codec_models.tokens import MIN_CLIP_S, load_bundle, trim_prompt
from voicekiln.recipes.soundstorm.network import SoundStorm
from voicekiln.recipes.soundstorm.settings import SoundStormOptions, SoundStormSettings
from voicekiln.recipes.soundstorm.style import CHANNELS, QUERIES
from voicekiln.recipes.soundstorm.tokens import check_words, style_features
from voicekiln.tokenizers.cache import Tokens
from voicekiln.validation import checked

PROMPT_SHARE = 0.5  # of a window, at most
PROMPT_S = 3


@dataclass
class ParallelDecoder:
    network: SoundStorm
    window: int  # frames, as in training
    rounds: int  # for the first level; the others take one
    temperature: float
    rng: np.random.Generator

    @torch.no_grad()
    def style(self, description: str = "", prompt: Tokens | None = None) -> Tensor:
        """As described, or else the prompt's, or else none."""
        module, tensor = self.network.style, self.network.tensor
        if description:
            noise = self.rng.standard_normal((QUERIES, CHANNELS), np.float32)
            return module.sample_styles(tensor(module.words(description)), tensor(noise))
        if prompt:
            return module.encode_style(tensor(prompt["style"]), tensor(np.ones(len(prompt["style"]), bool)))
        return tensor(np.zeros((QUERIES, CHANNELS), np.float32))

    def codes(
        self, semantic: np.ndarray, style: Tensor, prompt: Tokens | None = None, progress: Progress = SILENT
    ) -> np.ndarray:
        """Any length, in windows that each go on from the end of what came before: at first, from the prompt."""
        known = prompt["codes"] if prompt else np.zeros((0, self.network.table.levels), np.int64)
        given, overlap = len(known), round(self.window * PROMPT_SHARE)
        semantic = np.concatenate([prompt["semantic"], semantic]) if prompt else semantic
        while len(known) < len(semantic):
            progress.update("Re-speaking", len(known), len(semantic))
            start = max(0, len(known) - overlap)
            known = np.concatenate(
                [known[:start], self.decode_window(known[start:], semantic[start:][: self.window], style)]
            )
        return known[given:]

    @torch.no_grad()
    def decode_window(self, known: np.ndarray, semantic: np.ndarray, style: Tensor) -> np.ndarray:
        """Codes for all of these semantic tokens, beginning with those known."""
        network, mask = self.network, self.network.table.special_token
        codes = np.full((len(semantic), network.table.levels), mask)
        codes[: len(known)] = known
        tokens = network.tensor(semantic.astype(np.int64))
        for level in range(network.table.levels):
            rounds = self.rounds if level == 0 else 1
            for done in range(1, rounds + 1):
                masked = np.flatnonzero(codes[:, level] == mask)
                logits = network(network.tensor(codes), tokens, style, network.tensor(np.array(level)))[0].cpu()[masked]
                chosen = sample_logits(logits, self.temperature if done < rounds else 0, self.rng)
                confidence = logits.float().log_softmax(dim=1).numpy()[np.arange(len(masked)), chosen]
                still_masked = math.floor((len(codes) - len(known)) * math.cos(math.pi * done / 2 / rounds))
                kept = np.argsort(confidence)[max(0, still_masked) :]
                codes[masked[kept], level] = chosen[kept]
        return codes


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
