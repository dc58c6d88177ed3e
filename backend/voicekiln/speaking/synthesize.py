"""Speaking a text, or converting a recording, into a file, in this process."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from voicekiln.audio.encode import write_audio
from voicekiln.audio.tempo import change_tempo
from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import InferenceModel, ModelKind, SynthesisOptions
from voicekiln.errors import InputError
from voicekiln.progress import SILENT, Progress
from voicekiln.project.project import Project
from voicekiln.runs.in_use import speed_in_use
from voicekiln.speaking.device import free_device
from voicekiln.speaking.pronunciations import saved_pronunciations
from voicekiln.speaking.recordings import read_prompt, read_recording
from voicekiln.speaking.text import check_text, checked_reading
from voicekiln.speaking.voices import NamedVoice, voice_in_use
from voicekiln.text.passages import Passage, joined
from voicekiln.validation import checked

SPEEDS = (0.5, 2.0)
VARIATIONS = (0.0, 2.0)


class Utterance(NamedTuple):
    """What a model is given in one call, and the silence after it at speed 1."""

    text: str
    pause_s: float
    hold_s: float = 0  # silence that the text asks for, after it and at any speed
    lead_s: float = 0  # likewise, before it


def utterances(passages: Iterable[Passage]) -> list[Utterance]:
    """The last has no pause, unless the text asks for one."""
    found = [
        Utterance(each.spoken, each.pause.seconds if each.hold_s is None else 0, each.hold_s or 0, each.lead_s)
        for each in passages
    ]
    return found[:-1] + [last._replace(pause_s=0) for last in found[-1:]]


def say_to_file(
    project: Project,
    text: str,
    out: Path,
    progress: Progress = SILENT,
    prompt: Path | None = None,
    options: Mapping[str, Any] | None = None,
    speed: float | None = None,
    variation: float = 1.0,
) -> dict[str, Any]:
    """With the voice in use, and without `speed` at its own."""
    check_text(text)
    check_target(out)
    chosen = voice_in_use(project)
    synthesis = synthesis_options(chosen, prompt, options, speed_in_use(project) if speed is None else speed, variation)
    found = checked_reading(text, chosen, saved_pronunciations(project))
    if found.warning:
        progress.note(found.warning, warning=True)
    spoken = utterances(joined(found.passages))
    return _written(chosen, say(load(chosen, progress), spoken, synthesis, progress), out)


def convert_to_file(
    project: Project,
    kind: ModelKind,
    recording: Path,
    out: Path,
    progress: Progress = SILENT,
    prompt: Path | None = None,
    options: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Clean or re-speak a recording, as `kind` says, with the version in use for that."""
    check_target(out)
    if out.exists() and recording.exists() and out.samefile(recording):
        raise InputError(f"{out.name} is the recording itself, which would be lost. Give the result another name.")
    chosen = voice_in_use(project, kind)
    synthesis = synthesis_options(chosen, prompt, options)
    source = read_recording(chosen.run, recording)
    return _written(chosen, convert(load(chosen, progress), source, synthesis, progress), out)


def synthesis_options(
    voice: NamedVoice, prompt: Path | None, options: Mapping[str, Any] | None, speed: float = 1, variation: float = 1
) -> SynthesisOptions:
    wanted = SynthesisOptions(speed, variation, options=options or {}, prompt=read_prompt(voice.run, prompt))
    return checked_synthesis(voice, wanted)


def checked_synthesis(voice: NamedVoice, synthesis: SynthesisOptions) -> SynthesisOptions:
    """With the recipe's defaults filled in."""
    for name, (low, high) in [("speed", SPEEDS), ("variation", VARIATIONS)]:
        if not isinstance(value := getattr(synthesis, name), int | float) or not low <= value <= high:
            raise InputError(f"The {name} is a number from {low:g} to {high:g}. The usual one is 1.")
    return replace(synthesis, options=checked_options(voice, synthesis.options))


def checked_options(voice: NamedVoice, options: Mapping[str, Any]) -> dict[str, Any]:
    model = voice.recipe.speech_options
    if options and not model:
        raise InputError(f"{voice.recipe.title} has no options. Leave them out.")
    return checked(model, dict(options), "option").model_dump(mode="json") if model else {}


def load(voice: NamedVoice, progress: Progress, *, accelerated: bool = False) -> InferenceModel:
    progress.update(f"Loading the {voice.kind.noun} ({voice.label})")
    return voice.load(progress, free_device(voice.run), accelerated=accelerated)


def _written(chosen: NamedVoice, audio: Audio, out: Path) -> dict[str, Any]:
    try:
        write_audio(out, *audio)
    except (PermissionError, NotADirectoryError, FileExistsError) as error:
        raise InputError(f"Cannot write {out} ({error.strerror}). Choose another folder.") from error
    seconds = len(audio.samples) / audio.rate
    return {"out": str(out.resolve()), "run": chosen.run.id, "voice": chosen.name, "seconds": seconds}


def say(
    voice: InferenceModel, spoken: Sequence[Utterance], synthesis: SynthesisOptions, progress: Progress = SILENT
) -> Audio:
    synthesis = replace(synthesis, progress=progress)
    pieces = [utter(voice, utterance, synthesis) for utterance in progress.each("Speaking", spoken)]
    return Audio(np.concatenate([piece.samples for piece in pieces]), pieces[0].rate)


def utter(voice: InferenceModel, utterance: Utterance, synthesis: SynthesisOptions) -> Audio:
    samples, rate = _valid(voice.speak(utterance.text, synthesis))
    if not voice.has_speed and synthesis.speed != 1:
        samples, rate = change_tempo(Audio(samples, rate), synthesis.speed)
    after_s = utterance.pause_s / synthesis.speed + utterance.hold_s
    return Audio(np.pad(samples, (round(utterance.lead_s * rate), round(after_s * rate))), rate)


def convert(voice: InferenceModel, recording: Audio, synthesis: SynthesisOptions, progress: Progress = SILENT) -> Audio:
    progress.update("Working on the recording")
    return _valid(voice.convert(recording, replace(synthesis, progress=progress)))


def _valid(audio: Audio) -> Audio:
    if not len(audio.samples) or not np.isfinite(audio.samples).all():
        raise InputError("This model makes no valid sound, so its weights are damaged. Choose another checkpoint.")
    return audio


def check_target(out: Path, suffixes: Sequence[str] = (".wav", ".flac", ".mp3")) -> None:
    """Before the work, which can take minutes."""
    if os.path.isdir(out):  # noqa: PTH112 (Path's raises for a name that is too long)
        raise InputError(f"{out} is a folder. Name a file, such as {out / f'speech{suffixes[0]}'}.")
    if out.suffix.lower() not in suffixes:
        raise InputError(f'Cannot write "{out.name}". End its name with {", ".join(suffixes[:-1])} or {suffixes[-1]}.')
