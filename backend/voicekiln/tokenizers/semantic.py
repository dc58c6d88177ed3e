"""Sound to Bark's semantic tokens: HuBERT's ninth layer, read by one of GitMylo's quantizers."""

from pathlib import Path

import numpy as np
import torch
from transformers import HubertModel

from voicekiln.errors import InputError
from voicekiln.hub import fetch_file, fetch_model
from voicekiln.pretrained.loading import load_whole
from voicekiln.pretrained.pickles import load_pickled, tensors_in
from voicekiln.progress import SILENT, Progress

SAMPLE_RATE = 16_000
HUBERT_LAYER = 9
VOCABULARY = 10_000


class Quantizer(torch.nn.Module):
    """Version 0 has no intermediate layer. Version 1 has one, with no activation after it."""

    def __init__(self, features: int, width: int, intermediate: int | None = None) -> None:
        super().__init__()
        self.lstm = torch.nn.LSTM(features, width, num_layers=2, batch_first=True)
        self.intermediate = torch.nn.Linear(width, intermediate) if intermediate else torch.nn.Identity()
        self.fc = torch.nn.Linear(intermediate or width, VOCABULARY)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return self.fc(self.intermediate(self.lstm(features)[0])).argmax(-1)


def load_quantizer(source: str, progress: Progress = SILENT) -> Quantizer:
    """From a path or from "owner/repo/file". The shapes in the file tell its version and sizes."""
    path = Path(source)
    if not path.is_absolute() and not path.exists() and source.count("/") >= 2:
        owner, repo, file = source.split("/", 2)
        path = fetch_file(f"{owner}/{repo}", file, progress)
    state = tensors_in(load_pickled(path))
    try:
        gates, features = state["lstm.weight_ih_l0"].shape
        intermediate = len(state["intermediate.weight"]) if "intermediate.weight" in state else None
        quantizer = Quantizer(features, gates // 4, intermediate)
        quantizer.load_state_dict(state)
    except (KeyError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{path.name} is not a HuBERT quantizer for Bark. Leave quantizer empty for your language's usual one."
        ) from error
    return quantizer.eval()


class SemanticEncoder:
    def __init__(self, hubert: str, quantizer: str, device: str = "cpu", progress: Progress = SILENT) -> None:
        self.device = device
        self.quantizer = load_quantizer(quantizer, progress).to(device)
        model = load_whole(HubertModel, fetch_model(hubert, progress), hubert, optional=("masked_spec_embed",))
        config = model.config
        fits = config.hidden_size == self.quantizer.lstm.input_size and config.num_hidden_layers >= HUBERT_LAYER
        if not fits or config.do_stable_layer_norm:
            raise InputError(f"The quantizer was not made for {hubert}. Leave hubert empty to use HuBERT base.")
        del model.encoder.layers[HUBERT_LAYER:]
        self.hubert = model.to(device)

    @torch.no_grad()
    def encode(self, samples: np.ndarray) -> np.ndarray:
        """Mono samples at 16 kHz, not normalised, to 50 tokens a second. One clip: padding would alter them all."""
        audio = torch.tensor(samples, dtype=torch.float32, device=self.device)[None]
        return self.quantizer(self.hubert(audio).last_hidden_state)[0].cpu().numpy()
