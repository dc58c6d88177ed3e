"""An exported graph with its decoder and generator run by torch, on a GPU or in a CPU's bf16.

They are nine tenths of the work, and onnxruntime has only fp32 for them. It still runs the rest, so the timing and the
pitch are exactly the export's.
"""

from pathlib import Path

import numpy as np
import onnx
import torch

from voicekiln.recipes.finetune.post_filter import PREFIX
from voicekiln.recipes.kokoro.decoder import Decoder, Generator, activated
from voicekiln.recipes.kokoro.graph import FIRST_UPSAMPLER, GRAPH_GAIN, STYLE_WIDTH, Graph

FLOAT, INT64 = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64
UNFILTERED = f"{PREFIX}sound"


class AcceleratedModel:
    def __init__(self, path: Path, device: str, dtype: torch.dtype) -> None:
        graph = Graph(path)
        self._device, self._decoder, self._generator = device, Decoder(graph), Generator(graph)
        for part in (self._decoder, self._generator):
            part.to(device).compute_in(dtype)
        readers = (self._decoder.text_residual, self._decoder.pitch_conv, self._decoder.energy_conv)
        producers = [graph.producer_of(graph.input_of(reader.node)) for reader in readers]
        self._prosody = graph.part({"input_ids": INT64, "style": FLOAT, "speed": FLOAT}, producers)
        self._hidden, self._post_filter = graph.input_of(FIRST_UPSAMPLER), None
        if graph.last_node.startswith(PREFIX):
            self._post_filter = graph.part({UNFILTERED: FLOAT, self._hidden: FLOAT}, [graph.last_node])

    @torch.inference_mode()
    def __call__(self, inputs: dict[str, np.ndarray]) -> np.ndarray:
        text, pitch_hz, energy, style = (
            torch.tensor(each[0], device=self._device) for each in [*self._prosody.run(None, inputs), inputs["style"]]
        )
        hidden = self._decoder(text.T, pitch_hz[0], energy[0], style[:STYLE_WIDTH])
        sound = self._generator(hidden, pitch_hz[0], style[:STYLE_WIDTH])[None].cpu().numpy() * GRAPH_GAIN
        if not self._post_filter:
            return sound
        beside = activated(hidden).T[None].cpu().numpy()
        return self._post_filter.run(None, {UNFILTERED: sound, self._hidden: beside})[0]
