"""Speaking a text, or converting a recording, into a file, in this process."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from voicekiln.audio.encode import write_audio
from voicekiln.audio.types import Audio
from voicekiln.contract.model_kinds import SPEAKS, ModelKind
from voicekiln.contract.recipe import InferenceModel, SynthesisOptions
from voicekiln.errors import InputError
from voicekiln.progress import SILENT, Progress
from voicekiln.project.project import Project
from voicekiln.runs.records import Run
from voicekiln.speaking.device import free_device
from voicekiln.speaking.pronunciations import saved_pronunciations
from voicekiln.speaking.recordings import read_prompt, read_recording
from voicekiln.speaking.text import check_text, passages, script_warning, scripts_of
from voicekiln.speaking.voices import NamedVoice, default_voice
from voicekiln.validation import checked

PAUSE_S = 0.3


def say_to_file(
    project: Project,
    text: str,
    out: Path,
    progress: Progress = SILENT,
    prompt: Path | None = None,
    options: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """With the project's newest export, or else its newest checkpoint."""
    check_text(text)
    _check_target(out)
    chosen = default_voice(project, SPEAKS, verify=True)
    synthesis = _synthesis_options(chosen, prompt, options)
    spoken = passages(text, chosen.run.language, saved_pronunciations(project))
    if warning := script_warning(" ".join(spoken), known_scripts(chosen.run)):
        progress.note(warning, warning=True)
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
    """Clean or re-speak a recording, as `kind` says, with the project's newest run that can."""
    _check_target(out)
    if out.exists() and recording.exists() and out.samefile(recording):
        raise InputError(f"{out.name} is the recording itself, which would be lost. Give the result another name.")
    chosen = default_voice(project, kind, verify=True)
    synthesis = _synthesis_options(chosen, prompt, options)
    source = read_recording(chosen.run, recording)
    return _written(chosen, convert(load(chosen, progress), source, synthesis, progress), out)


def _synthesis_options(voice: NamedVoice, prompt: Path | None, options: Mapping[str, Any] | None) -> SynthesisOptions:
    return SynthesisOptions(options=checked_options(voice, options or {}), prompt=read_prompt(voice.run, prompt))


def checked_options(voice: NamedVoice, options: Mapping[str, Any]) -> dict[str, Any]:
    model = voice.recipe.speech_options
    if options and not model:
        raise InputError(f"{voice.recipe.title} has no options. Leave them out.")
    return checked(model, dict(options), "option").model_dump(mode="json") if model else {}


def load(voice: NamedVoice, progress: Progress) -> InferenceModel:
    progress.update(f"Loading the {voice.kind.noun} ({voice.label})")
    return voice.load(progress, free_device(voice.run))


def _written(chosen: NamedVoice, audio: Audio, out: Path) -> dict[str, Any]:
    try:
        write_audio(out, *audio)
    except (PermissionError, NotADirectoryError, FileExistsError) as error:
        raise InputError(f"Cannot write {out} ({error.strerror}). Choose another folder.") from error
    seconds = len(audio.samples) / audio.rate
    return {"out": str(out.resolve()), "run": chosen.run.id, "voice": chosen.name, "seconds": seconds}


def say(
    voice: InferenceModel, spoken: Sequence[str], synthesis: SynthesisOptions, progress: Progress = SILENT
) -> Audio:
    synthesis = replace(synthesis, progress=progress)
    pieces = [voice.speak(passage, synthesis) for passage in progress.each("Speaking", spoken)]
    rate = pieces[0].rate
    pause = np.zeros(round(PAUSE_S * rate / synthesis.speed), np.float32)
    samples = np.concatenate([part for piece in pieces for part in (pause, piece.samples)][1:])
    return _valid(Audio(samples, rate))


def convert(voice: InferenceModel, recording: Audio, synthesis: SynthesisOptions, progress: Progress = SILENT) -> Audio:
    progress.update("Working on the recording")
    return _valid(voice.convert(recording, replace(synthesis, progress=progress)))


def _valid(audio: Audio) -> Audio:
    if not len(audio.samples) or not np.isfinite(audio.samples).all():
        raise InputError("This model makes no valid sound, so its weights are damaged. Choose another checkpoint.")
    return audio


def known_scripts(run: Run) -> set[str]:
    return scripts_of("".join(clip.text or "" for clip in run.snapshot()["train"]))


def _check_target(out: Path) -> None:
    """Before the work, which can take minutes."""
    if os.path.isdir(out):  # noqa: PTH112 (Path's raises for a name that is too long)
        raise InputError(f"{out} is a folder. Name a file, such as {out / 'speech.wav'}.")
    if out.suffix.lower() not in (".wav", ".flac", ".mp3"):
        raise InputError(f'Cannot write "{out.name}". End its name with .wav, .flac or .mp3.')
