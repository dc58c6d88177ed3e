"""SoundStorm, trained from scratch. The modules that need torch are imported only by the methods that use them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from voicekiln.contract.recipe import RESPEAKS, Context, InferenceModel
from voicekiln.recipes.codec_models.export import ModelFiles
from voicekiln.recipes.codec_models.recipe import NEEDS, CodecRecipe
from voicekiln.recipes.soundstorm.settings import WAV2VEC2, SoundStormOptions, SoundStormSettings

if TYPE_CHECKING:
    from voicekiln.contract.task import Task
    from voicekiln.tokenizers.cache import Example, Tokenizer


class SoundStormRecipe(CodecRecipe[SoundStormSettings]):
    name = "soundstorm"
    title = "SoundStorm"
    purpose = "For experiments: re-speaks a recording in the trained voice and a described style. It reads no text."
    needs = f"Clips, with or without transcripts. {NEEDS}"
    gpu_gb = 8
    settings = SoundStormSettings
    speech_options = SoundStormOptions
    kind = RESPEAKS
    needs_text = False
    models = (WAV2VEC2,)

    def tokenizer(self, context: Context[SoundStormSettings]) -> "Tokenizer":
        from voicekiln.recipes.soundstorm.tokens import SoundStormTokenizer

        return SoundStormTokenizer(self.start(context), context)

    def task(self, context: Context[SoundStormSettings], stage: str, examples: Sequence["Example"]) -> "Task":
        from voicekiln.recipes.soundstorm.task import SoundStormTask

        return SoundStormTask(self.start(context), context, examples)

    def voice_metadata(self, context: Context[SoundStormSettings]) -> dict[str, Any]:
        from voicekiln.recipes.soundstorm.tokens import known_words

        return {"words": " ".join(known_words(context.clips))}

    def voice_of(self, model: ModelFiles[SoundStormSettings], context: Context[SoundStormSettings]) -> InferenceModel:
        from voicekiln.recipes.soundstorm.voice import SoundStormVoice

        return SoundStormVoice(model, context)
