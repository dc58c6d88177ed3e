"""The choices left to us: the base and speaker nearest to the recordings, and the discriminators."""

import math
from collections.abc import Iterable
from contextlib import suppress

from voicekiln.audio.pitch import median_pitch_hz
from voicekiln.contract.recipe import Context, SynthesisOptions
from voicekiln.dataset.clip_audio import typical_recordings
from voicekiln.errors import InputError
from voicekiln.files import fingerprint, read_json, write_json
from voicekiln.locations import cache_folder
from voicekiln.progress import Progress
from voicekiln.recipes.piper import catalog
from voicekiln.recipes.piper.base import Base
from voicekiln.recipes.piper.settings import PiperSettings
from voicekiln.recipes.piper.voice import OnnxVoice


def choose_base(context: Context[PiperSettings]) -> str:
    progress = context.progress
    progress.update("Choosing a base voice")
    # A practice dataset is a base's own speech, and starting from that base would leave nothing to learn.
    practice = context.project.get_value("practice_voice")
    pitches, failure = _pitches(set(catalog.candidates(context.language, progress)) - {practice}, progress)
    if not pitches and not context.language.startswith("en"):
        pitches, failure = _pitches(catalog.ENGLISH_BASES, progress)
    if not pitches:
        raise failure or InputError("No base voice suits this language. Name one in the setting `base`.")
    if failure:
        progress.note(f"One base voice was left out of the choice. {failure}", warning=True)

    own = median_pitch_hz(typical_recordings(context.project, context.clips))
    name = min(pitches, key=lambda name: abs(math.log(pitches[name] / own)))
    progress.note(f"Starting from {name}: its pitch is about {pitches[name]:.0f} Hz, and the recordings' {own:.0f} Hz.")
    return name


def choose_speaker(base: Base, context: Context[PiperSettings]) -> int:
    from voicekiln.recipes.piper.speakers import nearest_speaker  # it imports torch

    speaker = nearest_speaker(base, typical_recordings(context.project, context.clips), context.progress)
    names = [f' ("{name}")' for name, number in base.config.get("speaker_id_map", {}).items() if number == speaker]
    context.progress.note(
        f"Of the base's {base.speakers} speakers, number {speaker}{''.join(names[:1])} is nearest to the recordings."
    )
    return speaker


def choose_discriminators(base: Base, context: Context[PiperSettings]) -> str:
    if context.settings.discriminators != "auto":
        return context.settings.discriminators
    if not (base.checkpoint and base.checkpoint.state_of("model_d.")):
        return "none"
    if context.device == "cpu":
        context.progress.note(
            "Training uses the checkpoint's own discriminators, which make each step several times slower on a CPU. "
            'For a short run, set discriminators to "none".'
        )
    return "piper"


def _pitches(names: Iterable[str], progress: Progress) -> tuple[dict[str, float], InputError | None]:
    """Of the voices that can be had, with the reason why the last of the others could not."""
    pitches, failure = {}, None
    for name in sorted(names):
        try:
            base = Base.open(name, progress)
        except InputError as error:
            failure = error
            continue
        if base.uses_espeak:  # the other phonemizers need packages of their own
            pitches[name] = _base_pitch_hz(base)
    return pitches, failure


def _base_pitch_hz(base: Base) -> float:
    """Of its first speaker, if it has several."""
    path = cache_folder() / "piper" / f"{fingerprint('pitch', base.digest)}.json"
    with suppress(OSError, ValueError):
        return read_json(path)
    speech = OnnxVoice.of(base.source, base.config).speak(
        "1, 2, 3, 45, 678. 9, 21, 1990.", SynthesisOptions(variation=0)
    )
    pitch = median_pitch_hz([speech])
    write_json(path, pitch)
    return pitch
