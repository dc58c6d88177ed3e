"""Kokoro's ONNX file. Most of its weights are anonymous, so each is known by the node that reads it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper

from voicekiln.errors import InputError
from voicekiln.onnx_session import cpu_session

RATE = 24_000
HOP = 300  # samples in a frame of pitch and energy; a frame of duration is two of them
STYLE_WIDTH = 128  # a style is the decoder's vector, then the prosody predictor's
MOST_PHONEMES = 510
FIRST_UPSAMPLER = "/decoder/decoder/generator/ups.0/ConvTranspose"
# The graph's inverse STFT does not divide by the overlap of its squared windows, so it is this much too loud.
GRAPH_GAIN = 1.5


class Graph:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._model = onnx.load(path, format="protobuf", load_external_data=False)
        except DecodeError as error:
            raise not_kokoro(path, "it is damaged or is not an ONNX file") from error
        self._nodes = {node.name: node for node in self._model.graph.node}
        self._stored = {tensor.name: tensor for tensor in self._model.graph.initializer}
        if any(tensor.data_location == onnx.TensorProto.EXTERNAL for tensor in self._stored.values()):
            raise not_kokoro(path, "its weights lie in other files")

    def __contains__(self, node: str) -> bool:
        return node in self._nodes

    def weights(self, node: str) -> list[np.ndarray]:
        return [numpy_helper.to_array(tensor) for tensor in self._initializers(node)]

    def attribute(self, node: str, name: str, default: int = 1) -> int:
        return next((each.ints[0] for each in self._nodes[node].attribute if each.name == name), default)

    def add(self, node: str, index: int, delta: np.ndarray) -> None:
        """To the node's weight (0) or bias (1)."""
        stored = self._initializers(node)[index]
        values = numpy_helper.to_array(stored)
        stored.CopyFrom(numpy_helper.from_array(values + delta.reshape(values.shape).astype(values.dtype), stored.name))

    def append(self, stage: onnx.ModelProto, *sources: str) -> None:
        """Its first input takes the graph's output and its others these tensors. Its output becomes the graph's."""
        output, inputs = self._model.graph.output[0].name, [each.name for each in stage.graph.input]
        self._nodes[self.last_node].output[0] = inputs[0]
        copies = [*zip(sources, inputs[1:], strict=True)]
        self._model.graph.node.extend(helper.make_node("Identity", [source], [name]) for source, name in copies)
        self._model.graph.node.extend(
            [*stage.graph.node, helper.make_node("Identity", [stage.graph.output[0].name], [output])]
        )
        self._model.graph.initializer.extend(stage.graph.initializer)

    def change_pitch(self, stage: onnx.ModelProto) -> None:
        """Its inputs take the predicted pitch, the energy and the ids. Its output is the pitch from there on."""
        pitch, energy = self._nodes["/encoder/F0_proj/Conv"], self._nodes["/encoder/N_proj/Conv"]
        inputs = [each.name for each in stage.graph.input]
        copies = [*zip([energy.output[0], "input_ids"], inputs[1:], strict=True)]
        nodes = [helper.make_node("Identity", [source], [name]) for source, name in copies]
        nodes += [*stage.graph.node, helper.make_node("Identity", [stage.graph.output[0].name], [pitch.output[0]])]
        pitch.output[0] = inputs[0]
        start = list(self._nodes).index(energy.name) + 1  # nothing reads the pitch before that
        for index, node in enumerate(nodes, start):
            self._model.graph.node.insert(index, node)
        self._model.graph.initializer.extend(stage.graph.initializer)

    def serialized(self) -> bytes:
        return self._model.SerializeToString()

    def part(self, inputs: Mapping[str, int], outputs: Sequence[str]) -> onnxruntime.InferenceSession:
        """The subgraph from these tensors, with their ONNX types, to the outputs of these nodes."""
        producers = {name: node for node in self._nodes.values() for name in node.output}
        wanted = [self._nodes[node].output[0] for node in outputs]
        needed, pending = set(), list(wanted)
        while pending:
            if (name := pending.pop()) not in needed and name not in inputs:
                needed.add(name)
                pending += producers[name].input if name in producers else []
        graph = helper.make_graph(
            [node for node in self._model.graph.node if needed.intersection(node.output)],
            "part",
            [helper.make_tensor_value_info(name, kind, None) for name, kind in inputs.items()],
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in wanted],
            [tensor for name, tensor in self._stored.items() if name in needed],
        )
        model = helper.make_model(graph, opset_imports=self._model.opset_import, ir_version=self._model.ir_version)
        return cpu_session(model.SerializeToString())

    @property
    def last_node(self) -> str:
        return next(name for name, node in self._nodes.items() if self._model.graph.output[0].name in node.output)

    def input_of(self, node: str) -> str:
        return self._nodes[node].input[0]

    def _initializers(self, node: str) -> list[onnx.TensorProto]:
        return [self._stored[name] for name in self._nodes[node].input if name in self._stored]


def not_kokoro(path: Path, reason: str) -> InputError:
    return InputError(
        f"{path.name} cannot be used as a base: {reason}. "
        "Use the fp32 onnx/model.onnx of onnx-community/Kokoro-82M-v1.0-ONNX, or leave base empty."
    )
