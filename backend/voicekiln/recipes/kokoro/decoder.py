"""From encoded phonemes, pitch and energy to sound: AdaIN blocks, then the iSTFTNet generator."""

from functools import reduce

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from voicekiln.recipes.kokoro.graph import DECODER, GENERATOR, GRAPH_GAIN, Graph, snake_layers
from voicekiln.recipes.kokoro.layers import AdainBlock, Conv, StyleAffine, cast_convolutions
from voicekiln.recipes.kokoro.snake import norm_snake


class Decoder(nn.Module):
    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.pitch_conv, self.energy_conv = Conv(graph, f"{DECODER}/F0_conv"), Conv(graph, f"{DECODER}/N_conv")
        self.text_residual = Conv(graph, f"{DECODER}/asr_res/asr_res.0")
        names = ["encode", *(f"decode.{index}" for index in range(4))]
        self.blocks = nn.ModuleList(AdainBlock(graph, f"{DECODER}/{name}") for name in names)
        self.dtype = torch.float32

    def compute_in(self, dtype: torch.dtype) -> None:
        self.dtype = dtype
        cast_convolutions(self, dtype, self.pitch_conv, self.energy_conv)

    def forward(self, text: Tensor, pitch_hz: Tensor, energy: Tensor, style: Tensor) -> Tensor:
        """`text` has 40 frames a second; the curves and the result have 80."""
        curves = torch.cat([self.pitch_conv(pitch_hz[:, None]), self.energy_conv(energy[:, None])], dim=1)
        text, curves = text.to(self.dtype), curves.to(self.dtype)
        hidden = self.blocks[0](torch.cat([text, curves], dim=1), style)
        conditions = torch.cat([self.text_residual(text), curves], dim=1)
        for block in self.blocks[1:]:
            hidden = block(torch.cat([hidden, conditions], dim=1), style)
        return hidden


class Generator(nn.Module):
    inverse_basis: Tensor

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        # Where the source is unvoiced its phases are rounding noise, which only onnxruntime itself can reproduce.
        self._pitch_input = graph.input_of(f"{GENERATOR}/f0_upsamp/Resize")
        self._source = graph.part({self._pitch_input: onnx.TensorProto.FLOAT}, [f"{GENERATOR}/Concat_3"])
        self.source_convs = nn.ModuleList(Conv(graph, f"{GENERATOR}/noise_convs.{index}") for index in range(2))
        self.source_blocks = nn.ModuleList(SnakeBlock(graph, f"{GENERATOR}/noise_res.{index}") for index in range(2))
        self.upsamplers = nn.ModuleList(Conv(graph, f"{GENERATOR}/ups.{index}") for index in range(2))
        self.blocks = nn.ModuleList(SnakeBlock(graph, f"{GENERATOR}/resblocks.{index}") for index in range(6))
        self.post = Conv(graph, f"{GENERATOR}/conv_post")
        self.register_buffer("inverse_basis", torch.tensor(graph.weights(f"{GENERATOR}/istft/stft/ConvTranspose")[0]))

    def compute_in(self, dtype: torch.dtype) -> None:
        cast_convolutions(self, dtype, self.post)

    def forward(self, hidden: Tensor, pitch_hz: Tensor, style: Tensor) -> Tensor:
        """`HOP` samples for each frame, at the level of the model that the graph was exported from."""
        (spectra,) = self._source.run(None, {self._pitch_input: pitch_hz.detach().cpu().numpy()[None, None]})
        source = torch.from_numpy(np.ascontiguousarray(spectra[0].T)).to(hidden)
        for stage in range(2):
            hidden = self.upsamplers[stage](functional.leaky_relu(hidden, 0.1))
            if stage == 1:
                hidden = torch.cat([hidden[1:2], hidden])  # a reflection pad
            hidden = hidden + self.source_blocks[stage](self.source_convs[stage](source), style)
            hidden = reduce(torch.add, (block(hidden, style) for block in self.blocks[3 * stage : 3 * stage + 3])) / 3
        log_magnitude, phase = self.post(functional.leaky_relu(hidden).float()).chunk(2, dim=1)
        magnitude, phase = log_magnitude.exp(), phase.sin()
        frames = torch.cat([magnitude * phase.cos(), magnitude * phase.sin()], dim=1) @ self.inverse_basis[:, 0]
        return _overlap_add(frames) * (4 / GRAPH_GAIN)


def activated(hidden: Tensor) -> Tensor:
    """The decoder's output, as the generator's first upsampler reads it."""
    return functional.leaky_relu(hidden.float(), 0.1)


class SnakeBlock(nn.Module):
    alphas: Tensor

    def __init__(self, graph: Graph, path: str) -> None:
        super().__init__()
        layers = snake_layers(path)
        self.norms = nn.ModuleList(StyleAffine(graph, layer.norm) for layer in layers)
        self.convs = nn.ModuleList(Conv(graph, layer.conv) for layer in layers)
        if layers[0].alpha in graph:
            alphas = torch.tensor(np.stack([graph.weights(layer.alpha)[0].ravel() for layer in layers]))
        else:  # `fuse_snakes` has moved each α, and the gain's 1, into the layers around it
            alphas = torch.ones(len(layers), graph.weights(f"{layers[0].conv}/Conv")[0].shape[1])
            for norm in self.norms:
                norm.get_buffer("bias")[: alphas.shape[1]] -= 1
        self.register_buffer("alphas", alphas)
        self.fused = True

    def forward(self, rows: Tensor, style: Tensor) -> Tensor:
        for first in range(0, 6, 2):
            change = rows
            for at in (first, first + 1):
                gain, shift = self.norms[at](style)
                change = self.convs[at](norm_snake(change, gain, shift, self.alphas[at], fused=self.fused))
            rows = rows + change
        return rows


def _overlap_add(frames: Tensor) -> Tensor:
    """Of centred frames that overlap by three quarters."""
    quarters = frames.chunk(4, dim=1)
    summed = reduce(torch.add, (functional.pad(part, (0, 0, at, 3 - at)) for at, part in enumerate(quarters)))
    return summed[2:-2].flatten()
