"""Takes recorded in the browser."""

from pathlib import Path

import numpy as np

from voicekiln.audio.decode import read_audio, stated_seconds
from voicekiln.audio.encode import write_audio
from voicekiln.dataset.checks.flags import refresh_flags, sound_flags
from voicekiln.dataset.cleaning import trim
from voicekiln.dataset.files import File
from voicekiln.dataset.ingest.segment import clip_problem
from voicekiln.dataset.ingest.store import import_entries
from voicekiln.dataset.layouts.entries import Entry
from voicekiln.dataset.limits import MAX_CLIP_S
from voicekiln.dataset.signal_stats import measure
from voicekiln.errors import InputError
from voicekiln.files import scratch_folder
from voicekiln.progress import SILENT
from voicekiln.project.project import Project
from voicekiln.text.characters import tidy_text

LONGEST_TAKE_S = 60  # before its silence is trimmed


def take_warnings(path: Path) -> list[str]:
    """Why the user might want to record it again. Raises InputError if it cannot be used at all."""
    return [flag.sentence for flag in sound_flags(measure(*_trimmed(path))[0])]


def keep_take(project: Project, path: Path, text: str) -> None:
    samples, rate = _trimmed(path)
    number = project.query("SELECT count(*) AS takes FROM takes")[0]["takes"] + 1
    name = f"recorded_{number:04d}.wav"
    with scratch_folder() as scratch:
        write_audio(Path(scratch, name), samples, rate, durable=False)
        import_entries(
            project, [Entry((name,), File(name, Path(scratch, name)), tidy_text(text))], SILENT, from_spec=False
        )
    refresh_flags(project)


def _trimmed(path: Path) -> tuple[np.ndarray, int]:
    too_long = InputError(f"The take is too long: a clip can last {MAX_CLIP_S:.0f} s. Record just the one sentence.")
    if (stated_seconds(path) or 0) > LONGEST_TAKE_S:
        raise too_long
    samples, rate = read_audio(path)
    if problem := clip_problem(samples, rate):
        raise InputError(f"The take {problem.predicate}.")
    samples = trim(samples, rate)
    if len(samples) > MAX_CLIP_S * rate:
        raise too_long
    return samples, rate
