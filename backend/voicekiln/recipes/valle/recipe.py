"""VALL-E, trained from scratch. The modules that need torch are imported only by the methods that use them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from voicekiln.contract.recipe import Context, InferenceModel
from voicekiln.recipes.codec_models.export import ModelFiles
from voicekiln.recipes.codec_models.recipe import NEEDS, CodecRecipe
from voicekiln.recipes.valle.settings import MAX_CLIP_S, STAGES, ValleOptions, ValleSettings

if TYPE_CHECKING:
    from voicekiln.contract.task import Task
    from voicekiln.recipes.valle.tokens import ValleTokenizer
    from voicekiln.tokenizers.cache import Example

SINGLE_STAGE_WARNINGS = {
    "ar": "There is no NAR model, so the voice will sound muffled.",
    "nar": "There is no AR model, which is the one that reads text, so the voice will make only noise.",
}


class ValleRecipe(CodecRecipe[ValleSettings]):
    name = "valle"
    title = "VALL-E"
    purpose = "For experiments: text-to-speech that copies the voice of a 3 s prompt."
    needs = f"Transcribed clips of up to {MAX_CLIP_S} s, from many speakers if it is to copy new ones. {NEEDS}"
    gpu_gb = 8
    exports_clips = True
    settings = ValleSettings
    speech_options = ValleOptions

    def stages(self, settings: ValleSettings) -> list[str]:
        return [stage for stage in STAGES if stage in settings.stages]

    def tokenizer(self, context: Context[ValleSettings]) -> "ValleTokenizer":
        from voicekiln.recipes.valle.tokens import ValleTokenizer

        start = self.start(context)
        if len(stages := {*context.settings.stages, *start.weights}) == 1:
            advice = "To add it afterwards, start a run from this one with the other stage."
            context.progress.note(f"{SINGLE_STAGE_WARNINGS[stages.pop()]} {advice}", warning=True)
        return ValleTokenizer(start, context)

    def task(self, context: Context[ValleSettings], stage: str, examples: Sequence["Example"]) -> "Task":
        from voicekiln.recipes.valle.task import ValleTask

        return ValleTask(self.start(context), context, stage, examples)

    def voice_metadata(self, context: Context[ValleSettings]) -> dict[str, Any]:
        from voicekiln.recipes.valle.tokens import ValleTokenizer, default_prompts

        return {"prompts": default_prompts(ValleTokenizer(self.start(context), context), context)}

    def voice_of(self, model: ModelFiles[ValleSettings], context: Context[ValleSettings]) -> InferenceModel:
        from voicekiln.recipes.valle.voice import ValleVoice

        return ValleVoice(model, context)
