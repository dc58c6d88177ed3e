"""The training jobs: every step that a run still lacks, from its clips to its export."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from voicekiln import wording
from voicekiln.contract.recipe import Context
from voicekiln.contract.registry import get_recipe
from voicekiln.contract.settings import TrainingSettings
from voicekiln.dataset.clips import Clip
from voicekiln.dataset.languages import language_name
from voicekiln.devices import (
    check_gpu,
    choose_device,
    device_label,
    device_names,
    fit_threads_to_container,
)
from voicekiln.errors import Stopped
from voicekiln.exporting.export import export_stopped_run, finish_run
from voicekiln.files import remove_partials
from voicekiln.jobs.liveness import taking_turn
from voicekiln.memory import release_memory
from voicekiln.progress import Progress
from voicekiln.project.project import Project
from voicekiln.runs.checkpoints import TrainerState, list_checkpoints, pick
from voicekiln.runs.contexts import context_of
from voicekiln.runs.history import take_requests
from voicekiln.runs.parent_runs import take_over_checkpoints
from voicekiln.runs.plan import changes_since
from voicekiln.runs.records import Run, get_run
from voicekiln.runs.teacher import with_teachers_speech
from voicekiln.training import distributed
from voicekiln.training.checkpoint_io import last_whole_checkpoint
from voicekiln.training.compaction import compact
from voicekiln.training.loop import Loop, StageOffset
from voicekiln.training.stage_data import TokenizedSplits
from voicekiln.training.trackers import check_trackers


def train_run(project: Project, progress: Progress, run_id: str) -> dict[str, Any]:
    run = get_run(project, run_id)
    if not run.finished:
        settings = run.settings
        with holding_device(settings, progress) as device:
            stopped = not _train_and_finish(run, progress, device)
            if stopped and get_recipe(run.recipe).exports_on_stop:
                release_memory()
                export_stopped_run(get_run(project, run_id), _Unstoppable(progress), device)
        if stopped:
            raise Stopped
        progress.show("Making the checkpoints smaller")
        compact(get_run(project, run_id))
    return {"run": run_id}


def _train_and_finish(run: Run, progress: Progress, device: str) -> bool:
    """False if it was stopped. That is returned, since the exception's traceback would keep the model in memory."""
    try:
        if not run.trained:
            with distributed.process_group(run.settings.processes, even_alone=bool(run.settings.zero_stage)):
                _train_stages(run, progress, device)
            release_memory()
        finish_run(get_run(run.project, run.id), progress, device)
    except Stopped:
        return False
    return True


class _Unstoppable(Progress):
    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    def show(self, activity: str, done: float = 0, total: float = 0) -> None:
        self._progress.show(activity, done, total)

    def note(self, text: str, *, warning: bool = False) -> None:
        self._progress.note(text, warning=warning)


@contextmanager
def holding_device(settings: TrainingSettings, progress: Progress) -> Iterator[str]:
    """One run at a time on a device, across all projects."""
    check_trackers(settings)
    device = choose_device(settings.device)
    fit_threads_to_container()
    with ExitStack() as locks:
        for name in device_names(device, int(os.environ.get("LOCAL_WORLD_SIZE", settings.processes))):
            waiting = f"Waiting for another run to finish with the {device_label(device)}"
            locks.enter_context(taking_turn(progress, waiting, "device", name))
        if device != "cpu" and settings.processes == 1:
            check_gpu(device)
        yield device


def _train_stages(run: Run, progress: Progress, device: str) -> None:
    remove_partials(run.folder)
    take_requests(run)  # any still there were meant for a worker that is gone
    recipe, snapshot = get_recipe(run.recipe), run.training_snapshot()
    context = recipe.with_resolved_settings(context_of(run, progress, device))
    run = run.update(settings=context.settings.model_dump(mode="json"))
    take_over_checkpoints(run)
    if teacher := recipe.teacher(context.settings):
        snapshot = with_teachers_speech(context, teacher, snapshot)
    release_memory()  # of the models that transcribed, checked or spoke the clips
    saved = len(list_checkpoints(run))
    if recipe.starts_early and not saved:
        _train_first_version(run, context, snapshot)
    # A first version has seen only a sample of the texts. Once they are all accepted, `clips` counts the usable ones.
    only_first_version = recipe.starts_early and saved == 1 and run.clips >= sum(map(len, snapshot.values()))
    splits = TokenizedSplits.tokenized(recipe, context, snapshot, accepted=saved > 0 and not only_first_version)

    names = run.stages()
    checkpoints = {name: last_whole_checkpoint(run, name, progress) for name in names}
    saved_steps = sum(checkpoint.step for checkpoint in checkpoints.values() if checkpoint)
    resumed_from = saved_steps if saved else 0
    run = run.update(resumed_from=resumed_from, steps=saved_steps, clips=len([*splits.training, *splits.validation]))
    if resumed_from:
        progress.note(f"Going on from step {resumed_from:,}.")
    if changes := changes_since(run):
        own = f"its own {wording.count(run.clips, 'clip')}, in {language_name(run.language)}"
        progress.note(f"{run.id} trains on {own}, though {changes} since.", warning=True)

    steps, seconds = 0, 0.0
    for index, name in enumerate(names):
        checkpoint = checkpoints[name]
        state = checkpoint.trainer_state() if checkpoint else TrainerState()
        if not state.done:
            earlier = {
                stage: lowest_loss.weights
                for stage in names[:index]
                if (lowest_loss := pick(run, stage, "lowest_loss"))
            }
            parent = context.parent if run.settings.start_from and not checkpoint else None
            start = parent.weights.get(name) if parent else None
            offset = StageOffset(index, len(names), steps, seconds)
            state = Loop(run, splits.stage(name, earlier), offset, progress).train(checkpoint, start)
            release_memory()
        steps, seconds = steps + state.step, seconds + state.seconds
    run.update(trained=True, steps=steps, fraction=1.0, seconds_used=seconds, seconds_left=None)
    progress.note(f"Trained for {wording.count(steps, 'step')} in {wording.duration(seconds)}.")


def _train_first_version(run: Run, context: Context[Any], snapshot: dict[str, list[Clip]]) -> None:
    """To the first checkpoint, on some of the clips, so that there is a voice to hear while the rest are tokenized.

    A budget in steps or epochs is left alone, as it gives the same weights whether or not tokens were cached.
    """
    settings = run.settings
    if not settings.minutes or settings.save_every is not None or context.parent or distributed.world_size() > 1:
        return
    if splits := TokenizedSplits.of_first_clips(get_recipe(run.recipe), context, snapshot):
        stage, offset = splits.stage(run.stages()[0], {}), StageOffset(0, 1, 0, 0.0)
        Loop(run, stage, offset, context.progress).train(None, None, until_saved=True)
        release_memory()
