"""The posterior encoder, from spectrogram to latent, which training needs and a published voice leaves out."""

import warnings

import torch
from piper.train.vits.modules import WN
from torch import Tensor, nn
from torch.nn import functional

from voicekiln.recipes.piper.checkpoint import TrainingCheckpoint
from voicekiln.recipes.piper.layers import HOP, not_a_voice
from voicekiln.recipes.piper.wavenet import as_batch, as_rows, pointwise, wavenet

FFT_SIZE = 1024
BINS = FFT_SIZE // 2 + 1


def magnitudes(audio: Tensor, fft_size: int = FFT_SIZE) -> Tensor:
    """(batch, samples) -> (batch, bins, frames). Padded with zeros, so a clip reads the same in any batch."""
    hop = fft_size * HOP // FFT_SIZE
    margin = (fft_size - hop) // 2
    window = torch.hann_window(fft_size, device=audio.device)
    padded = functional.pad(audio.float(), (margin, margin))
    spectrum = torch.stft(padded, fft_size, hop, window=window, center=False, return_complex=True)
    return (spectrum.real.square() + spectrum.imag.square() + 1e-6).sqrt()


class Posterior(nn.Module):
    level: Tensor  # the RMS of the base's own speech, to which recordings are brought

    def __init__(self, latent_width: int, width: int, layers: int) -> None:
        super().__init__()
        self.entry = nn.Conv1d(BINS, width, 1)
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # Piper uses the older weight norm
            self.body = WN(width, 5, 1, layers)
        self.exit = nn.Conv1d(width, 2 * latent_width, 1)
        self.register_buffer("level", torch.zeros(()))

    def forward(self, magnitudes: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
        """The latent's mean and log deviation."""
        hidden = wavenet(self.body, pointwise(self.entry, as_rows(magnitudes)), as_rows(mask))
        return as_batch(pointwise(self.exit, hidden), magnitudes).float().chunk(2, dim=1)


class FittedPosterior(Posterior):
    """Smaller than Piper's, and with its input and output scaled so that it can be learned in minutes."""

    centre: Tensor
    spread: Tensor

    def __init__(self, latent_width: int) -> None:
        super().__init__(latent_width, latent_width, layers=4)
        for parameter in self.exit.parameters():
            nn.init.zeros_(parameter)
        self.register_buffer("centre", torch.zeros(latent_width, 1))
        self.register_buffer("spread", torch.ones(latent_width, 1))

    def forward(self, magnitudes: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
        hidden = pointwise(self.entry, as_rows((magnitudes.log() + 3) / 2))  # about zero mean and unit deviation
        hidden = hidden + wavenet(self.body, hidden, as_rows(mask))
        mean, log_deviation = as_batch(pointwise(self.exit, hidden), magnitudes).float().chunk(2, dim=1)
        return self.centre + mean * self.spread, log_deviation + self.spread.log()


def inherited_posterior(checkpoint: TrainingCheckpoint, speaker: int | None, level: Tensor) -> Posterior | None:
    """None if it was taken out, as people do to make a checkpoint smaller."""
    state = checkpoint.state_of("model_g.enc_q.")
    if not state:
        return None
    biases = {} if speaker is None else checkpoint.speaker_biases(speaker)
    state |= {name.removeprefix("enc_q."): torch.from_numpy(bias) for name, bias in biases.items() if "enc_q." in name}
    ours = {"pre": "entry", "enc": "body", "proj": "exit"}
    try:
        layers = checkpoint.count(r"enc_q\.enc\.in_layers\.\d+\.bias")
        posterior = Posterior(len(state["proj.bias"]) // 2, len(state["pre.bias"]), layers)
        renamed = {"level": level}
        for name, tensor in state.items():
            part, rest = name.split(".", 1)
            if "cond_layer" not in rest:
                renamed[f"{ours[part]}.{rest}"] = tensor
        posterior.load_state_dict(renamed)
    except (KeyError, RuntimeError) as error:
        raise not_a_voice(checkpoint.path, "its posterior encoder is not the one that Piper trains") from error
    return posterior
