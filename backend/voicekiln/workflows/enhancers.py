"""The enhancers that can clean a project's clips: its own runs, and those of the projects beside it."""

from contextlib import suppress

from voicekiln.contract.model_kinds import CLEANS
from voicekiln.contract.registry import all_recipes
from voicekiln.errors import InputError
from voicekiln.library.projects import Library
from voicekiln.project.project import Project
from voicekiln.runs.records import list_runs
from voicekiln.speaking.voices import NamedVoice, voices_of


def enhancers_in(project: Project) -> dict[str, NamedVoice]:
    """By "project/run": each run's export, or else its latest checkpoint. The newest first."""
    able = {name for name, recipe in all_recipes().items() if recipe.kind == CLEANS}
    offered = {run.id: voices_of(run) for run in list_runs(project) if run.recipe in able}
    return {f"{project.name}/{run_id}": voices[0] for run_id, voices in offered.items() if voices}


def enhancers_for(project: Project) -> dict[str, NamedVoice]:
    library, found = Library(project.folder.parent), enhancers_in(project)
    for name in library.names():
        with suppress(InputError):  # a damaged or newer project must not hide the others
            found |= enhancers_in(library.open(name))
    return found


def find_enhancer(project: Project, name: str) -> NamedVoice:
    """An empty name stands for the first on offer."""
    offered = enhancers_for(project)
    if not offered:
        raise InputError(
            'There is no enhancer yet. Train one on clean speech, in any project, with the recipe "Enhancer".'
        )
    if name and name not in offered:
        raise InputError(f'The enhancer "{name}" has been deleted or renamed. Choose another one.')
    return offered[name or next(iter(offered))]
