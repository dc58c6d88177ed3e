"""The recording's noise and echo, added to the generated sound before the loss, so that a clean voice matches best.

They are drawn anew at each step with the room's statistics, which leaves the generator nothing to cancel or copy.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.signal import istft, stft
from torch import Tensor

from voicekiln.audio.room import ECHO_DELAY_S, Room, late_echo, late_energy, steady_noise

FRAMING = {"nperseg": 1024, "noverlap": 768}
MARGIN = 1.2  # over what is measured. With less the voice learns to hiss, and with more it drops its upper formants
LATE_DECAY_S = 0.1  # of the power; longer than a small room's, since the voice would learn any echo that outlasts it
EARLY_TO_LATE = 2.5  # the energy of the reflections before `ECHO_DELAY_S` against that of those after it
EARLY_DECAY_S = 0.045
DIRECT_S = 0.003


@dataclass(frozen=True)
class RoomModel:
    rate: int
    echo_db: float | None
    masks: bool = True  # whether it hides faint sounds, as a slight echo alone does not

    @classmethod
    def of(cls, room: Room | None, rate: int) -> "RoomModel | None":
        """None for a room that cannot be heard."""
        if not (room and room.audible):
            return None
        return cls(rate, room.audible_echo_db, room.has_noise or room.has_strong_echo)

    def background(self, audio: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Noise with the power that the steady noise and the late echo have at each time and frequency of the audio."""
        power = np.square(np.abs(stft(audio, **FRAMING)[2].T)) + 1e-18
        hop_s = (FRAMING["nperseg"] - FRAMING["noverlap"]) / self.rate
        noise = steady_noise(power)
        unwanted = MARGIN * (noise + np.maximum(late_echo(power - noise, hop_s, self.echo_db, LATE_DECAY_S), 0))
        white = stft(rng.standard_normal(len(audio), np.float32), **FRAMING)[2].T
        shaped = white * np.sqrt(unwanted / np.square(np.abs(white)).mean())
        return istft(shaped.T, **FRAMING)[1][: len(audio)].astype(np.float32)

    def early_response(self, rng: np.random.Generator) -> np.ndarray:
        """An impulse response of unit energy: the direct sound and the early reflections."""
        time = np.arange(round(ECHO_DELAY_S * self.rate)) / self.rate
        response = rng.standard_normal(len(time)) * np.exp(-time / (2 * EARLY_DECAY_S)) * (time > DIRECT_S)
        energy = 0 if self.echo_db is None else EARLY_TO_LATE * late_energy(self.echo_db)
        response *= np.sqrt(energy) / np.linalg.norm(response)
        response[0] = 1
        return (response / np.linalg.norm(response)).astype(np.float32)


def convolved(crops: Tensor, response: Tensor) -> Tensor:
    size = crops.shape[-1] + response.shape[-1]
    return torch.fft.irfft(torch.fft.rfft(crops, size) * torch.fft.rfft(response, size), size)[..., : crops.shape[-1]]
