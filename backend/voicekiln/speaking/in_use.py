"""Choosing the voice in use, and its speed."""

from voicekiln.errors import InputError
from voicekiln.jobs.liveness import named_lock
from voicekiln.project.project import Project
from voicekiln.runs.exports import check_export, checkpoint_to_export, get_export
from voicekiln.runs.in_use import record_in_use
from voicekiln.runs.records import CheckpointRef, get_run
from voicekiln.speaking.synthesize import SPEEDS
from voicekiln.speaking.voices import NamedVoice, find_voice, voice_of_version


def use_voice(project: Project, name: str, speed: float | None = None) -> NamedVoice:
    """`name` is a version, or a run, which stands for its export or its best checkpoint. None keeps the speed."""
    with named_lock("start", project.folder):  # which deleting a version holds too
        voice = voice_of_version(project, _version_named(project, name))
        if voice.part == "base":
            raise InputError(f"{name} is the {voice.kind.noun} before training. Choose a version that was trained.")
        if voice.part == "export":
            check_export(voice.run)
        else:
            voice.weights()  # refuses damaged ones
        if speed is not None:
            save_speed(project, speed)
        record_in_use(project, voice.source)
    return voice


def save_speed(project: Project, speed: float) -> None:
    low, high = SPEEDS
    if isinstance(speed, bool) or not isinstance(speed, int | float) or not low <= speed <= high:
        raise InputError(f"The speed is a number from {low:g} to {high:g}. The usual one is 1.")
    project.set_value("speed", float(speed))


def _version_named(project: Project, name: str) -> str:
    reference = CheckpointRef.parse(name)
    run = get_run(project, reference.run_id)
    if reference.part:
        return find_voice(project, name).source
    if export := get_export(run):
        return export.voice
    if best := checkpoint_to_export(run):
        return str(best)
    raise InputError(f"{run.id} has saved no version to speak with. Train it first, or choose another run.")
