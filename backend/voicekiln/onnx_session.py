"""onnxruntime on the CPU, set up to share it, and the small graphs that exports are given."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from onnx import ModelProto
    from onnxruntime import InferenceSession


def cpu_session(model: Path | bytes, threads: int | None = None) -> "InferenceSession":
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # a run may need the cores
    options.enable_cpu_mem_arena = False  # which would keep the memory of the longest input for good
    options.intra_op_num_threads = threads or int(os.environ.get("OMP_NUM_THREADS") or 0)
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def parsed_model(text: str, constants: Mapping[str, object], prefix: str) -> "ModelProto":
    """From ONNX's textual syntax. Whole constants become int64 and the others fp32, and every name gets the prefix."""
    from onnx import compose, numpy_helper, parser

    model = parser.parse_model(text)
    for name, value in constants.items():
        array = np.asarray(value)
        array = array.astype(np.int64 if array.dtype.kind == "i" else np.float32)
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    for index, node in enumerate(model.graph.node):
        node.name = f"{node.op_type}_{index}"
    return compose.add_prefix(model, prefix)
