"""Making a finished run small. Every checkpoint can still speak, be exported and be trained further."""

import logging
import shutil

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from voicekiln.files import replacing, size_bytes, write_json
from voicekiln.runs.checkpoints import OPTIMIZER, STATE, WEIGHTS, Checkpoint, checksum, list_checkpoints, pick
from voicekiln.runs.records import Run
from voicekiln.training.optimizers import MOMENTS

SMALLEST_BYTES = 32_000_000  # of a checkpoint that is worth it
SMALLEST_TENSOR = 1024  # smaller ones are counters, scales and statistics, and save nothing

log = logging.getLogger("voicekiln")


def compact(run: Run) -> None:
    """A stage's last checkpoint keeps its weights exactly, and its optimizer's moments in bf16.

    The others keep their weights in fp16, and no optimizer state.
    """
    for stage in run.stages():
        large = [each for each in list_checkpoints(run, stage) if size_bytes(each.folder) >= SMALLEST_BYTES]
        last = pick(run, stage, "last") if large else None
        for checkpoint in large:
            try:
                if checkpoint.is_whole() and not checkpoint.state().get("compact"):
                    _rewrite(checkpoint, is_last=checkpoint == last)
            except Exception as error:  # such as a full disk, or a file in use. The checkpoint stays as it was
                log.warning("%s was not made smaller: %s", checkpoint.name, error)


def _rewrite(checkpoint: Checkpoint, *, is_last: bool) -> None:
    state = checkpoint.state()
    if is_last and state["optimizer_layout"] != "adamw":
        return
    with replacing(checkpoint.folder) as partial:
        partial.mkdir()
        if is_last:
            shutil.copy2(checkpoint.weights, partial / WEIGHTS)
            save_file(_bf16_moments(load_file(checkpoint.folder / OPTIMIZER)), partial / OPTIMIZER)
        else:
            save_file(
                {name: _fp16(tensor) for name, tensor in load_file(checkpoint.weights).items()}, partial / WEIGHTS
            )
        checksums = {file.name: checksum(file) for file in partial.iterdir()}
        write_json(partial / STATE, state | {"checksums": checksums, "compact": True})


def _bf16_moments(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor.bfloat16() if name.endswith(MOMENTS) else tensor for name, tensor in tensors.items()}


def _fp16(tensor: Tensor) -> Tensor:
    if tensor.dtype != torch.float32 or tensor.numel() < SMALLEST_TENSOR:
        return tensor
    halved = tensor.half()
    return halved if halved.isfinite().all() else tensor
