"""A published voice's ONNX file, read as torch-named tensors and written back with new values.

Export changes only the values in the base's own graph, so whatever speaks the base speaks the tuned voice.
"""

from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import numpy_helper

from voicekiln.recipes.piper.layers import EMBEDDING, SPEAKERS, Layers, not_a_voice

NEGATED = "dp.flows.0.logs"  # the exporter folds exp(-logs) as far as the minus sign
_LOOKED_UP = {"input": EMBEDDING, "sid": SPEAKERS}  # by the graph's inputs


class Graph(Layers):
    def __init__(self, path: Path) -> None:
        try:
            self._model = onnx.load(path, format="protobuf", load_external_data=False)
        except DecodeError as error:
            raise not_a_voice(path, "it is damaged or is not an ONNX file") from error
        graph = self._model.graph
        if any(tensor.data_location == onnx.TensorProto.EXTERNAL for tensor in graph.initializer):
            raise not_a_voice(path, "its weights lie in other files")
        self._unshare()
        self._stored = {tensor.name: tensor for tensor in graph.initializer}
        self._convolutions: dict[str, onnx.NodeProto] = {}
        self._name_anonymous()
        if EMBEDDING not in self._stored or "dec.conv_pre.weight" not in self._stored:
            raise not_a_voice(path, "it lacks the layers of a Piper voice")

    def shape(self, name: str) -> tuple[int, ...]:
        return tuple(self._stored[name].dims)

    def names(self) -> Collection[str]:
        return self._stored.keys()

    def attribute(self, convolution: str, name: str) -> int:
        node = self._convolutions[convolution]
        return next((attribute.ints[0] for attribute in node.attribute if attribute.name == name), 1)

    def tensor(self, name: str) -> np.ndarray:
        return numpy_helper.to_array(self._stored[name]) * np.float32(-1 if name == NEGATED else 1)

    def replace(self, tensors: Mapping[str, np.ndarray]) -> None:
        for name, values in tensors.items():
            stored = self._stored[name]
            values = (-values if name == NEGATED else values).astype(np.float32).reshape(self.shape(name))
            stored.CopyFrom(numpy_helper.from_array(values, stored.name))

    def serialized(self) -> bytes:
        return self._model.SerializeToString()

    def _unshare(self) -> None:
        """Exporters store equal tensors once and alias them. Training makes them differ, so each needs its own."""
        graph = self._model.graph
        stored = {tensor.name: tensor for tensor in graph.initializer}
        for node in [node for node in graph.node if node.op_type == "Identity" and node.input[0] in stored]:
            copy = graph.initializer.add()
            copy.CopyFrom(stored[node.input[0]])
            copy.name = node.output[0]
            graph.node.remove(node)

    def _name_anonymous(self) -> None:
        """Tensors that the exporter folded or renamed are known by the nodes that read them."""
        for node in self._model.graph.node:
            if node.op_type in ("Conv", "ConvTranspose") and len(node.input) == 3 and node.input[1] in self._stored:
                layer = node.input[2].removesuffix(".bias")
                self._convolutions[layer] = node
                self._stored[f"{layer}.weight"] = self._stored[node.input[1]]
            elif node.op_type == "Gather" and node.input[1] in _LOOKED_UP and node.input[0] in self._stored:
                self._stored[_LOOKED_UP[node.input[1]]] = self._stored[node.input[0]]
            elif node.op_type == "Exp" and node.input[0] in self._stored:
                self._stored[NEGATED] = self._stored[node.input[0]]
