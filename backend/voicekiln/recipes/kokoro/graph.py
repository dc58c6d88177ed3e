"""Kokoro's ONNX file. Most of its weights are anonymous, so each is known by the node that reads it."""

from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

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
DECODER = "/decoder/decoder"
GENERATOR = f"{DECODER}/generator"
FIRST_UPSAMPLER = f"{GENERATOR}/ups.0/ConvTranspose"
# The graph's inverse STFT does not divide by the overlap of its squared windows, so it is this much too loud.
GRAPH_GAIN = 1.5


class SnakeLayer(NamedTuple):
    """The paths of a generator block's adaptive norm and convolution, and the node with the α of the Snake between."""

    norm: str
    alpha: str
    conv: str


def snake_layers(block: str) -> list[SnakeLayer]:
    """In order. Each two make a residual branch."""
    places = [f"{half}.{branch}" for branch in range(3) for half in (1, 2)]
    return [
        SnakeLayer(f"{block}/adain{place}", f"{block}/Mul_{3 * at}".removesuffix("_0"), f"{block}/convs{place}")
        for at, place in enumerate(places)
    ]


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

    def replace(self, node: str, index: int, values: np.ndarray) -> None:
        """The node's weight (0) or bias (1)."""
        stored = self._initializers(node)[index]
        stored.CopyFrom(numpy_helper.from_array(values.reshape(stored.dims).astype(np.float32), stored.name))

    def add(self, node: str, index: int, delta: np.ndarray) -> None:
        self.replace(node, index, self.weights(node)[index].ravel() + delta.ravel())

    def append(self, stage: onnx.ModelProto, *sources: str) -> None:
        """Its first input takes the graph's output and its others these tensors. Its output becomes the graph's."""
        self._follow(self.last_node, stage, sources, len(self._model.graph.node))

    def change_pitch(self, stage: onnx.ModelProto) -> None:
        """Its inputs take the predicted pitch, the energy and the ids. Its output is the pitch from there on."""
        energy = "/encoder/N_proj/Conv"  # nothing reads the pitch before that
        self._follow("/encoder/F0_proj/Conv", stage, [self.output_of(energy), "input_ids"], self._place(energy) + 1)

    def feed(self, node: str, stage: onnx.ModelProto, *sources: str) -> None:
        """The stage takes these tensors, and its output becomes the node's first input."""
        self._nodes[node].input[0] = stage.graph.output[0].name
        self._insert(stage, sources, stage.graph.output[0].name, self._place(node))

    def prune(self) -> None:
        """Drop what the output no longer needs."""
        graph = self._model.graph
        needed = self._needed([each.name for each in graph.output], ())
        unneeded = [(graph.node, at) for at, node in enumerate(graph.node) if not needed.intersection(node.output)]
        for listed in (graph.initializer, graph.value_info):
            unneeded += [(listed, at) for at, each in enumerate(listed) if each.name not in needed]
        for listed, at in reversed(unneeded):
            del listed[at]

    def serialized(self) -> bytes:
        return self._model.SerializeToString()

    def part(self, inputs: Mapping[str, int], outputs: Sequence[str]) -> onnxruntime.InferenceSession:
        """The subgraph from these tensors, with their ONNX types, to the outputs of these nodes."""
        wanted = [self.output_of(node) for node in outputs]
        needed = self._needed(wanted, inputs)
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
        return self.producer_of(self._model.graph.output[0].name)

    def producer_of(self, tensor: str) -> str:
        return next(name for name, node in self._nodes.items() if tensor in node.output)

    def input_of(self, node: str) -> str:
        return self._nodes[node].input[0]

    def output_of(self, node: str) -> str:
        return self._nodes[node].output[0]

    def added_to(self, node: str) -> str:
        """The tensor that a residual connection adds to this node's output."""
        own = self.output_of(node)
        total = next(each for each in self._nodes.values() if each.op_type == "Add" and own in each.input)
        return next(name for name in total.input if name != own)

    def _place(self, node: str) -> int:
        return next(at for at, each in enumerate(self._model.graph.node) if each.name == node)

    def _follow(self, node: str, stage: onnx.ModelProto, sources: Sequence[str], place: int) -> None:
        output, before = self.output_of(node), stage.graph.input[0].name
        self._nodes[node].output[0] = before
        self._insert(stage, [before, *sources], output, place)

    def _insert(self, stage: onnx.ModelProto, sources: Sequence[str], output: str, place: int) -> None:
        names = dict(zip([each.name for each in stage.graph.input], sources, strict=True))
        names[stage.graph.output[0].name] = output
        for at, node in enumerate(stage.graph.node, place):
            for tensors in (node.input, node.output):
                tensors[:] = [names.get(name, name) for name in tensors]
            self._model.graph.node.insert(at, node)
        self._model.graph.initializer.extend(stage.graph.initializer)

    def _needed(self, wanted: Sequence[str], given: Container[str]) -> set[str]:
        producers = {name: node for node in self._model.graph.node for name in node.output}
        needed, pending = set(), list(wanted)
        while pending:
            if (name := pending.pop()) not in needed and name not in given:
                needed.add(name)
                pending += producers[name].input if name in producers else []
        return needed

    def _initializers(self, node: str) -> list[onnx.TensorProto]:
        return [self._stored[name] for name in self._nodes[node].input if name in self._stored]


def not_kokoro(path: Path, reason: str) -> InputError:
    return InputError(
        f"{path.name} cannot be used as a base: {reason}. "
        "Use the fp32 onnx/model.onnx of onnx-community/Kokoro-82M-v1.0-ONNX, or leave base empty."
    )
