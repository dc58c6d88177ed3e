"""The part of a recipe that is the same for every codec model. Only its methods import torch."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from voicekiln.contract.recipe import Context, InferenceModel, Recipe, Weights
from voicekiln.recipes.codec_models.export import ModelFiles, Settings, read_export, write_export
from voicekiln.recipes.codec_models.settings import gpu_presets

NEEDS = "It starts from nothing, so minutes of audio give only babble: a usable voice takes many hours and a GPU."
USAGE = """\
`{file}` describes the model, the `model-*.safetensors` files hold its weights, and `model-tokenizer.safetensors` is
its tokenizer. The layout is Voicekiln's own: to use the voice in another project, or to train it further, give this
folder as the setting `base`.
"""


class CodecRecipe(Recipe[Settings]):
    takes_prompt = True
    presets = gpu_presets()
    usage = USAGE

    @abstractmethod
    def voice_metadata(self, context: Context[Settings]) -> dict[str, Any]:
        """What a voice needs to know of the run's clips."""

    @abstractmethod
    def voice_of(self, model: ModelFiles[Settings], context: Context[Settings]) -> InferenceModel:
        """Of the context, only its device and progress may be used."""

    def resolve_settings(self, context: Context[Settings]) -> Settings:
        from voicekiln.recipes.codec_models.initialization import resolve_defaults

        return resolve_defaults(self.name, context)

    def start(self, context: Context[Settings]) -> ModelFiles[Settings]:
        from voicekiln.recipes.codec_models.initialization import starting_point

        return starting_point(self.name, context)

    def voice(self, context: Context[Settings], weights: Weights) -> InferenceModel:
        return self.voice_of(self._model_files(context, weights), context)

    def export(self, context: Context[Settings], weights: Weights, folder: Path) -> list[Path]:
        return write_export(self.name, self._model_files(context, weights), folder)

    def load_export(self, context: Context[Settings], paths: Sequence[Path]) -> InferenceModel:
        return self.voice_of(read_export(self.name, self.settings, paths[0].parent), context)

    def base_licence(self, context: Context[Settings]) -> str:
        settings = context.settings
        own = "The terms of its base apply." if settings.base else "Its weights owe nothing to a pretrained voice."
        borrows = settings.codec == "encodec" or bool(settings.streams())
        return own + " The pretrained codec or encoders that it runs with have terms of their own." * borrows

    def _model_files(self, context: Context[Settings], weights: Weights) -> ModelFiles[Settings]:
        """The stages do not depend on each other, so one's checkpoint is paired with the others' lowest loss."""
        start, others = self.start(context), {}
        if context.run_id and context.runs and 0 < len(weights) < len(self.stages(context.settings)):
            others = dict(context.runs.lowest_loss_weights(context.run_id))
        return replace(
            start, weights={**start.weights, **others, **weights}, voice_metadata=self.voice_metadata(context)
        )
