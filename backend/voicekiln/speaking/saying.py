"""Speaking a text into a file, for the command line."""

from pathlib import Path
from typing import Any

from voicekiln.audio.encode import write_audio
from voicekiln.errors import InputError
from voicekiln.progress import SILENT, Progress
from voicekiln.project.project import Project
from voicekiln.recipes.recipe import Delivery
from voicekiln.recipes.registry import get_recipe
from voicekiln.runs.checkpoints import weights_of
from voicekiln.runs.records import list_runs


def say_to_file(project: Project, text: str, out: Path, progress: Progress = SILENT) -> dict[str, Any]:
    for run in list_runs(project):
        recipe, context = get_recipe(run.recipe), run.context(progress)
        if run.exports:
            voice = recipe.load_export(context, [project.path(path) for path in run.exports])
        elif weights := weights_of(run, "last"):
            voice = recipe.voice(context, weights)
        else:
            continue
        audio = voice.speak(text, Delivery())
        write_audio(out, *audio)
        return {"out": str(out.resolve()), "run": run.id, "seconds": len(audio.samples) / audio.rate}
    raise InputError(f'"{project.name}" has no voice yet. Train one first.')
