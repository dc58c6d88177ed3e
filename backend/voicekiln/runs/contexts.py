"""A run as its recipe sees it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from voicekiln.contract.recipe import Context, Parent, Weights
from voicekiln.errors import InputError
from voicekiln.progress import SILENT, Progress
from voicekiln.project.project import Project
from voicekiln.runs.checkpoints import weights_of
from voicekiln.runs.exports import export_folder, weights_at
from voicekiln.runs.records import CheckpointRef, Run, get_run


@dataclass(frozen=True)
class ProjectRuns:
    """The contract's `RunLookup`."""

    project: Project

    def parent(self, name: str) -> Parent:
        reference = CheckpointRef.parse(name)
        run = get_run(self.project, reference.run_id)
        if not (weights := weights_at(run, reference)):
            raise InputError(f"{run.id} has no checkpoint to start from. Choose another run.")
        return Parent(run.id, run.settings, run.language, run.folder, weights)

    def export_folder(self, run_id: str) -> Path | None:
        run = get_run(self.project, run_id)
        return export_folder(run) if run.exports else None

    def lowest_loss_weights(self, run_id: str) -> Weights:
        return weights_of(get_run(self.project, run_id), "lowest_loss")


def context_of(run: Run, progress: Progress = SILENT, device: str = "cpu") -> Context[Any]:
    clips, runs = run.snapshot()["train"], ProjectRuns(run.project)
    return Context(
        run.project, run.settings, run.language, clips, run.folder, progress, device, run_id=run.id, runs=runs
    )
