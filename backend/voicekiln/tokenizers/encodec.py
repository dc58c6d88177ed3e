"""EnCodec at 24 kHz and 6 kbps: sound to eight codebooks at 75 frames a second, and back."""

import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import BarkConfig, EncodecConfig, EncodecModel

from voicekiln.audio.decode import resample
from voicekiln.audio.types import Audio
from voicekiln.errors import InputError
from voicekiln.hub import fetch_model
from voicekiln.pretrained.loading import load_whole, model_type
from voicekiln.pretrained.pickles import load_pickled, tensors_in
from voicekiln.progress import SILENT, Progress

SAMPLE_RATE = 24_000
SAMPLES_PER_FRAME = 320
BANDWIDTH_KBPS, LEVELS = 6.0, 8
META_PACKAGE = "encodec"  # as a source: Meta's package, with the weights that it downloads itself
_MIN_FRAMES = 8  # the decoder's first convolution spans seven

_META_NAMES = [
    (r"^(encoder|decoder)\.model\.", r"\1.layers."),
    (r"\.(conv\.conv|convtr\.convtr)\.", ".conv."),
    (r"\.weight_g$", ".parametrizations.weight.original0"),
    (r"\.weight_v$", ".parametrizations.weight.original1"),
    (r"^quantizer\.vq\.(layers\.\d+)\._codebook\.", r"quantizer.\1.codebook."),
]


class Codec:
    def __init__(self, model: Any, device: str = "cpu") -> None:
        self.model = model.to(device).eval()
        self.device = device

    @torch.no_grad()
    def encode(self, samples: np.ndarray) -> np.ndarray:
        """Mono samples at 24 kHz to codes shaped (8, frames)."""
        return self._codes(torch.tensor(samples, dtype=torch.float32, device=self.device)[None, None]).cpu().numpy()

    @torch.no_grad()
    def decode(self, codes: np.ndarray) -> np.ndarray:
        frames = codes.shape[1]
        padded = np.pad(codes, ((0, 0), (0, max(0, _MIN_FRAMES - frames))), mode="edge")
        with torch.autocast(torch.device(self.device).type, enabled=False):
            latents = self.model.quantizer.decode(torch.tensor(padded, dtype=torch.long, device=self.device)[:, None])
            return self.model.decoder(latents)[0, 0, : frames * SAMPLES_PER_FRAME].cpu().numpy()

    def for_transformers(self) -> Any:
        return self.model

    def _codes(self, audio: torch.Tensor) -> torch.Tensor:
        return self.model.encode(audio, bandwidth=BANDWIDTH_KBPS).audio_codes[0, 0]


class MetaCodec(Codec):
    """The same network as run by Meta's `encodec` package."""

    def for_transformers(self) -> Any:
        return _from_meta(self.model.state_dict(), "the encodec package's model")

    def _codes(self, audio: torch.Tensor) -> torch.Tensor:
        return self.model.encode(audio)[0][0][0]


class Encodec:
    """With the methods of `FittedCodec`, whose codes are shaped (frames, levels)."""

    title = "EnCodec"

    def __init__(self, source: str, device: str, progress: Progress) -> None:
        self._codec = load_codec(source, device, progress)
        self.frame_rate = SAMPLE_RATE // SAMPLES_PER_FRAME
        layers = self._codec.for_transformers().quantizer.layers[:LEVELS]
        self.codebooks = np.stack([layer.codebook.embed.cpu().numpy() for layer in layers])

    def encode(self, audio: Audio) -> np.ndarray:
        return self._codec.encode(resample(*audio, SAMPLE_RATE)).T

    def decode(self, codes: np.ndarray) -> Audio:
        return Audio(self._codec.decode(codes.T), SAMPLE_RATE)


def load_codec(source: str, device: str = "cpu", progress: Progress = SILENT) -> Codec:
    """From a hub name, a folder of EnCodec or of a whole Bark, Meta's .th file, or Meta's package."""
    if source == META_PACKAGE:
        return MetaCodec(_package_model(progress), device)
    if source.endswith(".th"):
        return Codec(_from_meta(tensors_in(load_pickled(Path(source))), source), device)
    folder = fetch_model(source, progress)
    if model_type(folder) == "bark":
        options = {"config": BarkConfig.from_pretrained(folder).codec_config, "key_mapping": {r"^codec_model\.": ""}}
    elif model_type(folder) == "encodec":
        options = {}
    else:
        raise InputError(f"{source} is not an EnCodec model. Leave codec empty for the usual one.")
    model = load_whole(EncodecModel, folder, f"the codec in {source}", **options)
    if model.config.sampling_rate != SAMPLE_RATE or BANDWIDTH_KBPS not in model.config.target_bandwidths:
        raise InputError(f"{source} is not the 24 kHz EnCodec that Bark uses. Leave codec empty for the usual one.")
    return Codec(model, device)


def _from_meta(state: Mapping[str, torch.Tensor], source: str) -> Any:
    renamed = {}
    for name, tensor in state.items():
        for pattern, replacement in _META_NAMES:
            name = re.sub(pattern, replacement, name)
        renamed[name] = tensor
    return load_whole(EncodecModel, None, f"the codec in {source}", config=EncodecConfig(), state_dict=renamed)


def _package_model(progress: Progress) -> Any:
    try:
        import encodec
    except (ImportError, OSError, RuntimeError) as error:  # torchaudio raises the last two beside another torch
        raise InputError(
            f"Meta's encodec package does not import ({type(error).__name__}). Install voicekiln[encodec] with a "
            "torchaudio that matches your torch, or leave codec empty to use the same model through transformers."
        ) from error
    progress.update("Loading EnCodec")
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # it uses the old weight_norm
            model = encodec.EncodecModel.encodec_model_24khz()
    except (OSError, RuntimeError) as error:
        raise InputError(
            "The encodec package could not download its weights. Check your internet connection, "
            "or set codec to the path of encodec_24khz-d7cc33bc.th."
        ) from error
    model.set_target_bandwidth(BANDWIDTH_KBPS)
    return model
