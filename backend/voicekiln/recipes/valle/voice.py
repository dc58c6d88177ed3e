"""Speaking with a VALL-E: the first RVQ level autoregressively, then each other level in parallel."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import Context, InferenceModel, SynthesisOptions
from voicekiln.errors import InputError, suggestion
from voicekiln.recipes.codec_models.export import ModelFiles
from voicekiln.recipes.codec_models.network import PAD, for_inference, sample_logits
from voicekiln.recipes.codec_models.tokens import load_bundle, trim_prompt
from voicekiln.recipes.layers import KVCache
from voicekiln.recipes.phrases import passages, with_pauses
from voicekiln.recipes.valle.network import RESPONSE, Row, Valle, collate_rows, row
from voicekiln.recipes.valle.settings import ValleOptions, ValleSettings
from voicekiln.recipes.valle.tokens import TextFrontend, read_prompts
from voicekiln.validation import checked

CUT_OFF = "The model did not end a sentence by itself, so it was cut off. Try another take, or train it for longer."
MAX_S_PER_SYMBOL = 0.25  # speech takes under a third of this
MARGIN_S = 2


class ValleVoice(InferenceModel):
    """Without a trained NAR model, it decodes the first level alone."""

    has_speed = False

    def __init__(self, model: ModelFiles[ValleSettings], context: Context[ValleSettings]) -> None:
        settings, weights, device = model.settings, model.weights, context.device
        self.bundle, self.frontend = load_bundle(model, context), TextFrontend(settings.text_units, model.language)
        self.prompts = read_prompts(model.voice_metadata.get("prompts"), *self.bundle.codebooks.shape[:2])
        self.prompt_seconds = settings.prompt_seconds
        build = partial(Valle, settings, self.bundle)
        self.ar = for_inference(partial(build, "ar"), weights.get("ar"), device)
        self.nar = for_inference(partial(build, "nar"), weights["nar"], device) if "nar" in weights else None

    def speak(self, text: str, synthesis: SynthesisOptions) -> Audio:
        options = checked(ValleOptions, dict(synthesis.options), "option")
        prompt, rng = self._prompt(synthesis.prompt, options.speaker.strip()), np.random.default_rng(synthesis.seed)
        texts = [
            symbols for symbols in map(self.frontend.symbols, passages(text, self.frontend.language)) if len(symbols)
        ]
        if not texts:
            raise InputError("There is nothing in this text that the voice can read. Type some words in its language.")
        sounds = []
        for symbols in texts:
            limit = max_frames(symbols, self.bundle.frame_rate, options.longest_seconds)
            temperature = options.ar_temperature * synthesis.variation
            codes, ended = generate_ar(self.ar, symbols, prompt, limit, temperature, rng)
            if not ended:
                synthesis.progress.note(CUT_OFF, warning=True)
            if self.nar:
                codes = generate_nar(
                    self.nar, symbols, prompt, codes, options.nar_temperature * synthesis.variation, rng
                )
            samples, rate = self.bundle.codec.decode(codes)
            sounds.append(samples)
        return with_pauses(sounds, rate)

    def _prompt(self, given: Audio | None, speaker: str) -> np.ndarray:
        if given:
            return self.bundle.codec.encode(trim_prompt(given, self.prompt_seconds))
        if speaker and speaker not in self.prompts:
            names = [name for name in self.prompts if name]
            advice = suggestion(speaker, names) if names else "Its data named none, so leave the speaker empty."
            raise InputError(f'This voice has no speaker "{speaker}". {advice}')
        if not self.prompts:
            return np.zeros((0, len(self.bundle.codebooks)), np.int64)
        return self.prompts[speaker or next(iter(self.prompts))]


def max_frames(text: np.ndarray, frame_rate: int, longest_s: float) -> int:
    return round(frame_rate * min(longest_s, MARGIN_S + MAX_S_PER_SYMBOL * len(text)))


@torch.no_grad()
def generate_ar(
    ar: Valle, text: np.ndarray, prompt: np.ndarray, limit: int, temperature: float, rng: np.random.Generator
) -> tuple[np.ndarray, bool]:
    """Codes shaped (frames, 1), at least one, and whether the model emitted STOP within `limit`."""
    caches, stop = [KVCache() for _ in ar.blocks], ar.table.special_token
    inputs = row(text, prompt, prompt[:0], 0)
    codes: list[int] = []
    while len(codes) < limit:
        logits = _logits(ar, inputs, caches)[-1]
        if (code := int(sample_logits(logits if codes else logits[:stop], temperature, rng))) == stop:
            break
        codes.append(code)
        frame = np.array([[code] + [PAD] * (ar.table.levels - 1)])
        inputs = Row(np.array([RESPONSE]), np.array([len(codes)]), frame, np.array([PAD]), 0)
    return np.array(codes)[:, None], len(codes) < limit


@torch.no_grad()
def generate_nar(
    nar: Valle, text: np.ndarray, prompt: np.ndarray, codes: np.ndarray, temperature: float, rng: np.random.Generator
) -> np.ndarray:
    for level in range(codes.shape[1], nar.table.levels):
        logits = _logits(nar, row(text, prompt, codes, level), [])[-len(codes) :]
        codes = np.column_stack([codes, sample_logits(logits, temperature, rng)])
    return codes


def _logits(network: Valle, inputs: Row, caches: list[KVCache]) -> Tensor:
    return network({name: each.to(network.tokenizer.device) for name, each in collate_rows([inputs]).items()}, caches)[
        0
    ]
