"""Kokoro as a whole. Its two text encoders are never tuned, so onnxruntime runs them."""

from typing import NamedTuple

import numpy as np
import onnx
import torch
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, InvalidGraph
from torch import Tensor, nn

from voicekiln.recipes.kokoro.decoder import Decoder, Generator
from voicekiln.recipes.kokoro.graph import GRAPH_GAIN, STYLE_WIDTH, Graph, not_kokoro
from voicekiln.recipes.kokoro.layers import cast_convolutions
from voicekiln.recipes.kokoro.prosody import ProsodyPredictor, whole_frames

PARITY_TOLERANCE = 0.002  # of the RMS


class EncodedText(NamedTuple):
    """Each is (ids, width)."""

    bert: Tensor  # for the prosody predictor
    text: Tensor  # for the decoder


class Network(nn.Module):
    def __init__(self, graph: Graph) -> None:
        super().__init__()
        outputs = ["/encoder/bert_encoder/Add", "/encoder/text_encoder/Transpose_2"]
        self._text_encoders = graph.part({"input_ids": onnx.TensorProto.INT64}, outputs)
        self.prosody, self.decoder, self.generator = ProsodyPredictor(graph), Decoder(graph), Generator(graph)

    def compute_in(self, dtype: torch.dtype) -> None:
        """For the wide convolutions."""
        self.decoder.compute_in(dtype)
        self.generator.compute_in(dtype)
        self.prosody.pitch.dtype = self.prosody.energy.dtype = dtype
        cast_convolutions(self.prosody, dtype, self.prosody.pitch.projection, self.prosody.energy.projection)

    def encode_text(self, ids: np.ndarray) -> EncodedText:
        bert, text = self._text_encoders.run(None, {"input_ids": ids[None]})
        device = self.generator.inverse_basis.device
        return EncodedText(torch.from_numpy(bert[0]).to(device), torch.from_numpy(text[0].T.copy()).to(device))

    def predict(
        self, encoded: EncodedText, style: Tensor, durations: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Durations, unless they are given, then pitch and energy."""
        hidden = self.prosody.encode(encoded.bert, style[STYLE_WIDTH:])
        durations = whole_frames(self.prosody.durations(hidden)) if durations is None else durations
        return durations, *self.prosody.curves(hidden, durations, style[STYLE_WIDTH:])

    def decode(self, text: Tensor, durations: Tensor, pitch_hz: Tensor, energy: Tensor, style: Tensor) -> Tensor:
        return self.decoder(text.repeat_interleave(durations, dim=0), pitch_hz, energy, style[:STYLE_WIDTH])

    @torch.no_grad()
    def speak(self, ids: np.ndarray, style: Tensor) -> tuple[Tensor, Tensor]:
        """The sound, and the decoder's output that it was made from."""
        encoded = self.encode_text(ids)
        durations, pitch_hz, energy = self.predict(encoded, style)
        hidden = self.decode(encoded.text, durations, pitch_hz, energy, style)
        return self.generator(hidden, pitch_hz, style[:STYLE_WIDTH]), hidden


def read_network(graph: Graph) -> Network:
    try:
        with torch.random.fork_rng(devices=[]):  # its LSTMs start random, and a run must not depend on a cache
            return Network(graph)
    except (KeyError, IndexError, ValueError, RuntimeError, Fail, InvalidArgument, InvalidGraph) as error:
        raise not_kokoro(graph.path, "its layers are not those of Kokoro v1.0 in fp32") from error


@torch.no_grad()
def check_parity(network: Network, graph: Graph, ids: np.ndarray, style: np.ndarray) -> None:
    """The sound is made from the graph's own curves: a rounding error in the pitch turns every later phase."""
    inputs = {"input_ids": ids[None], "style": style[None], "speed": np.ones(1, np.float32)}
    types = {name: onnx.helper.np_dtype_to_tensor_dtype(value.dtype) for name, value in inputs.items()}
    whole = graph.part(types, ["/encoder/F0_proj/Conv", "/encoder/N_proj/Conv", graph.last_node])
    pitch_hz, energy, sound = (torch.from_numpy(output.ravel()) for output in whole.run(None, inputs))
    encoded, vector = network.encode_text(ids), torch.from_numpy(style)
    durations, own_pitch_hz, own_energy = network.predict(encoded, vector)
    if _agree(own_pitch_hz, pitch_hz) and _agree(own_energy, energy):
        hidden = network.decode(encoded.text, durations, pitch_hz, energy, vector)
        if _agree(network.generator(hidden, pitch_hz, vector[:STYLE_WIDTH]) * GRAPH_GAIN, sound):
            return
    raise not_kokoro(graph.path, "it was exported in a way that Voicekiln cannot read exactly")


def _agree(ours: Tensor, theirs: Tensor) -> bool:
    return ours.shape == theirs.shape and bool((ours - theirs).norm() <= PARITY_TOLERANCE * theirs.norm())
