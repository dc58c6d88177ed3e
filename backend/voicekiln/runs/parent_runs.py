"""Runs that build on another: `continue_from` and `start_from`. The other run is never changed."""

import shutil
from pathlib import Path

from voicekiln.contract.settings import BUDGET_UNITS
from voicekiln.errors import InputError
from voicekiln.files import read_json, replacing, write_json
from voicekiln.runs.checkpoints import STATE, Checkpoint, find_checkpoint, pick
from voicekiln.runs.records import Run, get_run
from voicekiln.runs.references import CheckpointRef


def take_over_checkpoints(run: Run) -> None:
    """Give a continued run its own copy of where each stage stood, and of the curves up to there."""
    name = run.settings.continue_from
    if not name or (run.folder / "checkpoints").exists():
        return
    parent = get_run(run.project, CheckpointRef.parse(name).run_id)
    sources = [source for source in continued_checkpoints(parent, name) if source.stage in run.stages()]
    with run.project.transaction() as db:
        for source in sources:
            db.execute(
                "INSERT OR REPLACE INTO metrics SELECT ?, stage, name, step, value FROM metrics "
                "WHERE run = ? AND stage = ? AND step <= ?",
                [run.id, parent.id, source.stage, source.step],
            )
    with replacing(run.folder / "checkpoints") as partial:
        for source in sources:
            copy = Path(shutil.copytree(source.folder, partial / source.stage / source.folder.name))
            state = read_json(copy / STATE)
            state["position"] |= _fresh_decisions(parent, run)
            write_json(copy / STATE, state)


def continued_checkpoints(parent: Run, name: str) -> list[Checkpoint]:
    stages = parent.stages()
    if CheckpointRef.parse(name).part:
        named = find_checkpoint(parent.project, name)
        found = [*(pick(parent, stage, "last") for stage in stages[: stages.index(named.stage)]), named]
    else:
        found = [pick(parent, stage, "last") for stage in stages]
    if not any(found):
        raise InputError(f"{parent.id} has no checkpoint to continue from. Choose another run.")
    return [checkpoint for checkpoint in found if checkpoint]


def _fresh_decisions(parent: Run, run: Run) -> dict[str, object]:
    """What the checkpoint decided under settings that have now changed."""

    def changed(*names: str) -> bool:
        return any(getattr(parent.settings, name) != getattr(run.settings, name) for name in names)

    decisions: dict[str, object] = {"bad_steps": 0}
    if changed(*BUDGET_UNITS, "patience"):
        decisions |= {"done": False, "stale_validations": 0}
    if changed("learning_rate"):
        decisions["peak_rate"] = None
    if changed("batch_size"):
        decisions["pass_size"] = run.settings.batch_size
    return decisions
