"""Where a run's tokenizers and first weights come from: an earlier run, an export, or its own clips.

A run copies both into its `start` folder, so that nothing done later to their source can reach it.
"""

import re
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Any

from voicekiln import wording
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
from voicekiln.recipes.codec_models.settings import ENCODEC, LEARNING_RATES, CodecSettings
from voicekiln.recipes.codec_models.tokenizer_bundle import TokenizerBundle, fit_bundle
from voicekiln.tokenizers.fitted import RATE

START = "start"
MAX_FITTING_SECONDS = 20 * 60  # more would hardly move a centroid
ENOUGH_SECONDS = 5 * 3600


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


def resolve_defaults(recipe: str, context: Context[Settings]) -> Settings:
    if has_started(context):
        return context.settings
    if parent := parent_model(recipe, context):
        settings = context.settings.model_copy(update=_inherited(context, parent.settings))
    else:
        settings = context.settings.model_copy(update={"codec": _codec(context)})
        if (seconds := sum(clip.seconds for clip in context.clips)) < ENOUGH_SECONDS:
            context.progress.note(
                f"This model starts from nothing, and {wording.duration(seconds)} of audio is far too little for it: "
                "expect babble in the speaker's timbre. For a usable voice from so little, choose the Piper recipe.",
                warning=True,
            )
    if settings.learning_rate > 3 * (usual := LEARNING_RATES[settings.size]):
        advice = f"The learning rate is high for the size {settings.size}. If the loss does not fall, try {usual:g}."
        context.progress.note(advice, warning=True)
    return settings


def _codec(context: Context[Any]) -> str:
    settings = context.settings
    if settings.codec == "fitted":
        return "fitted"
    if not settings.encodec_model:
        try:
            fetch_model(ENCODEC, context.progress)
        except InputError as error:
            ways = f"connect to huggingface.co, or give a copy of {ENCODEC} as encodec_model"
            if settings.codec:
                raise InputError(f'EnCodec could not be downloaded. Set codec to "fitted", or {ways}.') from error
            context.progress.note(
                "EnCodec could not be downloaded, so a codec is fitted to your recordings instead, which has lower "
                f'fidelity. To have EnCodec, set codec to "encodec" and {ways}.',
                warning=True,
            )
            return "fitted"
    return "encodec"


def _inherited(context: Context[Any], parent: CodecSettings) -> dict[str, Any]:
    """Settings left at their defaults follow the parent model. Conflicting ones are refused."""
    settings, changes = context.settings, {}
    source = settings.continue_from or settings.start_from or "the base"
    for name in settings.ARCHITECTURE + settings.PRETRAINED:
        ours, theirs = getattr(settings, name), getattr(parent, name)
        if ours == theirs:
            continue
        if ours == type(settings).model_fields[name].default:
            changes[name] = theirs
        elif name in settings.ARCHITECTURE or (name in settings.OPTIONAL_MODULES and not theirs):
            raise InputError(
                f"{name} is {ours}, but {source} was trained with {theirs or 'it empty'}, and its weights fit no other "
                f"tokenizer or size. Remove {name} from the settings, or train from scratch."
            )
    if taken := ", ".join(f"{name} {value}" for name, value in changes.items() if name in settings.ARCHITECTURE):
        context.progress.note(f"As in {source}: {taken}.")
    return changes
