"""Kokoro's prosody predictor: the phonemes' durations, then pitch and energy frame by frame."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from voicekiln.recipes.kokoro.graph import Graph
from voicekiln.recipes.kokoro.layers import AdainBlock, Conv, StyleAffine, bidirectional_lstm

_PREDICTOR = "/encoder/predictor"


class ProsodyPredictor(nn.Module):
    duration_weight: Tensor
    duration_bias: Tensor

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        paths = [f"{_PREDICTOR}/text_encoder/lstms.{index}" for index in range(6)]
        self.lstms = nn.ModuleList(bidirectional_lstm(graph, path) for path in paths[::2])
        self.norms = nn.ModuleList(StyleAffine(graph, path) for path in paths[1::2])
        self.duration_lstm = bidirectional_lstm(graph, f"{_PREDICTOR}/lstm")
        for name, operation in (("duration_weight", "MatMul"), ("duration_bias", "Add")):
            (values,) = graph.weights(f"{_PREDICTOR}/duration_proj/linear_layer/{operation}")
            self.register_buffer(name, torch.tensor(values))
        self.shared = bidirectional_lstm(graph, "/encoder/shared")
        self.pitch, self.energy = _Curve(graph, "/encoder/F0"), _Curve(graph, "/encoder/N")

    def encode(self, bert: Tensor, style: Tensor) -> Tensor:
        hidden, styles = bert, style.expand(len(bert), -1)
        for lstm, norm in zip(self.lstms, self.norms, strict=True):
            hidden = lstm(torch.cat([hidden, styles], dim=1))[0]
            hidden = functional.layer_norm(hidden, hidden.shape[1:], *norm(style))
        return torch.cat([hidden, styles], dim=1)

    def durations(self, encoded: Tensor) -> Tensor:
        """In frames of 25 ms, before rounding."""
        return torch.addmm(self.duration_bias, self.duration_lstm(encoded)[0], self.duration_weight).sigmoid().sum(1)

    def curves(self, encoded: Tensor, durations: Tensor, style: Tensor) -> tuple[Tensor, Tensor]:
        """Pitch in Hz, about 0 where unvoiced, and energy. Each has two values for a frame of duration."""
        frames = self.shared(encoded.repeat_interleave(durations, dim=0))[0]
        return self.pitch(frames, style), self.energy(frames, style)


def whole_frames(durations: Tensor) -> Tensor:
    return durations.detach().round().clamp(min=1).long()


class _Curve(nn.Module):
    def __init__(self, graph: Graph, path: str) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(AdainBlock(graph, f"{path}.{index}") for index in range(3))
        self.projection = Conv(graph, f"{path}_proj")
        self.dtype = torch.float32

    def forward(self, frames: Tensor, style: Tensor) -> Tensor:
        frames = frames.to(self.dtype)
        for block in self.blocks:
            frames = block(frames, style)
        return self.projection(frames.float())[:, 0]
