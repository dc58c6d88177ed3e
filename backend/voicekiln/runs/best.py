"""Which weights stand for a run. Exporting and `start_from` both ask here, so they cannot differ."""

from contextlib import suppress

from voicekiln.contract.recipe import Weights
from voicekiln.errors import InputError
from voicekiln.runs.checkpoints import find_checkpoint, list_checkpoints, pick, weights_of
from voicekiln.runs.exports import get_export
from voicekiln.runs.records import Run, recommended_name
from voicekiln.runs.references import CheckpointRef


def checkpoint_to_export(run: Run) -> CheckpointRef | None:
    """As the setting `export` says. The best is the scorer's choice, or without one that of the lowest loss."""
    wants_last = run.settings.export == "last"
    if not wants_last and (name := recommended_name(run)):
        with suppress(InputError):  # damaged since it was scored
            weights_at(run, recommended := CheckpointRef.parse(name))
            return recommended
    found = (pick(run, stage, "last" if wants_last else "lowest_loss") for stage in reversed(run.stages()))
    if not (checkpoint := next(filter(None, found), None)):
        return None
    if wants_last and weights_of(run, "last") != weights_of(run, checkpoint):
        return CheckpointRef(run.id, "last")
    return CheckpointRef.parse(checkpoint.name)


def weights_at(run: Run, reference: CheckpointRef) -> Weights:
    """The run as a whole stands for what was exported, or else for what would be."""
    if not reference.part:
        export = get_export(run)
        if export and not run.finished and export.voice not in {each.name for each in list_checkpoints(run)}:
            export = None  # the run has gone on since, and pruned it
        chosen = CheckpointRef.parse(export.voice) if export else checkpoint_to_export(run)
        return weights_at(run, chosen) if chosen else {}
    if reference.part == "base":
        return {}
    return weights_of(run, "last" if reference.part == "last" else find_checkpoint(run.project, str(reference)))
