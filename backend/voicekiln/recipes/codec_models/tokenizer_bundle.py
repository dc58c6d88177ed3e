"""A model's tokenizers, as one file: what was fitted to the recordings, and digests of the pretrained models used.

Weights mean nothing with other tokens, so a run and an export each carry the file, and the weights its digest.
"""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from voicekiln.audio.types import Audio
from voicekiln.errors import InputError
from voicekiln.files import file_digest, replacing
from voicekiln.memory import release_memory
from voicekiln.progress import Progress
from voicekiln.recipes.codec_models.settings import ENCODEC, CodecSettings
from voicekiln.tokenizers.encodec import Encodec
from voicekiln.tokenizers.fitted import FittedCodec
from voicekiln.tokenizers.units import KMeansUnits, LayerEncoder

FRAMES_PER_CLUSTER = 60  # enough to estimate a centroid; an encoder is slow on a CPU
MIN_UNIT_SECONDS = 180


class TokenizerBundle:
    def __init__(self, path: Path, settings: CodecSettings, device: str, progress: Progress) -> None:
        self.path, self._settings, self._device, self._progress = path, settings, device, progress
        try:
            self._arrays = load_file(path)
            self.identity = file_digest(path)
            self.codebooks = self._arrays["codec.codebooks"]
            self.frame_rate = int(self._arrays["frame_rate"][0])
            self.units = [KMeansUnits(**self._part(f"units{index}")) for index in range(len(settings.streams()))]
        except (OSError, SafetensorError, KeyError, TypeError) as error:
            raise InputError(f"The tokenizer {path} is missing or damaged. Restore it from a copy.") from error

    @property
    def digest_bytes(self) -> np.ndarray:
        """The identity, in a form that weights and tokens can carry."""
        return np.frombuffer(bytes.fromhex(self.identity), np.uint8).copy()

    @cached_property
    def codec(self) -> Encodec | FittedCodec:
        if "codec.decoder" in self._arrays:
            return FittedCodec(**self._part("codec"))
        source = self._settings.encodec_model or ENCODEC
        codec = Encodec(source, self._device, self._progress)
        if not np.array_equal(codec.codebooks, self.codebooks):
            raise _mismatch(source)
        return codec

    @cached_property
    def _encoders(self) -> list[LayerEncoder]:
        encoders = []
        for index, (source, layer) in enumerate(self._settings.streams()):
            encoders.append(LayerEncoder(source, layer, self._device, self._progress))
            if not np.array_equal(_digest(encoders[-1].weights()), self._arrays[f"encoder{index}"]):
                raise _mismatch(source)
        return encoders

    def semantic(self, audio: Audio, frames: int) -> np.ndarray:
        """(frames, streams), aligned to that many codec frames."""
        pairs = zip(self._encoders, self.units, strict=True)
        return np.stack([units.tokens(encoder.features(audio), frames) for encoder, units in pairs], axis=1)

    def release(self) -> None:
        loaded = [vars(self).pop(name, None) for name in ("codec", "_encoders")]
        if any(isinstance(each, Encodec | list) for each in loaded):
            del loaded
            release_memory()

    def _part(self, prefix: str) -> dict[str, np.ndarray]:
        return {name.split(".")[1]: array for name, array in self._arrays.items() if name.startswith(f"{prefix}.")}


def fit_bundle(
    path: Path, settings: CodecSettings, recordings: Sequence[Audio], device: str, progress: Progress
) -> None:
    """`recordings` come in no order, so that their first few are a fair sample."""
    # First, so that a wrong name is found before anything slow.
    encoders = [LayerEncoder(source, layer, device, progress) for source, layer in settings.streams()]
    codec: Encodec | FittedCodec
    if settings.codec == "fitted":
        codec = FittedCodec.fit(recordings, settings.codec_levels, settings.codec_codes, progress)
        arrays = {"codec.decoder": codec.decoder}
    else:
        codec, arrays = Encodec(settings.encodec_model or ENCODEC, device, progress), {}
    arrays |= {"codec.codebooks": codec.codebooks, "frame_rate": np.array([codec.frame_rate])}

    wanted_s = max(MIN_UNIT_SECONDS, settings.stream_clusters() * FRAMES_PER_CLUSTER / FittedCodec.frame_rate)
    enough = int(np.searchsorted(np.cumsum([len(samples) / rate for samples, rate in recordings]), wanted_s)) + 1
    for index, encoder in enumerate(encoders):
        units = KMeansUnits.fit(encoder, recordings[:enough], settings.stream_clusters(), progress)
        arrays |= {f"units{index}.{name}": array for name, array in asdict(units).items()}
        arrays[f"encoder{index}"] = _digest(encoder.weights())
    with replacing(path) as partial:
        save_file({name: np.ascontiguousarray(array) for name, array in arrays.items()}, partial)


def _digest(weights: Iterable[np.ndarray]) -> np.ndarray:
    """Whatever their names and order, which change between releases of transformers."""
    each = sorted(hashlib.sha256(array.tobytes()).digest() for array in weights)
    return np.frombuffer(hashlib.sha256(b"".join(each)).digest(), np.uint8)


def _mismatch(source: str) -> InputError:
    return InputError(
        f"{source} is not the model that made this voice's tokens, so its own would mean nothing to the voice. "
        "Put back the model that it was trained with, or train a new voice from scratch."
    )
