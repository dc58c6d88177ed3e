"""A copy of a Kokoro model with its weights stored in 8 or 16 bits.

onnxruntime folds them back into fp32 as it loads the file, so the copy needs no special runtime and is no slower.
"""

import math
import re

import numpy as np
import onnx
from onnx import helper, numpy_helper

# By the node that reads a weight. benchmarks/kokoro_compact.py measures what each part loses in 8 bits.
KEPT_IN_16_BITS = r"/encoder/bert|.*/generator/|.*/fc/Gemm"
SMALLEST = 10_000  # values; smaller weights save nothing worth a risk
# The axes that an output channel sums over. Each output channel has a scale of its own.
_SUMMED_AXES = {"Conv": (1, 2), "ConvTranspose": (0, 2), "MatMul": (0,), "Gemm": (1,), "LSTM": (2,), "Gather": (1,)}


def compacted(model: bytes, in_16_bits: str = KEPT_IN_16_BITS) -> bytes:
    compact = onnx.load_from_string(model)
    graph = compact.graph
    readers = {name: node for node in graph.node if node.op_type in _SUMMED_AXES for name in node.input}
    decoders: list[onnx.NodeProto] = []
    for stored in list(graph.initializer):
        name, reader = stored.name, readers.get(stored.name)
        if not reader or reader.name.startswith("post_filter/") or math.prod(stored.dims) < SMALLEST:
            continue
        weights, axes = numpy_helper.to_array(stored), _SUMMED_AXES[reader.op_type]
        if weights.ndim <= max(axes):  # a bias
            continue
        if re.match(in_16_bits, reader.name):
            stored.CopyFrom(numpy_helper.from_array(weights.astype(np.float16), f"{name}/fp16"))
            decoders.append(helper.make_node("Cast", [stored.name], [name], to=onnx.TensorProto.FLOAT))
            continue
        # Not DequantizeLinear, which onnxruntime would run for every sentence.
        scale = np.abs(weights).max(axis=axes, keepdims=True).clip(1e-12) / 127
        stored.CopyFrom(numpy_helper.from_array(np.rint(weights / scale).astype(np.int8), f"{name}/int8"))
        graph.initializer.append(numpy_helper.from_array(scale, f"{name}/scale"))
        decoders.append(helper.make_node("Cast", [stored.name], [f"{name}/steps"], to=onnx.TensorProto.FLOAT))
        decoders.append(helper.make_node("Mul", [f"{name}/steps", f"{name}/scale"], [name]))
    nodes = [*decoders, *graph.node]
    graph.ClearField("node")
    graph.node.extend(nodes)
    return compact.SerializeToString()
