"""Resolving a codec model's automatic settings, with a note for each choice."""

from typing import Any

from voicekiln import wording
from voicekiln.contract.recipe import Context
from voicekiln.errors import InputError
from voicekiln.hub import fetch_model
from voicekiln.recipes.codec_models.export import Settings
from voicekiln.recipes.codec_models.initialization import has_started, parent_model
from voicekiln.recipes.codec_models.settings import ENCODEC, LEARNING_RATES, CodecSettings

ENOUGH_SECONDS = 5 * 3600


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
