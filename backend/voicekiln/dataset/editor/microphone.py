"""Takes recorded in the browser."""

from pathlib import Path

from voicekiln.audio.decode import read_audio, stated_seconds
from voicekiln.audio.types import Audio
from voicekiln.dataset.checks.flags import sound_flags
from voicekiln.dataset.cleaning import trim
from voicekiln.dataset.clip_audio import measure
from voicekiln.dataset.ingest.segment import clip_problem
from voicekiln.dataset.ingest.store import import_sounds
from voicekiln.dataset.limits import MAX_CLIP_S
from voicekiln.errors import InputError
from voicekiln.progress import SILENT
from voicekiln.project.project import Project
from voicekiln.text.characters import tidy_text

LONGEST_TAKE_S = 60  # before its silence is trimmed


def take_warnings(path: Path) -> list[str]:
    """Why the user might want to record it again. Raises InputError if it cannot be used at all."""
    return [flag.sentence for flag in sound_flags(measure(*_trimmed(path))[0])]


def keep_take(project: Project, path: Path, text: str) -> None:
    number = project.query("SELECT count(*) AS takes FROM takes")[0]["takes"] + 1
    import_sounds(project, [(f"recorded_{number:04d}.wav", _trimmed(path), tidy_text(text))], SILENT)


def _trimmed(path: Path) -> Audio:
    too_long = InputError(f"The take is too long: a clip can last {MAX_CLIP_S:.0f} s. Record just the one sentence.")
    if (stated_seconds(path) or 0) > LONGEST_TAKE_S:
        raise too_long
    samples, rate = read_audio(path)
    if problem := clip_problem(samples, rate):
        raise InputError(f"The take {problem.predicate}.")
    samples = trim(samples, rate)
    if len(samples) > MAX_CLIP_S * rate:
        raise too_long
    return Audio(samples, rate)
