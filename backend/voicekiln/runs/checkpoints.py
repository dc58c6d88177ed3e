"""A run's checkpoints as folders on disk, read without torch. `training/checkpoint_io.py` writes them."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from voicekiln.contract.recipe import Weights
from voicekiln.errors import InputError, suggestion
from voicekiln.files import checksum, discard, read_json
from voicekiln.project.project import Project
from voicekiln.runs.in_use import kept_versions
from voicekiln.runs.records import CheckpointRef, Run, get_run

WEIGHTS = "weights.safetensors"
OPTIMIZER = "optimizer.safetensors"
STATE = "state.json"
_STORED_KEYS = {"micro_batch_size": "pass_size"}  # fields that state.json holds under another name


@dataclass
class TrainerState:
    """All that a checkpoint must remember besides tensors."""

    step: int = 0
    seconds: float = 0.0  # of this stage, with its validations, samples and saves
    closing_seconds: float = 0.0  # kept back from a budget in minutes for the last validation, sample and save
    micro_batch_size: int = 0  # batch_size, unless memory is short
    peak_rate: float | None = None  # as changed while the run was going
    bad_steps: int = 0  # in a row, with a loss or gradient that is not finite
    skipped_steps: int = 0
    best_loss: float | None = None
    stale_validations: int = 0
    done: bool = False

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "TrainerState":
        names = {key: name for name, key in _STORED_KEYS.items()}
        return cls(**{names.get(key, key): value for key, value in stored.items()})

    def to_json(self) -> dict[str, Any]:
        return {_STORED_KEYS.get(name, name): value for name, value in asdict(self).items()}


@dataclass(frozen=True)
class Checkpoint:
    run_id: str
    stage: str
    step: int
    folder: Path

    @property
    def name(self) -> str:
        return f"{self.run_id}/{self.stage}/step-{self.step}"

    @property
    def weights(self) -> Path:
        return self.folder / WEIGHTS

    def state(self) -> dict[str, Any]:
        return read_json(self.folder / STATE)

    def trainer_state(self) -> TrainerState:
        return TrainerState.from_json(self.state()["position"])

    @property
    def validation(self) -> float | None:
        try:
            return self.state()["validation"]
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def is_whole(self) -> bool:
        try:
            state = self.state()
            sums = state["checksums"]
            return "position" in state and all(checksum(self.folder / Path(file).name) == sums[file] for file in sums)
        except (OSError, ValueError, KeyError, TypeError):
            return False


def checkpoint_at(run: Run, stage: str, step: int) -> Checkpoint:
    return Checkpoint(run.id, stage, step, run.project.path(f"runs/{run.id}/checkpoints/{stage}/step-{step}"))


def list_checkpoints(run: Run, stage: str | None = None) -> list[Checkpoint]:
    """In the order in which they were trained."""
    found = []
    for name in [stage] if stage else run.stages():
        matches = (re.fullmatch(r"step-(\d+)", path.name) for path in (run.folder / "checkpoints" / name).glob("*"))
        found += [checkpoint_at(run, name, step) for step in sorted(int(match[1]) for match in matches if match)]
    return found


def find_checkpoint(project: Project, name: str) -> Checkpoint:
    """From `run-001/main/step-200`."""
    run = get_run(project, CheckpointRef.parse(name).run_id)
    known = {checkpoint.name: checkpoint for checkpoint in list_checkpoints(run)}
    if name not in known:
        advice = suggestion(name, known) if known else "That run has saved none."
        raise InputError(f'There is no checkpoint "{name}". {advice}')
    if not known[name].is_whole():
        raise InputError(f"The checkpoint {name} is damaged. Choose another one.")
    return known[name]


def pick(run: Run, stage: str, which: Literal["lowest_loss", "last"]) -> Checkpoint | None:
    """The stage's last whole checkpoint, or the whole one with the lowest validation loss."""
    candidates = list_checkpoints(run, stage)[::-1]
    if which == "lowest_loss":
        candidates.sort(key=by_validation)
    return next((checkpoint for checkpoint in candidates if checkpoint.is_whole()), None)


def by_validation(checkpoint: Checkpoint) -> float:
    loss = checkpoint.validation
    return float("inf") if loss is None else loss


def weights_of(run: Run, which: Checkpoint | Literal["lowest_loss", "last"]) -> Weights:
    """The voice as it stood at a checkpoint, with each earlier stage at its lowest loss; or every stage alike."""
    stages = run.stages()
    if isinstance(which, Checkpoint):
        chosen = [pick(run, stage, "lowest_loss") for stage in stages[: stages.index(which.stage)]] + [which]
    else:
        chosen = [pick(run, stage, which) for stage in stages]
    return {checkpoint.stage: checkpoint.weights for checkpoint in chosen if checkpoint}


def prune(run: Run, stage: str, keep_last: int, keep_milestones: bool = False) -> None:
    checkpoints = list_checkpoints(run, stage)
    lowest_loss = min(reversed(checkpoints), key=by_validation)
    kept = kept_versions(run.project)
    milestone = 0
    for checkpoint in checkpoints[:-keep_last]:
        if keep_milestones and checkpoint.step >= 2 * milestone:
            milestone = checkpoint.step
        elif checkpoint != lowest_loss and checkpoint.name not in kept:
            with suppress(OSError):  # another program has it open, and the next save tries again
                discard(checkpoint.folder)
