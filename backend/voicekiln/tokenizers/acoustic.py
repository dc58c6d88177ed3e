"""The interface of a residual vector quantization (RVQ) codec, and EnCodec behind it. See also `fitted.py`."""

from abc import ABC, abstractmethod

import numpy as np

from voicekiln.audio.decode import resample
from voicekiln.audio.types import Audio
from voicekiln.progress import Progress
from voicekiln.tokenizers import encodec

ENCODEC_LEVELS = 8


class AcousticCodec(ABC):
    """Codes are shaped (frames, levels). Each level quantizes the residual of those before it."""

    title: str
    frame_rate: int
    codebooks: np.ndarray  # (levels, codes, features)

    @abstractmethod
    def encode(self, audio: Audio) -> np.ndarray: ...

    @abstractmethod
    def decode(self, codes: np.ndarray) -> Audio:
        """From all the levels, or only the first few."""


class Encodec(AcousticCodec):
    title = "EnCodec"

    def __init__(self, source: str, device: str, progress: Progress) -> None:
        self._codec = encodec.load_codec(source, device, progress)
        self.frame_rate = encodec.SAMPLE_RATE // encodec.SAMPLES_PER_FRAME
        layers = self._codec.for_transformers().quantizer.layers[:ENCODEC_LEVELS]
        self.codebooks = np.stack([layer.codebook.embed.cpu().numpy() for layer in layers])

    def encode(self, audio: Audio) -> np.ndarray:
        return self._codec.encode(resample(*audio, encodec.SAMPLE_RATE)).T

    def decode(self, codes: np.ndarray) -> Audio:
        return Audio(self._codec.decode(codes.T), encodec.SAMPLE_RATE)
