"""Speaking with a VALL-E, a sentence at a time."""

from functools import partial

import numpy as np

from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import Context, InferenceModel, SynthesisOptions
from voicekiln.errors import InputError, suggestion
from voicekiln.recipes.bark.sentences import sentences
from voicekiln.recipes.codec_models.export import ModelFiles
from voicekiln.recipes.codec_models.network import for_inference
from voicekiln.recipes.codec_models.prompts import trim_prompt
from voicekiln.recipes.codec_models.tokens import load_bundle
from voicekiln.recipes.valle.generation import generate_ar, generate_nar, max_frames
from voicekiln.recipes.valle.network import Valle
from voicekiln.recipes.valle.settings import ValleOptions, ValleSettings
from voicekiln.recipes.valle.text import TextFrontend
from voicekiln.recipes.valle.tokens import read_prompts
from voicekiln.validation import checked

PAUSE_S = 0.25
CUT_OFF = "The model did not end a sentence by itself, so it was cut off. Try another take, or train it for longer."


class ValleVoice(InferenceModel):
    """Without a trained NAR model, it decodes the first level alone."""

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
        texts = [symbols for symbols in map(self.frontend.symbols, sentences(text)) if len(symbols)]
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
            sounds += [samples, np.zeros(round(PAUSE_S * rate), np.float32)]
        return Audio(np.concatenate(sounds[:-1]), rate)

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
