"""The end of a run: score its checkpoints, choose one and export it."""

from voicekiln.files import replacing
from voicekiln.progress import Progress
from voicekiln.recipes.registry import get_recipe
from voicekiln.runs.checkpoints import weights_of
from voicekiln.runs.records import Run


def finish_run(run: Run, progress: Progress, device: str) -> None:
    recipe, context = get_recipe(run.recipe), run.context(progress, device)
    folder = run.project.path(f"exports/{run.id}")
    progress.update("Exporting the voice")
    with replacing(folder) as partial:
        partial.mkdir()
        paths = recipe.export(context, weights_of(run, context.settings.export), partial)
        recipe.load_export(context, paths)
    run.update(exports=[run.project.relative(folder / path.relative_to(partial)) for path in paths], finished=True)
