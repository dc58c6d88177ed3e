"""The choices that a codec model's settings leave to us, each of them announced."""

from typing import Any

from voicekiln import wording
from voicekiln.contract.recipe import Context
from voicekiln.errors import InputError
from voicekiln.hub import fetch_model
from voicekiln.recipes.codec_models.export import Settings
from voicekiln.recipes.codec_models.initialization import earlier_model, has_started
from voicekiln.recipes.codec_models.settings import ENCODEC, USUAL_RATES, CodecSettings

ENOUGH_SECONDS = 5 * 3600


def resolve_defaults(recipe: str, context: Context[Settings]) -> Settings:
    if has_started(context):
        return context.settings
    if earlier := earlier_model(recipe, context):
        settings = context.settings.model_copy(update=_inherited(context, earlier.settings))
    else:
        settings = context.settings.model_copy(update={"codec": _codec(context)})
        if (seconds := sum(clip.seconds for clip in context.clips)) < ENOUGH_SECONDS:
            context.progress.note(
                f"This model starts from nothing, and {wording.duration(seconds)} of audio is far too little for it: "
                "expect babble in the speaker's timbre. For a usable voice from so little, choose the Piper recipe.",
                warning=True,
            )
    if settings.learning_rate > 3 * (usual := USUAL_RATES[settings.size]):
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


def _inherited(context: Context[Any], earlier: CodecSettings) -> dict[str, Any]:
    """What was left at its default follows the earlier model. What was set against it is refused."""
    settings, changes = context.settings, {}
    source = settings.continue_from or settings.start_from or "the base"
    for name in settings.DESIGN + settings.MODELS:
        ours, theirs = getattr(settings, name), getattr(earlier, name)
        if ours == theirs:
            continue
        if ours == type(settings).model_fields[name].default:
            changes[name] = theirs
        elif name in settings.DESIGN or (name in settings.ADDITIONS and not theirs):
            raise InputError(
                f"{name} is {ours}, but {source} was trained with {theirs or 'it empty'}, and its weights fit no other "
                f"tokenizer or size. Remove {name} from the settings, or train from scratch."
            )
    if taken := ", ".join(f"{name} {value}" for name, value in changes.items() if name in settings.DESIGN):
        context.progress.note(f"As in {source}: {taken}.")
    return changes
