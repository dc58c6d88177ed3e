"""Where a run's tokenizers and first weights come from: an earlier run, an export, or its own clips.

A run copies both into its `start` folder, so that nothing done later to their source can reach it.
"""

import re
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Any

from voicekiln.contract.recipe import Context
from voicekiln.contract.registry import get_recipe
from voicekiln.dataset.clip_audio import recordings_of
from voicekiln.errors import InputError
from voicekiln.files import fingerprint, replacing
from voicekiln.hub import fetch_model
from voicekiln.recipes.codec_models.export import (
    BUNDLE,
    CONFIG,
    ModelFiles,
    Settings,
    copy_weights,
    read_export,
    weights_in,
)
from voicekiln.recipes.codec_models.tokenizer_bundle import TokenizerBundle, fit_bundle
from voicekiln.tokenizers.fitted import RATE

START = "start"
MAX_FITTING_SECONDS = 20 * 60  # more would hardly move a centroid


def has_started(context: Context[Any]) -> bool:
    return (context.folder / START / BUNDLE).is_file()


def parent_model(recipe: str, context: Context[Settings]) -> ModelFiles[Settings] | None:
    """The run or export that the settings initialise from."""
    settings = context.settings
    if parent := context.parent:
        trained = parent.weights
        first = weights_in(parent.folder / START)
        if settings.continue_from:  # the stages that go on are taken over as checkpoints
            continued = get_recipe(recipe).stages(settings)
            trained = {stage: path for stage, path in trained.items() if stage not in continued}
        return ModelFiles(parent.settings, parent.language, parent.folder / START / BUNDLE, first | dict(trained), {})
    if settings.base:
        base = Path(settings.base)
        if base.is_file() and base.name != CONFIG:
            raise InputError(f"The base {base.name} is a file. Give the folder of a {recipe} export, unzipped.")
        folder = base.parent if base.is_file() else fetch_model(settings.base, context.progress)
        return read_export(recipe, type(settings), folder.absolute())
    return None


def starting_point(recipe: str, context: Context[Settings]) -> ModelFiles[Settings]:
    """The model before any training. Tokenizers are fitted here if there is none to inherit."""
    settings, own = _with_runs_located(context), context.folder / START
    if not has_started(context):
        inherited = parent_model(recipe, context)
        bundle, weights = (
            (inherited.bundle, inherited.weights) if inherited else (_fitted_bundle(context, settings), {})
        )
        if not context.run_id:
            return ModelFiles(settings, context.language, bundle, weights, {})
        TokenizerBundle(bundle, settings, context.device, context.progress)  # refuses a damaged one
        with replacing(own) as partial:
            partial.mkdir()
            copy_weights(bundle, weights, partial)
    return ModelFiles(settings, context.language, own / BUNDLE, weights_in(own), {})


def _with_runs_located(context: Context[Settings]) -> Settings:
    """A model may be given as a run of this project, which stays true when the project is moved."""
    located = {}
    for name in context.settings.PRETRAINED:
        if re.fullmatch(r"run-\d+", source := getattr(context.settings, name) or ""):
            if not (folder := context.runs and context.runs.export_folder(source)):
                raise InputError(f"{name} is {source}, which has no export yet. Let it finish, or name another model.")
            located[name] = str(folder)
    return context.settings.model_copy(update=located)


def _fitted_bundle(context: Context[Any], settings: Any) -> Path:
    """Cached, so that a run finds what the Tokenize tab made."""
    design = [settings.codec, settings.codec_levels, settings.codec_codes, settings.stream_clusters()]
    models = [
        (source, layer, _stamp(source)) for source, layer in [(settings.encodec_model, None), *settings.streams()]
    ]
    clips = sorted(context.clips, key=lambda clip: clip.audio)  # named by their content, so this shuffles them
    path = context.project.path(f"tokens/fitted/{fingerprint(design, models, [c.audio for c in clips])}.safetensors")
    with suppress(InputError):
        return TokenizerBundle(path, settings, context.device, context.progress).path
    recordings = []
    if settings.codec == "fitted" or settings.streams():
        starts = accumulate((clip.seconds for clip in clips), initial=0.0)
        enough = [clip for clip, start in zip(clips, starts, strict=False) if start < MAX_FITTING_SECONDS]
        recordings = recordings_of(context.project, context.progress.each("Reading the recordings", enough), RATE)
    fit_bundle(path, settings, recordings, context.device, context.progress)
    return path


def _stamp(source: str | None) -> list[tuple[int, int]]:
    """Changes when a model on this computer does."""
    if not source or not (path := Path(source)).exists():
        return []
    files = [file for file in (sorted(path.iterdir()) if path.is_dir() else [path]) if file.is_file()]
    return [(file.stat().st_size, file.stat().st_mtime_ns) for file in files]
