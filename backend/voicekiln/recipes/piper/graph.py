"""A published voice's ONNX file, read as torch-named tensors and written back with new values.

Export changes the values in the base's own graph, and may add a post-filter of standard operators. So whatever speaks
the base speaks the tuned voice.
"""

from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper

from voicekiln.recipes.finetune.post_filter import PREFIX
from voicekiln.recipes.piper.layers import EMBEDDING, SPEAKERS, Layers, not_a_voice

NEGATED = "dp.flows.0.logs"  # the exporter folds exp(-logs) as far as the minus sign
_UNFILTERED = f"{PREFIX}unfiltered"
_LOOKED_UP = {"input": EMBEDDING, "sid": SPEAKERS}  # by the graph's inputs


class Graph(Layers):
    def __init__(self, path: Path) -> None:
        try:
            self._model = onnx.load(path, format="protobuf", load_external_data=False)
        except DecodeError as error:
            raise not_a_voice(path, "it is damaged or is not an ONNX file", damaged=True) from error
        self.path, graph = path, self._model.graph
        if any(tensor.data_location == onnx.TensorProto.EXTERNAL for tensor in graph.initializer):
            raise not_a_voice(path, "its weights lie in other files")
        self.had_post_filter = self._remove_post_filter()
        self._unshare()
        self._unfold_exp()
        self._unfold_gelu()
        self._stored = {tensor.name: tensor for tensor in graph.initializer}
        self._convolutions: dict[str, onnx.NodeProto] = {}
        self._name_anonymous()
        if EMBEDDING not in self._stored or "dec.conv_pre.weight" not in self._stored:
            raise not_a_voice(path, "it lacks the layers of a Piper voice", damaged=not graph.node)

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

    def append(self, post_filter: onnx.ModelProto, notch: np.ndarray | None) -> None:
        """It takes one sentence at a time, as Piper's runtimes give them."""
        graph = self._model.graph
        output, latent = graph.output[0].name, self._convolutions["dec.conv_pre"].input[0]
        _rename_output(graph, output, _UNFILTERED)
        (sound, hidden), (filtered,) = post_filter.graph.input, post_filter.graph.output
        as_row = numpy_helper.from_array(np.array([1, -1], np.int64), f"{PREFIX}as_row")
        graph.initializer.extend([as_row, *post_filter.graph.initializer])
        source = _UNFILTERED if notch is None else self._add_notch(notch)
        graph.node.extend(
            [
                helper.make_node("Reshape", [source, as_row.name], [sound.name], sound.name),
                helper.make_node("Identity", [latent], [hidden.name], hidden.name),
                *post_filter.graph.node,
                helper.make_node("Shape", [_UNFILTERED], [f"{PREFIX}shape"], f"{PREFIX}shape"),
                helper.make_node("Reshape", [filtered.name, f"{PREFIX}shape"], [output], f"{PREFIX}output"),
            ]
        )

    def serialized(self) -> bytes:
        return self._model.SerializeToString()

    def _add_notch(self, taps: np.ndarray) -> str:
        graph, (shape, weight, wave, notched) = self._model.graph, (f"{PREFIX}notch_{each}" for each in range(4))
        graph.initializer.append(numpy_helper.from_array(np.array([1, 1, -1], np.int64), shape))
        graph.initializer.append(numpy_helper.from_array(taps[None, None].astype(np.float32), weight))
        graph.node.append(helper.make_node("Reshape", [_UNFILTERED, shape], [wave], wave))
        graph.node.append(helper.make_node("Conv", [wave, weight], [notched], notched, pads=[len(taps) // 2] * 2))
        return notched

    def _remove_post_filter(self) -> bool:
        """An export may be the base of another voice, which gets a filter of its own."""
        graph = self._model.graph
        if not any(_UNFILTERED in node.output for node in graph.node):
            return False
        for entries in (graph.node, graph.initializer):
            for index in reversed(range(len(entries))):
                if entries[index].name.startswith(PREFIX):
                    del entries[index]
        _rename_output(graph, _UNFILTERED, graph.output[0].name)
        return True

    def _unshare(self) -> None:
        """Exporters store equal tensors once and alias them. Training makes them differ, so each needs its own."""
        graph = self._model.graph
        stored = {tensor.name: tensor for tensor in graph.initializer}
        for node in [node for node in graph.node if node.op_type == "Identity" and node.input[0] in stored]:
            copy = graph.initializer.add()
            copy.CopyFrom(stored[node.input[0]])
            copy.name = node.output[0]
            graph.node.remove(node)

    def _unfold_exp(self) -> None:
        """Most voices were published through onnxsim, which folds the Exp of `NEGATED` into a constant factor."""
        graph = self._model.graph
        stored = {tensor.name: tensor for tensor in graph.initializer}
        centred = {node.output[0] for node in graph.node if node.op_type == "Sub" and node.input[1] == "dp.flows.0.m"}
        for index, node in enumerate(graph.node):
            if node.op_type == "Mul" and node.input[0] in centred and node.input[1] in stored:
                factor = stored[node.input[1]]
                exp = helper.make_node("Exp", [f"{factor.name}.log"], [factor.name])
                factor.CopyFrom(numpy_helper.from_array(np.log(numpy_helper.to_array(factor)), exp.input[0]))
                graph.node.insert(index, exp)
                return

    def _unfold_gelu(self) -> None:
        """Later versions of onnxsim also fold GELU's factor of a half into the convolution that follows it."""
        graph = self._model.graph
        values = {tensor.name: tensor for tensor in graph.initializer}
        values |= {node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"}
        for index, node in reversed(list(enumerate(graph.node))):
            if node.op_type != "Conv" or ".convs_1x1." not in node.input[-1] or node.input[1] not in values:
                continue
            if node.input[1] != (weight := f"{node.input[-1].removesuffix('.bias')}.weight"):
                half = helper.make_node("Mul", [node.input[0], f"{weight}.half"], [f"{weight}.input"])
                graph.initializer.append(numpy_helper.from_array(np.array(0.5, np.float32), half.input[1]))
                graph.initializer.append(
                    numpy_helper.from_array(numpy_helper.to_array(values[node.input[1]]) * 2, weight)
                )
                node.input[:2] = [half.output[0], weight]
                graph.node.insert(index, half)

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


def _rename_output(graph: onnx.GraphProto, old: str, new: str) -> None:
    next(node for node in graph.node if old in node.output).output[0] = new
