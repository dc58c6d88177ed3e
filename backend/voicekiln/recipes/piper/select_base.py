"""The choices left to us: the base and speaker nearest to the recordings, the method and the discriminators."""

import math
from contextlib import suppress

from voicekiln.audio.pitch import median_pitch_hz
from voicekiln.contract.recipe import Context, SynthesisOptions
from voicekiln.contract.registry import best_recipe
from voicekiln.dataset.clip_audio import typical_recordings
from voicekiln.dataset.languages import language_name
from voicekiln.errors import InputError
from voicekiln.files import fingerprint, read_json, write_json
from voicekiln.locations import cache_folder
from voicekiln.recipes.piper import catalog
from voicekiln.recipes.piper.base import Base
from voicekiln.recipes.piper.languages import PHONEME_TYPES, piper_family, require_phonemizer
from voicekiln.recipes.piper.settings import PiperSettings
from voicekiln.recipes.piper.voice import OnnxVoice

MOST_GROUPS = 3  # of candidates that are tried


def choose_base(context: Context[PiperSettings]) -> str:
    progress = context.progress
    progress.update("Choosing a base voice")
    require_phonemizer(PHONEME_TYPES.get(piper_family(context.language)))  # before any download
    # A practice dataset is a base's own speech, and starting from that base would leave nothing to learn.
    passed_over: dict[str, InputError | None] = {context.project.get_value("practice_voice"): None}
    pitches: dict[str, float] = {}
    groups = catalog.candidates(context.language, progress)[:MOST_GROUPS]
    if piper_family(context.language) == "en" or context.settings.text_encoder == "trained":
        groups.append(list(catalog.ENGLISH_BASES))
    if not groups:
        catalog.published(progress)  # if the list is out of reach, that is the cause to name
        raise language_refusal(context.language)
    for group in groups:
        for name in (name for name in group if name not in passed_over):
            try:
                pitches[name] = _checked_pitch_hz(Base.open(name, progress))
            except InputError as error:
                passed_over[name] = error
        if pitches:
            break
    failures = {name: error for name, error in passed_over.items() if error}
    if not pitches:
        raise next(iter(failures.values()))
    for name, failure in failures.items():
        progress.note(f"{name} was left out of the choice of base. {failure}", warning=True)

    own = median_pitch_hz(typical_recordings(context.project, context.clips))
    name = min(pitches, key=lambda name: abs(math.log(pitches[name] / own)))
    progress.note(f"Starting from {name}: its pitch is about {pitches[name]:.0f} Hz, and the recordings' {own:.0f} Hz.")
    return name


def language_refusal(language: str, base: Base | None = None) -> InputError:
    """German on an English base had 70% of its words misheard after ten minutes."""
    name, best = language_name(language), best_recipe(language)
    published = [voice for voice in catalog.known_voices(language) if voice.startswith(f"{piper_family(language)}_")]
    cause = f"The base {base.source.stem} does not speak {name}" if base else f"Piper has no voice in {name}"
    fix = f"Set base to a Piper voice in {name} from elsewhere"
    if base:
        fix = f"Leave base empty, to start from a voice in {name}" + (f" such as {published[0]}" if published else "")
    other = "" if best.settings is PiperSettings else f", or choose the {best.title} recipe"
    return InputError(
        f"{cause}, and a base of another language is still unintelligible after ten minutes of training. {fix}{other}. "
        'To try it with hours of training, set text_encoder to "trained".'
    )


def choose_speaker(base: Base, context: Context[PiperSettings]) -> int:
    from voicekiln.recipes.piper.speakers import nearest_speaker  # it imports torch

    speaker = nearest_speaker(base, typical_recordings(context.project, context.clips), context.progress)
    names = [f' ("{name}")' for name, number in base.config.get("speaker_id_map", {}).items() if number == speaker]
    context.progress.note(
        f"Of the base's {base.speakers} speakers, number {speaker}{''.join(names[:1])} is nearest to the recordings."
    )
    return speaker


def choose_method(base: Base, context: Context[PiperSettings], foreign: bool) -> str:
    settings = context.settings
    needing_vits = {
        'text_encoder "trained"': settings.text_encoder == "trained",
        'discriminators "piper"': settings.discriminators == "piper",
        "flow_share": settings.flow_share is not None,
    }
    given = [name for name, is_given in needing_vits.items() if is_given]
    method = settings.method
    if method == "auto" and (parent := context.parent):
        method = parent.settings.method
    if method == "decoder" and given:
        raise InputError(f'The decoder method cannot use {given[0]}. Remove that, or train anew with method "vits".')
    if method != "auto":
        return method
    return "vits" if given or foreign or (base.checkpoint and base.checkpoint.state_of("model_g.enc_q.")) else "decoder"


def choose_discriminators(base: Base, context: Context[PiperSettings], method: str) -> str:
    if context.settings.discriminators != "auto":
        return context.settings.discriminators
    if method == "decoder":
        return "none" if context.settings.zero_stage else "small"  # ZeRO drives only one optimizer
    if not (base.checkpoint and base.checkpoint.state_of("model_d.")):
        return "none"
    if context.device == "cpu":
        context.progress.note(
            "Training uses the checkpoint's own discriminators, which make each step several times slower on a CPU. "
            'For a short run, set discriminators to "none".'
        )
    return "piper"


def _checked_pitch_hz(base: Base) -> float:
    """Of its first speaker, if it has several. Raises InputError if it could not be trained."""
    base.as_speaker(None).check()
    path = cache_folder() / "piper" / f"{fingerprint('pitch', base.digest)}.json"
    with suppress(OSError, ValueError, TypeError):
        return float(read_json(path))
    text = base.phonemizer.sample_text("1, 2, 3, 45, 678. 9, 21, 1990.")
    pitch = median_pitch_hz([OnnxVoice.of(base.source, base.config).speak(text, SynthesisOptions(variation=0))])
    write_json(path, pitch)
    return pitch
