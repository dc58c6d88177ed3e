"""Layers that take their frozen weights from a node of the graph. Sequences are (time, channels), one at a time.

What is tuned is a delta that starts at zero, so that an export is the graph plus the deltas.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from voicekiln.recipes.kokoro.graph import Graph
from voicekiln.recipes.kokoro.snake import instance_norm


class Tunable(nn.Module):
    weight: Tensor
    bias: Tensor | None

    def __init__(self, graph: Graph, node: str) -> None:
        super().__init__()
        self.node = node
        weight, *bias = (torch.tensor(each) for each in graph.weights(node))
        self.register_buffer("weight", weight)
        self.register_buffer("bias", bias[0] if bias else None)
        self.deltas = nn.ParameterDict()  # "bias", "weight", or LoRA's "down" and "up"

    def tune_bias(self) -> None:
        if self.bias is not None:
            self.deltas["bias"] = torch.zeros_like(self.bias)

    def tuned_bias(self) -> Tensor | None:
        return self.bias + self.deltas["bias"] if "bias" in self.deltas else self.bias


class StyleAffine(Tunable):
    """The gain and shift of an adaptive norm. With one speaker, tuning its bias is as free as tuning its weight."""

    def __init__(self, graph: Graph, path: str) -> None:
        super().__init__(graph, f"{path}/fc/Gemm")

    def forward(self, style: Tensor) -> tuple[Tensor, Tensor]:
        gain, shift = functional.linear(style, self.weight, self.tuned_bias()).chunk(2)
        return 1 + gain, shift


class Conv(Tunable):
    """Run as a channels-last 2-D convolution of height 1, which has the CPU's fastest kernels."""

    def __init__(self, graph: Graph, path: str) -> None:
        self.transposed = f"{path}/ConvTranspose" in graph
        super().__init__(graph, f"{path}/ConvTranspose" if self.transposed else f"{path}/Conv")
        self.weight = _channels_last(self.weight)
        self.stride, self.dilation = ((1, graph.attribute(self.node, name)) for name in ("strides", "dilations"))
        self.padding, self.extra = ((0, graph.attribute(self.node, name, 0)) for name in ("pads", "output_padding"))

    def tune_weight(self) -> None:
        self.deltas["weight"] = torch.zeros(self.weight.shape).squeeze(2)

    def add_lora(self, rank: int) -> None:
        outputs, inputs, _, kernel = self.weight.shape
        self.deltas["down"] = torch.randn(rank, inputs, kernel) / (inputs * kernel) ** 0.5
        self.deltas["up"] = torch.zeros(outputs, rank)

    def forward(self, rows: Tensor) -> Tensor:
        weight, bias = self.weight, self.tuned_bias()
        if "weight" in self.deltas:
            weight = weight + _channels_last(self.deltas["weight"])
        out = self._convolve(rows, weight, bias)
        if "up" in self.deltas:
            narrow = self._convolve(rows, _channels_last(self.deltas["down"]), None)
            out = torch.addmm(out, narrow, self.deltas["up"].to(rows.dtype).T)
        return out

    def _convolve(self, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        image, weight = rows.contiguous()[None, None].permute(0, 3, 1, 2), weight.to(rows.dtype)
        bias = None if bias is None else bias.to(rows.dtype)
        if self.transposed:
            groups = len(weight) if weight.shape[1] == 1 else 1
            out = functional.conv_transpose2d(image, weight, bias, self.stride, self.padding, self.extra, groups)
        else:
            out = functional.conv2d(image, weight, bias, self.stride, self.padding, self.dilation)
        return out.permute(0, 2, 3, 1).flatten(0, 2)


def cast_convolutions(module: nn.Module, dtype: torch.dtype, *exact: nn.Module) -> None:
    """Their frozen weights are cast once here, where autocast would at every step."""
    for layer in module.modules():
        if isinstance(layer, Conv) and layer not in exact and "weight" not in layer.deltas:
            layer.weight = layer.weight.to(dtype)


class AdainBlock(nn.Module):
    """StyleTTS 2's residual block. One with a `pool` doubles the frame rate."""

    def __init__(self, graph: Graph, path: str) -> None:
        super().__init__()
        self.norm1, self.norm2 = StyleAffine(graph, f"{path}/norm1"), StyleAffine(graph, f"{path}/norm2")
        self.conv1, self.conv2 = Conv(graph, f"{path}/conv1"), Conv(graph, f"{path}/conv2")
        self.pool = Conv(graph, f"{path}/pool") if f"{path}/pool/ConvTranspose" in graph else None
        self.shortcut = Conv(graph, f"{path}/conv1x1") if f"{path}/conv1x1/Conv" in graph else nn.Identity()

    def forward(self, rows: Tensor, style: Tensor) -> Tensor:
        change, shortcut = _norm_relu(rows, *self.norm1(style)), self.shortcut(rows)
        if self.pool:
            change, shortcut = self.pool(change), shortcut.repeat_interleave(2, dim=0)
        return (self.conv2(_norm_relu(self.conv1(change), *self.norm2(style))) + shortcut) / 1.414  # the graph's √2


def bidirectional_lstm(graph: Graph, path: str) -> nn.LSTM:
    inputs, recurrent, biases = graph.weights(f"{path}/LSTM")[:3]
    lstm = nn.LSTM(inputs.shape[2], recurrent.shape[2], bidirectional=True)
    state = {}
    for direction, suffix in enumerate(("l0", "l0_reverse")):
        tensors = (inputs[direction], recurrent[direction], *np.split(biases[direction], 2))
        for name, tensor in zip(("weight_ih", "weight_hh", "bias_ih", "bias_hh"), tensors, strict=True):
            i, o, f, c = np.split(tensor, 4)  # ONNX's order of gates
            state[f"{name}_{suffix}"] = torch.from_numpy(np.concatenate([i, f, c, o]))
    lstm.load_state_dict(state)
    return lstm.requires_grad_(False)


def _norm_relu(rows: Tensor, gain: Tensor, shift: Tensor) -> Tensor:
    return functional.leaky_relu(torch.addcmul(shift, instance_norm(rows), gain), 0.2).to(rows.dtype)


def _channels_last(weight: Tensor) -> Tensor:
    return weight[:, :, None].contiguous(memory_format=torch.channels_last)
