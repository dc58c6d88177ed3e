"""A voice's tensors by their torch names, whichever kind of file holds them."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection
from pathlib import Path

import numpy as np

from voicekiln.errors import InputError

EMBEDDING = "enc_p.emb.weight"
SPEAKERS = "emb_g.weight"
HOP = 256  # samples in a frame, in every published voice


class Layers(ABC):
    @abstractmethod
    def names(self) -> Collection[str]: ...

    @abstractmethod
    def shape(self, name: str) -> tuple[int, ...]: ...

    @abstractmethod
    def tensor(self, name: str) -> np.ndarray: ...

    @abstractmethod
    def attribute(self, convolution: str, name: str) -> int:
        """The "strides" or "dilations" of one of the decoder's layers, which no shape shows."""

    def count(self, pattern: str) -> int:
        return sum(bool(re.fullmatch(pattern, name)) for name in self.names())

    def speaker_biases(self, speaker: int) -> dict[str, np.ndarray]:
        """A speaker only adds constants to some layers. With these biases, a single-speaker network is that speaker."""
        vector, biases = self.tensor(SPEAKERS)[speaker], {}
        for name in self.names():
            if match := re.fullmatch(r"(.*)\.(cond|cond_layer)\.bias", name):
                owner, kind = match.groups()
                added = self.tensor(f"{owner}.{kind}.weight")[:, :, 0] @ vector + self.tensor(name)
                count = self.count(rf"{re.escape(owner)}\.in_layers\.\d+\.bias")
                layers = [f"in_layers.{index}" for index in range(count)] or ["conv_pre" if owner == "dec" else "pre"]
                for layer, part in zip(layers, np.split(added, len(layers)), strict=True):
                    biases[f"{owner}.{layer}.bias"] = self.tensor(f"{owner}.{layer}.bias") + part
        return biases


def not_a_voice(path: Path, reason: str, *, damaged: bool = False) -> InputError:
    advice = "Download it again, or choose" if damaged else "Choose"
    return InputError(
        f"{path.name} cannot be used as a base: {reason}. {advice} another voice, such as en_US-ljspeech-medium."
    )
