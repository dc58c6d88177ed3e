"""onnxruntime on the CPU, set up to share it."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from onnxruntime import InferenceSession


def cpu_session(model: Path | bytes, threads: int | None = None) -> "InferenceSession":
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # a run may need the cores
    options.enable_cpu_mem_arena = False  # which would keep the memory of the longest input for good
    options.intra_op_num_threads = threads or int(os.environ.get("OMP_NUM_THREADS") or 0)
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
