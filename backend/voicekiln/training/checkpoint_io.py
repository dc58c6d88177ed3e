"""Writing a checkpoint, and finding the one to go on from."""

from collections.abc import Mapping
from pathlib import Path

from safetensors.torch import save_file
from torch import Tensor

from voicekiln.files import move, remove, replacing, write_json
from voicekiln.progress import Progress
from voicekiln.runs.checkpoints import OPTIMIZER, STATE, WEIGHTS, Checkpoint, TrainerState, checksum, list_checkpoints
from voicekiln.runs.records import Run
from voicekiln.training import distributed
from voicekiln.training.engine import Engine


def save_checkpoint(
    engine: Engine,
    checkpoint: Checkpoint,
    trainer_state: TrainerState,
    validation: float | None,
    fitted: Mapping[str, Tensor],
) -> None:
    """The folder appears whole or not at all."""
    contents = {
        WEIGHTS: {**engine.task.learned_tensors(), **fitted},
        OPTIMIZER: engine.call_on_all_ranks("optimizer_tensors"),
    }
    scaler = engine.accelerator.scaler
    with replacing(checkpoint.folder) as partial:
        partial.mkdir()
        for name, tensors in contents.items():
            save_file(_on_their_own(tensors), partial / name)
        state = {
            "position": trainer_state.to_json(),
            "validation": validation,
            "optimizer_layout": engine.optimizer_layout,
            "processes": distributed.world_size(),
            "scaler": scaler.state_dict() if scaler else None,
            "checksums": {name: checksum(partial / name) for name in contents},
        }
        write_json(partial / STATE, state)


def last_whole_checkpoint(run: Run, stage: str, progress: Progress) -> Checkpoint | None:
    """Damaged newer ones are set aside rather than deleted: the fault may lie with the drive, and pass."""
    damaged, whole = [], None
    for checkpoint in reversed(list_checkpoints(run, stage)):
        if checkpoint.is_whole():
            whole = checkpoint
            break
        damaged.append(checkpoint)
    for checkpoint in damaged:
        fallback = f"step {whole.step}" if whole else "the beginning"
        progress.note(
            f"The checkpoint {checkpoint.name} is damaged, so training goes on from {fallback}.", warning=True
        )
        aside = checkpoint.folder.with_name(f"damaged-{checkpoint.folder.name}")
        remove(aside)
        move(checkpoint.folder, aside)
    return whole


def restore(engine: Engine, checkpoint: Checkpoint | None, start: Path | None, progress: Progress) -> None:
    """Put every rank's engine at the checkpoint, or else at the beginning with the weights of `start`, if any."""
    if checkpoint is None:
        engine.call_on_all_ranks("begin", start, None, None, True)
        return
    state = checkpoint.state()
    if state["processes"] != distributed.world_size():
        progress.note(
            f"The number of processes was {state['processes']} and is now {distributed.world_size()}, "
            "which changes how many clips make up an update.",
            warning=True,
        )
    fits = state["optimizer_layout"] == engine.optimizer_layout
    if OPTIMIZER not in state["checksums"]:
        fits = False
        progress.note("A finished run keeps the optimizer's state only for its last checkpoint, so that starts afresh.")
    elif not fits:
        progress.note("The checkpoint was saved by another kind of optimizer, so that starts afresh.", warning=True)
    engine.call_on_all_ranks(
        "begin", checkpoint.weights, checkpoint.folder / OPTIMIZER if fits else None, state["scaler"], False
    )


def _on_their_own(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """safetensors refuses tensors that share memory, as ZeRO's weights and 8-bit Adam's tables do."""
    alone, seen = {}, set()
    for name, tensor in tensors.items():
        tensor = tensor.detach().cpu().contiguous()
        storage = tensor.untyped_storage()
        alone[name] = tensor.clone() if storage.data_ptr() in seen or storage.nbytes() != tensor.nbytes else tensor
        seen.add(storage.data_ptr())
    return alone
