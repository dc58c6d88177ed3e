"""Speaking with a VALL-E, a sentence at a time."""

from functools import partial

import numpy as np

from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import Context, InferenceModel, SynthesisOptions
from voicekiln.errors import InputError, suggestion
from voicekiln.recipes.bark.sentences import sentences
from voicekiln.recipes.codec_models.export import ModelFiles
from voicekiln.recipes.codec_models.network import for_speaking
from voicekiln.recipes.codec_models.prompts import first_speech
from voicekiln.recipes.codec_models.tokens import kit_of
from voicekiln.recipes.valle.generation import all_levels, first_level, most_frames
from voicekiln.recipes.valle.network import Valle
from voicekiln.recipes.valle.settings import ValleSettings, ValleSpeech
from voicekiln.recipes.valle.text import Reader
from voicekiln.recipes.valle.tokens import read_prompts
from voicekiln.validation import checked

PAUSE_S = 0.25
CUT_OFF = "The model did not end a sentence by itself, so it was cut off. Try another take, or train it for longer."


class ValleVoice(InferenceModel):
    """Without a trained NAR model, it decodes the first level alone."""

    def __init__(self, saved: ModelFiles[ValleSettings], context: Context[ValleSettings]) -> None:
        settings, weights, device = saved.settings, saved.weights, context.device
        self.bundle, self.reader = kit_of(saved, context), Reader(settings.text_units, saved.language)
        self.prompts = read_prompts(saved.voice_metadata.get("prompts"), *self.bundle.codebooks.shape[:2])
        self.prompt_seconds = settings.prompt_seconds
        build = partial(Valle, settings, self.bundle)
        self.ar = for_speaking(partial(build, "ar"), weights.get("ar"), device)
        self.nar = for_speaking(partial(build, "nar"), weights["nar"], device) if "nar" in weights else None

    def speak(self, text: str, synthesis: SynthesisOptions) -> Audio:
        options = checked(ValleSpeech, dict(synthesis.options), "option")
        prompt, draw = self._prompt(synthesis.prompt, options.speaker.strip()), np.random.default_rng(synthesis.seed)
        texts = [symbols for symbols in map(self.reader.symbols, sentences(text)) if len(symbols)]
        if not texts:
            raise InputError("There is nothing in this text that the voice can read. Type some words in its language.")
        sounds = []
        for symbols in texts:
            limit = most_frames(symbols, self.bundle.frame_rate, options.longest_seconds)
            temperature = options.ar_temperature * synthesis.variation
            codes, ended = first_level(self.ar, symbols, prompt, limit, temperature, draw)
            if not ended:
                synthesis.progress.note(CUT_OFF, warning=True)
            if self.nar:
                codes = all_levels(
                    self.nar, symbols, prompt, codes, options.nar_temperature * synthesis.variation, draw
                )
            samples, rate = self.bundle.codec.decode(codes)
            sounds += [samples, np.zeros(round(PAUSE_S * rate), np.float32)]
        return Audio(np.concatenate(sounds[:-1]), rate)

    def _prompt(self, given: Audio | None, speaker: str) -> np.ndarray:
        if given:
            return self.bundle.codec.encode(first_speech(given, self.prompt_seconds))
        if speaker and speaker not in self.prompts:
            names = [name for name in self.prompts if name]
            advice = suggestion(speaker, names) if names else "Its data named none, so leave the speaker empty."
            raise InputError(f'This voice has no speaker "{speaker}". {advice}')
        if not self.prompts:
            return np.zeros((0, len(self.bundle.codebooks)), np.int64)
        return self.prompts[speaker or next(iter(self.prompts))]
