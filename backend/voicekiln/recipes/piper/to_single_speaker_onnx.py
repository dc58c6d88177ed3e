"""A training checkpoint, or one speaker of many, made into a plain voice like the published ones."""

import warnings
from pathlib import Path

import torch
from piper.train.vits.models import SynthesizerTrn
from torch import Tensor, nn

from voicekiln.files import replacing


class _InferenceGraph(nn.Module):
    """What Piper's exporter traces: its own `infer`, over the parts that speak."""

    use_sdp = True
    infer = SynthesizerTrn.infer

    def __init__(self, network: nn.Module, speakers: int) -> None:
        super().__init__()
        self.n_speakers = speakers
        for name, part in network.named_children():
            self.add_module(name, part)

    def forward(self, ids: Tensor, lengths: Tensor, scales: Tensor, speaker: Tensor | None = None) -> Tensor:
        return self.infer(ids, lengths, speaker, scales[0], scales[1], scales[2])[0].unsqueeze(1)


def write_onnx(network: nn.Module, path: Path, speakers: int = 1) -> None:
    """`network` has the parts of Piper's `SynthesizerTrn`, by their names there."""
    example = [torch.ones(1, 30, dtype=torch.long), torch.tensor([30]), torch.tensor([0.667, 1.0, 0.8])]
    example += [torch.tensor([0])] * (speakers > 1)
    with replacing(path) as partial, torch.random.fork_rng(devices=[]), warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _InferenceGraph(network, speakers).eval(),
            tuple(example),
            partial,
            input_names=["input", "input_lengths", "scales", "sid"][: len(example)],
            output_names=["output"],
            dynamic_axes={
                "input": {0: "batch", 1: "ids"},
                "input_lengths": {0: "batch"},
                "output": {0: "batch", 3: "time"},
            },
            opset_version=15,
            dynamo=False,  # the newer exporter cannot follow a length that depends on the predicted durations
        )
