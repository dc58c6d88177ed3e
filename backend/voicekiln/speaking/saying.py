"""Speaking a text into a file, in this process."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from voicekiln.audio.encode import write_audio
from voicekiln.errors import InputError
from voicekiln.progress import SILENT, Progress
from voicekiln.project.project import Project
from voicekiln.recipes.recipe import Audio, Delivery, Voice
from voicekiln.runs.records import Run
from voicekiln.speaking.device import free_device
from voicekiln.speaking.pronunciations import saved_pronunciations
from voicekiln.speaking.text import check_text, passages, script_warning, scripts_of
from voicekiln.speaking.voices import default_voice

PAUSE_S = 0.3


def say_to_file(project: Project, text: str, out: Path, progress: Progress = SILENT) -> dict[str, Any]:
    """With the project's newest export, or else its newest checkpoint."""
    check_text(text)
    _check_target(out)
    chosen = default_voice(project, verify=True)
    spoken = passages(text, chosen.run.language, saved_pronunciations(project))
    if warning := script_warning(" ".join(spoken), known_scripts(chosen.run)):
        progress.note(warning, warning=True)
    progress.update(f"Loading the voice ({chosen.label})")
    audio = say(chosen.load(progress, free_device(chosen.run)), spoken, Delivery(), progress)
    try:
        write_audio(out, *audio)
    except (PermissionError, NotADirectoryError, FileExistsError) as error:
        raise InputError(f"Cannot write {out} ({error.strerror}). Choose another folder.") from error
    seconds = len(audio.samples) / audio.rate
    return {"out": str(out.resolve()), "run": chosen.run.id, "voice": chosen.name, "seconds": seconds}


def say(voice: Voice, spoken: Sequence[str], delivery: Delivery, progress: Progress = SILENT) -> Audio:
    pieces = [voice.speak(passage, delivery) for passage in progress.each("Speaking", spoken)]
    rate = pieces[0].rate
    pause = np.zeros(round(PAUSE_S * rate / delivery.speed), np.float32)
    samples = np.concatenate([part for piece in pieces for part in (pause, piece.samples)][1:])
    if not len(samples) or not np.isfinite(samples).all():
        raise InputError("This voice makes no valid sound, so its weights are damaged. Choose another checkpoint.")
    return Audio(samples, rate)


def known_scripts(run: Run) -> set[str]:
    return scripts_of("".join(clip.text or "" for clip in run.snapshot()["train"]))


def _check_target(out: Path) -> None:
    """Before the work, which can take minutes."""
    if os.path.isdir(out):  # noqa: PTH112 (Path's raises for a name that is too long)
        raise InputError(f"{out} is a folder. Name a file, such as {out / 'speech.wav'}.")
    if out.suffix.lower() not in (".wav", ".flac", ".mp3"):
        raise InputError(f'Cannot write "{out.name}". End its name with .wav, .flac or .mp3.')
